"""One path typed in two ways, on a real disk that ignores case and Unicode form."""

import os
import tempfile

import pytest
from support.folding import NotMounted, folding_disk
from support.mac import Mac
from support.parts import missing
from support.shop import Shop
from support.watchers import start_watcher

from postbox import LockHeld, Mailbox
from postbox.config.private import Private
from postbox.runtime import macos

COMPOSED, DECOMPOSED = "caf\u00e9.md", "cafe\u0301.md"
TWINS = [
    ("src/App.tsx", "src/app.tsx"),
    (COMPOSED, DECOMPOSED),
    ("SRC/", "src/app.tsx"),
    ("caf?.MD", DECOMPOSED),
]
on_linux = pytest.mark.skipif(macos.is_macos(), reason="it needs Linux's calls or its disks")


@pytest.fixture(scope="module")
def disk():
    try:
        with folding_disk() as root:
            yield root
    except NotMounted as error:
        missing(str(error))


@pytest.fixture
def bare_shop(disk):
    return Shop(tempfile.mkdtemp(dir=disk))


@pytest.fixture
def exact_folder():
    """Not `tmp_path`, which `scripts/test --folding` puts on a folding disk."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def reserve(mailbox, session, path):
    return Mailbox(mailbox).acquire_lock(f"of-{session}", paths=[path], session=session)


def test_the_disk_keeps_the_first_spelling_and_finds_any(bare_shop):
    (file := bare_shop.root / COMPOSED.title()).write_text("one")

    assert (bare_shop.root / DECOMPOSED.upper()).read_text() == "one"
    assert os.listdir(bare_shop.root) == [file.name]
    (bare_shop.root / DECOMPOSED).unlink()
    assert not file.exists()


@pytest.mark.parametrize(("first", "second"), TWINS)
def test_two_spellings_of_a_file_are_one_reservation(bare_shop, first, second):
    reserve(bare_shop.mailbox, "one", f"{bare_shop.root}/{first}")

    with pytest.raises(LockHeld, match="has reserved"):
        reserve(bare_shop.mailbox, "two", f"{bare_shop.root}/{second}")
    reserve(bare_shop.mailbox, "two", f"{bare_shop.root}/other.md")


@on_linux
@pytest.mark.parametrize(("first", "second"), TWINS)
def test_they_are_two_where_the_files_are_on_an_exact_disk(bare_shop, exact_folder, first, second):
    for name in ("Makefile", "mAKEFILE"):
        open(f"{exact_folder}/{name}", "x").close()

    reserve(bare_shop.mailbox, "one", f"{exact_folder}/{first}")
    reserve(bare_shop.mailbox, "two", f"{exact_folder}/{second}")


@on_linux
def test_a_macs_case_sensitive_disk_still_ignores_unicode_form(exact_folder, monkeypatch):
    Mac(monkeypatch)
    reserve(mailbox := f"{exact_folder}/mailbox", "one", f"{exact_folder}/{COMPOSED}")

    with pytest.raises(LockHeld):
        reserve(mailbox, "two", f"{exact_folder}/{DECOMPOSED}")
    reserve(mailbox, "two", f"{exact_folder}/{COMPOSED.upper()}")


def test_a_holder_may_renew_and_release_under_another_spelling(shop):
    shop.ok("api", "lock", "acquire", "ui", "--path", "App.tsx")

    shop.ok("api", "lock", "acquire", "ui", "--path", "APP.tsx")
    shop.ok("api", "lock", "release", "--path", "app.tsx")

    shop.ok("web", "lock", "acquire", "--path", "../api/App.tsx")


def test_an_edit_under_another_spelling_is_warned_of(shop):
    shop.ok("web", "lock", "acquire", "--path", "../api/App.tsx")
    edit = {"tool_name": "Edit", "tool_input": {"file_path": f"{shop.root}/API/app.tsx"}}

    assert "reserved" in shop.hook("api", "PreToolUse", "s", **edit).model


def test_a_folder_that_was_wired_under_another_spelling_is_woken(shop):
    shop.ok("lead", "wire", f"{shop.root}/API", "--wake", "--apply")
    shop.send("lead", "api", "Wake up")

    watcher = start_watcher(shop, "api", "one", "Stop")

    with watcher.stderr:
        assert watcher.wait(60) == 2


@on_linux
def test_a_mailbox_has_one_set_of_private_settings(shop, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shop.home))
    Mac(monkeypatch)

    Private(str(shop.mailbox)).write("links", {"git": {}})

    assert Private(f"{shop.root.parent}/SHOP/_Briefs").read("links") == {"git": {}}
