"""A call from asyncio that is cancelled takes nothing."""

import asyncio
import threading

import pytest

from postbox import WaitTimeout, to_thread


def cancel_after_it_returns(call):
    """The cancel comes when the call has taken its thing, and the caller has not yet heard."""

    async def main():
        has_returned, may_end = threading.Event(), threading.Event()

        def slow():
            call()
            has_returned.set()
            may_end.wait(60)

        task = asyncio.create_task(to_thread(slow))
        assert await asyncio.to_thread(has_returned.wait, 60)
        for _ in range(2):
            task.cancel()
            await asyncio.sleep(0)
        may_end.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())


def test_a_call_gives_its_result_or_its_error(box):
    task = box.send("api", "Fix it")

    assert asyncio.run(to_thread(box.claim_next, session="w")).task_id == task.id
    with pytest.raises(WaitTimeout):
        asyncio.run(to_thread(box.claim_next, session="w", timeout=0))
    assert box.show(task.id).holder == "w"


def test_a_cancelled_wait_for_a_claim_leaves_a_later_task_alone(box):
    box.cancel(box.send("api", "Make the mailbox").id)

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(to_thread(box.claim_next, session="w", timeout="1h"), 0.1)
        return box.send("api", "Fix it")

    task = asyncio.run(main())  # It returns only once its threads have.

    assert box.show(task.id).history == []


def test_a_wait_with_no_timeout_does_not_keep_the_program_from_ending(box):
    task = box.send("api", "Fix it")

    async def main():
        waiting = asyncio.create_task(to_thread(box.wait, task.id))
        await asyncio.wait([waiting], timeout=0.1)
        return waiting

    assert asyncio.run(main()).cancelled()


def test_a_claim_that_came_just_too_late_is_given_back(box):
    task = box.send("api", "Fix it")

    cancel_after_it_returns(lambda: box.claim_next(session="w"))

    task = box.show(task.id)
    assert (task.state, task.attempts, len(task.history)) == ("ready", 0, 2)


def test_a_claim_that_the_session_held_before_stays(box):
    task = box.claim(box.send("api", "Fix it").id, session="w").task

    cancel_after_it_returns(lambda: box.claim(task.id, session="w"))

    assert box.show(task.id).holder == "w"


def test_a_lock_and_an_outcome_that_came_too_late_are_given_back(open_box):
    lead = open_box("lead")
    task = lead.send("api", "Fix it", session="s")
    open_box("api").report(open_box("api").claim(task.id).task_id, "Fixed")

    cancel_after_it_returns(lambda: (lead.acquire_lock("db"), lead.wait(task.id, session="s")))

    assert lead.locks() == []
    assert [notice.kind for notice in lead.watch(session="s", timeout=0)] == ["done"]
