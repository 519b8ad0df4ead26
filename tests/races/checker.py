"""Run the real queue through every interleaving of a few actors, with a crash after any call.

An actor (actors.py) is Mailbox's own code, paused before each call to the disk. A state is a disk
and the point that each actor has come to. Each reduction below keeps every outcome.

- **A crash is not a branch.** It is an actor that is never run again. So every state is judged as
  an end state (promises.py), with whoever has not finished taken for dead. After a restore, its
  copies are settled first.
- **Reads commute.** A call that leaves the disk as it was, such as a failed rename, affects only
  its caller. So a state holds a set of points per actor, and only changes are interleaved.
- **States are merged** when they have the same disk and each actor has used as many tokens. A
  union of sets can add combinations but loses none. An alarm is searched for again without
  merging, which finds a real schedule for it or clears it.
- **A function's past is forgotten** when it returns, and a loop's earlier turns at its next turn,
  for those listed in actors.py. What is kept (the result, the loop's variables, the tokens used)
  is all that the code can go on. Two pasts that meet must agree on their next call.
- **Nobody waits.** A poll only reads, so an actor that polled is one that began later.
- **Syncs, stamps, caches and notes are no scheduling points.** A sync matters only to a power loss
  (test_durability.py). No verb here decides by a stamp, and a write to a cache, a note or the
  archive stops the check. The text of a refused report is not kept: that follows the refusal and
  touches only a file of its own.
- **A staged file is written in one step**, as nobody reads it there. Any other takes two.
- **Tokens and ids come from the actor's name.** The protocol asks only that they differ.

test_checker.py compares the outcomes with those of a search that runs one call at a time, and
neither merges nor forgets.

Two things are bounds and not reductions. Each actor's clock stands still, either early or late.
And `attempts` replaces the ten tries that a verb has at a move, since actors can undo each
other's moves until those run out; test_checker.py shows on some pairs that ten tries bring no
outcome that two do not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from races import promises
from races.actors import Actor, Point, instrumented
from races.memory_disk import MemoryDisk
from races.scenarios import EVERY_START, Scenario, Start
from races.snapshots import Call, Snapshot
from races.verbs import ROOT, Testimony

from postbox import Task


class State(NamedTuple):
    """A disk with any combination of the points where each actor may be."""

    disk: Snapshot
    whereabouts: tuple[frozenset[Point], ...]
    tokens: tuple[int, ...]  # how many each actor had drawn at its last change
    story: tuple[tuple[str, Call], ...]

    def key(self, merge: bool) -> tuple:
        return self.disk, self.tokens if merge else self.whereabouts

    def covers(self, other: State) -> bool:
        return all(map(frozenset.issuperset, self.whereabouts, other.whereabouts))

    def joined(self, other: State) -> State:
        either = map(frozenset.union, self.whereabouts, other.whereabouts)
        return self._replace(whereabouts=tuple(either))


class Checker:
    """Scenarios checked by one checker share what it has learnt of each actor."""

    def __init__(self, attempts: int, *, fold: bool = True) -> None:
        self.states = 0
        self.endings: set[tuple[frozenset, tuple[Testimony, ...]]] = set()
        self._attempts, self._fold = attempts, fold
        self._blank = Snapshot(MemoryDisk().inodes)
        self._actors: dict[str, Actor] = {}
        self._files: dict[Snapshot, frozenset] = {}
        self._tasks: dict[frozenset, dict[str, Task]] = {}
        self._steps: dict[Snapshot, dict[Point, tuple[Point, Snapshot]]] = defaultdict(dict)

    def check(self, scenario: Scenario) -> None:
        """Raises Broken, with a shortest sequence of changes that breaks the promise."""
        try:
            self.search(scenario, merge=True)
            return
        except promises.Broken:
            pass
        self.search(scenario, merge=False)

    def search(self, scenario: Scenario, *, merge: bool) -> None:
        with instrumented(self._attempts, fold=self._fold):
            disk, earlier, actors = self.set_up(scenario)
            firsts = tuple(frozenset([actor.first(disk)]) for actor in actors)
            first = self._after_reads(State(disk, firsts, (0,) * len(actors), ()), actors)
            known, waiting = {first.key(merge): first}, {first.key(merge): None}
            while waiting:
                key = next(iter(waiting))
                del waiting[key]
                try:
                    self._judge(known[key], earlier, EVERY_START[scenario.start])
                except promises.Broken as broken:
                    story = "".join(f"\n  {name}: {call}" for name, call in known[key].story)
                    raise promises.Broken(f"{broken}\nin {scenario}, after{story}") from None
                for state in self._after_a_change(known[key], actors):
                    old = known.get(state.key(merge))
                    if old and old.covers(state):
                        continue
                    state = self._after_reads(state, actors)
                    key = state.key(merge)
                    if not merge and key in known:
                        continue
                    known[key] = old.joined(state) if old else state
                    waiting[key] = None
            self.states += len(known)
        self._steps.clear()

    def set_up(self, scenario: Scenario) -> tuple[Snapshot, tuple[Testimony, ...], list[Actor]]:
        """The first disk, what those who made it were told, and the racers."""
        start, disk, earlier = EVERY_START[scenario.start], self._blank, []
        roles = [*start.verbs.split(), *scenario.roles]
        actors = [self._actor(f"{role}.{roles[:i].count(role)}") for i, role in enumerate(roles)]
        makers, racers = actors[: -len(scenario.roles)], actors[-len(scenario.roles) :]
        disks = []
        for actor in makers:
            disks.append(disk)
            point, before_changes = actor.first(disk), []
            while point.call:
                if disk.after(point.call)[1] is not disk:
                    before_changes.append((point, disk))
                point, disk = actor.step(point, disk)
            if start.undone and actor is makers[-1]:
                point, disk = before_changes[-start.undone]
            earlier.append(point.testimony)
        if start.backup:
            disk = _unpacked(disks[start.backup], over=disk)
        return disk, tuple(earlier), racers

    def _actor(self, label: str) -> Actor:
        return self._actors.setdefault(label, Actor(label))

    def _after_reads(self, state: State, actors: list[Actor]) -> State:
        reached = (self._reach(*each, state.disk) for each in zip(actors, state.whereabouts))
        return state._replace(whereabouts=tuple(reached))

    def _after_a_change(self, state: State, actors: list[Actor]) -> Iterator[State]:
        steps = self._steps[state.disk]
        for i, actor in enumerate(actors):
            moved: dict[tuple[Call, int, Snapshot], set[Point]] = defaultdict(set)
            for point in state.whereabouts[i]:
                following, disk = steps[point]
                if disk is not state.disk:
                    moved[point.call, point.tokens, disk].add(following)
            for (call, drawn, disk), points in moved.items():
                whereabouts, tokens = list(state.whereabouts), list(state.tokens)
                whereabouts[i], tokens[i] = frozenset(points), drawn
                story = (*state.story, (actor.name, call))
                yield State(disk, tuple(whereabouts), tuple(tokens), story)

    def _reach(self, actor: Actor, points: frozenset[Point], disk: Snapshot) -> frozenset[Point]:
        """Those points, and all that the actor passes from them without changing the disk."""
        reached, steps = set(points), self._steps[disk]
        for point in points:
            while True:
                if point not in steps:
                    steps[point] = actor.step(point, disk) if point.call else (point, disk)
                point, after = steps[point]
                if after is not disk or point in reached:
                    break
                reached.add(point)
        return frozenset(reached)

    def _judge(self, state: State, earlier: Iterable[Testimony], start: Start) -> None:
        disk = state.disk
        if disk not in self._files:
            inodes = promises.settled(disk.inodes) if start.backup else disk.inodes
            if (files := promises.evidence(inodes)) not in self._tasks:
                self._tasks[files] = promises.recovered(inodes)
            self._files[disk] = files
        files = self._files[disk]
        for told in product(*({p.testimony for p in points} for points in state.whereabouts)):
            if (files, told) not in self.endings:
                promises.check_answers(self._tasks[files], (*earlier, *told))
                self.endings.add((files, told))


def _unpacked(backup: Snapshot, over: Snapshot) -> Snapshot:
    """The quarantine is made too, as the first outdated copy would only add a notice with it."""
    for directory in ("quarantine", "quarantine/outdated"):
        over = over.after(Call("make_directory", (f"{ROOT}/{directory}",), (), 0))[1]
    for path, inode in promises.whole_files(backup.inodes):
        result, over = over.after(Call("create", (path, inode.data), (), 0))
        assert result.kind is not OSError, "a file that is overwritten just goes back in time"
    return over
