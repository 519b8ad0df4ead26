"""No result is too large for a client, and whatever is cut can still be read."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.mcp_clients import over_stdio

from postbox import Mailbox, load_config
from postbox.mcp import fitting

pytestmark = pytest.mark.anyio
LOG = "".join(f'{number}: "cc" failed in C:\\größe\n' for number in range(7000)).strip()


def mailbox(shop, folder):
    return Mailbox(load_config(shop.root / folder), durability="fast")


async def measured(agent, tool, **arguments):
    result = await agent.client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert len(json.dumps(result.model_dump(mode="json"), ensure_ascii=False)) <= 100_000
    return result.structured_content


async def whole(agent, task_id, part):
    pieces = [{"next": 0, "text": ""}]
    while "next" in pieces[-1]:
        pieces.append(
            await measured(agent, "show", id=task_id, part=part, start=pieces[-1]["next"])
        )
    return "".join(piece["text"] for piece in pieces)


async def test_a_long_text_is_cut_with_a_mark_and_can_be_read_in_pieces(shop):
    task = mailbox(shop, "lead").send("api", f"Read this\n\n{LOG}").id
    async with over_stdio(shop, "api") as api, over_stdio(shop, "lead") as lead:
        claimed = await measured(api, "claim")
        await measured(api, "note", id=task, text=f"{LOG} and a note")
        await measured(api, "report", id=task, text=LOG)
        waited = await measured(lead, "wait", ids=[task])
        shown = await measured(lead, "show", id=task)

        assert await whole(lead, task, "outcome") == LOG
        assert await whole(api, task, "body") == f"Read this\n\n{LOG}"
        assert "and a note" in await whole(lead, task, "all")

    for answer in (claimed, waited, shown):
        assert answer["cut"] and "call show" in answer["rest"]
    beginning, length = re.fullmatch(
        rf"(?s)(.*)… \[cut at (\d+) of {len(LOG)} characters\]", waited["tasks"][0]["outcome_ref"]
    ).groups()
    assert beginning == LOG[: int(length)] and int(length) > 10_000


async def test_many_tasks_come_in_turns_and_those_left_out_stay_news(shop):
    lead, api = mailbox(shop, "lead"), mailbox(shop, "api")
    ids = [lead.send("api", f"Task {number}", group="many").id for number in range(80)]
    for task in ids:
        api.claim(task)
        api.report(task, f"{task} " * 40)

    async with over_stdio(shop, "lead", env={"POSTBOX_SESSION": "reader"}) as agent:
        answer = await measured(agent, "wait", groups=["many"])
        got = [task["id"] for task in answer["tasks"]]
        unseen = {task.id for task in lead.inbox(session="reader", unseen=True).done}
        assert unseen == set(ids) - set(got) != set()

        while skip := re.search(r"skip set to (\d+)", answer.get("rest", "")):
            answer = await measured(agent, "wait", groups=["many"], skip=int(skip[1]))
            got += [task["id"] for task in answer["tasks"]]

    assert sorted(got) == sorted(ids)


async def rows_in_turns(agent, tool, key, **arguments):
    answer = await measured(agent, tool, **arguments)
    assert answer["cut"]
    rows = list(answer[key])
    while skip := re.search(r"skip set to (\d+)", answer.get("rest", "")):
        answer = await measured(agent, tool, **arguments, skip=int(skip[1]))
        rows += answer[key]
    return rows


async def test_the_way_to_the_rest_gives_all_the_news_and_all_the_topics(shop):
    lead = mailbox(shop, "lead")
    told = [lead.tell("api", f"{number} " + '"word" ' * 200).id for number in range(100)]
    topics = [f"{'long.' * 11}{number:03}" for number in range(700)]
    for topic in topics:
        lead.join(topic)

    async with over_stdio(shop, "api") as api:
        news = await rows_in_turns(api, "wait", "news", wait_seconds=0)
        listed = await rows_in_turns(api, "topic", "topics", action="list")

    assert sorted(notice["id"] for notice in news) == sorted(told)
    assert sorted(listed) == topics


async def test_neither_a_later_page_nor_a_piece_counts_for_what_it_left_out(shop):
    lead, api = mailbox(shop, "lead"), mailbox(shop, "api")
    told = [api.tell("lead", f"Message {number}").id for number in range(12)]
    task = lead.send("api", "Build it").id
    api.report(api.claim(task).task.id, "Built")

    async with over_stdio(shop, "lead") as agent:
        await agent.ok("inbox", page=2)
        assert [lead.receipts(each)["lead"] for each in told] == ["sent"] * 10 + ["read"] * 2
        assert (await agent.ok("show", id=task, part="body"))["text"] == "Build it"
        assert task in [notice["id"] for notice in (await agent.ok("wait"))["news"]]


_TEXTS = st.builds(str.__mul__, st.sampled_from('a"\x01é'), st.sampled_from([1, 500, 60_000]))
_VALUES = st.recursive(
    _TEXTS,
    lambda inner: (
        st.builds(lambda item, times: [item] * times, inner, st.integers(0, 12))
        | st.dictionaries(_TEXTS, inner, max_size=3)
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(_TEXTS, _VALUES, max_size=3))
def test_an_answer_of_any_shape_is_made_to_fit(fields):
    answer = {"ok": True, **fields}

    fitted = fitting.fitted(answer, can_skip=True, skipped=0)

    text = json.dumps(fitted, ensure_ascii=False)
    assert len(text) + len(json.dumps(text, ensure_ascii=False)) < 99_000
    assert fitted["ok"] and (fitted == answer or fitted["cut"])
