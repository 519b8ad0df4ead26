import re
from pathlib import Path

import pytest

from postbox.model import fields as table
from postbox.model.envelope import Envelope
from postbox.model.repeats import comparison_key

SPEC = Path(__file__).parents[2] / "SPEC.md"
CROSSINGS = {table.TASK, table.ROUND, table.MESSAGE}


def test_the_spec_lists_each_field_once_and_says_what_it_crosses_with():
    listing = SPEC.read_text().partition("| Field | Type | Crosses with |")[2].partition("\n\n")[0]
    rows = [line.split("|") for line in listing.splitlines()[2:]]
    listed = [
        (name, sorted(re.findall(r"\w+", row[3])))
        for row in rows
        for name in re.findall(r"`(\w+)`", row[1])
    ]

    assert sorted(listed) == sorted((f.name, sorted(CROSSINGS & {*f.traits})) for f in table.FIELDS)


@pytest.mark.parametrize("field", table.FIELDS, ids=lambda field: field.name)
def test_a_field_tells_two_sends_apart_only_if_its_row_says_so(field):
    differs = comparison_key(Envelope({field.name: "x"}, "Hi")) != comparison_key(
        Envelope({}, "Hi")
    )

    assert differs == (table.REPEAT in field.traits or table.REPEAT_SLOT in field.traits)


def test_no_row_changes_the_text_whose_checksum_names_a_repeat_on_disk():
    fields = {
        "subject": "The  Title",
        "group": "Batch",
        "review": True,
        "recipients": "a,b",
        "supersedes": ["old"],
        "blocked_by": ["one", "two"],
        "not_before": "2030-01-31",
        "priority": "high",
        "type": "brief",
        "tenant_id": "Shop",
        "target": "product:Web",
        "source_role": "Lead",
    }

    assert comparison_key(Envelope(fields, "Do  It")) == (
        "lead\0web\0Shop\0brief\0high\x002030-01-31\0['one', 'two']\0['old']\0a,b\0review"
        "\0Batch\0the title\0do it"
    )
    assert comparison_key(Envelope({"group": "sent-1a2b3c"}, "")) == "\0" * 11
