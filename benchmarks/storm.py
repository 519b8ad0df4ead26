"""Work off a queue under SIGKILL, SIGSTOP, a stepped clock and a full disk, then audit it.

Meanwhile tasks are edited, reviewed and landed, and the mailbox is restored, copied and moved.

Linux only: it needs git and `unshare`, as root or with user namespaces. The mailbox, its backup
and up to five copies lie in memory, each at about 10 kB a task.
The machine's own clock is never changed.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    unshare = shutil.which("unshare") or parser.error("unshare is not installed (util-linux)")

    sys.path[:0] = [str(REPOSITORY / "src"), str(REPOSITORY / "tests")]
    from races.storm.launch import storm

    result = storm(unshare, options.tasks, options.seed)
    for name, figure in sorted(result["figures"].items()):
        print(f"{figure:>9,}  {name}")
    print("\n".join(result["faults"][:50]) or "No task was lost, and none was finished twice.")
    return 1 if result["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
