"""The table of envelope fields. It drives parsing, repeat detection and sync between sites.

A field stays on its own site unless its row says otherwise, so that another site cannot set a
field that acts on anything here. SPEC.md has the same table, with each meaning in full.
"""

from __future__ import annotations

# Types. Those on the first line are strings; from another site, all but TEXT must be a short line.
# A NAME or ADDRESS must be one line in a file too. An ADDRESS or SESSION gains `@site` on arrival.
TEXT, LINE, NAME, ADDRESS, SESSION = "text", "line", "name", "address", "session"
COUNT, FLAG, LIST, RECORDS, MAPPING = "count", "flag", "list", "records", "mapping"

# Traits. The field is sent to other sites: once with a task, in every round, or with a message.
TASK, ROUND, MESSAGE = "task", "round", "message"
# Dedicated code, not the generic code for its type, sends it. RECORDS and MAPPING need this.
CUSTOM = "custom"
# The field ties a reply to its thread. A reply from another site keeps all such fields or none.
THREAD = "thread"
# Two sends that differ in this field are not repeats of each other.
REPEAT = "repeat"
# As REPEAT, but it has a position in a checksum on disk: never add, drop or reorder these rows.
REPEAT_SLOT = "repeat slot"
# The parser accepts any value, so the code that reads the field must check it.
UNCHECKED = "unchecked"


class Field:
    """`wire` is the field's key in a parcel, if that differs from its name."""

    __slots__ = ("meaning", "name", "traits", "type", "wire")

    def __init__(self, name: str, type_: str, meaning: str, *traits: str, wire: str = "") -> None:
        self.name, self.type, self.meaning = name, type_, meaning
        self.traits, self.wire = traits, wire or name


FIELDS = (
    Field("schema_version", COUNT, "the version of the format"),
    Field("id", LINE, "as in the file's name", TASK, MESSAGE, CUSTOM),
    Field("created", LINE, "when it was sent; it crosses as `sent`", TASK, MESSAGE, CUSTOM),
    Field("source_role", ADDRESS, "who sent it", TASK, MESSAGE, REPEAT_SLOT, wire="source"),
    Field("source_session", SESSION, "the session that sent it", TASK, MESSAGE, wire="session"),
    Field("target", ADDRESS, "whom it is for", ROUND, CUSTOM, REPEAT_SLOT),
    Field("tenant_id", NAME, "its tenant", TASK, MESSAGE, REPEAT_SLOT, wire="tenant"),
    Field("type", LINE, "the sender's label, such as `brief`", TASK, REPEAT_SLOT),
    Field("event_type", LINE, "`handoff.<type>.created`"),
    Field("priority", LINE, "`high`, `normal` or `low`", ROUND, REPEAT_SLOT),
    Field("not_before", LINE, "the time from which it may be claimed", REPEAT_SLOT),
    Field("due", LINE, "the time by which it should be done", ROUND),
    Field("blocked_by", LIST, "the ids of the tasks that it waits for", REPEAT_SLOT),
    Field("supersedes", LIST, "the ids of the tasks that it replaces", REPEAT_SLOT),
    Field("related", LIST, "the ids of other tasks that bear on it"),
    Field("recipients", NAME, "the addresses that a message reached", MESSAGE, CUSTOM, REPEAT_SLOT),
    Field("review", FLAG, "its report waits for a verdict", ROUND, REPEAT),
    Field("group", LINE, "a name that tasks share, to be followed together", REPEAT_SLOT),
    Field("subject", LINE, "its title", ROUND, MESSAGE, REPEAT_SLOT),
    Field("thread", LINE, "the id of what began a reply's thread", MESSAGE, CUSTOM, THREAD),
    Field("in_reply_to", LINE, "the id of what a reply answers", MESSAGE, CUSTOM, THREAD),
    Field("ack_status", LINE, "the status that a reply acknowledges with", MESSAGE, UNCHECKED),
    Field("attachments", LIST, "`<token>/<name>` of each file", ROUND, MESSAGE, CUSTOM),
    Field("notes", RECORDS, "what was noted on it, oldest first", ROUND, CUSTOM, UNCHECKED),
    Field("key", LINE, "a second send with this key sends nothing"),
    Field("plan", MAPPING, "the items of a plan that it stands for", UNCHECKED),
    Field("attempts", COUNT, "how many claims have lapsed or failed", ROUND),
    Field("max_attempts", COUNT, "how many may do so before it is dead", ROUND),
    Field("max_bytes", COUNT, "the sender's size limit, which every reader applies"),
    Field("status", LINE, "a record of its directory, never read as its state"),
    Field("lease_exp", LINE, "a record of when its claim was to lapse"),
    Field("outcome_ref", TEXT, "the report"),
    Field("dead_reason", LINE, "why it is dead"),
    Field("needs_person", LINE, "why a dead task waits for a person", UNCHECKED),
    Field("change", MAPPING, "where its work in a worktree is, and how far it has come", UNCHECKED),
    Field("status_history", RECORDS, "its moves, oldest first"),
    Field("rev", LINE, "the token of the move that wrote the file"),
    Field("sender_zone", LINE, "its sender's offset from UTC", TASK, UNCHECKED),
    Field("cc", LIST, "the other people whom its mail was written to", TASK, UNCHECKED),
    Field("correspondent", ADDRESS, "the person by mail for whom it is done", TASK, UNCHECKED),
    Field("conversation", LINE, "the id of the first task of its thread", UNCHECKED),
    Field("delegated_by", LINE, "the id of the task that it is a part of", UNCHECKED),
    # Sent to other sites, or else agents on two sites could delegate back and forth for ever.
    Field("delegation_depth", COUNT, "how often it was passed on", TASK, UNCHECKED),
    Field("snoozed_until", LINE, "the time until which an agent put it off", UNCHECKED),
    Field("usage", MAPPING, "the requests and tokens that an agent spent on it", UNCHECKED),
    Field("imported", MAPPING, "the tool that it came from, and that tool's fields", UNCHECKED),
    Field("cron", LINE, "when a schedule recurs", UNCHECKED),
    Field("zone", LINE, "the time zone of a schedule", UNCHECKED),
    Field("skip_if_waiting", FLAG, "a schedule adds no task while its last one waits", UNCHECKED),
    Field("sent", LINE, "`created`, by the clock of the site that sent it", UNCHECKED),
    Field("home", LINE, "the site that sent this copy of a task", UNCHECKED),
    Field("pooled", FLAG, "this site drew it from a pool", UNCHECKED),
    Field("home_round", COUNT, "the round that the copy is in", UNCHECKED),
    Field("home_began", LINE, "when that round began, as its home wrote it", UNCHECKED),
    Field("home_revision", COUNT, "how many moves the copy had when the round began", UNCHECKED),
    Field("home_files", COUNT, "how many attachments it had when the round began", UNCHECKED),
)
