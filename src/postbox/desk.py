"""What postbox's own front ends need of a mailbox beyond the public methods."""

from __future__ import annotations

import os

from postbox.config import caller
from postbox.config.private import Private
from postbox.errors import Announced, ConfigError, MalformedEnvelope, NoSuchTask
from postbox.mailbox import Mailbox
from postbox.mailbox.base import optional_ms
from postbox.model.names import ID_LENGTH
from postbox.store.layout import ATTACHMENTS, GITIGNORE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable
    from typing import Any

    from postbox.config.settings import Config
    from postbox.context.agenda import Agenda
    from postbox.context.context import Context
    from postbox.context.guard import Guard
    from postbox.model.envelope import Envelope
    from postbox.model.message import Message
    from postbox.model.task import Task
    from postbox.store.agents import AddressRecord
    from postbox.store.health import Health
    from postbox.store.memory import Memory
    from postbox.store.services import Service
    from postbox.tasks.sending import SendOptions
    from postbox.tasks.status import Status
    from postbox.tasks.waiting import Awaited


class Desk(Mailbox):
    """Not public. Its own methods raise OSError, so call them within `guard`."""

    _harness: str | None = None

    @property
    def guard(self) -> Guard:
        return self._guard

    @property
    def context(self) -> Context:
        """For calling the library's own functions. Only the library may use its `store`."""
        return self._context

    @property
    def config(self) -> Config:
        return self._context.config

    reader, identify = Mailbox._reader, Mailbox._identify

    def hold_back_receipts(self) -> None:
        """Defer receipts until `confirm_receipts`, so that unprinted news is not marked as seen."""
        self._context.store.unconfirmed = {}

    def confirm_receipts(self) -> list[str]:
        """Write the deferred receipts. Returns the new ones, for `withdraw_receipts`."""
        if not self._context.store.unconfirmed:
            return []
        from postbox.store import receipts

        return receipts.confirm(self._context.store)

    def keep_receipts_of(self, item_ids: Container[str]) -> None:
        """Drop the deferred receipts of all other tasks and messages, which were not shown."""
        for markers in (self._context.store.unconfirmed or {}).values():
            markers[:] = [marker for marker in markers if marker[:ID_LENGTH] in item_ids]

    def withdraw_receipts(self, confirmed: list[str]) -> None:
        from postbox.store import receipts

        receipts.withdraw(self._context.store, confirmed)

    def act_as(self, session: str, harness: str) -> None:
        """For a server, whose environment does not say who its client is."""
        self._context.default_session, self._harness = session, harness

    def now_ms(self) -> int:
        return self._context.now_ms()

    def exists(self) -> bool:
        return self._context.store.open()

    def is_wired(self) -> bool:
        """Whether the mailbox exists, or a setting says where it belongs."""
        return self.exists() or bool(self.config._origin)

    def require(self) -> None:
        self._context.open()

    def create(self, *, ignored_by_git: bool = False) -> None:
        store = self._context.store
        store.prepare()
        if ignored_by_git and not store.disk.exists(store.path(GITIGNORE)):
            store.write_small_file("*\n", GITIGNORE)

    def health(self) -> Health:
        from postbox.store.health import Health

        return Health(self._context.store)

    @property
    def agenda(self) -> Agenda:
        return self._context.agenda()

    def as_tenant(self, tenant: str | None) -> Desk:
        """The same mailbox under another tenant, for due work that this tenant scheduled."""
        store = self._context.store
        other = Desk(self.directory, tenant=tenant, on_warning=store.warn, _clock=store.clock)
        other.context.starts_due_work = False
        return other

    def site_name(self) -> str:
        """Empty if the mailbox is linked to no other."""
        from postbox.store.sites import site_names

        return site_names.own(self._context.store)

    def site_of(self, address: str) -> str:
        """Empty if the address is local."""
        from postbox.store.sites import site_names

        return site_names.of(self._context.store, address)

    def record_service(
        self,
        kind: str,
        name: str,
        text: str,
        *,
        ok: bool,
        process: str = "",
        addresses: Iterable[str] = (),
    ) -> None:
        """`process` is a session passed to `open_session`. A line that outlasts it says it died."""
        from postbox.store import services

        services.record(self._context.store, kind, name, ok, text, process, addresses)

    def dismiss_dead_worker(self, kind: str, name: str) -> None:
        """Remove the lines with this kind and name that `has_died`, if there are any."""
        from postbox.store import services

        services.dismiss_dead(self._context.store, kind, name)

    def forget_service(self, kind: str, name: str) -> None:
        from postbox.store import services

        services.forget(self._context.store, kind, name)

    def services(self) -> list[Service]:
        from postbox.config.links import read_links
        from postbox.store import services
        from postbox.tasks import pausing

        lost, known = self.lost_settings(), services.known(self._context.store)
        if lost and not read_links(self.directory):
            # A link that no longer runs must not go on saying that all is well.
            known = [service for service in known if service.process or not service.ok]
        return [*lost, *pausing.status_lines(self._context), *known]

    def lost_settings(self) -> list[Service]:
        """The line that says why the private settings do not fit the mailbox, if they do not."""
        from postbox.context.place import Place
        from postbox.context.site_key import missing_key_status

        return Place(self._context).troubles() or missing_key_status(self._context)

    def checked_status(
        self, group: str | None, session: str | None
    ) -> tuple[Status, list[Service]]:
        """`status`, and a line if another Unix user's files, or the caller's, are in the way."""
        from postbox.context import owners
        from postbox.store.services import Service

        store, warnings = self._context.store, list[str]()
        warn, store.warn = store.warn, warnings.append
        try:
            overview = self.status(group, session=session)
        finally:
            store.warn = warn
            for warning in warnings:
                warn(warning)
        # A file that cannot be read is left out with a warning, so only then is it worth a search.
        has_reason = any(not isinstance(warning, Announced) for warning in warnings)
        if not (mixup := (owners.search if has_reason else owners.of_mailbox)(store.root)):
            return overview, []
        line = Service("user", "user", False, f"{mixup.cause}. {mixup.advice}", self.now_ms())
        line.advise(mixup.command)
        return overview, [line]

    def remember_place(self, *, afresh: bool = False) -> None:
        """Record the mailbox among the private settings, so that a move or a loss is noticed."""
        from postbox.context.place import Place

        try:
            Place(self._context).remember(afresh=afresh)
        except OSError:
            pass  # A sandboxed caller cannot write there.

    def require_own_settings(self) -> None:
        """A repository that is cloned to a mailbox's former path must not gain its links."""
        with self._guard:
            self._context.open()
            self._context.store.prepare()  # An empty directory is the user's own new mailbox.
        if Private(self.directory).is_for_another():
            cause = f"the links at {self.directory} were set up for another mailbox that lay there"
            raise ConfigError(cause, "postbox status says how to go on.")

    def move_folders(self, moved: dict[str, str]) -> None:
        from postbox.store import agents

        agents.move_folders(self._context.store, moved)

    def introduce(self, session: str | None = None) -> None:
        from postbox.tasks.introductions import introduce

        is_clients = session is None or session == caller.named_session()
        harness = self._harness or (caller.harness() if is_clients else None)
        try:
            introduce(self._context, session, harness)
        except OSError:
            pass  # A sandboxed reader cannot write. Its hooks will introduce it.

    def claim_while_open(self, session: str | None) -> None:
        """If this command is an interactive session's own, let its claims last while that runs."""
        from postbox.store import clients

        context = self._context
        if session in (None, caller.named_session()) and caller.harness() and not self._harness:
            process = clients.read(context.store, context.owner(session))
            context.claims_while_open = process is not None and not process.is_shared

    def has_foreign_files(self) -> bool:
        """Whether the mailbox's directory holds a name that postbox does not use."""
        from postbox.store.layout import NAMES

        store = self._context.store
        return not NAMES.keys() >= set(store.disk.names(store.root))

    def is_kept_by_client(self, task: Task) -> bool:
        from postbox.tasks import leases

        return leases.is_kept_by_client(self._context.store, task)

    def last_seen_ms(self, address: str) -> int | None:
        from postbox.store import presence

        return presence.last_seen_ms(self._context.store, address)

    def item(self, item_id: str) -> Task | Message:
        from postbox.talk import threads

        return threads.locate(self._context, item_id)

    def item_if_readable(self, item_id: str) -> Task | Message | None:
        try:
            return self.item(item_id)
        except (NoSuchTask, MalformedEnvelope):
            return None

    def record_seen(self, tasks: list[Task], session: str | None) -> None:
        """Of the tasks that the caller sent, these are no longer news, and may be archived."""
        from postbox.tasks.delivery import record_seen

        record_seen(self._context.store, self._reader(session), tasks)

    def unacknowledged(self, session: str | None, source: str | None = None) -> list[str]:
        from postbox.talk.message_inbox import MessageInbox

        return MessageInbox(self._context, self._reader(session, source)).waiting()

    def wait_or_be_asked(
        self,
        awaited: Awaited,
        any: bool,
        timeout: str | None,
        session: str | None,
        source: str | None,
    ) -> tuple[list[Task], list[Message]]:
        from postbox.talk import answers

        reader, timeout_ms = self._reader(session, source), optional_ms(timeout)
        return answers.for_tasks(self._context, reader, awaited, timeout_ms, first=any)

    def agents(self) -> list[AddressRecord]:
        from postbox.store import agents

        return agents.known(self._context.store)

    def takes_only_tasks(self, address: str) -> bool:
        """Whether the address has open sessions, and all of them are model-driven agents."""
        from postbox.store import presence

        return {s.harness for s in presence.open_at(self._context.store, address)} == {"agent"}

    def is_away(self, address: str) -> bool:
        """Whether the address is known but has no open session."""
        from postbox.store import agents, presence

        store = self._context.store
        return bool(agents.look_up(store, address)) and not presence.open_at(store, address)

    def send_typed(self, to: str, body: str, options: SendOptions) -> list[Task]:
        """Send what a person or a model typed: `to` may list targets, and the task needs text."""
        from postbox.tasks import sending

        sending.require_content(body, options)
        if not self.exists():
            self._context.refuse_if_folder_moved()
        if sending.names_several(to):
            return self.send_each(to, body, **options)
        return [self.send(to, body, **options)]

    def send_with_fields(
        self, target: str, body: str, options: SendOptions, fields: dict[str, Any]
    ) -> Task:
        from postbox.tasks import sending

        with self._guard:
            return sending.send(self._context, target, body, options, fields)

    def attachments_directory(self) -> str:
        return f"{os.path.realpath(self.directory)}/{ATTACHMENTS}"

    def memory(self, task: Task) -> Memory:
        from postbox.store.memory import Memory

        return Memory(self._context.store, task, self.address)

    def refused_texts(self, task: Task) -> dict[str, Envelope]:
        from postbox.store import refused

        return refused.read(self._context.store, task.id)
