"""A disk that lets something else happen in the middle of a change."""

from postbox.store.disk import Disk


class InterruptedDisk(Disk):
    """Calls `meanwhile` just before each rename, or before each one out of a directory."""

    def __init__(self, meanwhile, out_of=None):
        self._meanwhile, self._out_of = meanwhile, out_of

    def rename(self, source, destination):
        if not self._out_of or f"/{self._out_of}/" in source:
            self._meanwhile()
        super().rename(source, destination)
