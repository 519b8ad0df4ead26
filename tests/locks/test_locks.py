import itertools
import threading

import pytest

from postbox import LeaseNotOwned, LockHeld, UsageError, WaitTimeout
from postbox.locks import holding
from postbox.model.lock import globs_overlap
from postbox.model.matching import glob_matches
from postbox.pulse import Pulse


def test_a_live_lock_cannot_be_taken_renewed_or_released_by_another(box):
    lock = box.acquire_lock(session="first")
    assert (lock.name, box.acquire_lock("Orchestrator", session="first").holder) == (
        "orchestrator",
        "first",
    )

    with pytest.raises(LockHeld, match="first"):
        box.acquire_lock(session="second")
    for verb in (box.renew_lock, box.release_lock):
        with pytest.raises(LeaseNotOwned):
            verb(session="second")

    assert box.release_lock(session="first") and not box.release_lock(session="first")
    assert box.acquire_lock(session="second").holder == "second"


def test_a_lock_expires_unless_it_is_renewed(box, clock):
    box.acquire_lock("deploy", ttl="1m", session="first")
    clock.advance("50s")
    assert box.renew_lock("deploy", session="first").expires_ms == clock.now_ms() + 60_000
    clock.advance("61s")

    assert box.locks() == [] and box.acquire_lock("deploy", session="second")
    with pytest.raises(LeaseNotOwned, match="second"):
        box.release_lock("deploy", session="first")


def test_waiting_gets_a_lock_once_it_is_released(box):
    box.acquire_lock(session="first")
    with pytest.raises(WaitTimeout):
        box.acquire_lock(session="second", timeout="20ms")
    timer = threading.Timer(0.1, lambda: box.release_lock(session="first"))
    timer.start()

    assert box.acquire_lock(session="second", timeout="30s").holder == "second"
    timer.join()


def test_a_name_cannot_leave_the_mailbox(box, mailbox):
    box.acquire_lock("../../outside")

    assert [lock.name for lock in box.locks()] == ["../../outside"]
    assert [path.name for path in mailbox.parent.iterdir()] == ["mailbox"]


def test_reservations_that_could_cover_one_file_exclude_each_other(box, tmp_path):
    box.acquire_lock("billing", paths=[f"{tmp_path}/src/*.py"], session="first")

    for taken in ("src/a.py", "**/a*", "src/*"):
        with pytest.raises(LockHeld, match="has reserved"):
            box.acquire_lock(paths=[f"{tmp_path}/{taken}"], session="second")
    box.acquire_lock(paths=[f"{tmp_path}/src/*.ts"], session="second")

    assert [lock.name for lock in box.locks(paths=[f"{tmp_path}/src/b.py"])] == ["billing"]
    assert box.release_lock(paths=[f"{tmp_path}/src/*.ts"], session="second")


def test_a_lapsed_reservation_cannot_be_revived_over_a_new_one(box, clock):
    box.acquire_lock("old", paths=["/src/**"], ttl="1m", session="first")
    clock.advance("2m")
    box.acquire_lock("new", paths=["/src/a.py"], session="second")

    with pytest.raises(LockHeld):
        box.renew_lock("old", session="first")


def test_two_globs_overlap_exactly_when_some_path_matches_both():
    def spelled(symbols, longest):
        return {
            "".join(s) for n in range(longest + 1) for s in itertools.product(symbols, repeat=n)
        }

    paths = spelled("ab/", 5)
    matches = {g: {p for p in paths if glob_matches(g, p)} for g in spelled("ab/?*", 3)}

    for (first, these), (second, those) in itertools.combinations(matches.items(), 2):
        assert globs_overlap(first, second) == bool(these & those), (first, second)


@pytest.mark.parametrize("damage", ["stray", "garbled", "file"])
def test_doctor_mends_a_damaged_lock_and_leaves_a_live_holder(shop, damage):
    shop.ok("api", "lock", "acquire")
    directory = shop.mailbox / ".locks" / "orchestrator"
    (held,) = directory.iterdir()
    if damage == "stray":
        (directory / "notes.txt").touch()
    elif damage == "garbled":
        held.write_bytes(b"\xff")
    else:
        held.unlink()
        directory.rmdir()
        directory.touch()

    assert "doctor --repair" in shop.run("web", "lock", "acquire").refused(1)
    assert "--repair" in shop.ok("web", "doctor").json["problems"][0]["fix"]
    assert shop.ok("web", "doctor", "--repair").json["problems"] == []
    assert shop.run("web", "lock", "acquire").code == (3 if damage == "stray" else 0)


def test_two_addresses_in_one_session_are_two_holders(box):
    box.acquire_lock(source="alice")
    box.acquire_lock(paths=["/src/**"], source="alice")

    for wanted in ({}, {"paths": ["/src/a.py"]}):
        with pytest.raises(LockHeld, match="alice"):
            box.acquire_lock(source="bob", **wanted)
    with pytest.raises(WaitTimeout):
        box.acquire_lock(source="bob", timeout=0)
    with pytest.raises(LeaseNotOwned, match="bob does not hold"):
        box.release_lock(source="bob")

    assert box.renew_lock(source="Alice") and box.release_lock(source="alice")


def test_a_session_keeps_its_lock_in_another_folder(open_box):
    open_box("api").acquire_lock(session="first")

    assert open_box("web").release_lock(session="first")


@pytest.mark.parametrize("typed", ["new", "new/"])
def test_a_folder_made_since_is_released_by_the_same_words(box, tmp_path, typed):
    box.acquire_lock(paths=[f"{tmp_path}/{typed}"])
    (tmp_path / "new").mkdir()

    assert bool(box.locks(paths=[f"{tmp_path}/new/a.py"])) == typed.endswith("/")
    assert box.release_lock(paths=[f"{tmp_path}/{typed}"]) and box.locks() == []


def test_a_double_star_between_slashes_also_stands_for_no_folder():
    assert globs_overlap("/lib/**/a.py", "/lib/a.py") and globs_overlap("/lib/*.py", "/lib/**/a*")
    assert not globs_overlap("/lib/**/a.py", "/lib/ba.py")


def test_releasing_by_path_never_calls_a_reserved_file_free(box):
    box.acquire_lock("both", paths=["/a.py", "/b.py"], session="first")

    with pytest.raises(UsageError, match="your lock both reserves"):
        box.release_lock(paths=["/a.py"], session="first")
    with pytest.raises(LeaseNotOwned):
        box.release_lock(paths=["/a.py"], session="second")

    assert box.release_lock(paths=["/b.py", "/a.py"], session="first") and box.locks() == []


@pytest.mark.parametrize("first_ttl", ["Forever", None])
def test_a_role_that_is_kept_outlasts_its_session_and_belongs_to_its_address(box, clock, first_ttl):
    box.acquire_lock("reviewer", ttl=first_ttl, session="first")
    box.acquire_lock("reviewer", ttl="forever", session="first")
    holding.keep_alive(box._context, "first", Pulse(clock.now_ms()))
    holding.wind_down(box._context, "first")
    clock.advance("400d")

    with pytest.raises(LockHeld, match=r"until it is released.*--source"):
        box.acquire_lock("reviewer", source="web", session="first")
    told = box.tell("@reviewer", "Please look", source="web", session="other")
    assert [message.id for message in box.inbox(session="second").messages] == [told.id]

    assert box.release_lock("reviewer", session="second") and box.locks() == []
