"""An import shares its syncs among many items, and is as safe as a send."""

import os

from races.power_loss import risks
from races.system_calls import Event

from postbox.desk import Desk
from postbox.model.imported import ImportedItem
from postbox.store.disk import Disk
from postbox.talk.importing import Importer


class RecordingDisk(Disk):
    def __init__(self):
        self.events = []

    def create(self, path, data=b"", *, sync=False):
        super().create(path, data, sync=sync)
        kinds = ["create", *["write"] * bool(data), *["sync"] * sync]
        self.events += [Event(kind, path) for kind in kinds]

    def make_directory(self, path):
        if not os.path.exists(path):
            self.events.append(Event("mkdir", path))
        super().make_directory(path)

    def rename(self, source, destination):
        super().rename(source, destination)
        self.events.append(Event("rename", source, destination))

    def sync_directory(self, path):
        self.events.append(Event("sync", path))


def test_all_that_was_imported_survives_a_power_loss_with_one_sync_of_each_state(mailbox):
    disk = RecordingDisk()
    stages = ["todo", "done", "messages"] * 7
    items = [
        ImportedItem(
            "tool", str(number), "", stage, "lead", "api", "Task", "", 10**12, files={"a": "text"}
        )
        for number, stage in enumerate(stages)
    ]

    list(Importer(Desk(mailbox, _disk=disk).context, apply=True).take(items))

    files = [*mailbox.glob("*/*.md"), *mailbox.glob("attachments/*/a")]
    promised = [Event("acknowledge", str(path)) for path in files]
    assert len(promised) == 2 * len(items)
    assert list(risks(disk.events + promised, str(mailbox))) == []
    for name in (".keys", "ready", "done", "messages"):
        assert disk.events.count(Event("sync", str(mailbox / name))) == 1
