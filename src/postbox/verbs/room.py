"""Keep a text that an agent reads within what its client shows whole."""

from __future__ import annotations

from postbox.model.text import listed

# Claude Code cuts a command's output at 30,000 characters. The rest is for the lines around.
MAX_CHARACTERS = 27_000
# What is set aside for each row of a later section, until it is known.
_USUAL_ROW = 200


class Room:
    """Shares the characters out among sections, so that a long one does not crowd out the next.

    `sizes` has the number of rows of each section, in their order. No row is over `longest`.
    """

    def __init__(self, sizes: dict[str, int], longest: int) -> None:
        self._left_out = dict(sizes)
        self._left, self._reserved, self._section = MAX_CHARACTERS - longest, 0, ""
        self._longest = longest

    def begin(self, section: str) -> None:
        names = list(self._left_out)
        later = [
            size for name in names[names.index(section) + 1 :] if (size := self._left_out[name])
        ]
        share = self._left // (len(later) + 1)
        self._section = section
        self._reserved = sum(min(share, size * _USUAL_ROW + self._longest) for size in later)

    def admits(self, _: object) -> bool:
        """Ask before each row is read, since to read it may mark it as seen."""
        if self._left <= self._reserved:
            return False
        self._left_out[self._section] -= 1
        return True

    def rest_in_words(self) -> str:
        """Such as "3 messages and 20 done"; empty if nothing was left out."""
        return listed([f"{number} {name}" for name, number in self._left_out.items() if number])

    def spend(self, row: str) -> str:
        self._left -= len(row) + 1
        return row
