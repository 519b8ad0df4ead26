"""Each row of the table of fields is tried, so that a new row needs no new test."""

import json

import pytest

from postbox import Envelope, parse_envelope, serialize_envelope
from postbox.model import fields as table
from postbox.runtime.packages import new_id
from postbox.sites.parcels import wire

BY_TYPE = {
    table.COUNT: 7,
    table.FLAG: True,
    table.LIST: ["one", "two"],
    table.RECORDS: [{"text": "Mind the gap"}],
    table.MAPPING: {"one": 1},
    table.TEXT: "Two\nlines",
}
# With a value made up from its type, each of these would keep the envelope from leaving.
BY_NAME = {
    "schema_version": 1,
    "created": "2020-01-31T09:00:00.000Z",
    "not_before": "2020-02-01T09:00:00.000Z",
    "due": "2090-01-31T09:00:00.000Z",
    "priority": "high",
    "target": "web@cloud",
    "recipients": "web@cloud",
    "attachments": ["r0123456789abcdef/plan.txt"],
}


def rows(*crossings):
    return [field for field in table.FIELDS if {*crossings} & {*field.traits}]


def names(*crossings):
    return {field.name for field in rows(*crossings)}


def by_type(*crossings):
    return [field for field in rows(*crossings) if table.CUSTOM not in field.traits]


def sample(field):
    return BY_NAME.get(field.name) or BY_TYPE.get(field.type) or f"some-{field.name}"


def on_arrival(field, value):
    return f"{value}@laptop" if field.type in (table.ADDRESS, table.SESSION) else value


def fields_in(site, directory, item_id):
    return parse_envelope((site.directory / directory / f"{item_id}.md").read_text()).fields


def fill(site, directory, item_id, **overrides):
    """Gives a sent envelope every field in the table, and one that is not in it."""
    fields = {field.name: sample(field) for field in table.FIELDS}
    fields |= {"id": item_id, "unlisted": "private", **overrides}
    (site.directory / directory / f"{item_id}.md").write_text(
        serialize_envelope(Envelope(fields, "Hi"))
    )
    attachment = site.directory / "attachments" / fields["attachments"][0]
    attachment.parent.mkdir(parents=True, exist_ok=True)
    attachment.write_text("The plan")
    return fields


def item_for(site):
    mail = [parcel for parcel in map(wire.unseal, site.coming) if parcel.kind == "mail"]
    [item] = mail[-1].content()["items"]
    return item


def deliver(laptop, cloud, **item):
    item = {"id": new_id(), "target": "web", "recipients": ["web"], "body": "Hi", **item}
    payload = json.dumps({"items": [item]})
    cloud.coming.append(wire.seal(laptop.identity, "mail", "cloud", new_id(), payload))
    cloud.sync()
    return item["id"]


def assert_arrived(cloud, directory, sent, *crossings):
    arrived = fields_in(cloud, directory, sent["id"])
    for field in by_type(*crossings):
        assert arrived[field.name] == on_arrival(field, sent[field.name]), field.name
    assert names(*crossings) <= arrived.keys()
    assert (arrived["sent"], arrived["target"]) == (sent["created"], "web")
    assert (cloud.directory / "attachments" / arrived["attachments"][0]).read_text() == "The plan"
    # The receiver writes the version itself.
    same = {name for name, value in sent.items() if arrived.get(name) == value} - {"schema_version"}
    assert same <= names(*crossings)
    return arrived


def keys_on_the_wire(*crossings):
    return {field.wire for field in rows(*crossings)} - {"attachments"} | {"kind", "body", "files"}


def test_a_task_crosses_with_the_fields_that_the_table_names_and_no_other(laptop, cloud):
    blocker = laptop.lead.send("web", "First").id
    laptop.web.claim(blocker)
    laptop.web.report(blocker)
    task = laptop.lead.send("web@cloud", "Hi").id
    sent = fill(laptop, "ready", task, blocked_by=[blocker])

    laptop.sync()
    of_the_round = {"round", "began", "move", "mailbox"}
    assert item_for(cloud).keys() == keys_on_the_wire(table.TASK, table.ROUND) | of_the_round
    cloud.sync()

    arrived = assert_arrived(cloud, "ready", sent, table.TASK, table.ROUND)
    assert arrived["notes"][-1]["text"] == "Mind the gap"


def test_a_message_crosses_with_the_fields_that_the_table_names_and_no_other(laptop, cloud):
    message = laptop.lead.tell("web@cloud", "Hi").id
    thread = {name: new_id() for name in names(table.THREAD)}
    sent = fill(laptop, "messages", message, **thread)

    laptop.sync()
    assert item_for(cloud).keys() == keys_on_the_wire(table.MESSAGE)
    cloud.sync()

    assert thread.items() <= assert_arrived(cloud, "messages", sent, table.MESSAGE).items()


@pytest.mark.parametrize(("kind", "directory"), [("task", "ready"), ("message", "messages")])
def test_another_site_cannot_set_a_field_that_does_not_cross(laptop, cloud, kind, directory):
    crossing = names(table.TASK, table.ROUND) if kind == "task" else names(table.MESSAGE)
    others = {f.name: sample(f) for f in table.FIELDS if f.name not in crossing}
    others |= {"schema_version": 7, "recipients": ["web"]}

    arrived = fields_in(cloud, directory, deliver(laptop, cloud, kind=kind, **others))

    assert [name for name, value in others.items() if arrived.get(name) == value] == []


def test_a_later_round_sets_only_the_fields_that_cross_in_every_round(laptop, cloud):
    task = deliver(laptop, cloud, kind="task")
    first = fields_in(cloud, "ready", task)
    later = {field.wire: sample(field) for field in by_type(table.TASK, table.ROUND)}

    deliver(laptop, cloud, kind="task", id=task, round=1, **later)

    second = fields_in(cloud, "ready", task)
    for field in by_type(table.ROUND):
        assert second[field.name] == on_arrival(field, sample(field)) != first.get(field.name)
    for field in by_type(table.TASK):
        assert second.get(field.name) == first.get(field.name)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        pytest.param(kind, field, id=f"{kind} {field.name}")
        for kind, crossings in (("task", [table.TASK, table.ROUND]), ("message", [table.MESSAGE]))
        for field in by_type(*crossings)
    ],
)
def test_a_value_of_the_wrong_type_is_not_taken(laptop, cloud, kind, field):
    directory = "ready" if kind == "task" else "messages"

    item_id = deliver(laptop, cloud, kind=kind, **{field.wire: {"not": "its type"}})

    if field.type == table.FLAG:
        assert not fields_in(cloud, directory, item_id).get(field.name)
    else:
        assert not cloud.files(directory)
        assert f"its {field.wire} is not" in cloud.set_aside()[0]


@pytest.mark.parametrize(("typed", "crossed"), [("bob", ["bob"]), (["ann", 7, {}], ["ann"])])
def test_a_list_that_was_written_by_hand_still_crosses(world, laptop, cloud, typed, crossed):
    task = laptop.lead.send("web@cloud", "Hello")
    path = laptop.directory / "ready" / f"{task.id}.md"
    path.write_text(serialize_envelope(task.envelope.updated({"cc": typed})))
    world.settle()

    assert fields_in(cloud, "ready", task.id)["cc"] == crossed
