"""Mount a disk that ignores case and Unicode form. As a program, it runs pytest on that disk."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SERVER = Path(__file__).resolve().parents[1] / "macos/folding_disk.py"
# Debian's python3-pyfuse3 is for this Python, whichever runs the tests.
_PYTHON = "/usr/bin/python3"


class NotMounted(Exception):
    pass


@contextmanager
def folding_disk():
    with tempfile.TemporaryDirectory() as folder:
        if sys.platform == "darwin":
            yield Path(folder).resolve()
            return
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        # In a session of its own, it outlasts a Ctrl-C, and so can unmount.
        with subprocess.Popen([_PYTHON, _SERVER, folder], **pipes, start_new_session=True) as disk:
            if not disk.stdout.readline():
                raise NotMounted("the folding disk needs python3-pyfuse3, and leave to use FUSE")
            yield Path(folder).resolve()


if __name__ == "__main__":
    try:
        with folding_disk() as root:
            pytest = [sys.executable, "-m", "pytest", f"--basetemp={root}/Tests", *sys.argv[1:]]
            sys.exit(subprocess.call(pytest))
    except NotMounted as error:
        sys.exit(str(error))
