"""Any program in a real terminal of its own, typed into and read as a person would."""

import os
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

from support.terminal import Terminal

# The terminal must be the program's controlling one, or shells edit no line and ^C reaches nobody.
_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Screen(Terminal):
    def __init__(self, descriptor, process, rows, columns):
        super().__init__(descriptor, None, process)
        self.resize(rows, columns)

    def resize(self, rows, columns):
        self._screen.resize(rows, columns)
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    def is_as_usual(self):
        echoes = termios.tcgetattr(self._descriptor)[3] & termios.ECHO
        return bool(echoes) and not self._screen.cursor.hidden

    def colours(self):
        cells = (cell for row in self._screen.buffer.values() for cell in row.values())
        return {colour for cell in cells for colour in (cell.fg, cell.bg)} - {"default"}


@contextmanager
def on_screen(command, folder, environment, rows=60, columns=160):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    process = subprocess.Popen(
        [sys.executable, "-c", _TAKE_TERMINAL, *map(str, command)],
        cwd=folder,
        env={"TERM": "xterm", "LANG": "C.UTF-8", **environment},
        stdin=theirs,
    )
    try:
        yield Screen(ours, process, rows, columns)
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
        os.close(ours)
        os.close(theirs)
