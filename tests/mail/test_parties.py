"""Who is in a thread: a mail's sender and those it was copied to, not whoever knows its ids."""

import pytest
from support.mail_site import ANN, letter, text_of

BOB, CAT = "bob@example.com", "cat@example.com"


@pytest.fixture
def site(unlinked):
    return unlinked.link(allow="@example.com,@example.org")


def conversation(task):
    return task.envelope.fields.get("conversation")


def test_cc_has_the_other_allowed_recipients(site):
    own = site.account.address
    to = f"{own}, {own.replace('@', '+web@')}, Bob <{BOB.upper()}>"
    many = [f"p{number}@example.com" for number in range(30)]

    [copied] = site.takes(letter(To=to, Cc=f"eve@example.net, {CAT}, {BOB}, {ANN}, *@example.com"))
    [alone] = site.takes(letter(To=own))
    [crowd] = site.takes(letter(Cc=", ".join(many)))

    assert copied.envelope.fields["cc"] == [BOB, CAT]
    assert "cc" not in alone.envelope.fields
    assert crowd.envelope.fields["cc"] == many[:20]


def test_an_alias_or_a_list_that_a_mail_came_by_is_not_copied_in(site):
    site.edit(mailing_list=["team.example.com"])

    [by_alias] = site.takes(letter(To="support@example.com", Cc=BOB))
    [by_list] = site.takes(letter(To=BOB, Cc="team@example.com", List_Id="<team.example.com>"))

    assert (by_alias.envelope.fields["cc"], by_list.envelope.fields.get("cc")) == ([BOB], None)


@pytest.mark.parametrize(
    "flags",
    [("--mailing-list", "<>"), ("--mailing-list", "no id"), ("--copy-to", BOB, "--deny", BOB)],
)
def test_a_list_or_an_address_for_copies_that_cannot_work_is_refused(unlinked, flags):
    assert unlinked.try_link(*flags).code == 2
    assert unlinked.try_link("--copy-to", unlinked.account.address).code == 2


def test_naming_anothers_mail_does_not_join_their_thread(site):
    [anns] = site.takes(first := letter(Subject="Salaries", Cc=CAT))
    outcome = site.answers(anns)

    for named in (first, outcome):
        [bobs] = site.takes(letter(to=named, From=BOB, Subject="Hello"))
        answer = site.answers(bobs)

        assert not conversation(bobs)
        assert (answer.to, answer["Subject"]) == (BOB, "Re: Hello")
        assert first["Message-ID"] not in answer["References"]
        assert conversation(site.takes(letter(to=answer, From=BOB))[0]) == bobs.id


def test_reusing_anothers_message_id_does_not_draw_their_replies(site):
    [anns] = site.takes(first := letter())
    site.takes(letter(From=BOB, Cc=ANN, Message_ID=first["Message-ID"]))

    [more] = site.takes(letter(to=first))

    assert conversation(more) == anns.id


def test_one_who_was_copied_in_joins_the_thread_but_answers_for_nobody(site):
    [anns] = site.takes(first := letter(Cc=BOB))
    question = site.web.reply(anns.id, "Which month?")
    errand = site.web.send(f"mail:{ANN}", "Sign it.")
    site.sync()
    asked, sent = sorted(site.sent, key=lambda mail: "Sign it" in text_of(mail))

    [joined] = site.takes(letter("Me too.", to=first, From=BOB, Cc=ANN))
    [instead] = site.takes(letter("May.", to=asked, From=BOB))
    [forwarded] = site.takes(letter("Signed.", to=sent, From=BOB))

    assert (joined.source, joined.envelope.fields["cc"]) == (f"mail:{BOB}", [ANN])
    assert [conversation(each) for each in (joined, instead, forwarded)] == [anns.id, anns.id, None]
    assert site.web.show(errand.id).state == "claimed"
    assert site.takes(letter("March.", to=asked)) == []
    assert site.web.wait_for_answer(question.id, timeout=0)[0].reply.body == "March."
