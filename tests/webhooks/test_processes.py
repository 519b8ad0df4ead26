"""Real processes post to a real receiver, with no daemon."""

import hashlib
import hmac
import os
import signal
import subprocess
import sys

import pytest
from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from support import python39
from support.parts import missing
from support.shop import BUNDLED, REPOSITORY
from support.waiting import eventually

TEXT = 'Café <b>"☃"</b>'


def hex_of(secret, post):
    return hmac.new(secret.encode(), post.body, hashlib.sha256).hexdigest()


VERIFIERS = {
    "standard": lambda secret, post: Webhook(secret).verify(post.body, post.headers),
    "slack": lambda secret, p: SignatureVerifier(secret).is_valid_request(p.body, p.headers),
    "github": lambda secret, p: p.headers["X-Hub-Signature-256"] == f"sha256={hex_of(secret, p)}",
    "hex": lambda secret, post: post.headers["X-Webhook-Signature"] == hex_of(secret, post),
}


def runners(shop):
    listing = subprocess.check_output(["ps", "-axww", "-o", "pid=,args="], text=True)
    ours = (line for line in listing.splitlines() if line.endswith(f"due-work {shop.mailbox}"))
    return [int(line.split()[0]) for line in ours]


def trouble(shop):
    return [s["text"] for s in shop.ok("lead", "status").json["services"] if not s["ok"]]


@pytest.mark.parametrize("style", VERIFIERS)
def test_a_receiver_verifies_each_style_and_gets_what_failed_while_it_was_down(
    shop, add, new_receiver, style
):
    receiver = new_receiver()
    secret = add(receiver.url, "--style", style)
    task_id = shop.send("lead", "api", TEXT)
    assert "refused; 1 post to retry" in eventually(lambda: trouble(shop))[0]

    receiver.start()
    shop.ok("lead", "link", "sync")

    (post,) = receiver.posts
    assert VERIFIERS[style](secret, post)
    assert (post.json["data"]["id"], post.subject, trouble(shop)) == (task_id, TEXT, [])


@pytest.mark.parametrize("comes_next", ["hook", "wait", "sweep"])
def test_whatever_comes_next_makes_the_retry(shop, add, new_receiver, comes_next):
    receiver = new_receiver()
    add(receiver.url)
    shop.prompt("web", "s")
    task_id = shop.send("lead", "api", "text")
    eventually(lambda: trouble(shop))
    eventually(lambda: not runners(shop))
    receiver.start()

    if comes_next == "hook":
        eventually(lambda: shop.prompt("web", "s") and receiver.posts)
    elif comes_next == "sweep":
        eventually(lambda: shop.ok("web", "sweep") and receiver.posts)
        assert runners(shop) == []
    else:
        words = [BUNDLED, "wait", task_id]
        with subprocess.Popen(words, cwd=shop.root / "lead", env=shop.environment) as waiting:
            try:
                receiver.got(1)
            finally:
                waiting.kill()

    assert receiver.subjects() == ["text"]


def test_a_stalled_receiver_holds_up_neither_sends_nor_another_receiver(shop, add, new_receiver):
    stalled, prompt = new_receiver().start(), new_receiver().start()
    stalled.may_answer.clear()
    add(stalled.url, "--name", "stalled")
    add(prompt.url, "--name", "prompt")
    shop.send("lead", "api", "0")
    stalled.got(1)
    (runner,) = runners(shop)

    for number in range(1, 5):
        shop.send("lead", "api", str(number))
    prompt.got(5)

    assert (prompt.subjects(), stalled.subjects()) == (list("01234"), ["0"])
    assert runners(shop) == [runner]
    stalled.may_answer.set()
    stalled.got(5)
    eventually(lambda: not runners(shop))


def test_a_library_call_posts_and_leaves_no_child_behind(shop, add, receiver):
    add(receiver.url)
    program = f"""
import os, sys
sys.path.insert(0, {str(REPOSITORY / "src")!r})
from postbox import Mailbox
box = Mailbox({str(shop.mailbox)!r}, durability="fast")
for number in range(200):
    box.send("api", str(number))
try:
    os.wait()
except ChildProcessError:
    print("no child")
"""

    assert shop.execute([sys.executable, "-c", program], "lead").out == "no child\n"

    assert [post.subject for post in receiver.got(200)] == [str(n) for n in range(200)]


def test_a_runner_that_is_killed_midway_loses_nothing(shop, add, receiver):
    receiver.may_answer.clear()
    add(receiver.url)
    shop.send("lead", "api", "first")
    receiver.got(1)
    (runner,) = runners(shop)
    shop.send("lead", "api", "second")

    os.kill(runner, signal.SIGKILL)
    receiver.may_answer.set()
    eventually(lambda: shop.ok("lead", "status") and len(receiver.posts) == 3)

    assert receiver.subjects() == ["first", "first", "second"]
    assert receiver.posts[0].body == receiver.posts[1].body


def test_the_bundled_cli_posts_on_a_bare_python_39(shop, add, receiver):
    (shop.home / "bin" / "python3").unlink()
    (shop.home / "bin" / "python3").symlink_to(python39.find() or missing("no Python 3.9"))
    secret = add(receiver.url)

    shop.send("lead", "api", TEXT)

    assert VERIFIERS["standard"](secret, receiver.got(1)[0])


def test_a_copy_of_the_mailbox_posts_nothing_and_starts_nothing(shop, add, receiver, tmp_path):
    add(receiver.url)
    subprocess.run(["cp", "-R", shop.mailbox, tmp_path / "clone"], check=True)

    shop.send("lead", "api", "in the clone", "--dir", tmp_path / "clone")
    shop.ok("lead", "sweep", "--dir", tmp_path / "clone")
    shop.ok("lead", "link", "sync")

    assert receiver.posts == []
    assert len(list((shop.home / ".config/postbox/mailboxes").iterdir())) == 1
