"""The sidebar of every view: who is here, locks and services."""

from __future__ import annotations

import os
from collections import Counter

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.request_data import RequestData
from postbox.model.activity import DIALOG, IDLE, WORKING, in_words
from postbox.model.lock import FOREVER_MS, Lock
from postbox.model.names import address_key, display
from postbox.model.text import service_label, with_tilde
from postbox.talk.who import Agent
from postbox.tasks import pausing

_MAX_LISTED, _MAX_CHOICES = 20, 200
# Of an address's sessions, the one that a person would most want to know of speaks for it.
_STATES = (DIALOG, WORKING, IDLE)


def look(boss: Boss, given: RequestData) -> Data:
    desk, facts = boss.desk, boss.facts
    summaries, quarantined = [row.summary for row in facts.rows], boss.overview.quarantined()
    folder, name = os.path.split(desk.directory)
    return {
        "name": os.path.basename(folder) if name.startswith(("_", ".")) else name,
        "directory": with_tilde(desk.directory),
        "agents": [_agent(boss, one) for one in facts.agents if address_key(one.address) != BOSS],
        "locks": [_lock(lock) for lock in desk.locks()],
        # Those that have trouble are under "Needs you".
        "services": [
            {"name": service_label(each.kind, each.name), "text": each.text}
            for each in facts.services
            if each.ok
        ],
        "quarantined": quarantined[:_MAX_LISTED],
        "quarantinedCount": len(quarantined),
        "choices": {
            "to": _commonest([summary.target_key for summary in summaries]),
            "from": _commonest([summary.source_key for summary in summaries]),
            "group": _commonest([summary.group for summary in summaries]),
        },
    }


def _agent(boss: Boss, agent: Agent) -> Data:
    key = address_key(agent.address)
    activities = [session.activity for session in agent.sessions if session.activity]
    first = min(activities, key=lambda activity: _STATES.index(activity.state), default=None)
    return {
        "name": display(agent.address),
        "key": key,
        "site": boss.desk.site_of(agent.address),
        "harness": agent.harness,
        "description": agent.description,
        "sessions": len(agent.sessions),
        "state": first and in_words(first),
        "died": key in boss.facts.orphaned_addresses,
        "paused": pausing.is_paused(boss.desk.context, agent.address),
        "seen": agent.last_seen_ms,
        "tasks": [task.subject for task in agent.tasks],
    }


def _lock(lock: Lock) -> Data:
    return {
        "key": lock.name,
        "name": "" if lock.name == " ".join(lock.paths) else lock.name,
        "paths": [with_tilde(path) for path in lock.paths],
        "holder": display(lock.address),
        "end": None if lock.expires_ms == FOREVER_MS else lock.expires_ms,
    }


def _commonest(keys: list[str]) -> list[str]:
    return sorted(key for key, _ in Counter(keys).most_common(_MAX_CHOICES) if key)
