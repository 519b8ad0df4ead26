"""Files outside a mailbox are private, whole, and never written through a link."""

import stat

import pytest

from postbox.runtime import files


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("write", [files.replace, files.write_once])
def test_a_new_file_and_its_directory_are_private(tmp_path, write):
    path = tmp_path / "new" / ("n" * 255)

    write(str(path), b"secret")

    assert (path.read_bytes(), mode(path), mode(path.parent)) == (b"secret", 0o600, 0o700)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("keep_mode", "expected"), [(False, 0o600), (True, 0o644)])
def test_a_replaced_file_keeps_its_mode_only_if_asked(tmp_path, keep_mode, expected):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    path.chmod(0o644)

    files.replace(str(path), b"new", sync=True, keep_mode=keep_mode)

    assert (path.read_bytes(), mode(path)) == (b"new", expected)


def test_a_replacement_that_fails_leaves_nothing_behind(tmp_path):
    (taken := tmp_path / "taken").mkdir()

    with pytest.raises(IsADirectoryError):
        files.replace(str(taken), b"new")

    assert list(tmp_path.iterdir()) == [taken]


def test_the_first_of_two_writers_wins(tmp_path):
    path = tmp_path / "token"

    files.write_once(str(path), b"first")
    files.write_once(str(path), b"second")

    assert path.read_bytes() == b"first"
    assert list(tmp_path.iterdir()) == [path]


def test_nothing_is_written_through_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    link.symlink_to(target)

    with pytest.raises(FileExistsError):
        files.create(str(link), b"created")
    files.write_once(str(link), b"once")
    files.replace(str(link), b"replaced")

    assert link.read_bytes() == b"replaced"
    assert not target.exists()
