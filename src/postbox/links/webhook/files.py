"""A webhook's secret and backlog, among the user's private settings."""

from __future__ import annotations

from postbox.config.private import Private
from postbox.errors import ConfigError
from postbox.links.webhook.backlog import PendingPost, PostBacklog
from postbox.runtime import files


class WebhookFiles:
    def __init__(self, mailbox: str, name: str) -> None:
        self._private, self._subject = Private(mailbox), f"webhook-{name}"
        self.secret_path = f"{self._private.directory}/{self._subject}.secret"

    def create(self, secret: str, backlog: PostBacklog) -> None:
        files.remove(self.secret_path)
        files.create(self.secret_path, f"{secret}\n".encode(), sync=True)
        self.save(backlog)

    def remove(self) -> None:
        files.remove(self.secret_path)
        self._private.write(self._subject, {})

    def load(self) -> PostBacklog | None:
        fields = self._private.read(self._subject)
        if not fields:
            return None
        try:
            posts = [PendingPost(**post) for post in fields["posts"]]
            return PostBacklog(**{**fields, "posts": posts})
        except (KeyError, TypeError):
            cause = f"{self._private.path(self._subject)} is damaged"
            raise ConfigError(cause, "Delete it; the posts that it holds are lost.") from None

    def save(self, backlog: PostBacklog) -> None:
        posts = [vars(post) for post in backlog.posts]
        self._private.write(self._subject, {**vars(backlog), "posts": posts})
