"""A Mailbox's methods for tasks."""

from __future__ import annotations

from postbox.errors import PostboxError, UsageError
from postbox.mailbox.base import Base, optional_lease_ms, optional_ms
from postbox.model.task import Claim, Task
from postbox.tasks import moves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.times import Duration, Moment
    from postbox.store.attachments import Paths
    from postbox.tasks.holding import Hold
    from postbox.tasks.inbox import Inbox
    from postbox.tasks.retention import Cleanup
    from postbox.tasks.status import Status


class Handoff(Base):
    def send(
        self,
        target: str,
        body: str = "",
        *,
        subject: str | None = None,
        type: str | None = "brief",
        priority: str = "normal",
        after: Iterable[str] = (),
        not_before: Moment | None = None,
        due: Moment | None = None,
        supersedes: Iterable[str] = (),
        key: str | None = None,
        source: str | None = None,
        session: str | None = None,
        force: bool = False,
        group: str | None = None,
        attach: Paths = (),
        dedupe: bool = True,
        review: bool = False,
    ) -> Task:
        """Queue a task. `after` takes ids and groups. With `review`, you must accept its outcome.

        A second send with the same `key` returns the first task. So does a send that repeats an
        open task from within `dedupe_window` (24 hours), unless `dedupe` is off.
        """
        from postbox.tasks import sending

        options: sending.SendOptions = {
            "subject": subject,
            "type": type,
            "priority": priority,
            "after": after,
            "not_before": not_before,
            "due": due,
            "supersedes": supersedes,
            "key": key,
            "source": source,
            "session": session,
            "force": force,
            "group": group,
            "attach": attach,
            "dedupe": dedupe,
            "review": review,
        }
        with self._guard:
            return sending.send(self._context, target, body, options)

    def send_each(self, targets: Iterable[str], body: str = "", **terms: Any) -> list[Task]:
        """One task per target, all in one group. The keywords are those of `send`."""
        from postbox.tasks import sending

        given: Any = terms  # The calls of `send` below refuse an unknown keyword.
        with self._guard:
            plans = sending.fan_out(self._context, targets, sending.DEFAULT_OPTIONS | given)
        return [self.send(target, body, **options) for target, options in plans]

    def group(self, name: str) -> list[Task]:
        """The tasks in a group, the oldest first."""
        from postbox.tasks import groups

        with self._guard:
            return [self.show(task_id) for task_id in groups.require_members(self._context, name)]

    def inbox(
        self,
        *,
        session: str | None = None,
        identities: Iterable[str] | None = None,
        cwd: str | None = None,
        as_source: str | None = None,
        unseen: bool = False,
        mark: bool = False,
    ) -> Inbox:
        """Tasks for the caller, the results of those that it sent, and the tasks that it holds.

        `identities` or `cwd` lists another reader's tasks, and `as_source` all of one sender's
        results. `unseen` leaves out what the session was shown; `mark` also records the rest.
        """
        from postbox.talk.message_inbox import MessageInbox
        from postbox.tasks.inbox import Inbox, InboxIds

        with self._guard:
            ids = InboxIds(self._context, session, identities, cwd, as_source, unseen or mark)
            messages = MessageInbox(self._context, ids.message_reader)
            listed = messages.listed(messages.waiting(unseen=unseen), mark=mark)
            return Inbox(ids, list(listed), mark=mark)

    def show(self, task_id: str) -> Task:
        """Return a task in any state, without claiming it or marking it as seen."""
        with self._guard:
            return moves.locate(self._context, moves.resolve(self._context, task_id)).task

    def claim(
        self,
        task_id: str,
        *,
        session: str | None = None,
        ttl: Duration | None = None,
        force: bool = False,
    ) -> Claim:
        """Take a task. `force` takes one that is addressed to someone else."""
        from postbox.tasks import claiming

        with self._guard:
            whole_id, owner = self._identify(task_id, session)
            audience = None if force else claiming.enforced_audience(self._context, owner)
            claim = claiming.claim(self._context, whole_id, owner, self._ttl_ms(ttl), audience)
            return self._given_back_if_cancelled(claim)

    def claim_next(
        self,
        *,
        session: str | None = None,
        ttl: Duration | None = None,
        identities: Iterable[str] | None = None,
        wait: bool = False,
        timeout: Duration | None = None,
    ) -> Claim | None:
        """Take the most urgent task, and of those the oldest; None if there is none.

        With `wait` or a `timeout` it waits for one, and raises WaitTimeout in place of None.
        """
        from postbox.tasks import claiming

        context = self._context
        with self._guard:
            context.open()
            owner, ttl_ms = context.owner(session), self._ttl_ms(ttl)
            audience = context.audience(owner, identities)
            if not wait and timeout is None:
                claim = claiming.claim_next(context, owner, ttl_ms, audience)
                return claim and self._given_back_if_cancelled(claim)
            from postbox.tasks import waiting

            claim = waiting.for_claim(context, owner, ttl_ms, audience, optional_ms(timeout))
            return self._given_back_if_cancelled(claim)

    def _given_back_if_cancelled(self, claim: Claim) -> Claim:
        from postbox.runtime.cancelling import undo_if_cancelled

        if not claim.task.repeated:
            note = "The call that claimed it was cancelled."
            undo_if_cancelled(lambda: self.release(claim.task_id, note, session=claim.session))
        return claim

    def renew(
        self, task_id: str, *, session: str | None = None, ttl: Duration | None = None
    ) -> Claim:
        """Extend a claim to `ttl` from now, by default the length that it was claimed for."""
        from postbox.tasks import leases, obstacles

        with self._guard:
            ttl_ms = optional_lease_ms(ttl)
            task = leases.renew(self._context, *self._identify(task_id, session), ttl_ms)
            return Claim(task, obstacles.finished_blockers(self._context.store, task))

    def report(
        self, task_id: str, outcome: str = "", *, session: str | None = None, attach: Paths = ()
    ) -> Task:
        """Finish a task. The outcome returns to its sender, with this folder's git position."""
        from postbox.tasks import finishing

        try:
            with self._guard:
                whole_id, owner = self._identify(task_id, session)
                return finishing.report(self._context, whole_id, owner, outcome, attach)
        except PostboxError as refusal:
            from postbox.tasks import unreported

            unreported.keep_stranded(self._context, task_id, session, outcome, refusal)
            raise

    def note(
        self, task_id: str, text: str, *, kind: str | None = None, session: str | None = None
    ) -> Task:
        """Record `intent`, `progress` or `outcome` on a claim, or add to a task that waits."""
        from postbox.tasks import finishing

        with self._guard:
            return finishing.note(self._context, *self._identify(task_id, session), text, kind)

    def release(self, task_id: str, note: str = "", *, session: str | None = None) -> Task:
        """Give a task back. No attempt is counted."""
        from postbox.tasks import finishing

        with self._guard:
            return finishing.release(self._context, *self._identify(task_id, session), note)

    def fail(
        self, task_id: str, note: str = "", *, session: str | None = None, retry: bool = False
    ) -> Task:
        """End a task in `dead/`. With `retry`, queue it again if it has attempts left."""
        from postbox.tasks import finishing

        with self._guard:
            whole_id, owner = self._identify(task_id, session)
            return finishing.fail(self._context, whole_id, owner, note, retry=retry)

    def cancel(self, task_id: str, note: str = "", *, session: str | None = None) -> Task:
        """Withdraw a task. Whoever holds it is told."""
        from postbox.tasks import steering

        with self._guard:
            return steering.cancel(self._context, *self._identify(task_id, session), note)

    def retry(self, task_id: str, *, session: str | None = None) -> Task:
        """Queue a dead task again, with its count of attempts reset."""
        from postbox.tasks import steering

        with self._guard:
            return steering.retry(self._context, *self._identify(task_id, session))

    def sweep(self) -> list[Task]:
        """Finish interrupted moves and end lapsed leases. Returns the tasks whose leases ended."""
        from postbox.tasks import sweeping

        with self._guard:
            self._context.open()
            return sweeping.sweep(self._context.store)

    def wait(
        self,
        *task_ids: str,
        group: str | None = None,
        any: bool = False,
        timeout: Duration | None = None,
        session: str | None = None,
    ) -> list[Task]:
        """Return the tasks once all of them (or `any`) are done or dead. Raises WaitTimeout.

        A task that awaits the caller's own verdict counts as ended. If such a task blocks one of
        the given tasks, the wait ends at once and returns that blocker. A wait for a `group`
        also ends once the group cannot go on, and returns those of its tasks that have ended.
        """
        from postbox.tasks import waiting

        if not task_ids and group is None:
            raise UsageError("wait needs at least one id", "For any news, use watch().")
        with self._guard:
            ids = [moves.resolve(self._context, task_id) for task_id in task_ids]
            reader, timeout_ms = self._reader(session), optional_ms(timeout)
            awaited = waiting.Awaited(self._context, ids, () if group is None else [group])
            return waiting.for_tasks(self._context, reader, awaited, timeout_ms, first=any)

    def watch(
        self, *, session: str | None = None, timeout: Duration | None = None
    ) -> Iterator[Notice]:
        """Yield the pending notices, then each new one as it happens, until `timeout` has passed.

        With `session`, notices are recorded as shown, so that its next watch does not repeat them.
        """
        from postbox.news import watching

        with self._guard:
            reader, mark = self._reader(session), session is not None
            yield from watching.news(self._context, reader, optional_ms(timeout), mark=mark)

    def status(self, group: str | None = None, *, session: str | None = None) -> Status:
        """Return the counts, what needs the caller's attention, and each state's first tasks."""
        from postbox.tasks import status

        with self._guard:
            return status.status(self._context, session, group)

    def search(
        self,
        text: str = "",
        *,
        source: str | None = None,
        target: str | None = None,
        state: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Iterator[Task | Message]:
        """Tasks and messages with every word of `text`, newest first, including archived ones.

        `since` and `until` bound when a task was sent; a duration there means that long ago.
        """
        from postbox.tasks.searching import Query

        with self._guard:
            query = Query(self._context, text, source, target, state, since, until)
        return self._guard.over(query.results())

    def cleanup(self, *, delete: bool = False) -> Cleanup:
        """Archive what ended longer ago than `retention`. Only `delete` removes anything."""
        from postbox.tasks import retention

        with self._guard:
            self._context.open()
            return retention.clean_up(self._context, delete=delete)

    def hold(self, claim: Claim, *, retry: bool = False) -> Hold:
        """A context manager that renews the claim, and fails the task if its block raises.

        Ctrl-C releases the task instead. After a normal exit it stays claimed, for `report`.
        """
        from postbox.tasks.holding import Hold

        return Hold(self._context, claim, retry=retry)

    def log(self, item_id: str | None = None, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """The audit trail, or one id's part of it. With `follow` it never ends."""
        from postbox.news import trail

        with self._guard:
            self._context.open()
            whole_id = None if item_id is None else moves.resolve(self._context, item_id)
        return self._guard.over(trail.events(self._context, whole_id, follow=follow))
