"""Replay a project's history as tasks, so that the right result of a night's work is known.

As a program, this is a stand-in coding agent that reads a task on stdin and applies its patch. It
misbehaves as real ones do: every second task is left uncommitted, and every fifth says "done" on
its first run with the tests broken.
"""

import re
import subprocess
import sys
from pathlib import Path

BREAKAGE = "BROKEN"
CHECK = f"""test ! -e {BREAKAGE} || exit 1
for test in */test.sh; do sh -e "$test" || exit 1; done
"""


def _library(name, function, value, needs=""):
    """A folder's code and its test. The test fails on a tree that lacks the code that it needs."""
    code = f"{function}() {{ echo $(({value})); }}\n"
    return {f"{name}/code.sh": f". {needs}/code.sh\n{code}" if needs else code}


def _test(name, call, expected):
    return {f"{name}/test.sh": f'. {name}/code.sh\ntest "$({call})" = {expected}\n'}


BASE = {**_library("sum", "add", "$1 + $2"), **_test("sum", "add 1 2", 3), "README": "Sums\n"}
# The files that each commit writes, or with None removes.
HISTORY = [
    {**_library("twice", "twice", "$(add $1 $1)", "sum"), **_test("twice", "twice 4", 8)},
    {"README": "Sums\n\nAnd more.\n"},
    {**_library("square", "square", "$1 * $1"), **_test("square", "square 3", 9)},
    {"LICENSE": "Free\n"},
    {**_library("cube", "cube", "$(square $1) * $1", "square"), **_test("cube", "cube 2", 8)},
    {"logo.bin": "\0\1\2"},
    {
        **_library("sum", "plus", "$1 + $2"),
        **_test("sum", "plus 1 2", 3),
        **_library("twice", "twice", "$(plus $1 $1)", "sum"),
    },
    {"docs/first steps.md": "Add two numbers.\n"},
    {**_library("half", "half", "$1 / 2"), **_test("half", "half 8", 4)},
    {"LICENSE": None, "COPYING": "Free\n"},
    _test("cube", "cube 3", 27),
    {"README": "Arithmetic\n\nAnd more.\n"},
    {"half/code.sh": None, "half/test.sh": None},
    {**_library("quad", "quad", "$(twice $(twice $1))", "twice"), **_test("quad", "quad 2", 8)},
    {"docs/first steps.md": "Add two numbers, then double them.\n", "logo.bin": "\0\3"},
]


def make(repo, out):
    """Write each commit's patch to `out`, and leave `repo` at the base. Returns the last tree."""
    base = repo.commit(BASE)
    for number, files in enumerate(HISTORY, 1):
        repo.write({name: text or "" for name, text in files.items()})
        for name in (name for name, text in files.items() if text is None):
            (repo.path / name).unlink()
        repo.git("add", "--all")
        repo.git("commit", "-qm", f"Step {number}")
        repo.git("diff", "--binary", "--no-renames", f"--output={out}/{number}.patch", "HEAD^")
    tree = repo.git("rev-parse", "HEAD^{tree}")
    repo.git("reset", "-q", "--hard", base)
    return tree


def blockers():
    """For each commit in turn, the numbers of those that last touched what it changes or needs."""
    last_to_touch = {}
    for number, files in enumerate(HISTORY, 1):
        needed = re.findall(r"^\. (\w+)/", "".join(filter(None, files.values())), re.MULTILINE)
        touched = {*needed, *(name.partition("/")[0] for name in files)}
        yield sorted({last_to_touch[name] for name in touched if name in last_to_touch})
        last_to_touch.update(dict.fromkeys(touched, number))


def _git(*words, check=True):
    return subprocess.run(["git", *words], check=check, stdout=subprocess.DEVNULL).returncode


def _act(out):
    # The blockers' outcomes never repeat these words.
    number = int(re.findall(r"Apply patch number (\d+)", sys.stdin.read())[0])
    patch, ran, breakage = out / f"{number}.patch", out / f"{number}.ran", Path(BREAKAGE)
    is_first_run = not ran.exists()
    with ran.open("a") as runs:
        runs.write("ran\n")
    # Start again from the last commit, whatever a killed run left.
    _git("reset", "--hard")
    _git("clean", "-fd")
    if _git("apply", "--check", "--reverse", patch, check=False):
        _git("apply", "--index", patch)
    breakage.unlink(missing_ok=True)
    if number % 5 == 0 and is_first_run:
        breakage.write_text("the tests fail\n")
    if number % 2:
        _git("add", "--all")
        _git("commit", "--allow-empty", "-m", f"Step {number}")
    print(f"Step {number} is done, and all tests pass.")


if __name__ == "__main__":
    _act(Path(sys.argv[1]))
