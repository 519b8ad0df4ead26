import shutil

from support.sites import World


def test_an_edit_that_crossed_with_a_landing_is_worked_on_and_lands_too(
    repo, shop, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    world = World(tmp_path)
    laptop, cloud = world.add("laptop"), world.add("cloud")
    shutil.rmtree(shop.mailbox)
    shop.mailbox.symlink_to(cloud.directory)
    cloud.folder("api")
    world.settle()
    task = laptop.lead.send("api@cloud", "A task\nrun: touch old.txt").id
    world.settle()

    repo.work("--land", "night", code=0)
    laptop.lead.edit(task, "A task\nrun: touch new.txt")
    world.settle()
    repo.work("--land", "night", code=0)
    world.settle()

    assert "new.txt" in repo.files()
    assert laptop.lead.show(task).landed_commit == repo.git("rev-parse", "night")
