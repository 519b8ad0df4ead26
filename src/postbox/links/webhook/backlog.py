"""The posts that one receiver is still owed, and when each is tried again. No I/O."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from postbox.links.webhook.transport import Failure
from postbox.model.text import count
from postbox.model.times import DAY, HOUR, SECOND, clock_time

# Beyond this many, events wait in the audit log.
MAX_POSTS = 1000
_FIRST_WAIT_MS, _MAX_WAIT_MS = 5 * SECOND, HOUR
# A post is dropped only after both limits, so a laptop that slept for a week still retries it.
_KEPT_MS, _MIN_TRIES = 3 * DAY, 10


@dataclass(eq=False)
class PendingPost:
    payload: dict[str, Any]
    queued_ms: int
    tries: int = 0
    next_ms: int = 0


@dataclass
class PostBacklog:
    """`read` is the audit log position. While the receiver is down, one post probes for all."""

    read: dict[str, int]
    posts: list[PendingPost] = field(default_factory=list)
    down_tries: int = 0
    down_until_ms: int = 0
    quiet_until_ms: int = 0
    problem: str = ""
    given_up: int = 0

    def add(self, payload: dict[str, Any], now_ms: int) -> None:
        self.posts.append(PendingPost(payload, now_ms))
        # A new event cuts the backoff short, since the receiver may be back already.
        self.down_until_ms = min(self.down_until_ms, self.quiet_until_ms)

    def hurry(self) -> None:
        """Retries everything now, for `link sync`, and resets the count of dropped posts."""
        self.down_until_ms = self.given_up = 0
        for post in self.posts:
            post.next_ms = 0

    def next_post(self, now_ms: int) -> PendingPost | None:
        if now_ms < self.down_until_ms:
            return None
        return next((post for post in self.posts if post.next_ms <= now_ms), None)

    def next_ms(self) -> int | None:
        if not self.posts:
            return None
        return max(self.down_until_ms, min(post.next_ms for post in self.posts))

    def delivered(self, post: PendingPost) -> None:
        self.posts.remove(post)
        self.down_tries = 0

    def failed(self, post: PendingPost, failure: Failure, now_ms: int) -> None:
        self.problem = str(failure)
        if failure.reached:  # It may be this post's own fault, so the others go first.
            self.posts.remove(post)
            self.posts.append(post)
        if failure.down:
            tries = self.down_tries = self.down_tries + 1
            self.down_until_ms = now_ms + _wait_ms(tries, failure)
            self.quiet_until_ms = now_ms + _wait_ms(1, failure)
        else:
            tries = post.tries = post.tries + 1
            post.next_ms, self.down_tries = now_ms + _wait_ms(tries, failure), 0
        if tries >= _MIN_TRIES:
            tried = self.posts if failure.down else [post]
            expired = {each for each in tried if now_ms - each.queued_ms >= _KEPT_MS}
            self.posts = [each for each in self.posts if each not in expired]
            self.given_up += len(expired)

    def standing(self, name: str, now_ms: int) -> tuple[bool, str]:
        """Whether all is well, and a line for `status`."""
        troubles = []
        if self.posts and (self.down_tries or any(post.tries for post in self.posts)):
            when = clock_time(max(self.next_ms() or 0, now_ms), now_ms)
            troubles.append(f"{count(len(self.posts), 'post')} to retry at {when}")
        if self.given_up:
            troubles.append(f"gave up on {count(self.given_up, 'post')}")
        if not troubles:
            return True, f"{count(len(self.posts), 'post')} to go" if self.posts else "all posted"
        return False, f"{self.problem}; {'; '.join(troubles)}. Try now: postbox link sync {name}"


def _wait_ms(tries: int, failure: Failure) -> int:
    return min(max(_FIRST_WAIT_MS << min(tries - 1, 20), failure.wait_ms), _MAX_WAIT_MS)
