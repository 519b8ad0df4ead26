"""The sidebar of every view: messages for the boss, who is here, locks and services."""

from __future__ import annotations

import os
from collections import Counter

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.request_data import RequestData
from postbox.desk import Desk
from postbox.model.location import REVIEW
from postbox.model.message import Message
from postbox.model.names import address_key, display
from postbox.model.text import one_line, service_label, with_tilde
from postbox.talk.who import Agent

_MAX_LISTED, _MAX_CHOICES = 20, 200


def look(boss: Boss, given: RequestData) -> Data:
    desk, every = boss.desk, boss.overview.rows()
    summaries = [row.summary for rows in every.values() for row in rows]
    waiting = desk.unacknowledged(BOSS)
    items = [desk.item(message_id) for message_id in reversed(waiting[-_MAX_LISTED:])]
    folder, name = os.path.split(desk.directory)
    return {
        "name": os.path.basename(folder) if name.startswith(("_", ".")) else name,
        "directory": with_tilde(desk.directory),
        "mail": [_message(message) for message in items if isinstance(message, Message)],
        "mailCount": len(waiting),
        "reviewCount": sum(row.summary.source_key == BOSS for row in every[REVIEW]),
        "agents": [_agent(desk, one) for one in desk.who() if address_key(one.address) != BOSS],
        "locks": [
            {
                "name": lock.name,
                "paths": [with_tilde(path) for path in lock.paths],
                "holder": display(lock.address),
                "end": lock.expires_ms,
            }
            for lock in desk.locks()
        ],
        "services": [
            {"name": service_label(each.kind, each.name), "ok": each.ok, "text": each.text}
            for each in desk.services()
        ],
        "quarantined": boss.overview.quarantined()[:_MAX_LISTED],
        "choices": {
            "to": _commonest([summary.target_key for summary in summaries]),
            "from": _commonest([summary.source_key for summary in summaries]),
            "group": _commonest([summary.group for summary in summaries]),
        },
    }


def _message(message: Message) -> Data:
    return {
        "id": message.id,
        "thread": message.thread,
        "from": display(message.source),
        "text": one_line(message.body or message.subject, 160),
        "at": message.created_ms,
    }


def _agent(desk: Desk, agent: Agent) -> Data:
    return {
        "name": display(agent.address),
        "key": address_key(agent.address),
        "site": desk.site_of(agent.address),
        "harness": agent.harness,
        "description": agent.description,
        "sessions": len(agent.sessions),
        "seen": agent.last_seen_ms,
        "tasks": [task.subject for task in agent.tasks],
    }


def _commonest(keys: list[str]) -> list[str]:
    return sorted(key for key, _ in Counter(keys).most_common(_MAX_CHOICES) if key)
