import subprocess


def is_running(pid):
    """It asks ps, so that it does not depend on the code under test."""
    words = ["ps", "-o", "stat=", "-p", str(pid)]
    return subprocess.run(words, capture_output=True, text=True).stdout.strip()[:1] not in ("", "Z")
