"""A folder of briefs, and what holds for every source: a dry run, once only, and no flood."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.shop import BUNDLED
from support.stores import imported, migrate, put, snapshot

from postbox import Mailbox
from postbox.desk import Desk
from postbox.model.imported import ImportedItem
from postbox.store.disk import Disk
from postbox.talk.importing import Importer

MAY_14 = 1778716800000


def brief(text="# Do it", **fields):
    fields = {"date": "2026-05-14", "target_product": "api", **fields}
    return "".join(["---\n", *(f"{k}: {v}\n" for k, v in fields.items() if v), f"---\n\n{text}\n"])


@pytest.fixture
def briefs(shop):
    return put(
        shop.home / "briefs",
        {
            "schema.md": brief("# Add the schema", status="Completed (shipped 5/20)"),
            "health.md": brief("# Add /health", status="in-progress", blocked_by="[schema]"),
            "footer.md": brief(target_product="web (the new one)", blocked_by="[health.md]"),
            "idea.md": brief(target_product="", target_session="~/projects/x/", status="abandoned"),
            "README.md": "# About this folder",
            "plan.pdf": "%PDF",
        },
    )


def test_a_dry_run_counts_as_the_node_tool_does_and_writes_nothing(shop, briefs):
    before = snapshot(shop.root.parent)

    said = migrate(shop, briefs, "--to", "new")

    assert (said["dryRun"], said["total"], said["migratable"], said["skipped"]) == (True, 5, 4, 1)
    assert said["byStatus"] == {"ready": 2, "done": 1, "dead": 1}
    assert said["byTarget"] == {"product:api": 2, "product:web": 1, "session:~/projects/x/": 1}
    assert said["skips"] == [{"item": "README.md", "reason": "it does not begin with a --- line"}]
    assert [remark["item"] for remark in said["remarks"]] == ["plan.pdf"]
    assert "Add --apply" in shop.terminal("lead", "migrate", "--from", briefs)
    assert snapshot(shop.root.parent) == before


def test_briefs_become_tasks_that_wait_for_each_other(shop, briefs):
    before = snapshot(briefs)

    said = migrate(shop, briefs, "--apply")

    here = imported(shop)
    assert (said["applied"], said["written"], snapshot(briefs)) == (True, 4, before)
    assert {(task.source, task.created_ms) for task in here.values()} == {("orchestrator", MAY_14)}
    assert shop.run("web", "claim", here["footer.md"].id).json["reason"] == "blocked"
    claim = shop.ok("api", "claim", "--next").json
    assert claim["blockers"][0]["outcome_ref"] == "Completed (shipped 5/20)"
    shop.ok("api", "report", claim["id"], "Added")
    shop.ok("web", "claim", here["footer.md"].id)


def test_old_finished_work_is_no_news_to_its_sender(shop, briefs):
    migrate(shop, briefs, "--apply")
    shop.folder("orchestrator")

    assert shop.hook("orchestrator", "SessionStart", "one").person == ""
    assert shop.ok("orchestrator", "status").json["attention"] == []
    assert "Add /health" in shop.prompt("api", "two").person
    assert [(e["event"], e["count"]) for e in shop.ok("api", "log").json["events"]] == [
        ("import", 4)
    ]


def test_nothing_comes_back_after_it_was_finished_archived_and_deleted(shop):
    letter = '{"from": "lead", "body": "Hi", "status": "pending", "created_at": "2020-01-01"}'
    sources = [
        put(shop.home / "briefs", {"one.md": brief()}),
        put(shop.home / "mail", {"inbox/api/1.json": letter}),
    ]
    shop.folder("lead", 'retention = "1ms"')

    def written():
        return sum(migrate(shop, source, "--apply")["written"] for source in sources)

    assert (written(), written()) == (2, 0)
    task = shop.ok("api", "claim", "--next").json["id"]
    assert written() == 0
    shop.ok("api", "report", task, "Done")
    shop.ok("api", "ack", "--all")
    shop.folder("orchestrator")
    shop.ok("orchestrator", "inbox")
    assert (shop.ok("lead", "cleanup").json["archived"], written()) == (1, 0)
    assert (shop.ok("lead", "cleanup", "--yes").json["deleted"], written()) == (2, 0)
    assert imported(shop) == {}


def test_what_the_node_tool_migrated_is_left_alone(shop, briefs):
    earlier = shop.send("lead", "api", "# Add /health")
    put(shop.mailbox, {".migrated/health.md": earlier})

    said = migrate(shop, briefs, "--apply")

    assert (said["written"], said["alreadyMigrated"]) == (3, 1)
    footer = (shop.mailbox / ".migrated" / "footer.md").read_text()
    assert shop.ok("lead", "show", footer).json["blocked_by"] == [earlier]


def test_another_brief_under_a_used_name_is_pointed_out(shop, briefs):
    migrate(shop, briefs, "--apply")

    said = migrate(shop, put(shop.home / "other", {"health.md": brief("Other text")}))

    assert "rename this one" in said["remarks"][0]["text"]


def test_with_no_mailbox_named_the_folder_itself_becomes_one(shop, briefs):
    ran = shop.ok("..", "migrate", "--from", briefs, "--apply")

    assert "itself becomes one" in ran.err and len(list(briefs.glob("ready/*.md"))) == 2
    again = shop.ok("..", "migrate", "--from", briefs, "--apply").json
    assert (again["alreadyMigrated"], len(again["remarks"])) == (4, 1)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + brief().replace("\n", "\r\n"),
        "\n\n" + brief().replace("target_product", "Target_Product").replace("date", "Date"),
        brief(date='"2026/5/14"', target_product="'api'"),
        brief(date="2026-05-14T02:00:00+02:00", target_product="product:api"),
    ],
)
def test_a_brief_means_the_same_however_it_was_saved(shop, saved):
    said = migrate(shop, put(shop.home / "briefs", {"one.MD": saved}), "--apply")

    task = imported(shop)["one.MD"]
    assert (task.target, task.created_ms, task.body) == ("product:api", MAY_14, "# Do it")
    assert said["remarks"] == []


def test_what_is_unclear_in_a_brief_is_said(shop):
    files = {
        "blocked.md": brief(blocked_by="legal sign-off"),
        "date.md": brief(date="01/02/2026"),
        "latin.md": brief("café").encode("latin-1"),
        "nobody.md": brief(target_product=""),
        "yaml.md": brief(status="[ready"),
    }

    said = migrate(shop, put(shop.home / "briefs", files), "--apply")

    assert [skip["item"] for skip in said["skips"]] == ["latin.md", "yaml.md"]
    assert "UTF-8" in said["skips"][0]["reason"] and "line 4" in said["skips"][1]["reason"]
    assert {remark["item"] for remark in said["remarks"]} == {"blocked.md", "date.md", "nobody.md"}
    notes = shop.ok("api", "claim", imported(shop)["blocked.md"].id).json["notes"]
    assert "legal sign-off" in notes[0]["text"]


def test_a_source_or_a_mailbox_that_will_not_do_is_refused(shop):
    store = put(shop.home / "mail", {"inbox/api/1.json": "{}"})

    def refused(folder, code, *words):
        return shop.run(folder, "migrate", *words).refused(code)

    assert "needs --from" in refused("lead", 2)
    assert "No such file" in refused("lead", 2, "--from", "nowhere")
    assert "own folder" in refused("lead", 2, "--from", store, "--to", store)
    assert "--to" in refused("..", 1, "--from", store, "--apply")
    assert refused("lead", 2, "--from", store / "inbox").endswith("Give --from ~/mail\n")


def test_a_postbox_mailbox_is_not_passed_over_as_an_empty_folder(shop):
    shop.send("lead", "api", "Work", "--dir", shop.home / "old", "--force")

    (remark,) = migrate(shop, shop.home / "old")["remarks"]

    assert "need no import" in remark["text"] and "wire --mailbox" in remark["text"]


@pytest.fixture
def many(shop):
    return put(shop.home / "many", {f"{n}.md": brief(f"Task {n}") for n in range(150)})


def test_a_killed_run_is_finished_by_the_next(shop, many):
    command = [BUNDLED, "migrate", "--from", many, "--apply"]
    with subprocess.Popen(command, cwd=shop.root / "lead", env=shop.environment) as process:
        while not shop.files("ready") and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    shop.ok("api", "claim", "--next")

    said = migrate(shop, many, "--apply")

    assert said["written"] + said["alreadyMigrated"] == len(imported(shop)) == 150


def test_runs_side_by_side_import_each_thing_once(shop, many):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: migrate(shop, many, "--apply"), range(3)))

    assert sum(said["written"] for said in runs) == len(imported(shop)) == 150


class Killed(BaseException):
    pass


class DyingDisk(Disk):
    def __init__(self, calls):
        self.calls = calls

    def _write(self, *arguments):
        self._spend()
        return super()._write(*arguments)

    def rename(self, *paths):
        self._spend()
        super().rename(*paths)

    def _spend(self):
        self.calls -= 1
        if self.calls < 0:
            raise Killed


def test_whichever_call_a_run_dies_at_the_next_leaves_one_of_each(tmp_path):
    def run(mailbox, stage, disk):
        task = ImportedItem(
            "tool", "t", "", stage, "lead", "api", "Task", "", MAY_14, files={"a": "text"}
        )
        note = ImportedItem(
            "tool", "m", "", "messages", "api", "lead", "Note", "", MAY_14, parent="t"
        )
        note.receipts["lead"] = "acknowledged"
        list(
            Importer(Desk(mailbox, durability="fast", _disk=disk).context, apply=True).take(
                [task, note]
            )
        )

    for calls in range(100):
        mailbox, disk = tmp_path / str(calls), DyingDisk(calls)
        try:
            run(mailbox, "todo", disk)
        except Killed:
            run(mailbox, "done", Disk())  # The source has moved on meanwhile.
        box = Mailbox(mailbox)
        note, task = box.search()
        assert (box.receipts(note.id), note.thread) == ({"lead": "acknowledged"}, task.id)
        assert task.envelope.fields["status"] == task.state
        assert len(list(mailbox.glob("attachments/*/a"))) == 1
        if disk.calls >= 0:
            break
    assert 10 < calls < 99
