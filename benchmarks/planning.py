"""Applying a plan, against sending its tasks one by one."""

import itertools
import time

from measure import in_turn, ratio
from scenes import Mailbox


def checklist(items):
    """Sections of 20 items, in which runs of three go side by side."""
    lines = ["# Benchmark", "", "An introduction, which every task is told."]
    for number in range(items):
        if number % 20 == 0:
            lines += ["", f"## Phase {number // 20}", ""]
        marker = "[P] " if number % 5 < 3 else ""
        lines += [f"- [ ] T{number} {marker}Do step {number}", "  It is done when the tests pass."]
    return "\n".join(lines)


def applying(bench):
    numbers = itertools.count()

    def timed(work):
        def run():
            box = Mailbox(bench.root / f"plan-{next(numbers)}")
            started = time.perf_counter()
            work(box)
            return time.perf_counter() - started

        return run

    def apply(items):
        text = checklist(items)
        return timed(lambda box: box.plan(text, to="api", apply=True))

    def send(box):
        for number in range(1000):
            box.send("api", f"Do step {number}", key=f"T{number}", group="benchmark")

    medians = in_turn({"plan": apply(1000), "long": apply(5000), "sends": timed(send)}, 7, 1)
    work = "applying a plan of 1,000 items, to 1,000 keyed sends of the library"
    yield ratio(work, medians, "plan", "sends", at_most=1)
    yield ratio("applying one of 5,000, to one of 1,000", medians, "long", "plan", at_most=6)
