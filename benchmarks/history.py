"""What a long history costs: each verb after 100,000 finished tasks, against a short one."""

import json
import os
import resource
import subprocess
import time

from measure import in_turn, ratio, timed_process
from scenes import BODY, BUNDLED, NUMBERS, REPOSITORY, Mailbox

# The last release whose search read every file.
WITHOUT_AN_INDEX = "5f85c55"
SESSION = "long"


def _seen(bench, size):
    """Folder `me` has sent that many tasks, and its session was shown every outcome."""
    scene = bench.scene(f"history-{size}")
    if not scene.finished:
        for _ in range(size):
            scene.round_trip(source="product:me")
        for _ in Mailbox(scene.mailbox, identities=["me"]).watch(session=SESSION, timeout=0):
            pass
    return scene


def _after_one_more(bench, scene, command, expected, env=None, stdin=b""):
    """Each run follows a new outcome, so that no cache is simply still valid."""

    def run():
        scene.round_trip(source="product:me")
        taken, printed = timed_process(command(), scene.folder, {**bench.env, **(env or {})}, stdin)
        assert expected in printed, printed
        return taken

    return run


def hook(bench):
    def one_outcome(size):
        scene = _seen(bench, size)
        client = {
            "CLAUDE_PLUGIN_ROOT": str(REPOSITORY),
            "CLAUDE_PROJECT_DIR": str(scene.folder),
            "CLAUDE_CODE_SESSION_ID": SESSION,
        }
        payload = json.dumps({"session_id": SESSION, "cwd": str(scene.folder)}).encode()
        command = bench.hook_command("UserPromptSubmit")
        return _after_one_more(bench, scene, lambda: command, b"DONE", client, payload)

    medians = in_turn({"long": one_outcome(100_000), "short": one_outcome(10)}, bench.rounds)
    work = "the hook shows one new outcome after 100,000 that were seen, to after 10"
    yield ratio(work, medians, "long", "short", at_most=1.5)


def verbs(bench):
    def claim(scene):
        def command():
            scene.send("product:me")
            return [BUNDLED, "claim", "--next", f"--session=s{next(NUMBERS)}"]

        run = _after_one_more(bench, scene, command, b"leaseExpMs")

        def and_report():
            taken = run()
            for held in (scene.mailbox / "claimed").iterdir():
                scene.others.report(held.name[:36], session=held.name.split(".")[1])
            return taken

        return and_report

    def status(scene):
        return _after_one_more(bench, scene, lambda: [BUNDLED, "status"], b'"counts"')

    def log(scene):
        short_id = scene.finished[len(scene.finished) // 2][-8:]
        return _after_one_more(bench, scene, lambda: [BUNDLED, "log", short_id], b"report")

    scenes = {"long": _seen(bench, 100_000), "short": _seen(bench, 1000)}
    for name, verb in (("claim --next", claim), ("status", status), ("log ID", log)):
        medians = in_turn({key: verb(scene) for key, scene in scenes.items()}, bench.rounds)
        work = f"`{name}` with 100,000 finished tasks, to 1,000"
        yield ratio(work, medians, "long", "short", at_most=2)


def backlog(bench):
    def run(size, *words):
        scene = bench.scene(f"backlog-{size}", mine=30, ready=size)
        return lambda: timed_process([BUNDLED, *words], scene.folder, bench.env)[0]

    for words in (["claim", "--next"], ["status"]):
        medians = in_turn({"long": run(100_000, *words), "short": run(1000, *words)}, 10)
        work = f"`{' '.join(words)}` with 100,000 tasks that are ready, to 1,000"
        yield ratio(work, medians, "long", "short")


def search(bench):
    scene, earlier = _seen(bench, 100_000), bench.root / "without-an-index"
    earlier.mkdir()
    packed = subprocess.check_output(["git", "archive", WITHOUT_AN_INDEX], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], cwd=earlier, input=packed, check=True)
    scene.others.cancel(scene.others.send("me", f"{BODY} zeppelin").id)

    def processor_time(command):
        search = _after_one_more(bench, scene, lambda: [command, "search", "Zeppelin"], b"dead")

        def run():
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            search()
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        return run

    contenders = {
        "ours": processor_time(BUNDLED),
        "earlier": processor_time(os.fspath(earlier / "bin/postbox")),
    }
    medians = in_turn({"first": contenders["ours"]}, 1, warm_up=0) | in_turn(contenders, 3, 1)
    work = "`search` among 100,000, in processor time, to reading every file"
    yield ratio(work, medians, "ours", "earlier", at_least=20)
    yield ratio("the first one, which builds the index", medians, "first", "earlier")


def notes(bench):
    def noting(size):
        def run():
            box = Mailbox(bench.root / "notes")
            task_id = box.claim(box.send("web", f"{BODY}{next(NUMBERS)}").id).task_id
            started = time.perf_counter()
            for number in range(size):
                box.note(task_id, f"Step {number} is done")
            return (time.perf_counter() - started) / size

        return run

    medians = in_turn({"many": noting(2000), "few": noting(200)}, 3, warm_up=0)
    yield ratio("a note, among 2,000 on one task, to 200", medians, "many", "few", at_most=2)


def group(bench):
    def waiting(size):
        def run():
            scene = bench.scene(f"group-{next(NUMBERS)}")
            box = scene.others
            ids = [box.send("other", f"{BODY}{n}", group="night").id for n in range(size)]
            command = [BUNDLED, "wait", "--group", "night"]
            waiter = subprocess.Popen(
                command, cwd=scene.folder, env=bench.env, stdout=subprocess.DEVNULL
            )
            for task_id in ids:
                box.report(box.claim(task_id).task_id)
                time.sleep(0.01)
            _, status, usage = os.wait4(waiter.pid, 0)
            assert status == 0
            return (usage.ru_utime + usage.ru_stime) / size

        return run

    medians = in_turn({"large": waiting(2000), "small": waiting(200)}, 1, warm_up=0)
    work = "`wait --group`, in processor time for each of 2,000 tasks, to 200"
    yield ratio(work, medians, "large", "small", at_most=1.5)
