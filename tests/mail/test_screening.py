"""Whose mail reaches an agent, and how an exchange with a program ends."""

import itertools

import pytest
from support.mail_site import ANN, letter

from postbox.links.mail import loops
from postbox.links.mail.reading import Incoming
from postbox.links.mail.screening import is_authentic

EVE = "eve@example.net"


def test_the_allow_list_is_strict_about_the_sender(unlinked):
    site = unlinked.link(allow=f"{ANN.upper()},@example.org")
    senders = [
        f'"{ANN}" <{EVE}>',
        f"{ANN}.example.net",
        f"{ANN}, {EVE}",
        "bob@sub.example.org",
        "bob@notexample.org",
        "undisclosed:;",
    ]
    strangers = [letter(f"From: {ANN}", From=sender, Cc=ANN, Reply_To=ANN) for sender in senders]

    tasks = site.takes(*strangers, letter(From="Bob@Example.ORG"), letter(Cc=EVE))

    assert sorted(task.source for task in tasks) == [f"mail:{ANN}", "mail:bob@example.org"]
    assert "was left alone: its sender is not allowed" in site.said
    assert site.sent == []


def test_someone_taken_off_the_list_is_no_longer_written_to(site):
    [task] = site.takes(letter())
    site.edit(allow=["bob@example.com"])
    site.web.report(task.id, "Secret figures")

    site.sync(code=1)

    assert site.sent == []


def test_the_deny_list_covers_the_whole_thread(unlinked):
    site = unlinked.link(allow=None, deny=EVE)
    copied = letter(Cc=EVE)
    forwarded = letter(f"See below.\n\nTo: '{EVE.upper()}'\nDo it.")
    (attached := letter()).add_attachment(letter(From=EVE))
    assert site.takes(letter(From=EVE), copied, forwarded, attached) == []

    [task] = site.takes(letter("Now without her.", to=copied), letter("Unrelated."))

    assert task.body == "Unrelated."
    assert site.answers(task).to == ANN
    unasked = site.web.send("mail:bob@example.com", "You never wrote to us")
    site.sync()
    assert site.web.show(unasked.id).state == "dead"


def test_what_programs_send_reaches_no_agent_and_gets_no_answer(unlinked):
    site = unlinked.link(allow="@example.com")
    marks = [
        {"Auto_Submitted": "Auto-Replied; x=y"},
        {"Precedence": "Bulk"},
        {"List_Id": "<news.example.com>"},
        {"X_Autoreply": "yes"},
        {"Return_Path": "<>"},
        {"From": "no-reply@example.com"},
        {"From": "postmaster@example.com"},
    ]

    tasks = site.takes(*(letter(**mark) for mark in marks), letter("Mine", Auto_Submitted="no"))

    assert ([task.body for task in tasks], site.sent) == (["Mine"], [])


@pytest.mark.parametrize(
    ("results", "passes"),
    [
        (["mx.example.org; dmarc=pass (p=REJECT) header.from=example.com"], True),
        (["MX.example.org 1;\n dkim=pass header.i=@example.com; spf=fail"], True),
        (["mx.example.org; spf=none", f"mx.example.org; spf=pass smtp.mailfrom={ANN}"], True),
        ([], False),
        (["mx.example.org; dkim=pass header.d=example.net"], False),
        (["mx.example.org; dmarc=fail header.from=example.com"], False),
        (["mx.example.net; dmarc=pass header.from=example.com"], False),
        (["other; none", "mx.example.org; dmarc=pass header.from=example.com"], False),
        (["mx.example.org; spf=fail (x (y); dmarc=pass header.from=example.com )"], False),
        (['mx.example.org; spf=fail smtp.mailfrom="; dmarc=pass header.from=example.com "'], False),
    ],
)
def test_only_the_named_servers_verdict_on_the_senders_domain_counts(results, passes):
    head = "".join(f"Authentication-Results: {result}\n" for result in results)

    assert is_authentic(Incoming(f"{head}From: {ANN}\n\n".encode()), "mx.example.org") is passes


def test_a_link_can_require_that_verdict(unlinked):
    site = unlinked.link(require_auth="unnamed")
    signed = letter(
        "Signed", Authentication_Results="dmarc=pass action=none header.from=example.com"
    )

    assert [task.body for task in site.takes(letter("Forged"), signed)] == ["Signed"]


def test_its_own_reply_makes_no_task_even_with_its_marks_stripped(unlinked):
    site = unlinked.link(allow="@example.com,@example.org")
    [task] = site.takes(letter())
    reply = site.answers(task)

    assert site.takes(reply.data, letter(Message_ID=reply["Message-ID"])) == []


def test_two_mailboxes_that_allow_each_other_start_no_exchange(new_site):
    one, other = new_site(), new_site()
    one.link(allow="@example.org")
    other.link(allow="@example.org")
    [task] = one.takes(letter(From=other.account.address))
    one.answers(task)

    assert (other.takes(), other.sent) == ([], [])
    assert "another postbox wrote it" in other.said


@pytest.mark.parametrize("keeps_thread", [True, False])
def test_an_exchange_with_an_unmarked_responder_ends(unlinked, keeps_thread, monkeypatch):
    monkeypatch.setattr(loops, "MAX_ROUNDS", 5)
    site, numbers = unlinked.link(allow="@example.com"), itertools.count()

    def respond(mail):
        number, parent = next(numbers), mail if keeps_thread else None
        site.deliver(letter(to=parent, From=f"t{number}@example.com", Subject=f"Ticket {number}"))

    site.account.on_sent = respond
    respond(None)
    site.sync()
    for _ in range(20):
        while claim := site.web.claim_next():
            site.web.report(claim.task_id, "Thank you.")
        site.run("link", "sync")

    assert len(site.sent) == 5 + keeps_thread  # A thread's count begins with its second mail.
    assert site.web.status().counts["done"] == len(site.sent) + 1
    [task] = site.takes(letter(to=None, From="t1@example.com"))
    assert site.answers(task).to == "t1@example.com"


@pytest.mark.parametrize(
    ("written", "sender"),
    [
        (f"{ANN} <{ANN}>", ANN),
        (f"{ANN} <{EVE}>", EVE),
        (f"{ANN}(<{EVE}>", EVE),
        (f"Doe, Ann <{ANN}>", ANN),
        (f"{ANN} (<{EVE}>)", ANN),
        (f"{EVE} (Sales, EU) <{ANN}>", ANN),
        (f'"Doe, Ann" {EVE} <{ANN}> (work)', ANN),
        (f'"<{ANN}>" <{EVE}>', EVE),
        (f"Ann <{ANN}>\n a stray line", ANN),
        (f"{EVE}, <{ANN}>", ""),
        (f"<{EVE}> <{ANN}>", ""),
        (f"{EVE}\nFrom: <{ANN}>", ""),
    ],
)
def test_an_address_in_the_senders_name_does_not_count(written, sender):
    assert Incoming(f"From: {written}\n\n".encode()).sender == sender


@pytest.mark.parametrize("to", [f"{ANN} <{ANN}>", f"{ANN},", f"Ann :) <{ANN}>"])
def test_a_malformed_recipient_hides_no_other_from_the_deny_list(to):
    assert EVE in Incoming(f"To: {to}\nCc: {EVE}\n\n".encode()).addresses("to", "cc")


def test_an_away_note_completes_no_task(site):
    task = site.web.send(f"mail:{ANN}", "Which month?")
    site.sync()
    loop = "X_MS_Exchange_Inbox_Rules_Loop"
    marks = [
        {"X_Precedence": "auto_reply"},
        {"Subject": "Automatic reply: Which month?", loop: "alias@example.com"},
        {"Subject": "Automatische Antwort: Which month?", loop: ANN.title()},
    ]

    assert site.takes(*(letter("I am away.", to=site.sent[0], **mark) for mark in marks)) == []
    assert site.web.show(task.id).state == "claimed"

    redirected = {loop: "desk@example.org", "X_Auto_Response_Suppress": "All"}
    site.takes(letter("March.", to=site.sent[0], **redirected))
    assert site.web.show(task.id).outcome == "March."


def fastmail(host, verdict="pass"):
    results = ["x-csa=none", "arc=none (no signatures found)", f"dmarc={verdict} (p=none) {OF_ANN}"]
    return "".join(f"Authentication-Results: {host};\n    {each}\n" for each in results)


OF_ANN = "header.from=example.com"
HOST = "phl-mx-04.messagingengine.com"
MARK = "X-MS-Exchange-Organization-AuthAs: Internal\n"
UNCHECKED = f"dkim=none (message not signed)\n header.d=none;dmarc=none action=none {OF_ANN};\n"
COLLEAGUE = f"Authentication-Results: {UNCHECKED}"


@pytest.mark.parametrize(
    ("server", "head", "passes"),
    [
        ("messagingengine.com", fastmail(HOST), True),
        ("messagingengine.com", fastmail("notmessagingengine.com"), False),
        ("messagingengine.com", fastmail(HOST, "none") + fastmail(f"x.{HOST}"), False),
        ("messagingengine.com", fastmail(HOST, "fail") + fastmail(HOST), False),
        ("messagingengine.com", MARK, False),
        ("unnamed", COLLEAGUE + MARK, True),
        (
            "mx.microsoft.com",
            f"Authentication-Results: mx.microsoft.com 1; {UNCHECKED}{MARK}",
            True,
        ),
        ("unnamed", COLLEAGUE, False),
        ("unnamed", COLLEAGUE + MARK + MARK.replace("Internal", "Anonymous"), False),
        ("unnamed", f"Authentication-Results: spf=none; {UNCHECKED}{COLLEAGUE}{MARK}", False),
    ],
)
def test_fastmails_hosts_and_exchanges_colleagues_pass_but_no_imitation(server, head, passes):
    assert is_authentic(Incoming(f"{head}From: {ANN}\n\n".encode()), server) is passes


def test_status_names_the_server_that_did_check(unlinked):
    site = unlinked.link(require_auth="fastmail.com")

    assert site.takes(fastmail(HOST).encode() + letter().as_bytes()) == []
    assert f"(checked by {HOST})" in site.said


def test_a_named_lists_mail_counts_for_those_who_are_allowed(unlinked):
    site = unlinked.link(allow="@example.com", mailing_list="Team@example.com")
    team = {"Precedence": "list", "List_Id": "The team <team.example.com>"}
    others = [
        letter(From=EVE, **team),
        letter(Auto_Submitted="auto-replied", **team),
        letter(From="'Eve' via Team <team@example.com>", **team),
        letter(Precedence="list"),
    ]

    assert [task.body for task in site.takes(*others, letter("Ann's", **team))] == ["Ann's"]
    [_] = site.takes(direct := letter())
    assert site.takes(letter(Subject="[Team] Hi", Message_ID=direct["Message-ID"], **team)) == []
    assert site.takes(letter(List_Id="<news.example.com>")) == []
    assert "--mailing-list news.example.com" in site.said
