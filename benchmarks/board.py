"""The board in Chromium: its first screen, and how soon a change, a diff and output show."""

import os
import random
import shutil
import statistics
import sys
import time

from measure import Figure
from scenes import NUMBERS, REPOSITORY

sys.path.insert(0, str(REPOSITORY / "tests"))

DIFF_LINES = 5000

# Notes when the frame that first shows each `selector` has been painted.
WATCH = """
window.shown = (selector) => new Promise((resolve) => {
  const look = () => {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    const note = () => resolve(performance.timeOrigin + performance.now());
    requestAnimationFrame(() => setTimeout(note));
  };
  const observer = new MutationObserver(look);
  observer.observe(document, { childList: true, subtree: true });
});
window.awaited = shown(".card");
"""


def speeds(bench):
    from support.board import Board, chromium

    with chromium(shutil.which("chromium")) as browser:
        # Opening a window keeps Chromium busy for seconds, so each load is a new tab in this one.
        window = browser.new_context(viewport={"width": 1440, "height": 900})
        window.add_init_script(WATCH)
        window.new_page()
        for name, ready, done in (("waiting", 10_000, 0), ("mostly done", 1_000, 9_000)):
            scene = bench.scene(f"board-{ready}", ready=ready, done=done)
            work = f"board, 10,000 tasks {name}"
            for cache in ("no", "a"):
                started = time.time()
                with Board(scene.folder, bench.env, "--port", "0") as board:
                    taken = time.time() - started
                    yield Figure(f"{work}: start, with {cache} cache", taken, "s", "once")
                    if cache == "a":
                        loads = [_first_screen(window, board) / 1000 for _ in range(5)]
                        yield _figure(f"{work}: first screen", loads, "s", 1)
                        delays = _changes(_open(window, board), scene, bench.rounds)
                        yield _figure(f"{work}: a change shows", list(delays), "ms", 300)
        yield from _review_and_run(bench, window)


def _review_and_run(bench, window):
    from support.board import Board
    from support.repositories import Repo
    from support.shop import Shop

    (bench.root / "board-code").mkdir()
    shop = Shop(bench.root / "board-code", bench.python)
    for name in ("lead", "api"):
        shop.folder(name)
    with Repo(shop) as repo:
        for files in (1, 50):
            task = repo.send(f"cp {_sources(shop, files)}/* .", "--review")
            repo.work("--land", "night", code=0)
            times = []
            for _ in range(5):
                # A new server each time, so that it has loaded no lexer and remembers nothing.
                with Board(shop.root / "lead", shop.environment, "--port", "0") as board:
                    times.append(_diff(_open(window, board), task))
            work = f"board: a diff of {DIFF_LINES:,} lines in {files} file{'s' * (files > 1)}"
            yield _figure(f"{work} opens", [opened for opened, _ in times], "s", 1)
            yield _figure(
                f"{work} is coloured to its end", [whole for _, whole in times], "s", None
            )
        os.mkfifo(pipe := shop.home / "pipe")
        task = repo.send(f"cat {pipe}")
        repo.start()
        with Board(shop.root / "lead", shop.environment, "--port", "0") as board:
            delays = list(_output(_open(window, board), task, pipe, bench.rounds))
        yield _figure("board: a run's output shows", delays, "ms", 300)


def _sources(shop, files):
    """A folder of Python files, with real code in them: this package's own."""
    paths = sorted((REPOSITORY / "src/postbox/tasks").glob("*.py"))
    paths += sorted((REPOSITORY / "src/postbox/store").glob("*.py"))
    lines = "".join(path.read_text() for path in paths).splitlines(keepends=True)
    (folder := shop.home / f"sources{files}").mkdir()
    each = DIFF_LINES // files
    for number in range(files):
        (folder / f"part{number}.py").write_text("".join(lines[number * each :][:each]))
    return folder


def _diff(page, task):
    """From the click on the card until all of its lines are in the page, and all are coloured."""
    with page:
        page.evaluate("awaited")
        time.sleep(1)
        taken = page.evaluate(
            """async (id) => {
                const began = performance.timeOrigin + performance.now();
                const last = ".file:last-child .block:last-child .as-keyword";
                const moments = [shown(".line"), shown(last)];
                document.querySelector(`.card[data-id="${id}"]`).click();
                return (await Promise.all(moments)).map((at) => (at - began) / 1000);
            }""",
            task,
        )
        assert page.locator(".line.added").count() == DIFF_LINES
        return taken


def _output(page, task, pipe, rounds):
    """From a line's being given to the agent to print, to its being drawn."""
    pauses = random.Random(1)
    with page, open(pipe, "w") as agent:
        page.locator(f'.card[data-id="{task}"]').click()
        page.locator(".output").wait_for()
        for number in range(1, rounds + 1):
            selector = f".output div:nth-of-type({number})"
            page.evaluate("(selector) => { awaited = shown(selector) }", selector)
            time.sleep(pauses.uniform(0.3, 0.6))
            began = time.time() * 1000
            print("A line of output", file=agent, flush=True)
            yield page.evaluate("awaited") - began


def _open(window, board):
    """The server lets the browser cache nothing."""
    page = window.new_page()
    time.sleep(1)
    page.goto(board.url)
    return page


def _first_screen(window, board):
    with _open(window, board) as page:
        return page.evaluate("awaited.then((at) => at - performance.timeOrigin)")


def _changes(page, scene, rounds):
    """From the start of a claim, or of a report, to the card's being drawn in its new lane."""
    pauses, box = random.Random(1), scene.others
    with page:
        page.evaluate("awaited")
        for _ in range(max(rounds // 2, 1)):
            task = box.send("other0", f"Urgent {next(NUMBERS)}", priority="high", force=True)
            for lane, move in (("doing", box.claim), ("done", box.report)):
                selector = f'.card[data-lane="{lane}"][data-id="{task.id}"]'
                page.evaluate("(selector) => { awaited = shown(selector) }", selector)
                time.sleep(pauses.uniform(0.5, 1))
                began = time.time() * 1000
                move(task.id, session="other")
                yield page.evaluate("awaited") - began


def _figure(work, times, unit, limit):
    detail = f"the slowest of {len(times)} took {max(times):.2f} {unit}"
    return Figure(work, statistics.median(times), unit, detail, at_most=limit)
