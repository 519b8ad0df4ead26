"""Machines on a NATS link, with their bridges and workers as real processes."""

from nats.js.api import RetentionPolicy

from postbox.desk import Desk
from postbox.links.nats import pool
from support.machines import Machine, stop
from support.waiting import eventually

# It ends if its worker is killed. Its outcome names the site and the run.
JOB = """
echo $POSTBOX_TASK >> runs
while [ -e stall ] && kill -0 $PPID; do sleep 0.2; done
echo "$0 $POSTBOX_TASK $$"
"""


class Fleet:
    """It ends every process that was started through it."""

    def __init__(self, root):
        self.root, self.machines, self.servers, self.processes = root, [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill(*self.processes)
        for server in self.servers:
            server.kill()

    def serve(self, server):
        self.servers.append(server)
        return server.start()

    def add(self, name, url, *flags, trusted=True):
        """Its `box` is the mailbox as the folder `lead` has it."""
        new = Machine(self.root, name)
        new.box = Desk(new.mailbox, identities=["product:lead"], durability="fast", dedupe=False)
        new.link("nats", url, *flags)
        if trusted and self.machines:
            new.trust(*self.machines)
            for other in self.machines:
                other.trust(new)
        self.machines.append(new)
        return new

    def sync(self):
        for machine in [*self.machines, *self.machines]:
            machine.sync()

    def await_rosters(self):
        """Until each site's watch has heard of all the others."""
        heard = [machine.mailbox / ".bridge" / "sites" for machine in self.machines]
        eventually(lambda: all(len(list(each.glob("*"))) == len(heard) - 1 for each in heard))

    def start(self, machine, folder, *words):
        self.processes.append(machine.start(folder, *words))
        return self.processes[-1]

    def watch(self, machine):
        return self.start(machine, "lead", "link", "sync", "--watch")

    def work(self, machine, *flags, script=JOB):
        return self.start(machine, "web", "work", *flags, "--", "sh", "-c", script, machine.name)

    def kill(self, *processes):
        for process in processes:
            if process.poll() is None:
                stop(process)


def reaches(machine, task, state):
    return eventually(lambda: (now := machine.box.show(task)).state == state and now)


def set_ack_wait(server, seconds, replicas=1):
    """Of the pool `web@any`, as its administrator may."""

    async def make(js):
        await js.add_stream(
            name=pool.POOL_STREAM,
            subjects=["postbox.pool.>"],
            retention=RetentionPolicy.WORK_QUEUE,
            num_replicas=replicas,
        )
        await js.add_consumer(pool.POOL_STREAM, pool.consumer("default+web", seconds))

    server.ask(make)


def runs(machine):
    """The ids of the tasks that `JOB` has begun there."""
    path = machine.root / "web" / "runs"
    return path.read_text().split() if path.exists() else []


def stall(machine):
    """Gives what lets its jobs go on."""
    (path := machine.root / "web" / "stall").touch()
    return path.unlink
