"""The lanes: each one's count, and its first cards."""

from __future__ import annotations

import heapq

from postbox.board.boss import Boss, Data
from postbox.board.cards import card
from postbox.board.filters import matching
from postbox.board.request_data import RequestData
from postbox.model.location import DEAD, DONE

_FIRST, _MAX_CARDS = 25, 500


def look(boss: Boss, given: RequestData) -> Data:
    every, lanes = boss.facts.lanes, []
    for lane, in_lane in every.items():
        rows, shown = matching(boss, given, in_lane), min(given.number(lane) or _FIRST, _MAX_CARDS)
        if lane in (DONE, DEAD):
            first = heapq.nlargest(shown, rows, key=lambda row: row.recency)
        else:
            first = heapq.nsmallest(shown, rows, key=lambda row: row.urgency)
        cards = [card(boss, task) for task in map(boss.overview.read, first) if task]
        more = shown < min(len(rows), _MAX_CARDS)
        lanes.append({"name": lane, "count": len(rows), "cards": cards, "more": more})
    return {"lanes": lanes, "total": sum(map(len, every.values()))}
