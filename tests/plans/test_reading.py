"""Which tasks a checklist makes, for whom, and in what order."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from postbox import TooLarge, UnknownTarget, UsageError
from postbox.plans.markdown import MAX_CHARACTERS, MAX_ITEMS, Checklist

PLAN = """# Checkout

Keep the API stable.

## Orders

Use the new schema.

- [x] T1 Add the table
- [ ] T2 [P] Add POST /orders
  It returns 201.
  - [ ] and rejects an empty cart
- [ ] T3 [P] @web Add the form
- [ ] T4 Announce it (after T2)
"""
AS_PEOPLE_SAVE_IT = {
    "byte-order mark": "\ufeff" + PLAN,
    "CRLF": PLAN.replace("\n", "\r\n"),
    "CR": PLAN.replace("\n", "\r"),
    "tabs": PLAN.replace("\n  ", "\n\t").replace("\n- [", "\n-\t[").replace("] T", "]\tT"),
    "stars": PLAN.replace("\n- [", "\n* ["),
    "numbers": PLAN.replace("\n- [", "\n1. ["),
    "capital X": PLAN.replace("[x]", "[X]"),
    "lower case": PLAN.replace("[P]", "[p]").replace("(after T2)", "(After t2)"),
    "empty box": PLAN.replace("\n- [ ]", "\n- []"),
    "no-break space": PLAN.replace("\n- [ ]", "\n- [\xa0]"),
    "bold labels": PLAN.replace("] T2", "] **T2**").replace("] T4", "] **T4:**"),
    "bold markers": PLAN.replace("T2 [P]", "**T2 [P]**").replace("T3 [P]", "T3 **[P]**"),
    "bold line": PLAN.replace("T4 Announce it", "**T4 Announce it**"),
    "label and dash": PLAN.replace("T4 ", "T4 - "),
    "marker first": PLAN.replace("T2 [P]", "[P] T2"),
    "target last": PLAN.replace("@web Add the form", "Add the form @web"),
    "depends on": PLAN.replace("(after T2)", "(depends on: `T2`)"),
    "front matter": "\ufeff---\ntitle: x\ntodo:\n- [ ] T9 no\n---\n" + PLAN,
    "underlined headings": PLAN.replace("# Checkout", "Checkout\n===").replace(
        "## Orders", "Orders\n---"
    ),
    "blank lines and spaces": "\n\n" + PLAN.replace("\n- ", "  \n\n- ").rstrip(),
    "indented list": PLAN.replace("\n  ", "\n    ").replace("\n- ", "\n  - "),
    "comments": PLAN.replace("- [ ] T4", "<!--\n- [ ] T9 no\n-->\n- [ ] T4"),
}


def sent(box, text, group):
    plan = box.plan(text, to="api", group=group, apply=True)
    return [(t.label, t.target, t.subject, t.after, box.show(t.id).body) for t in plan.tasks]


def test_each_open_top_level_item_is_a_task_that_knows_its_plan(lead, tmp_path):
    plan = lead.plan(PLAN, to="api", file=tmp_path / "checkout.md", apply=True)

    assert plan.group == "checkout"
    assert [(t.label, t.target, t.subject, t.after) for t in plan.tasks] == [
        ("T2", "api", "Add POST /orders", []),
        ("T3", "web", "Add the form", []),
        ("T4", "api", "Announce it", ["T2", "T3"]),
    ]
    first, second, last = lead.group("checkout")
    assert last.blocked_by == [first.id, second.id]
    assert first.body.startswith("Add POST /orders\nIt returns 201.\n- [ ] and rejects an empty")
    for part in ('"Checkout"', "Keep the API stable.", "Orders", "new schema", "checkout.md"):
        assert part in last.body
    assert "201" not in last.body


def test_a_dry_run_writes_nothing(box, mailbox):
    plan = box.plan(PLAN, to="api")

    assert [(task.action, task.id) for task in plan.tasks] == [("send", None)] * 3
    assert not plan.applied and not mailbox.exists()


@pytest.mark.parametrize("text", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_a_plan_as_people_save_it_gives_the_same_tasks(lead, warnings, text):
    assert text != PLAN
    assert sent(lead, text, "saved") == sent(lead, PLAN, "clean")
    assert warnings == []


@pytest.mark.parametrize(
    "hiding",
    [
        "```md\n- [ ] T9 no\n```",
        "````\n```\n- [ ] T9 no\n```\n````",
        "~~~\n- [ ] T9 no\n~~~",
        "<!-- - [ ] T9 no -->",
        "  ```\n  - [ ] T9 no (after T8)\n# no heading\n  ```",
        "- [P] tasks are parallel",
        "- [x](https://example.com) is a link",
    ],
)
def test_code_and_comments_hold_no_tasks(order, hiding):
    assert order(f"- [ ] T1 One\n{hiding}\n- [ ] T2 Two") == {"T1": "", "T2": "T1"}


@pytest.mark.parametrize(
    "line", ["- Phase\n  - [ ] T9 no", "> - [ ] no", "- [~] no", "[ ] no", "## [ ] no"]
)
def test_what_only_looks_like_an_item_is_named(order, warnings, line):
    assert order(f"- [ ] T1 One\n{line}") == {"T1": ""}
    assert "no task, since an item looks like" in warnings[0]


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ("- [ ] T2 b (blocked by T1)", "a blocker counts only"),
        ("- [ ] T2 b\n  - **Depends on**: T1", "a blocker counts only"),
        ("- [ ] T2 ~~b~~", "struck through"),
        ("- [x] T2 b\n  - [ ] c", "ticked, so the open boxes"),
    ],
)
def test_what_may_not_mean_what_was_meant_is_named(order, warnings, item, said):
    order(f"- [ ] T1 a\n{item}", parallel=True)

    assert [warning[: len(said) + 8] for warning in warnings] == [f"line 2: {said}"]


_LINES = ["- [ ] a", "* [x] b", "  - [ ] c", "  d", "", "", "# e", "```", "---", "- f"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_LINES), max_size=12))
def test_the_items_are_those_that_a_markdown_library_finds(lines):
    text = "\n".join(["- [ ] first", *lines, ""])
    tokens = MarkdownIt().parse(text)
    starts = [t.map[0] for t in tokens if t.type == "list_item_open" and t.level == 1]
    expected = [n + 1 for n in starts if "[" in text.split("\n")[n]]

    try:
        assert [item.line for item in Checklist(text).items] == expected
    except UsageError as error:
        assert "never ends" in error.cause and lines.count("```") % 2


def test_only_neighbours_in_one_section_run_side_by_side(order):
    text = """
- [ ] T1 [P] a
- [ ] T2 [P] b
## Next
- [ ] T3 [P] c
- [x] T4 d
- [ ] T5 [US1] [P] e
- [ ] T6 f [P]
- [ ] T7 Check that no [P] task shares a file
"""
    expected = {"T1": "", "T2": "", "T3": "T1 T2", "T5": "T3", "T6": "T3", "T7": "T5 T6"}
    assert order(text) == expected


@pytest.mark.parametrize(
    ("clause", "after"),
    [
        ("(after T01, T03)", "T01 T03"),
        ("(depends on T01 and T02)", "T01 T02"),
        ("(after T01-T03)", "T01 T02 T03"),
        ("(after T02\u201303)", "T02 T03"),
        ("(depends on T01 through T02 passing)", "T01 T02"),
        ("(after T05)", "T05"),
        ("(after T00)", ""),
        ("(after 3 retries) (with S3) (after the upgrade)", ""),
        ("`(after T01)`", ""),
        ("\n  - once it is there (after T02)", "T02"),
    ],
)
def test_with_parallel_only_what_an_item_names_counts(order, clause, after):
    text = "- [x] T00 z\n- [ ] T01 a\n- [ ] T02 b\n- [ ] T03 c\n"

    found = order(f"{text}- [ ] T04 d {clause}\n- [ ] T05 e", parallel=True)

    assert found == {"T01": "", "T02": "", "T03": "", "T04": after, "T05": ""}


def test_a_test_and_its_code_can_be_one_task(lead):
    text = "- [ ] T1 Test it (with T3)\n- [ ] T2 Other\n- [ ] T3 Build it (after T1)\n"

    plan = lead.plan(text + "- [ ] T4 Last (after T1)", to="api", group="g", apply=True)

    assert [(t.label, t.after) for t in plan.tasks] == [("T2", []), ("T3", ["T2"]), ("T4", ["T3"])]
    assert lead.show(plan.tasks[1].id).body.startswith(
        "Build it\n\nAlso part of this task: Test it"
    )


def test_a_first_word_that_may_be_no_label_stays_in_the_text(lead):
    plan = lead.plan("- [ ] S3 upload\n- [ ] OAuth2 login\n- [ ] T1 Docs", to="api", group="g")

    assert [task.subject for task in plan.tasks] == ["S3 upload", "OAuth2 login", "Docs"]
    assert [task.after for task in plan.tasks] == [[], ["S3"], ["line 2"]]


def test_so_do_versions_and_a_word_that_begins_several_items(lead):
    lines = ["3.12 in CI", "3.13 too", "S3 upload", "S3 download", "Docs"]

    plan = lead.plan("".join(f"- [ ] {line}\n" for line in lines), to="api", group="g")

    assert [task.subject for task in plan.tasks] == lines


def test_the_target_is_the_name_in_the_item_then_the_heading_then_the_flag(lead, warnings):
    text = """
- [ ] T1 Install @scope/pkg, mail ann@example.com and use `@web`
- [ ] T2 Add @Transactional to it
## Web
### Forms
- [ ] T3 a
- [ ] T4 @api Tell @web of it
- [ ] T5 Have @api do it
"""
    plan = lead.plan(text, to="api", group="g")

    assert [task.target for task in plan.tasks] == ["api", "api", "web", "api", "api"]
    assert warnings == ["line 3: an @word that is nobody's name was read as text"]


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("- [ ] T3 c (after T9)", "line 3: no item has the label T9"),
        ("- [ ] T3 c (with T9)", "line 3: no item has the label T9"),
        ("- [ ] t1 c", "line 3: the label t1 is also on line 1"),
        ("- [ ] T3 c (after T3)", "line 3: this is a cycle: T3 waits for T3"),
        ("- [ ] T3 c (after T4)\n- [ ] T4 d", "line 3: this is a cycle: T3 waits for T4 waits for"),
        ("- [ ] T3 Ask @wbe for it", 'line 3: nobody is called "wbe". Did you mean web'),
        ("- [ ] T3 @billing c", 'line 3: nobody is called "billing". Use api or web'),
        ("## @billing\n- [ ] T3 c", 'line 3: nobody is called "billing"'),
        ("- [ ] T3 @api @web c", "line 3: it names both api and web"),
        ("- [ ] T3 @api c @web", "line 3: it names both api and web"),
        ("- [ ] T3 @web c (with T1)", "line 3: it is for web, and joined to an item for api"),
        ("- [ ] T3 c (with T1, T2)", "line 3: an item can be joined to only one other"),
        ("- [ ]", "line 3: this item has no text"),
        ("```\n- [ ] T3 c", "line 3: this code block never ends"),
        ("<!--\n- [ ] T3 c", "line 3: this comment never ends"),
        ("- [ ] T3 " + "long " * 300_000, "line 3: the text does not fit"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_is_refused_with_its_line_and_nothing_is_sent(lead, last, said):
    with pytest.raises(UsageError) as refusal:
        lead.plan(f"- [ ] T1 a\n- [ ] T2 b\n{last}", to="api", group="g", apply=True)

    assert str(refusal.value).startswith(said)
    assert not any(lead.status().counts.values())


def test_a_plan_needs_items_a_target_and_a_group(lead):
    with pytest.raises(UsageError, match=r'no items. An item looks like "- \[ \] T1'):
        lead.plan("# Plan\n- one\n- two", to="api")
    with pytest.raises(UsageError, match=r"line 2: this item has no target\. Add --to"):
        lead.plan("# Plan\n- [ ] one")
    with pytest.raises(UnknownTarget, match="billing"):
        lead.plan("# Plan\n- [ ] one", to="billing")
    with pytest.raises(UsageError, match="--group"):
        lead.plan("- [ ] one", to="api")


@pytest.mark.parametrize(
    ("file", "group"),
    [("/a/night.md", "night"), ("/a/specs/001-cart/tasks.md", "001-cart"), (None, "new-cart-v2")],
)
def test_the_group_is_named_after_the_file_or_the_title(lead, file, group):
    assert lead.plan("# New cart: v2\n- [ ] one", to="api", file=file).group == group


def test_the_limits(order):
    assert len(order("".join(f"- [ ] T{n} a\n" for n in range(MAX_ITEMS)))) == MAX_ITEMS
    with pytest.raises(TooLarge, match="line 10001: a plan has at most 10,000 items"):
        order("- [ ] a\n" * 500_000)
    with pytest.raises(TooLarge, match="at most 8 MiB"):
        order("- [ ] a" + " " * MAX_CHARACTERS)
    with pytest.raises(TooLarge, match="blockers in all"):
        order("- [ ] [P] a\n" * 800 + "## Next\n" + "- [ ] [P] b\n" * 800)
