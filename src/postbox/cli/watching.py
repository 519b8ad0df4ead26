"""`status --watch`: reload the status after each change, for the screen or as JSON lines."""

from __future__ import annotations

import sys
import time

from postbox.cli.desktop import Desktop
from postbox.model.names import address_key
from postbox.model.text import service_label
from postbox.news.follower import Follower
from postbox.runtime import extras, macos
from postbox.verbs.spec import Call, Result
from postbox.verbs.status import status as read_status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


# Fast enough for a person, and polling a few file times at this rate is cheaper than a file watch.
_TICK_S = 0.25


def watch(call: Call, group: str | None, session: str | None, *, notify: bool) -> Result:
    warnings: list[str] = []
    if not call.wants_json:
        extras.require("terminal", "postbox status --watch")
        call.warn = warnings.append
    view = _View(call, group, session, Desktop(call.warn) if notify else None)
    if call.wants_json:
        result = Result(dict, list)
        result.feed = _feed(view)
        return result
    from postbox.cli import screen

    screen.show(view.ticks(), warnings, None if group is None else lambda: view.data["progress"])
    return Result(dict, list)


def _feed(view: _View) -> Iterator[dict[str, Any]]:
    printed = None
    for _ in view.ticks():
        if view.data != printed:
            yield (printed := view.data)
        if macos.reader_has_left(sys.stdout.fileno()):
            raise BrokenPipeError


class _View:
    def __init__(
        self, call: Call, group: str | None, session: str | None, desktop: Desktop | None
    ) -> None:
        self._call, self._group, self._session, self._desktop = call, group, session, desktop
        self._follower = Follower(call.box.context, call.box.reader(session))
        self._problems: dict[tuple[str, str], str] | None = None
        self._follower.has_changed()
        self._reload()  # Raise any error now, before the live view takes over the screen.

    def ticks(self) -> Iterator[Result]:
        """Yields the latest status, several times a second."""
        cpu_s = 0.0
        while True:
            yield self._status
            # However busy the mailbox is, polling it takes at most a fifth of a core.
            time.sleep(max(_TICK_S, 4 * cpu_s))
            began_s = time.process_time()
            with self._call.box.guard:
                if self._follower.has_changed():
                    self._reload()
            cpu_s = time.process_time() - began_s
            if self._desktop:
                self._desktop.flush(time.monotonic())

    def _reload(self) -> None:
        self._status = read_status(self._call, group=self._group, session=self._session)
        self.data = self._status.data()
        if self._desktop:
            self._desktop.add(self._new_notifications(), time.monotonic())

    def _new_notifications(self) -> list[str]:
        problems = {(n["kind"], n["id"] or n["text"]): n["text"] for n in self.data["attention"]}
        for service in self.data["services"]:
            if not service["ok"]:
                text = f"{service_label(service['kind'], service['name'])}: {service['text']}"
                # The death of a worker that was already paused is news too.
                kind = "died" if service["has_died"] else service["kind"]
                problems[kind, service["name"]] = text
        known, self._problems = self._problems, problems
        fresh = {k: text for k, text in problems.items() if known is not None and k not in known}
        for notice in self._follower.news():
            about, group = notice.task or notice.message, notice.task and notice.task.group
            if about and (not self._group or address_key(group or "") == address_key(self._group)):
                fresh[notice.kind, about.id] = notice._brief
        return list(fresh.values())
