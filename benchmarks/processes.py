"""Whole processes: the verbs and the inbox."""

import json
import time

from measure import in_turn, ratio, timed_process
from scenes import BODY, BUNDLED, NUMBERS, Mailbox


def verbs(bench):
    def trip(name, command):
        folder, state = bench.scene(f"verbs-{name}").folder, {}

        def run(*words):
            taken, printed = timed_process([*command, *words], folder, bench.env)
            state["id"] = json.loads(printed)["id"]
            return taken

        flags = ("--type", "brief", "--target", "product:me", "--body")
        return {
            f"send {name}": lambda: run("send", *flags, f"{BODY}{next(NUMBERS)}"),
            f"claim {name}": lambda: run("claim", state["id"], "--session", "s"),
            f"report {name}": lambda: run("report", state["id"], "--session=s", "--outcome=Added"),
        }

    if bench.node_postbox:
        medians = in_turn({**trip("ours", [BUNDLED]), **trip("node", bench.node)}, bench.rounds)
        for verb in ("send", "claim", "report"):
            work = f"`{verb}`, bundled and durable, to Node's"
            yield ratio(work, medians, f"{verb} ours", f"{verb} node", at_most=0.5)


def inbox(bench):
    if not bench.node_postbox:
        return
    scene = bench.scene("inbox", mine=10, ready=990, done=10_000)
    time.sleep(0.1)

    def lists_ten(command):
        def run():
            taken, printed = timed_process(command, scene.folder, bench.env)
            assert printed.count(b"READY") == 10, printed
            return taken

        return run

    # Ours always looks for the caller's outcomes too; Node's does with --as-source.
    contenders = {
        "ours": lists_ten([BUNDLED, "inbox", "--as-source", "product:me"]),
        "node": lists_ten([*bench.node, "inbox", "--as-source", "product:me"]),
        "ours plain": lists_ten([BUNDLED, "inbox"]),
        "node plain": lists_ten([*bench.node, "inbox"]),
    }
    medians = in_turn(contenders, max(5, bench.rounds // 4))
    work = "`inbox --as-source`, 10 of 1,000 ready and 10,000 done, to Node's"
    yield ratio(work, medians, "ours", "node", at_least=20)
    work = "plain `inbox` there, to Node's, which then leaves the outcomes unread"
    yield ratio(work, medians, "ours plain", "node plain", at_least=20)


def broadcast(bench):
    scene = bench.scene("broadcast")
    for number in range(1000):
        scene.others.register(f"agent{number}", session=f"s{number}")
    box = Mailbox(scene.mailbox, identities=["product:me"])

    def by_command(to):
        return lambda: timed_process(
            [BUNDLED, "tell", to, f"{BODY}{next(NUMBERS)}"], scene.folder, bench.env
        )[0]

    def by_library(to):
        def run():
            started = time.perf_counter()
            message = box.tell(to, f"{BODY}{next(NUMBERS)}")
            assert len(message.recipients) == (1000 if to == "all" else 1)
            return time.perf_counter() - started

        return run

    for kind, tell in (("whole process", by_command), ("library", by_library)):
        medians = in_turn({"all": tell("all"), "one": tell("agent7")}, bench.rounds)
        yield ratio(f"`tell all` to 1,000 agents, to one, {kind}", medians, "all", "one", at_most=3)
