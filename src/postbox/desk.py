"""What postbox's own front doors need of a mailbox beyond the public methods."""

from __future__ import annotations

from postbox.config import caller
from postbox.mailbox import Mailbox
from postbox.mailbox.base import optional_ms
from postbox.model.location import READY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from postbox.config.settings import Config
    from postbox.context.agenda import Agenda
    from postbox.context.context import Context
    from postbox.model.envelope import Envelope
    from postbox.model.lock import Lock
    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.task import Task
    from postbox.news.digest import HookRun
    from postbox.news.follower import Follower
    from postbox.news.overview import Overview
    from postbox.news.waking import WakeCheck
    from postbox.pulse import Pulse
    from postbox.store.agents import AddressRecord
    from postbox.store.audit import Tail
    from postbox.store.failures import Guard
    from postbox.store.health import Health
    from postbox.store.memory import Memory
    from postbox.store.schedule_files import ScheduleFiles
    from postbox.store.services import Service
    from postbox.talk.importing import Importer
    from postbox.talk.message_inbox import MessageInbox
    from postbox.tasks.delegating import Delegation
    from postbox.tasks.inbox import InboxIds
    from postbox.tasks.obstacles import Obstacle
    from postbox.tasks.sending import SendOptions

# What one wait brings. The rest stays unmarked, for the next.
_MAX_NEWS = 100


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

    def hold_back_receipts(self) -> None:
        """What could not be printed must not count as seen."""
        self._context.store.unconfirmed = {}

    def confirm_receipts(self) -> list[str]:
        """Gives the receipts that are new, which `withdraw_receipts` takes."""
        if not self._context.store.unconfirmed:
            return []
        from postbox.store import receipts

        return receipts.confirm(self._context.store)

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
        """The mailbox is there, or a setting says where it belongs."""
        return self.exists() or bool(self.config._origin)

    def require(self) -> None:
        self._context.open()

    def create(self) -> None:
        self._context.store.prepare()

    def keep_out_of_git(self) -> None:
        store = self._context.store
        if not store.disk.exists(store.path(".gitignore")):
            store.write_note("*\n", ".gitignore")

    def health(self) -> Health:
        from postbox.store.health import Health

        return Health(self._context.store)

    @property
    def agenda(self) -> Agenda:
        return self._context.agenda()

    def tend_due_work(self) -> None:
        self._context.tend_due_work()

    def start_no_due_work(self) -> None:
        """For a caller that does it in its own process."""
        self._context.starts_due_work = False

    def as_address(self, address: str) -> Desk:
        """For a link, which acts for someone outside."""
        store = self._context.store
        other = Desk(self.config, identities=[address], on_warning=store.warn, _clock=store.clock)
        other.config.cwd = "/"  # This folder's branch says nothing of their work.
        other.start_no_due_work()
        return other

    def site_name(self) -> str:
        """Empty if the mailbox is linked to no other."""
        from postbox.store.sites import site_names

        return site_names.own(self._context.store)

    def site_of(self, address: str) -> str:
        """Empty if the address is here."""
        from postbox.store.sites import site_names

        return site_names.of(self._context.store, address)

    def tail(self, read: dict[str, int]) -> Tail:
        from postbox.store.audit import Tail

        return Tail(self._context.store, read)

    def unread(self, key: str) -> int:
        from postbox.news import unread

        return unread.count(self._context, key)

    def record_service(
        self, kind: str, name: str, text: str, *, ok: bool, process: str = ""
    ) -> None:
        """`process` is a session given to `open_session`: the line then ends with it."""
        from postbox.store import services

        services.record(self._context.store, kind, name, ok, text, process)

    def forget_service(self, kind: str, name: str) -> None:
        from postbox.store import services

        services.forget(self._context.store, kind, name)

    def services(self) -> list[Service]:
        from postbox.context.site_key import stranded
        from postbox.store import services

        return [*stranded(self._context), *services.known(self._context.store)]

    def introduce(self, session: str | None = None) -> None:
        from postbox.tasks.introductions import introduce

        is_clients = session is None or session == caller.named_session()
        harness = self._harness or (caller.harness() if is_clients else None)
        try:
            introduce(self._context, session, harness)
        except OSError:
            pass  # A reader in a sandbox; its hooks will do it.

    def attend(self) -> None:
        """A person typed this."""
        self._context.attended = True

    def identity(self, session: str | None) -> dict[str, Any]:
        """Who the caller is, and where each part of that came from."""
        config, reader = self.config, self._reader(session)
        variable = caller.session_variable()
        named_by = "postbox register" if reader.speaks_as else config.identities and config.path
        return {
            "address": reader.address,
            "addressFrom": named_by or "the folder's name",
            "identities": self._context.identities_of(reader.owner),
            "session": reader.owner,
            "sessionFrom": "--session" if session else f"${variable}" if variable else "the folder",
            "harness": caller.harness(),
            "tenant": config.tenant,
            "dir": self.directory,
            "dirFrom": config._origin or "the nearest _briefs",
        }

    def address_of(self, session: str | None) -> str:
        return self._reader(session).address

    def register_folder(self, address: str, folder: str) -> None:
        from postbox.store import agents

        agents.register(self._context.store, agents.AddressRecord(address, folder))

    def forget_folder(self, address: str) -> None:
        from postbox.store import agents

        agents.forget(self._context.store, address)

    def last_seen_ms(self, address: str) -> int | None:
        from postbox.store import presence

        return presence.last_seen_ms(self._context.store, address)

    def item(self, item_id: str) -> Task | Message:
        from postbox.talk import threads

        return threads.locate(self._context, item_id)

    def recent(
        self, states: Iterable[str], beginning: str, session: str | None, *, own: bool
    ) -> list[Task]:
        from postbox.talk import recent

        return recent.items(
            self._context, states, beginning, self._reader(session) if own else None
        )

    def importer(self, *, apply: bool) -> Importer:
        from postbox.talk.importing import Importer

        return Importer(self._context, apply=apply)

    def follower(self, session: str | None) -> Follower:
        from postbox.news.follower import Follower

        return Follower(self._context, self._reader(session))

    def open_groups(self) -> list[str]:
        from postbox.talk import recent

        return recent.open_groups(self._context)

    def members(self, group: str) -> list[str]:
        from postbox.tasks import groups

        return groups.require_members(self._context, group)

    def mail(self, shelves: InboxIds) -> MessageInbox:
        from postbox.talk.message_inbox import MessageInbox

        return MessageInbox(self._context, shelves.mail_reader)

    def unacknowledged(self, session: str | None, source: str | None = None) -> list[str]:
        from postbox.talk.message_inbox import MessageInbox

        return MessageInbox(self._context, self._reader(session, source)).waiting()

    def wait_or_be_asked(
        self,
        ids: list[str],
        any: bool,
        timeout: str | None,
        session: str | None,
        source: str | None,
    ) -> tuple[list[Task], list[Message]]:
        from postbox.talk import answers

        reader, timeout_ms = self._reader(session, source), optional_ms(timeout)
        return answers.for_tasks(self._context, reader, ids, timeout_ms, first=any)

    def agents(self) -> list[AddressRecord]:
        from postbox.store import agents

        return agents.known(self._context.store)

    def takes_only_tasks(self, address: str) -> bool:
        """All who read there now are model-driven agents."""
        from postbox.store import presence

        return {s.harness for s in presence.open_at(self._context.store, address)} == {"agent"}

    def is_away(self, address: str) -> bool:
        """A known folder with no session open in it."""
        from postbox.store import agents, presence

        store = self._context.store
        return bool(agents.look_up(store, address)) and not presence.open_at(store, address)

    def visit(self, session: str | None, harness: str = "claude-code") -> HookRun:
        from postbox.news.digest import HookRun

        return HookRun(self._context, session, harness)

    def wake_check(self, session: str | None, pulse: Pulse) -> WakeCheck:
        from postbox.news.waking import WakeCheck

        return WakeCheck(self._context, session, pulse)

    def shelves(
        self,
        session: str | None,
        identities: Iterable[str] | None,
        cwd: str | None,
        as_source: str | None,
        unseen: bool,
    ) -> InboxIds:
        from postbox.tasks.inbox import InboxIds

        return InboxIds(self._context, session, identities, cwd, as_source, unseen)

    def next_news(
        self, session: str | None, timeout: str | None, source: str | None = None
    ) -> list[Notice]:
        from itertools import islice

        from postbox.news import watching
        from postbox.tasks import waiting

        reader, timeout_ms = self._reader(session, source), optional_ms(timeout)
        coming = watching.news(
            self._context, reader, timeout_ms, mark=True, once=True, most=_MAX_NEWS
        )
        news = list(islice(coming, _MAX_NEWS))
        if not news:
            raise waiting.timed_out("nothing new came", timeout_ms)
        return news

    def overview(self) -> Overview:
        from postbox.news.overview import Overview

        return Overview(self._context)

    def changes(self) -> Iterator[None]:
        from postbox.news.overview import changes

        return changes(self._context)

    def cancel_as_read(self, task_id: str, note: str, *, revision: str, session: str) -> Task:
        from postbox.tasks import steering

        return steering.cancel(self._context, *self._identify(task_id, session), note, revision)

    def retry_as_read(self, task_id: str, *, revision: str | None, session: str) -> Task:
        from postbox.tasks import steering

        return steering.retry(self._context, *self._identify(task_id, session), revision)

    def reply_to(self, to: str, item_id: str, body: str, *, session: str) -> Message:
        """For a third party, who has no one other party in a thread."""
        from postbox.talk import telling

        return telling.reply(self._context, self._reader(session), self.item(item_id), body, (), to)

    def held(self, session: str | None) -> list[Task]:
        from postbox.tasks import leases

        self.require()
        return leases.held_by(self._context, self._context.owner(session))

    def obstacle(self, task: Task) -> Obstacle | None:
        from postbox.tasks.obstacles import Obstacles

        return Obstacles(self._context.store).before(task) if task.state == READY else None

    def freed_by(self, finished: Task) -> list[Task]:
        from postbox.tasks.listing import freed_by

        return freed_by(self._context, finished.id)

    def as_tenant(self, tenant: str | None) -> Desk:
        """For due work, which is done for whoever planned it."""
        store = self._context.store
        other = Desk(self.directory, tenant=tenant, on_warning=store.warn, _clock=store.clock)
        other.start_no_due_work()
        return other

    def end_waits_when(self, condition: Callable[[], bool]) -> None:
        """A wait asks it every so often, and then times out."""
        self._context.ends_waits = condition

    def count_places_by(self, count: Callable[[], int]) -> None:
        """A wait for a task tells a pool that the caller could start so many."""
        self._context.free_slots = count

    def lock_holder(self, name: str | None, session: str | None, source: str | None) -> Lock:
        """The lock as this caller would hold it, with no expiry yet."""
        from postbox.locks import holding
        from postbox.model.lock import Lock

        me = self._reader(session, source)
        return Lock(holding.named(self._context, name, ())[0], me.owner, me.address, 0)

    def postpone(
        self, task_id: str, note: str, delay_ms: int, session: str, *, failed: bool
    ) -> Task:
        from postbox.tasks.postponing import postpone

        with self._guard:
            return postpone(
                self._context, *self._identify(task_id, session), note, delay_ms, failed
            )

    def claim_as_target(self) -> None:
        self._context.claims_as_target = True

    def send_typed(self, to: str, body: str, options: SendOptions) -> list[Task]:
        """Send what a person or a model typed: `to` may list targets, and the task needs text."""
        from postbox.tasks import sending

        sending.require_content(body, options)
        if sending.names_several(to):
            return self.send_each(to, body, **options)
        return [self.send(to, body, **options)]

    def send_with_fields(
        self, target: str, body: str, options: SendOptions, fields: dict[str, Any]
    ) -> Task:
        from postbox.tasks import sending

        with self._guard:
            return sending.send(self._context, target, body, options, fields)

    def delegation(self, session: str) -> Delegation:
        from postbox.tasks.delegating import Delegation

        return Delegation(self._context, session)

    def memory(self, task: Task) -> Memory:
        from postbox.store.memory import Memory

        return Memory(self._context.store, task, self.address)

    def open_session(self, session: str, addresses: Iterable[str], harness: str) -> None:
        from postbox.talk import who

        who.open_session(self._context, session, addresses, harness)

    def describe_agent(self, address: str, description: str) -> None:
        from postbox.talk import who

        who.describe(self._context, address, description)

    def close_session(self, session: str, addresses: Iterable[str]) -> None:
        from postbox.store import presence

        for address in addresses:
            presence.note_closed(self._context.store, address, session)

    @property
    def schedule_files(self) -> ScheduleFiles:
        from postbox.store.schedule_files import ScheduleFiles

        return ScheduleFiles(self._context.store)

    def draft(self, target: str, body: str, options: SendOptions) -> Task:
        from postbox.tasks import sending

        return sending.draft(self._context, target, body, options)

    def refused_texts(self, task: Task) -> dict[str, Envelope]:
        from postbox.store import refused

        return refused.read(self._context.store, task.id)
