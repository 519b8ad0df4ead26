"""Check every pair and every triple of actors: python tests/races/every_triple.py"""

from __future__ import annotations

import argparse
import gc
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    repository = Path(__file__).resolve().parents[2]
    sys.path[:1] = [str(repository / "src"), str(repository / "tests")]

from races.checker import Checker
from races.promises import Broken
from races.scenarios import (
    EVERY_START,
    LANDING_STARTS,
    OPEN_STARTS,
    RESTORED_STARTS,
    REVIEW_TRIPLE_STARTS,
    STARTS,
    TRIPLE_STARTS,
    landing_races,
    long_pairs,
    pairs,
    renewal_races,
    restored_races,
    review_races,
    triples,
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=2, help="a verb's tries at a move")
    starts = list(EVERY_START)
    parser.add_argument("--start", choices=starts, action="append", help="only from this state")
    parser.add_argument("--pairs", action="store_true", help="leave out the triples")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # Nearly all that is made is kept.
    began, scenarios, states, endings = time.process_time(), 0, 0, 0
    for start in options.start or starts:
        checker = Checker(options.attempts)
        if start in STARTS:
            races = pairs(start) + long_pairs(start)
        elif start in RESTORED_STARTS:
            races = restored_races(start)
        elif start in OPEN_STARTS:
            races = renewal_races(start)
        else:
            races = landing_races(start) if start in LANDING_STARTS else review_races(start, 2)
        if start in TRIPLE_STARTS and not options.pairs:
            races += triples(start)
        if start in REVIEW_TRIPLE_STARTS and not options.pairs:
            races += review_races(start, 3)
        try:
            for race in races:
                checker.check(race)
        except Broken as broken:
            print(broken, file=sys.stderr)
            return 1
        print(f"{start}: {len(races)} scenarios, {checker.states} states", flush=True)
        scenarios += len(races)
        states += checker.states
        endings += len(checker.endings)
    print(
        f"No promise was broken: {scenarios} scenarios, {states} merged states, "
        f"{endings} distinct endings, {time.process_time() - began:.0f} s of processor time."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
