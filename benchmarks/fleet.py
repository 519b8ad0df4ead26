"""Durable sites on a real NATS server on loopback, with every party a process of its own."""

import importlib.util
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from library import per_trip, sqlite_trip
from measure import Figure, in_turn, ratio
from scenes import BODY, REPOSITORY, Mailbox
from waiting import cpu_seconds

sys.path.insert(0, str(REPOSITORY / "tests"))

TASKS, HELD, IDLE_S = 400, 256, 20
WORKER = """
import sys, time
from postbox.desk import Desk
box = Desk(sys.argv[1], identities=["web"])
box.context.free_slots = lambda: int(sys.argv[2])
while claim := box.claim_next(wait=True):
    print(time.time(), flush=True)
    if sys.argv[3] == "report":
        box.report(claim.task_id, "Added on branch health")
"""


@contextmanager
def linked(bench, name, *, servers=1):
    """Two sites, whose bridges watch."""
    from support.fleet import Fleet
    from support.nats_servers import Server, cluster

    with Fleet(bench.root / name) as fleet:
        made = cluster(fleet.root) if servers > 1 else [Server(fleet.root / "server")]
        url = ",".join(fleet.serve(server).url for server in made)
        for site in [fleet.add(each, url) for each in ("home", "away")]:
            site.bridge = fleet.watch(site)
            site.box = Mailbox(site.mailbox, identities=["lead"], dedupe=False)
        fleet.await_rosters()
        yield fleet


def worker(fleet, site, *, places=1, then="report", output=subprocess.DEVNULL):
    command = [sys.executable, "-c", WORKER, site.mailbox, str(places), then]
    env = {**site.environment, "PYTHONPATH": os.fspath(REPOSITORY / "src")}
    process = subprocess.Popen(command, env=env, stdout=output, start_new_session=True)
    fleet.processes.append(process)
    return process


def delivery(bench):
    pauses = random.Random(1)
    for servers, where in ((1, "one server"), (3, "a cluster of three")):
        with linked(bench, f"delivery{servers}", servers=servers) as fleet:
            home, away = fleet.machines
            claims = worker(fleet, away, output=subprocess.PIPE).stdout
            for target in ("web@away", "web@any"):
                delays = []
                for _ in range(bench.rounds + 1):
                    time.sleep(pauses.uniform(0.1, 0.3))
                    sent = time.time()
                    home.box.send(target, BODY)
                    delays.append((float(claims.readline()) - sent) * 1000)
                work = f"from a send to `{target}` to its claim there, over NATS, {where}"
                detail = f"the slowest took {max(delays[1:]):.0f} ms"
                yield Figure(work, statistics.median(delays[1:]), "ms", detail, at_most=50)


def throughput(bench):
    from support.machines import Machine
    from support.waiting import eventually

    def trips(site, target):
        def run():
            done = site.mailbox / "done"
            goal, started = len(os.listdir(done)) + TASKS, time.perf_counter()
            for _ in range(TASKS):
                site.box.send(target, BODY)
            eventually(lambda: len(os.listdir(done)) == goal, 600)
            return (time.perf_counter() - started) / TASKS

        return run

    with linked(bench, "throughput") as fleet:
        (home, away), alone = fleet.machines, Machine(fleet.root, "alone")
        alone.box = Mailbox(alone.mailbox, identities=["lead"], dedupe=False)
        alone.box.send("web", BODY)
        worker(fleet, away, places=64), worker(fleet, alone)
        eventually(lambda: alone.files("done"))
        contenders = {
            "addressed": trips(home, "web@away"),
            "pooled": trips(home, "web@any"),
            "local": trips(alone, "web"),
        }
        if importlib.util.find_spec("persistqueue"):
            contenders["sqlite"] = per_trip(sqlite_trip(fleet.root / "sqlite"))
        else:
            print("persist-queue is not installed, so SQLite is left out", file=sys.stderr)
        medians = in_turn(contenders, max(3, bench.rounds // 8), warm_up=0)
    peers = {"local": "postbox's own durable queue", "sqlite": "persist-queue on SQLite"}
    for ours in ("addressed", "pooled"):
        for peer in filter(medians.get, peers):
            work = f"{ours} tasks over NATS, from send to outcome at home, to {peers[peer]}"
            yield ratio(work, medians, ours, peer, at_least=0.5)


def holding(bench):
    """What a fleet costs while its agents are only working."""
    from support.waiting import eventually

    def shares(*groups):
        before = [sum(cpu_seconds(each.pid) for each in group) for group in groups]
        time.sleep(IDLE_S)
        after = [sum(cpu_seconds(each.pid) for each in group) for group in groups]
        return [(end - start) / IDLE_S * 100 for start, end in zip(before, after)]

    with linked(bench, "holding", servers=3) as fleet:
        home, away = fleet.machines
        groups = [away.bridge], [server.process for server in fleet.servers]
        idle = shares(*groups)
        worker(fleet, away, places=64, then="hold")
        for _ in range(HELD):
            home.box.send("web@any", BODY)
        eventually(lambda: len(home.files("claimed")) == HELD)
        busy = shares(*groups)
        pages = int(Path(f"/proc/{away.bridge.pid}/statm").read_text().split()[1])
    for what, at_rest, at_work in zip(("a NATS bridge", "three NATS servers"), idle, busy):
        work = f"{what}, while {HELD} pooled tasks run"
        yield Figure(work, at_work, "% of a core", f"{at_rest:.1f}% with none")
    yield Figure("that bridge's memory", pages * os.sysconf("SC_PAGESIZE") / 1e6, "MB", "resident")
