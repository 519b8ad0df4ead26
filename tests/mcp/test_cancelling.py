"""Whenever a client gives up on a wait, nothing stays claimed, locked or marked as read."""

import anyio
import pytest
from support.mcp_clients import by_hand, call, is_waiting
from support.waiting import eventually

from postbox import Mailbox, load_config


@pytest.fixture
def lead(shop):
    return Mailbox(load_config(shop.root / "lead"), durability="fast")


def cancel(number):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}


@pytest.mark.anyio
async def test_a_client_times_out_just_as_something_arrives(connect, lead):
    async def give_up(tool, arrive):
        async with anyio.create_task_group() as calls:
            calls.start_soon(lambda: api.ok(tool, wait_seconds=50))
            await anyio.to_thread.run_sync(eventually, is_waiting)
            calls.cancel_scope.cancel()
        arrived = await anyio.to_thread.run_sync(arrive)
        await anyio.to_thread.run_sync(eventually, lambda: not is_waiting())
        await api.ok("who")
        return arrived

    async with connect("api") as api:
        await api.ok("who")
        message = await give_up("wait", lambda: lead.tell("api", "Hello"))
        assert lead.receipts(message.id) == {"api": "sent"}
        assert (await api.ok("wait"))["news"][0]["id"] == message.id

        task = await give_up("claim", lambda: lead.send("api", "Work"))
        claimed = await api.ok("claim")
        assert (claimed["id"], claimed["attempts"]) == (task.id, 0)


def test_a_cancellation_that_crosses_the_answer_undoes_it(shop, lead):
    def cross(tool, **arguments):
        api.write(call(1, tool, wait_seconds=50, **arguments))
        assert api.answer(1)["ok"]
        api.write(cancel(1), call(2, "who"))
        api.answer(2)

    with by_hand(shop, "api") as api:
        message = lead.tell("api", "Hello")
        cross("wait")
        assert lead.receipts(message.id) == {"api": "sent"}
        api.write(call(3, "wait", wait_seconds=0))
        assert api.answer(3)["news"][0]["id"] == message.id

        task = lead.send("api", "Work")
        cross("claim")
        assert (lead.show(task.id).state, lead.show(task.id).attempts) == ("ready", 0)

        cross("lock", action="acquire")
        assert lead.locks() == []


def test_a_cancellation_takes_back_only_what_that_call_took(shop, lead):
    task = lead.send("api", "Work")
    with by_hand(shop, "api") as api:
        api.write(call(1, "claim"))
        api.answer(1)
        api.write(call(2, "lock", action="acquire"))
        api.answer(2)
        api.write(call(3, "lock", action="acquire", wait_seconds=5))
        api.answer(3)
        api.write(cancel(3), call(4, "claim", id=task.id), cancel(4), call(5, "who"))
        api.answer(5)

        assert lead.show(task.id).state == "claimed" and len(lead.locks()) == 1


def test_the_call_right_behind_a_cancelled_claim_gets_the_task(shop, lead):
    with by_hand(shop, "api") as api:
        for number in range(10, 70, 3):
            api.write(call(number, "claim", wait_seconds=50))
            task = lead.send("api", f"Work {number}")
            api.write(cancel(number), call(number + 1, "claim"))

            claimed = api.answer(number + 1)
            assert (claimed.get("id"), claimed.get("repeated")) == (task.id, False), claimed
            assert lead.show(task.id).state == "claimed"


def test_a_server_leaves_when_its_client_does_even_in_mid_wait(shop, lead):
    with by_hand(shop, "api") as api:
        api.write(call(1, "claim", wait_seconds=50))
        eventually(lambda: any(agent.sessions for agent in lead.who()))

    assert not any(agent.sessions for agent in lead.who())


def test_calls_past_the_limit_are_refused_at_once(shop):
    with by_hand(shop, "api") as api:
        api.write(*(call(number, "wait") for number in range(1, 102)))

        assert "100 calls are under way" in api.answer(101)["error"]
