"""A watch's passes between its chores, which do not list the outbox."""

from postbox.store.disk import Disk


class CountingDisk(Disk):
    listed = 0

    def names(self, directory):
        found = super().names(directory)
        self.listed += len(found) * ("/.bridge/" in directory)
        return found


def test_a_pass_costs_the_same_however_much_is_in_the_pool(world, laptop):
    route = laptop.route(_disk=(disk := CountingDisk()))

    def listed_for_one_task():
        route.sync()
        task, before = laptop.lead.send("web@any", f"With {len(world.pool)}").id, disk.listed
        assert route.sync(thorough=False).sent == 1
        laptop.lead.cancel(task)
        route.sync(thorough=False)
        assert not list(laptop.directory.glob(f".bridge/outbox/*{task}*"))
        return disk.listed - before

    laptop.lead.send("web@any", "The first")
    with_one = listed_for_one_task()
    for number in range(50):
        laptop.lead.send("web@any", f"Job {number}")

    assert listed_for_one_task() == with_one > 0


def test_what_another_process_has_packed_leaves_or_ends_with_the_next_pass(world, laptop):
    route = laptop.route()
    route.sync()

    task = laptop.lead.send("web@any", "Packed elsewhere").id
    assert laptop.route().has_news()
    assert route.sync(thorough=False).sent == 1
    assert route.sync(thorough=False).sent == 0

    other = laptop.lead.send("web@any", "Sent elsewhere").id
    laptop.sync()
    laptop.lead.cancel(other)
    assert route.sync(thorough=False).sent == 0
    [left] = laptop.directory.glob(".bridge/outbox/*")
    assert task in left.name
