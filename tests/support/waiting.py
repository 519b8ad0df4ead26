"""Wait for something that another thread or process does."""

import time


def eventually(condition, seconds=120):
    """Call `condition` until it returns something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (found := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} s"
        time.sleep(pause)
        # Some conditions start a process, which would slow down the one that is waited for.
        pause = min(2 * pause, 0.05)
    return found
