"""Compare a machine before postbox came with the same machine after it has left."""

OWN_FILES = {
    "home/.bashrc": "alias ll='ls -l'\n",
    "home/.cache/other/file": "Another program's.\n",
    "home/.claude.json": '{"numStartups": 3}',
    "home/.claude/settings.json": '{\n\t"model": "opus"\n}\n',
    "home/.codex/config.toml": (
        'default_permissions = "dev" # Mine.\n\n[permissions.dev]\nextends = ":workspace"\n'
    ),
    "home/.gemini/settings.json": '// Mine.\n{"ui": {"theme": "Dracula"}}\n',
    "shop/api/.claude/settings.json": '{\n  "permissions": {"allow": ["Bash(make:*)"]}\n}\n',
    "shop/lead/AGENTS.md": "Always write tests first.\n",
}
# Every program shares these, so one that postbox happened to make first may stay.
_SHARED = (".cache", ".config", ".local", ".local/share")


def write(shop, files):
    for name, text in files.items():
        path = shop.home.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def contents(shop, *ignored):
    """Every path outside the mailbox, with its mode and its bytes or its link."""

    def of(path):
        held = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return path.lstat().st_mode, held

    skipped = {shop.mailbox, *(shop.root / name for name in ignored)}
    shared = {shop.home / name for name in _SHARED}
    paths = (path for top in (shop.home, shop.root) for path in top.rglob("*"))
    return {p: of(p) for p in paths if p not in shared and skipped.isdisjoint((p, *p.parents))}


def left(report):
    return [item["path"] for item in report["left"] if item["what"] != "the package"]


def run_commands(shop, report, env=None):
    """Those for what was left. The package is the test run's own, and must stay."""
    for item in report["left"]:
        if item["what"] != "the package":
            ran = shop.execute(["/bin/sh", "-c", item["command"]], ".", env)
            assert ran.code == 0, (item, ran)
