import pytest
from support.waiting import eventually


@pytest.fixture
def claim(box):
    return box.claim(box.send("web", "text").id, session="worker", ttl="30ms")


def test_a_held_claim_is_renewed(box, clock, claim):
    with box.hold(claim):
        clock.advance("1h")
        eventually(lambda: box.show(claim.task_id).expires_ms > clock.now_ms())
        assert box.sweep() == []

    assert box.report(claim.task_id, "done", session="worker").state == "done"


@pytest.mark.parametrize(("retry", "state"), [(False, "dead"), (True, "ready")])
def test_an_exception_fails_the_task_and_goes_on_up(box, claim, retry, state):
    with pytest.raises(ValueError, match="no database"), box.hold(claim, retry=retry):
        raise ValueError("no database")

    task = box.show(claim.task_id)
    assert (task.state, task.attempts) == (state, 1)
    assert task.history[-1]["note"] == "ValueError: no database"


def test_ctrl_c_gives_the_task_back(box, claim):
    with pytest.raises(KeyboardInterrupt), box.hold(claim):
        raise KeyboardInterrupt

    task = box.show(claim.task_id)
    assert (task.state, task.attempts) == ("ready", 0)


def test_an_exception_after_the_report_leaves_the_outcome(box, claim):
    with pytest.raises(ValueError, match="later"), box.hold(claim):
        box.report(claim.task_id, "done", session="worker")
        raise ValueError("later")

    assert box.show(claim.task_id).outcome == "done"


def test_the_holder_can_see_that_the_task_was_cancelled(box, open_box, claim):
    with box.hold(claim) as held:
        assert not held.lost
        open_box().cancel(claim.task_id, session="lead")
        eventually(lambda: held.lost)
