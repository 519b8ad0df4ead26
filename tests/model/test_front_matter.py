import io
import json

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.representer import SafeRepresenter

from postbox.model.front_matter.reader import MAX_DEPTH, FrontMatterError, read_fields
from postbox.model.front_matter.writer import write_field

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)

LOOKALIKES = [
    *("no", "null", "1e3", "6972e81", "0123", "12:30", "@sam", "it's: done #4", "$1 off", ""),
    *("Yes", "~", "=", "<<", "1_000", "0x1F", "0o7", "0b1", ".5", "+1", ".inf", "---", "..."),
    *("2026-01-02", "2026-01-02T03:04:05.678Z", "2026-01-02 03:04:05 +1", "- a", "a:", " a "),
]
PIECES = [*"ab01 \t\n:#-?,[]{}'\"\\|>&*!%@`.é📬", ": ", " #", "- ", "\n  ", "word " * 5]
ODD = [*"\r\0\x1b\x7f\x85\xa0\u2028\ufeff\u3000"]


def joined(pieces, size=8):
    return st.lists(st.sampled_from(pieces), max_size=size).map("".join)


def documents(texts, keys):
    scalars = texts | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
    values = st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )
    return st.dictionaries(keys, texts | values, min_size=1, max_size=3)


any_text = joined(PIECES + ODD) | st.sampled_from(LOOKALIKES) | st.text(max_size=8)


def read(text):
    return read_fields(text)[0]


def write(fields):
    return "".join(write_field(key, value) for key, value in fields.items())


def read_as_yaml_1_2(text):
    return YAML(typ="safe", pure=True).load(text)


def assert_all_read(text, fields):
    for reader in (read, read_as_yaml_1_2, yaml.safe_load):
        assert repr(reader(text)) == repr(fields)


@pytest.mark.parametrize("text", LOOKALIKES)
def test_text_that_looks_like_something_else_stays_text_for_every_reader(text):
    fields = {"subject": text, "list": [text], text: 1}
    assert_all_read(write(fields), fields)


@quick
@given(documents(any_text, any_text))
def test_every_reader_reads_back_what_we_write(fields):
    assert_all_read(write(fields), fields)


@quick
@given(documents(joined(PIECES), joined(PIECES)), st.sampled_from([None, 2, "\t"]))
def test_a_json_object_is_read_whole_and_no_part_of_it_is_copied(fields, indent):
    text = json.dumps(fields, indent=indent, ensure_ascii=False) + "\n"
    assume("Infinity" not in text)

    assert read_fields(text) == (fields, {})


@pytest.mark.parametrize("text", ['{"a": 1}\nb: 2\n', '{"a": 1}: 2\n', '{"a": 1\n', "{a: 1, a: 2}"])
def test_a_json_object_must_be_all_of_the_front_matter(text):
    with pytest.raises(FrontMatterError):
        read(text)


def test_ordinary_values_are_written_as_a_person_would():
    fields = {"target": "product:web", "related": [], "log": [{"by": "a", "at": 1}], "s": "a\nb"}
    assert write(fields) == (
        "target: product:web\nrelated: []\nlog:\n  - by: a\n    at: 1\ns: |-\n  a\n  b\n"
    )


@pytest.mark.parametrize("value", [b"bytes", {1: "key"}, {"a set"}])
def test_a_value_that_yaml_cannot_hold_is_refused(value):
    with pytest.raises(TypeError):
        write_field("a", value)


class Representer(SafeRepresenter):
    serializer = None  # Asked only for its YAML version.


def set_style(node, style):
    if node.id != "scalar":
        for child in node.value:
            set_style(child[1] if node.id == "mapping" else child, style)
    elif node.tag.endswith(":str"):
        node.style = style


@quick
@given(
    documents(joined(PIECES), joined([*"ab :#'é"], 4).map("k{}".format)),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, '"', "'", "|", ">"]),
    st.sampled_from([30, 80, 4000]),
    st.sampled_from([(2, 2, 0), (2, 4, 2), (4, 6, 3)]),
)
def test_we_read_what_ruamel_writes_in_any_style(fields, flow, style, width, indents):
    emitter = YAML(typ="safe", pure=True)
    emitter.width = width
    emitter.indent(*indents)
    root = Representer(default_flow_style=flow).represent_data({**fields, "last": 1})
    root.flow_style = False
    set_style(root, style)
    stream = io.StringIO()
    emitter.serialize(root, stream)
    text = stream.getvalue().removesuffix("...\n")
    try:
        expected = read_as_yaml_1_2(text)
    except YAMLError:
        return  # ruamel cannot read all that it writes.
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("v: no\n", "no"),
        ("v: 12:30\n", "12:30"),
        ("v: 2026-01-02T03:04:05.678Z\n", "2026-01-02T03:04:05.678Z"),
        ("v: https://example.com/pull/42#note-7\n", "https://example.com/pull/42#note-7"),
        ("v: a long line that is\n  folded\n", "a long line that is folded"),
        ('v: "Fix: a long line\n  folded"\n', "Fix: a long line folded"),
        ("v: '\"Fix\": a long line\n  folded'\n", '"Fix": a long line folded'),
        ('v: "\\e[31m red\n\n  \\ next"\n', "\x1b[31m red\n next"),
        ('v: "cut in a wo\\\n  rd"\n', "cut in a word"),
        ('v: "\\ud83d\\udcec"\n', "📬"),
        ("v: |-\n  a \n  b\n", "a \nb"),
        ("v: |\n  a\n  b\n", "a\nb\n"),
        ("v: |+\n  a\n\n", "a\n\n"),
        ("v: |+\n  \n", "\n"),
        ("v: |2-\n    a\n  b\n", "  a\nb"),
        (
            "v: >-\n  long\n  line\n\n  second\n\n    code\n  end\n",
            "long line\nsecond\n\n  code\nend",
        ),
        ("v: a\u2028b\n", "a\u2028b"),
        ("v:\n  - - 1\n    - 2.5\n  - []\n  - {}\n", [[1, 2.5], [], {}]),
        ('v:\n  - "a: b": null\n    by: true\n', [{"a: b": None, "by": True}]),
    ],
)
def test_we_read_what_the_node_tool_writes(text, value):
    assert read(text) == {"v": value}
    assert read(text + "next: 1\n") == {"v": value, "next": 1}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("v: Fix: login page\n", "Fix: login page"),
        ("v: Fix: issue #4\n", "Fix: issue #4"),
        ("v: To do:\n", "To do:"),
        ("v: @sam\n", "@sam"),
        ("v: `make` fails\n", "`make` fails"),
        ("v:   spaced   # why\n", "spaced"),
        ("v : apart\n", "apart"),
        ("v:\n- a\n# between\n- b\n", ["a", "b"]),
        ("v: [\n  a,\n  b,\n]\n", ["a", "b"]),
        ("  v: indented\n", "indented"),
    ],
)
def test_a_hand_edit_is_read_as_meant_and_copied_only_if_it_is_yaml(text, value):
    fields, spelling = read_fields(text)
    assert fields == {"v": value}
    assert_all_read(spelling.get("v") or write(fields), fields)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("just words", "key: value"),
        ("b:tight", "space after its colon"),
        ("a: again", "twice"),
        ('b: "open\nc: "x"', "never closed"),
        ("b: [open", "never closed"),
        ("b: [WIP] login", "quote the whole value"),
        ('b: "C:\\dir"', "backslash"),
        ("b: &anchor 1", "anchors"),
        ("b: !!python/object x", "tags"),
        ("\tb: 1", "tab"),
        ("- item", "list item"),
    ],
)
def test_a_mistake_is_reported_with_its_line(text, problem):
    with pytest.raises(FrontMatterError, match=f"^line 2: .*{problem}"):
        read(f"a: 1\n{text}\n")


def test_numbers_under_a_text_key_stay_as_typed():
    text = "Subject: 1e3\nids: [0123, true]\nnone: null\nother: 1e3\n"
    fields, _ = read_fields(text, frozenset(("subject", "ids", "none")))
    assert fields == {"Subject": "1e3", "ids": ["0123", "true"], "none": None, "other": 1000.0}


def test_the_writer_and_the_reader_share_one_depth_limit():
    value = []
    for _ in range(MAX_DEPTH - 2):
        value = [value]
    assert read(write_field("a", value)) == {"a": value}
    with pytest.raises(ValueError, match="levels deep"):
        write_field("a", [value])
    with pytest.raises(FrontMatterError, match="levels deep"):
        read("a:\n" + "- " * (MAX_DEPTH - 1) + "[]\n")


@pytest.mark.parametrize("opener", ["[", "{a: ", "[a: ", "- ", "- a:\n"])
def test_endless_nesting_is_refused(opener):
    indent = "    " if "\n" in opener else ""
    with pytest.raises(FrontMatterError, match="levels deep"):
        read("a:\n " + "".join(indent * level + " " + opener for level in range(1100)))


SYNTAX = [*PIECES, *ODD, "\na: ", "\nb:\n", "\n- ", "\n  c: ", "|+\n", ">2\n", "\\u", "\n#", "~"]


@settings(quick, max_examples=400)
@given(st.sampled_from(["", "k: ", "k:\n  ", "k: [", "k: {"]), joined(SYNTAX, 14))
def test_any_text_is_read_or_refused_and_its_spellings_can_be_rearranged(start, rest):
    try:
        fields, spelling = read_fields(start + rest + "\n")
    except FrontMatterError as error:
        assert 1 <= error.line <= (start + rest).count("\n") + 2
        assert "\n" not in str(error)
    else:
        parts = [spelling.get(key) or write_field(key, value) for key, value in fields.items()]
        assert read("".join(parts)) == read("".join(reversed(parts))) == fields
