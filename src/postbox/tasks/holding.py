"""Keep a claim alive while a block of code works on it."""

from __future__ import annotations

import threading

from postbox.context.guard import Guard
from postbox.errors import LeaseNotOwned, NoSuchTask, PostboxError
from postbox.model.times import SECOND
from postbox.tasks import finishing, leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

    from postbox.context.context import Context
    from postbox.model.task import Claim

# The longest pause between renewals. It bounds how late a cancellation is noticed.
_MAX_PAUSE_S = 30
_MAX_NOTE_LENGTH = 500


class Hold:
    """The context manager that `Mailbox.hold` returns. Entering it returns the claim."""

    def __init__(self, context: Context, claim: Claim, *, retry: bool) -> None:
        self._context = context
        self._claim = claim
        self._retry = retry
        self._exited = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Claim:
        with Guard(self._context.store.root):
            leases.renew(self._context, self._claim.task_id, self._claim.session, None)
        self._renewer.start()
        return self._claim

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._exited.set()
        self._renewer.join()
        if error is None:
            return
        context, task_id, session = self._context, self._claim.task_id, self._claim.session
        text = f"{type(error).__name__}: {error}"[:_MAX_NOTE_LENGTH]
        note = text.encode(errors="replace").decode()
        try:
            if isinstance(error, Exception):
                finishing.fail(context, task_id, session, note, retry=self._retry)
            else:  # Ctrl-C or sys.exit does not mean that the task failed.
                finishing.release(context, task_id, session, note)
        except LeaseNotOwned:
            pass  # The task was already reported, or the claim was lost.
        except (PostboxError, OSError) as problem:
            context.store.warn(f"{task_id} could not be given up ({problem}); its lease will lapse")

    def _keep_renewing(self) -> None:
        context, claim = self._context, self._claim
        pause = min(leases.length_ms(context.store, claim.task) / SECOND / 3, _MAX_PAUSE_S)
        while not self._exited.wait(pause):
            try:
                leases.renew(context, claim.task_id, claim.session, None)
            except (LeaseNotOwned, NoSuchTask):
                claim.lost = True
                return
            except (PostboxError, OSError) as problem:
                context.store.warn(f"the lease on {claim.task_id} was not renewed ({problem})")
