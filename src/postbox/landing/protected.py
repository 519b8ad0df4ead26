"""The files that decide what runs on a person's machine. A change to one waits for review."""

from __future__ import annotations

from collections.abc import Iterable

from postbox.config.clients import CLIENTS

# The folders and files in which coding agents keep settings, hooks and permissions.
CLIENT_SETTINGS = frozenset(
    {client.settings_folder for client in CLIENTS}
    | {".cursor", ".goose", ".kiro", ".qwen", ".vscode", ".zed"}
    | {".agents", ".mcp.json", ".opencode", "opencode.json", "opencode.jsonc"}
)
_NAMES = CLIENT_SETTINGS | {
    *(".postbox.toml", ".worktreeinclude", ".gitmodules"),
    *(".githooks", ".git-hooks", ".husky", ".lefthook", ".pre-commit-config.yaml"),
    *(f"{dot}lefthook.{kind}" for dot in ("", ".") for kind in ("yml", "yaml", "toml", "json")),
}


def protected(paths: Iterable[str], hook_paths: list[str]) -> list[str]:
    """`hook_paths` are the repository's own files and folders that git runs as hooks.

    Letter case is ignored, as it is by the file systems of macOS.
    """
    hooks = tuple(f"{path.casefold()}/" for path in hook_paths)

    def is_protected(path: str) -> bool:
        # A link or a file that takes the place of a hook's folder counts too.
        is_hook = any(f"{path}/".startswith(hook) or hook.startswith(f"{path}/") for hook in hooks)
        return is_hook or not _NAMES.isdisjoint(path.split("/"))

    return [path for path in paths if is_protected(path.casefold())]
