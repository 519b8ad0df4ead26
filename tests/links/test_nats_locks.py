"""`lock --fleet`"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from nats.js import JetStreamContext
from nats.js.errors import APIError

from postbox.config.links import Link
from postbox.errors import LockHeld
from postbox.links.nats import locks
from postbox.links.nats.connection import Connection


def lock(machine, *words):
    return machine.run("lead", "lock", *words, "--fleet")


def test_a_lock_is_one_sites_until_it_is_released(laptop, cloud):
    first = lock(laptop, "acquire", "Deploy.prod").json

    assert "lead@laptop" in lock(cloud, "acquire", "deploy.prod").refused(3)
    assert "lead@laptop" in lock(cloud, "renew", "deploy.prod").refused(4)
    assert "lead@laptop" in lock(cloud, "release", "deploy.prod").refused(4)
    assert lock(cloud, "acquire", "deploy.prod", "--timeout", "1s").refused(7)
    assert [held["name"] for held in lock(cloud, "list").json["locks"]] == ["Deploy.prod"]
    assert cloud.ok("lead", "lock", "list").json["locks"] == []
    assert lock(cloud, "list", "--tenant", "acme").json["locks"] == []
    assert lock(laptop, "renew", "deploy.prod", "--ttl", "1s").json["leaseExpMs"] > (
        first["leaseExpMs"] - 60_000
    )
    assert lock(laptop, "release", "deploy.prod").json["released"]
    assert not lock(laptop, "release", "deploy.prod").json["released"]
    assert lock(cloud, "acquire", "deploy.prod").json["revision"] > first["revision"]


def test_a_lapsed_lock_goes_to_whoever_waits_and_its_former_holder_is_refused(laptop, cloud):
    lock(laptop, "acquire", "--ttl", "3s")

    assert lock(cloud, "acquire", "--wait").code == 0
    assert "lead@cloud" in lock(laptop, "renew").refused(4)


def contender(server, name):
    return locks.FleetLocks(Link("nats", "nats", server.url, None, {}), "default", name, name)


def wins(fleet_locks):
    try:
        return bool(fleet_locks.acquire("deploy", 600_000, None))
    except LockHeld:
        return False


def test_of_many_who_find_a_lock_lapsed_one_takes_it(server):
    with contender(server, "gone") as gone:
        gone.acquire("deploy", 1, None)

    def contend(number):
        with contender(server, f"site{number}") as each:
            return wins(each)

    with ThreadPoolExecutor(12) as threads:
        assert sum(threads.map(contend, range(12))) == 1


def test_a_site_whose_clock_is_a_day_ahead_cannot_end_a_lease(server, monkeypatch):
    true_now_ms = locks._own_now_ms
    with contender(server, "slow") as slow, contender(server, "fast") as fast:
        monkeypatch.setattr(locks, "_own_now_ms", lambda: true_now_ms() - 86_400_000)
        assert wins(slow)
        monkeypatch.setattr(locks, "_own_now_ms", lambda: true_now_ms() + 86_400_000)

        assert not wins(fast)
        [(held, _)] = fast.held(None)
        assert 0 < held.expires_ms - locks._own_now_ms() <= 600_000


def test_what_is_no_lease_holds_nothing(server, laptop):
    lock(laptop, "list")
    server.ask(lambda js: js.publish("postbox.lock.default.deploy", b'[1, {}, null, "soon"]'))

    assert lock(laptop, "list").json["locks"] == []
    assert lock(laptop, "acquire", "deploy").code == 0


def test_no_lock_is_given_without_the_server_or_a_link_or_on_paths(server, laptop, shop):
    server.kill()

    assert "cannot be reached" in lock(laptop, "acquire").refused(1)
    assert "NATS link" in lock(shop, "acquire").refused(2)
    assert "--path" in lock(laptop, "acquire", "--path", "src").refused(2)


def test_a_replicated_streams_code_for_a_lost_race_is_no_outage(server, monkeypatch):
    """nats-server 2.9 never gives it, so the client's error is put in its place."""

    async def lose(*_, **__):
        raise APIError(code=400, err_code=10164, description="wrong last sequence")

    monkeypatch.setattr(JetStreamContext, "publish", lose)
    with closing(Connection(Link("nats", "nats", server.url, None, {}))) as connection:
        connection.open()

        assert connection.call(connection.swap("postbox.lock.default.deploy", b"", 0)) is None
