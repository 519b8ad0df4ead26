"""What postbox asks of macOS, with that system's calls injected."""

import errno
import os
import socket
import time

import pytest
from support.mac import Mac

from postbox.runtime import files, macos

pytestmark = pytest.mark.skipif(macos.is_macos(), reason="the stand-ins are built on Linux's calls")


@pytest.fixture
def mac(monkeypatch):
    return Mac(monkeypatch)


def test_a_sync_reaches_past_the_drives_cache(mac, tmp_path):
    files.create(str(tmp_path / "file"), b"x", sync=True)

    assert mac.calls == ["full"]


@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.EINVAL, errno.ENOTTY])
def test_a_volume_without_the_full_sync_gets_fsync(mac, tmp_path, code):
    mac.full_sync_error = code

    files.replace(str(tmp_path / "file"), b"x", sync=True)

    assert mac.calls == ["full", "fsync"] * 2


def test_a_task_can_be_sent_on_such_a_volume(mac, open_box, warnings):
    mac.full_sync_error = errno.ENOTSUP

    open_box(durability="full").send("web", "Fix the login page")

    assert (mac.calls[-2:], warnings) == (["full", "fsync"], [])


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_a_sync_that_really_failed_is_not_hidden(mac, tmp_path, code):
    mac.full_sync_error = code

    with pytest.raises(OSError, match=os.strerror(code)):
        files.replace(str(tmp_path / "file"), b"x", sync=True)

    assert (mac.calls, os.listdir(tmp_path)) == (["full"], [])


def test_only_the_folders_that_exist_take_the_disks_spelling(mac, tmp_path):
    (tmp_path / "shop").mkdir()
    os.mkfifo(tmp_path / "shop/pipe")
    (tmp_path / "link").symlink_to("shop")
    mac.spelling = lambda path: path.replace("/shop", "/Shop")

    for inside in ("", "/pipe", "/new/deeper"):
        assert macos.real_path(f"{tmp_path}/link{inside}") == f"{tmp_path}/Shop{inside}"


def socket_pair():
    return [end.detach() for end in socket.socketpair()]


@pytest.mark.parametrize("connect", [os.pipe, socket_pair])
def test_a_reader_that_leaves_is_noticed(mac, connect):
    reader, writer = connect()
    assert not macos.reader_has_left(writer)

    os.close(reader)

    assert macos.reader_has_left(writer, 60)
    os.close(writer)


def test_a_terminal_has_not_left_and_the_wait_is_not_cut_short(mac):
    terminal = os.openpty()
    began_s = time.monotonic()

    assert not macos.reader_has_left(terminal[1], 0.05)

    assert time.monotonic() - began_s >= 0.05
    for end in terminal:
        os.close(end)
