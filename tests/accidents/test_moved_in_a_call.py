"""The mailbox is moved in the middle of a call, which must then refuse or keep its word."""

from contextlib import suppress
from itertools import count

import pytest
from support.disks import InterruptedDisk

from postbox import Mailbox, PostboxError

PLAN = "# Night\n\n- [ ] One\n- [ ] Two\n"
# Each call, and the directory in which it promises how many files.
CALLS = {
    "send": (lambda box, _: box.send("web", "Text", dedupe=False), "ready", 1),
    "send unless it repeats": (lambda box, _: box.send("web", "Text"), "ready", 1),
    "send with a key": (lambda box, _: box.send("web", "Text", key="once"), "ready", 1),
    "plan": (lambda box, _: box.plan(PLAN, to="web", apply=True), "ready", 2),
    "tell": (lambda box, _: box.tell("web", "Text"), "messages", 1),
    "report": (lambda box, task_id: box.report(task_id, "Outcome"), "done", 1),
}


@pytest.mark.parametrize("is_made_again", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_what_is_acknowledged_is_there_whichever_rename_the_move_comes_before(
    tmp_path, name, is_made_again
):
    call, directory, promised = CALLS[name]

    def opened(path, **settings):
        return Mailbox(path, identities=["web"], durability="fast", on_warning=len, **settings)

    for nth in count():
        old, new, renames = tmp_path / f"old{nth}", tmp_path / f"new{nth}", count()
        task_id = opened(old).claim(opened(old).send("web", "Earlier").id).task_id

        def move(old=old, new=new, nth=nth, renames=renames):
            if next(renames) == nth:
                old.rename(new)
                if is_made_again:
                    opened(old).register("web")

        answer = None
        with suppress(PostboxError):
            answer = call(opened(old, _disk=InterruptedDisk(move)), task_id)

        if not new.exists():
            assert answer and nth
            return
        opened(new).sweep()
        assert not answer or len([*tmp_path.glob(f"???{nth}/{directory}/*.md")]) == promised
