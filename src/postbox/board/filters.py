"""The search and the filters, which every view of tasks obeys."""

from __future__ import annotations

import time

from postbox.board.boss import Boss, Data
from postbox.board.request_data import RequestData
from postbox.model.names import address_key
from postbox.model.task import PRIORITIES
from postbox.news.overview import Row
from postbox.tasks.searching import words_of

_BATCH = 200


def read_ahead(boss: Boss) -> None:
    """Load the texts that a search needs, in batches, so that other requests can run between."""
    unread: list[Row] = []

    def find(boss: Boss, _: None) -> Data:
        unread.extend(row for row in boss.facts.rows if not row.is_read)
        return {}

    def read(boss: Boss, rows: list[Row]) -> Data:
        for row in rows:
            if not row.is_read:
                boss.overview.contains(row, [])
        return {}

    boss.run(find, None)
    for start in range(0, len(unread), _BATCH):
        boss.run(read, unread[start : start + _BATCH])
        time.sleep(0.001)  # Python's locks are not fair, so let a waiting request take this one.


def matching(boss: Boss, given: RequestData, rows: list[Row]) -> list[Row]:
    if target := address_key(given.text("to")):
        rows = [row for row in rows if row.summary.target_key == target]
    if source := address_key(given.text("from")):
        rows = [row for row in rows if row.summary.source_key == source]
    if group := address_key(given.text("group")):
        rows = [row for row in rows if row.summary.group == group]
    if priority := given.text("priority"):
        rows = [row for row in rows if PRIORITIES[row.summary.rank] == priority]
    if words := words_of(given.text("q")):
        threads = boss.facts.thread_texts
        rows = [r for r in rows if boss.overview.contains(r, words, threads.get(r.id, ""))]
    return rows
