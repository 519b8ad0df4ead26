"""A plan that is applied again: after an edit, a kill or a cleanup, and beside another."""

import errno
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from postbox import MalformedEnvelope, UsageError
from postbox.store.disk import Disk

THREE = ["T1 one", "T2 two", "T3 three"]


def text_of(lines):
    return "\n".join(line if line[0] in "-# " else f"- [ ] {line}" for line in lines)


def apply(box, lines, **options):
    plan = box.plan(text_of(lines), **{"to": "api", "group": "g", "apply": True, **options})
    return {task.label: task for task in plan.tasks}


def actions(tasks):
    return " ".join(task.action for task in tasks.values())


def finish(box, task):
    box.report(box.claim(task.id, force=True).task_id, "Done")


def drain(box, group="g"):
    """The subjects, in the order in which a worker gets them. The newest free task goes first."""
    subjects = []
    while free := [t for t in box.group(group) if t.state == "ready" and is_free(box, t)]:
        finish(box, free[-1])
        subjects.append(free[-1].subject)
    return subjects


def is_free(box, task):
    return all(box.show(blocker).state == "done" for blocker in task.blocked_by)


def test_the_same_plan_changes_nothing(lead, mailbox):
    first = apply(lead, THREE)
    files = {path: path.read_bytes() for path in mailbox.rglob("*") if path.is_file()}

    again = apply(lead, THREE)

    assert actions(again) == "leave leave leave"
    assert [t.id for t in again.values()] == [t.id for t in first.values()]
    assert {path: path.read_bytes() for path in mailbox.rglob("*") if path.is_file()} == files


def test_it_sends_what_is_new_updates_what_waits_and_says_what_it_left(lead):
    first = apply(lead, [*THREE, "T4 four"])
    lead.claim(first["T1"].id, force=True)
    edited = ["T1 ONE", "T9 nine", "T2 @web TWO", "T3 three"]

    assert actions(apply(lead, edited, apply=False)) == "leave send update leave"
    assert lead.show(first["T2"].id).subject == "two"
    plan = lead.plan(text_of(edited), to="api", group="g", apply=True)

    one, nine, two, _ = plan.tasks
    assert "cannot be edited (claimed)" in one.remark and lead.show(one.id).subject == "one"
    task = lead.show(two.id)
    assert (task.subject, task.target, task.blocked_by) == ("TWO", "web", [nine.id])
    assert [(task.id, task.state) for task in plan.dropped] == [(first["T4"].id, "ready")]


@pytest.mark.parametrize(
    "edited",
    [
        ["- [x] one", "two", "three"],
        ["three", "## Later", "two", "one"],
        ["One", "two", "  with details", "[P] three"],
        THREE,
    ],
    ids=["ticked", "moved", "retyped", "labelled"],
)
def test_ticking_moving_or_labelling_makes_no_second_task(lead, edited):
    ids = {task.id for task in apply(lead, ["one", "two", "three"]).values()}

    assert {task.id for task in apply(lead, edited).values()} == ids
    assert {task.id for task in lead.group("g")} == ids


def test_items_with_the_same_words_are_told_apart_by_their_section(lead):
    (old,) = apply(lead, ["## B", "Run the tests"]).values()
    finish(lead, old)

    new, same = apply(lead, ["## A", "Run the tests", "## B", "Run the tests"]).values()

    assert (new.action, same.action, same.id) == ("send", "leave", old.id)


def test_a_reworded_item_with_no_label_is_refused_and_a_label_settles_it(lead):
    apply(lead, ["one", "two"])

    with pytest.raises(UsageError, match=r'line 2: this item is new and \w+ "two" is gone.*label'):
        apply(lead, ["one", "too"])

    apply(lead, ["one", "T2 two"])
    assert actions(apply(lead, ["one", "T2 too"])) == "leave update"
    apply(lead, ["T2 too"])
    assert actions(apply(lead, ["T2 too", "three"])) == "leave send"


def test_an_item_is_still_known_after_cleanup_has_deleted_its_task(lead, clock):
    first = apply(lead, ["T1 one", "two"])
    drain(lead)
    lead.wait(group="g")
    clock.advance("400d")
    assert lead.cleanup(delete=True).deleted == 2

    again = apply(lead, ["T1 one", "two", "three"])

    assert actions(again) == "leave leave send" and again["T1"].id == first["T1"].id
    assert drain(lead) == ["three"]


def test_an_edit_by_hand_lasts_until_the_item_changes(lead):
    other, first = lead.send("web", "Elsewhere"), apply(lead, THREE)
    lead.edit(first["T2"].id, "by hand", after=[other.id])
    lead.move(first["T2"].id, to="web")

    assert "by hand" in apply(lead, ["# A new title", *THREE])["T2"].remark
    task = lead.show(first["T2"].id)
    assert (task.body, task.blocked_by, task.target) == ("by hand", [other.id], "web")

    apply(lead, ["T1 one", "T3 three", "T2 TWO"])
    task = lead.show(task.id)
    assert (task.subject, task.blocked_by) == ("TWO", [first["T3"].id, other.id])


def test_a_cycle_through_an_edit_by_hand_is_refused(lead):
    first = apply(lead, THREE, parallel=True)
    lead.edit(first["T1"].id, after=[first["T2"].id])

    with pytest.raises(UsageError, match="cycle"):
        apply(lead, ["T1 one", "T4 four (after T1)", "T2 two (after T4)"], parallel=True)
    assert len(lead.group("g")) == 3


def test_a_replacement_is_its_items_task_from_then_on(lead):
    first = apply(lead, THREE)
    new = lead.send("api", "better", supersedes=[first["T2"].id])

    again = apply(lead, THREE)

    assert (actions(again), again["T2"].id) == ("leave leave leave", new.id)
    assert drain(lead) == ["one", "better", "three"]


def test_ticking_a_dead_tasks_item_lets_the_plan_go_on_without_it(lead):
    lead.cancel(apply(lead, THREE)["T2"].id)
    assert "tick its item" in apply(lead, THREE)["T2"].remark

    apply(lead, ["T1 one", "- [x] T2 two", "T3 three"])

    assert drain(lead) == ["one", "three"]


def test_a_new_item_before_a_finished_one_still_comes_before_the_rest(lead):
    finish(lead, apply(lead, THREE)["T1"])

    assert apply(lead, ["T0 zero", *THREE])["T2"].after == ["T0", "T1"]


def test_items_can_be_joined_and_parted_while_they_wait(lead):
    first = apply(lead, THREE)

    joined = apply(lead, ["T1 one (with T2)", "T2 two", "T3 three"])
    assert lead.show(first["T1"].id).dead_reason == "superseded"
    assert "one" in lead.show(joined["T2"].id).body.split("## Background")[0]
    assert actions(apply(lead, ["T1 one (with T2)", "T2 two", "T3 three"])) == "leave leave"

    assert actions(apply(lead, THREE)) == "send update leave"
    assert drain(lead) == ["one", "two", "three"]


def test_an_item_that_is_joined_to_started_work_is_a_task_of_its_own(lead):
    lead.claim(apply(lead, ["T1 one"])["T1"].id, force=True)

    assert actions(apply(lead, ["T1 one", "T2 two (with T1)"])) == "leave send"


def test_a_review_is_added_to_what_waits_and_never_dropped(lead):
    apply(lead, THREE)
    apply(lead, THREE, review=True)
    apply(lead, THREE)

    assert all(task.needs_review for task in lead.group("g"))


def test_another_plan_of_the_same_name_does_not_overwrite_the_first(lead):
    apply(lead, THREE, group=None, file="/a/plan.md")

    with pytest.raises(UsageError, match='group "plan" belongs to another plan, /a/plan'):
        apply(lead, ["T1 other"], group=None, file="/b/plan.md")
    assert "send" not in actions(apply(lead, THREE, group=None, file="/moved/plan.md"))


def test_each_tenant_has_its_own_plans(open_box):
    for tenant in ("one", "two"):
        assert actions(apply(open_box(tenant=tenant), THREE)) == "send send send"


def test_a_damaged_record_is_never_taken_for_an_empty_one(lead, mailbox):
    apply(lead, THREE)
    (mailbox / ".plans/g/1/items.json").write_text('{"items": [{"id": "../x"}]}')

    with pytest.raises(MalformedEnvelope, match=r"items\.json"):
        apply(lead, THREE)
    assert len(lead.group("g")) == 3


def test_many_at_once_send_each_task_once(lead, open_box):
    lines = [f"T{n} step" for n in range(40)]

    with ThreadPoolExecutor(6) as threads:
        plans = list(threads.map(lambda n: apply(open_box("lead"), lines[: 30 + n]), range(6)))

    assert len(lead.group("g")) == 35
    assert len({plan["T7"].id for plan in plans}) == 1


class Killed(BaseException):
    pass


class FailingDisk(Disk):
    """It raises in place of its nth write."""

    def __init__(self, writes, error):
        self.writes, self.error = writes, error
        for name in ("create", "rename", "unlink", "make_directory"):
            setattr(self, name, self._counted(getattr(self, name)))

    def _counted(self, call):
        def counted(*arguments, **keywords):
            self.writes -= 1
            if self.writes == -1:
                raise self.error
            return call(*arguments, **keywords)

        return counted


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "full")], ids=["kill", "full"])
def test_a_stop_at_any_write_is_mended_by_applying_again(lead, open_box, clock, error):
    edited = ["T3 three", "T4 four", "T1 one (with T2)", "T2 TWO", "T5 five"]
    for writes in itertools.count():
        group, disk = f"g{writes}", FailingDisk(writes, error)
        apply(lead, THREE, group=group)
        try:
            apply(open_box("lead", _disk=disk), edited, group=group)
        except BaseException as raised:
            assert error in (raised, raised.__cause__)
        clock.advance("1m")  # A move that was cut off is then stale.
        lead.sweep()
        assert len(lead.group(group)) in (3, 5)

        apply(lead, edited, group=group)

        assert drain(lead, group) == ["three", "four", "TWO", "five"]
        assert len(lead.group(group)) == 5
        if disk.writes >= 0:
            break
    assert writes > 15


_GROUPS = itertools.count()
_VERSIONS = st.lists(st.lists(st.integers(1, 6), min_size=1, unique=True), min_size=2, max_size=4)


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(_VERSIONS, st.permutations(range(1, 7)))
def test_whatever_came_before_each_item_runs_once_in_the_last_order(lead, versions, last):
    group = f"g{next(_GROUPS)}"
    for numbers in (*versions, last):
        apply(lead, [f"T{n} step {n}" for n in numbers], group=group)

    assert drain(lead, group) == [f"step {n}" for n in last]


@pytest.mark.parametrize("is_done", [False, True])
def test_a_ticked_item_does_not_take_the_task_of_one_with_the_same_words(lead, is_done):
    lines = ["- [x] Run the tests", "Build", "Run the tests"]
    apply(lead, lines)
    if is_done:
        drain(lead)

    for version in (lines, lines[::-1], lines[1:]):
        assert "send" not in actions(apply(lead, version))


def test_a_task_keeps_waiting_for_all_the_work_that_is_under_way(lead):
    one = lead.claim(apply(lead, ["T1 one", "T2 two"])["T1"].id, force=True)
    lines = ["T0 zero", "T1 one", "T2 two"]
    zero = lead.claim(apply(lead, lines)["T0"].id, force=True)

    for step in (lambda: None, lambda: lead.fail(zero.task_id), lambda: lead.report(one.task_id)):
        step()
        two = apply(lead, lines)["T2"]
        assert (two.action, two.after) == ("leave", ["T0", "T1"])


def test_a_cancelled_task_that_was_passed_by_hand_holds_nothing_back(lead):
    first = apply(lead, THREE)
    lead.cancel(first["T1"].id)
    finish(lead, lead.edit(first["T2"].id, after=[]))

    apply(lead, THREE)

    assert drain(lead) == ["three"]


def test_a_join_does_not_cost_the_next_task_its_edit(lead):
    apply(lead, THREE)

    apply(lead, ["T1 one", "T2 two (with T1)", "T9 nine", "T3 THREE"])

    assert drain(lead) == ["one", "nine", "THREE"]


def test_one_replacement_for_two_tasks_stands_for_both_items(lead):
    first = apply(lead, THREE, review=True)
    both = lead.send("api", "both", supersedes=[first["T1"].id, first["T2"].id])

    assert actions(apply(lead, THREE)) == "leave leave"
    assert lead.show(both.id).needs_review and lead.show(both.id).body == "both"


def test_cleanup_does_not_part_an_item_from_its_replacement(lead, clock):
    new = lead.send("api", "better", supersedes=[apply(lead, ["T1 one"])["T1"].id])
    clock.advance("400d")
    lead.cleanup(delete=True)

    assert lead.show(apply(lead, ["T1 one", "T2 two"])["T2"].id).blocked_by == [new.id]


def test_nothing_waits_for_an_item_that_was_ticked_by_hand(lead):
    apply(lead, ["T1 one", "T2 two"])

    two, one = apply(lead, ["- [x] T2 two", "T1 one"]).values()

    assert "postbox cancel" in two.remark and one.after == []


def test_a_failure_whose_item_is_ticked_no_longer_needs_anyone(lead):
    lead.fail(lead.claim(apply(lead, THREE)["T1"].id, force=True).task_id, "No")

    apply(lead, ["- [x] T1 one", *THREE[1:]])

    assert drain(lead) == ["two", "three"] and lead.status("g").attention == []


def test_labels_that_were_renumbered_or_used_for_another_plan_are_refused(lead):
    options = {"group": None, "file": "/a/todo.md"}
    finish(lead, apply(lead, THREE, **options)["T1"])

    with pytest.raises(UsageError, match="line 1: T1 has started, and its words are now T2's"):
        apply(lead, ["T1 zero", "T2 one", "T3 two", "T4 three"], **options)
    with pytest.raises(UsageError, match="belongs to another plan"):
        apply(lead, ["T1 other", "T2 work", "T3 for", "T4 tonight"], **options)
    apply(lead, ["# Plan", *THREE], group=None)
    with pytest.raises(UsageError, match="belongs to another plan"):
        apply(lead, ["# Plan", "T1 other", "T2 work"], group=None)


def test_to_forget_parallel_is_pointed_out(lead, warnings):
    apply(lead, THREE, parallel=True)
    apply(lead, THREE, apply=False)

    assert warnings == ["this plan was last applied with --parallel, so this changes its order"]
