"""Start a command, exchange text with it without blocking, and end it with its descendants."""

from __future__ import annotations

import os
import selectors
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from postbox.runtime import process_tree

_CHUNK_BYTES = 1 << 16
# More than a pipe holds. The limit matters only if a leftover process keeps writing.
_MAX_FINAL_READS = 32


class Process:
    """Use it from one thread, as a context manager. Output arrives only during `pump`."""

    def __init__(
        self,
        words: list[str],
        folder: str,
        environment: dict[str, str],
        token: str,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        stdin: bytes | None,
    ) -> None:
        """`stdin` is all of its input; with None, use `send`. Raises OSError."""
        self._token, self._unsent, self._must_close_input = token, bytearray(), False
        with ExitStack() as stack:
            source: int = subprocess.PIPE
            if stdin is not None:  # As a file, it may be read late, twice or not at all.
                file = stack.enter_context(tempfile.TemporaryFile())
                file.write(stdin)
                file.seek(0)
                source = file.fileno()
            self._process = process = subprocess.Popen(
                words,
                bufsize=0,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**environment, **process_tree.marker(token)},
                cwd=folder,
                start_new_session=True,
            )
        self.pid = process.pid
        self._selector = selectors.DefaultSelector()
        for pipe, receive in ((process.stdout, on_stdout), (process.stderr, on_stderr)):
            assert pipe
            self._selector.register(pipe, selectors.EVENT_READ, receive)
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
        # The end of the output does not mark the exit, since a child may hold the pipes open. So a
        # thread waits for the exit, and closes this pipe to wake `pump`.
        self._exit_signal, notifier = os.pipe()
        self._selector.register(self._exit_signal, selectors.EVENT_READ)
        threading.Thread(target=self._reap, args=(notifier,), daemon=True).start()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        process, still_open = self._process, self._selector.get_map()
        for pipe in filter(None, (process.stdout, process.stderr)):
            if pipe in still_open:
                _discard_the_rest(pipe.fileno())
            pipe.close()
        if process.stdin:
            process.stdin.close()
        self._selector.close()
        os.close(self._exit_signal)

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return None if self._exit_signal in self._selector.get_map() else self._process.returncode

    def send(self, data: bytes) -> None:
        self._unsent += data

    def close_input(self) -> None:
        """Its input ends once all that was sent has been written."""
        self._must_close_input = True

    def pump(self, timeout_s: float) -> None:
        """Wait at most this long for output or the exit, and pass on what has come."""
        self._write()
        was_running = self.exit_code is None
        self._read(min(timeout_s, 0.01) if self._unsent else timeout_s)
        if was_running and self.exit_code is not None:
            self._drain()

    def stop(self, while_waiting: Callable[[], None] = lambda: None) -> None:
        """End the command, if it still runs, and whatever it has left running."""

        def wait(seconds: float) -> None:
            self.pump(seconds)
            while_waiting()

        process_tree.end(self._token, self.pid, wait)
        self.pump(1 if self.exit_code is None else 0)
        self._drain()

    def _drain(self) -> None:
        for _ in range(_MAX_FINAL_READS):
            if not self._read(0):
                return

    def _read(self, timeout_s: float) -> bool:
        ready = self._selector.select(timeout_s)
        # Stderr comes first, so that what was written to it before a line of stdout is seen before.
        for key, _ in sorted(ready, key=lambda event: event[0].fileobj is not self._process.stderr):
            if data := os.read(key.fd, _CHUNK_BYTES):
                key.data(data)
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def _write(self) -> None:
        stdin = self._process.stdin
        try:
            while stdin and not stdin.closed and self._unsent:
                del self._unsent[: os.write(stdin.fileno(), self._unsent[:_CHUNK_BYTES])]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._must_close_input = True
        self._unsent.clear()
        if stdin and self._must_close_input:
            stdin.close()

    def _reap(self, notifier: int) -> None:
        self._process.wait()
        os.close(notifier)


def _discard_the_rest(pipe: int) -> None:
    """A process that is left running would die of SIGPIPE once nobody reads its output."""
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        subprocess.Popen(
            ["cat"], stdin=pipe, stdout=nowhere, stderr=nowhere, cwd="/", start_new_session=True
        )
