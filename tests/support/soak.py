"""Three sites work off a pool on a three-server cluster, while one part after another fails."""

import asyncio
import time
from collections import Counter
from contextlib import ExitStack, closing

import nats.errors

from support.fleet import Fleet, runs, set_ack_wait, stall
from support.nats_servers import Relay, cluster
from support.waiting import eventually

WORKERS = "8"


def soak(root, tasks, ack_wait_s=None, say=lambda text: None):
    """Gives its figures, and each promise that was broken. `ack_wait_s` shortens the default."""
    with Fleet(root) as fleet, ExitStack() as stack:
        servers = [fleet.serve(server) for server in cluster(root)]
        relays = [stack.enter_context(closing(Relay(server))) for server in servers]
        direct, relayed = (",".join(each.url for each in ways) for ways in (servers, relays))
        sites = [fleet.add(*each) for each in (("a", direct), ("b", relayed), ("c", direct))]
        a, b, c = sites
        if ack_wait_s:
            eventually(lambda: answered(lambda: set_ack_wait(servers[0], ack_wait_s, 3) or True))
        for site in sites:
            site.bridge = fleet.watch(site)
        fleet.await_rosters()
        started, sent, first_seen = time.monotonic(), {}, {}

        def note(text):
            say(f"{time.monotonic() - started:5.0f} s, {len(first_seen):>6,} done: {text}")

        def look():
            for home in (a, b):
                for path in home.files("done"):
                    if sent.get(path.stem) is home and path.stem not in first_seen:
                        first_seen[path.stem] = home.box.show(path.stem).outcome
            return len(first_seen)

        def until_done(count):
            """It gives up when nothing has finished for two minutes."""
            while (before := look()) < count:
                time.sleep(tasks / 10_000)
                eventually(lambda before=before: look() > before)

        def send_a_fifth(homes=(a, b)):
            """Gives when half of it is done, so that each failure meets work in flight."""
            before = len(sent)
            for number in range(before, before + tasks // 5 if before < tasks * 0.7 else tasks):
                home = homes[number % len(homes)]
                sent[home.box.send("web@any", f"Job {number}").id] = home
            return (before + len(sent)) // 2

        def held_by(site):
            """It is stuck on some of a's tasks."""
            until_done(len(sent))
            go_on, before = stall(site), len(runs(site))
            half = send_a_fifth([a])
            eventually(lambda: len(runs(site)) > before)
            until_done(half)
            return go_on

        for site in sites:
            site.worker = fleet.work(site, "--concurrency", WORKERS)

        until_done(send_a_fifth())
        leader = servers[0].ask(lambda js: js.consumer_info("POSTBOX_POOL", "default+web"))
        victim = servers[int(leader.cluster.leader[1:])]
        victim.kill()
        note("killed the server that leads the pool")

        until_done(send_a_fifth())
        fleet.kill(a.bridge)
        note("killed a's bridge, and started another")
        a.bridge = fleet.watch(a)

        go_on = held_by(b)
        for relay in relays:
            relay.is_cut = True
        stranded = {path.name[:36] for path in b.files("claimed")} & set(runs(b))
        go_on()
        note("cut b's link")
        eventually(lambda: look() and stranded <= first_seen.keys(), 300)
        for relay in relays:
            relay.is_cut = False
        victim.start()
        note("mended b's link, and started the server again")

        held_by(c)
        fleet.kill(c.bridge, c.worker)
        orphans = [path.name.partition(".")[0] for path in c.files("claimed")]
        note("killed all of c, for good")

        send_a_fifth()
        until_done(tasks)
        note("all done")
        seconds = round(time.monotonic() - started)
        eventually(lambda: not any(h.files("ready") or h.files("claimed") for h in (a, b)))
        figures, faults = audit(sent, first_seen, sites)
        taken_over = sum(not first_seen[task].startswith("c ") for task in orphans)
        more = {"tasks taken over from the dead site": taken_over, "seconds": seconds}
        return {**figures, **more}, faults


def audit(sent, first_seen, sites):
    ran = {site.name: Counter(runs(site)) for site in sites}
    files = {site: Counter(p.name[:36] for p in site.mailbox.glob("[a-z]*/*.md")) for site in sites}
    figures, faults = Counter(), []
    for task_id, home in sent.items():
        task = home.box.show(task_id)
        reports = [record for record in task.history if record["to"] == "done"]
        site, about, _ = task.outcome.split()
        promises = {
            "is not one file in done/": (task.state, files[home][task_id]) == ("done", 1),
            "has not exactly one report": len(reports) == 1,
            "has another outcome than at first": task.outcome == first_seen[task_id],
            "has an outcome from no run of it": about == task_id and ran[site][task_id],
        }
        faults += [f"{task_id} {fault}" for fault, is_kept in promises.items() if not is_kept]
        figures["accepted outcomes"] += len(reports)
        figures[f"accepted from {site}"] += 1
        figures["late outcomes refused"] += len(home.box.refused_texts(task))
        figures["tasks that ran more than once"] += sum(r[task_id] for r in ran.values()) > 1
    return figures, faults


def answered(question):
    """A new cluster has yet to elect its leader."""
    try:
        return question()
    except (nats.errors.Error, asyncio.TimeoutError):
        return None
