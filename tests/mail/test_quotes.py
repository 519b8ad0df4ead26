"""All that a person wrote is in their answer. Only a quote of our mail, at its end, is cut."""

import pytest
from support.mail_site import ANN, letter

from postbox.links.mail.quotes import without_quote

SENT = "Trip\nWhich month?\nWhich city, Lisbon or Porto?"
WROTE = "On Tue, 1 Sep 2026 at 09:00, web <a@example.org> wrote:"
QUOTE = f"{WROTE}\n> Which month?\n> Which city,\n> Lisbon or Porto?"
FIELDS = "From: web <a@example.org>\nSent: Tuesday, 1 September 2026\nTo: Ann\nSubject: Trip"
OUTLOOK = f"{FIELDS}\n\nWhich month?\nWhich city, Lisbon or Porto?"
TRIP = "Book it like this:\nFrom: Berlin\nTo: Lisbon\nDate: 4 March"


def answer_in(text):
    return without_quote(text, SENT, ["a@example.org", "web"])


@pytest.mark.parametrize(
    "text",
    [
        f"{WROTE}\n> Which month?\n\nMarch.",
        f"Hi,\n\n{WROTE}\n> Which month?\nMarch.\n> Which city?\nPorto.",
        f"Hi,\n\n{WROTE}\n> Which month?\nMarch.\n> Which city?",
        f"March.\n\n{QUOTE}\n\nPS: Porto.",
        f"See below.\n\n{QUOTE}".replace("month?", "month? MARCH"),
        f"See below.\n\n{QUOTE}\n> https://example.org/porto",
        f"See below.\n\n{OUTLOOK} Porto",
        f"See below.\n\n{OUTLOOK}".replace("month?", "month? ✓"),
        f"See below.\n\n{FIELDS}\nMarch.\n\nWhich month?",
        TRIP,
        f"{TRIP}\n\nPorto",
        "Bad news.\n\nOn Monday the hotel wrote:\n> We are full.",
        "Ask the one who\nOn Monday for the web wrote:",
        QUOTE,
    ],
)
def test_nothing_that_the_person_wrote_is_cut(text):
    assert answer_in(text) == text


@pytest.mark.parametrize("own", ["March:\n\n    3", TRIP, "On Monday the hotel wrote:\n> Full."])
@pytest.mark.parametrize(
    "quote",
    [
        f"\n{QUOTE}",
        QUOTE.replace(" <a@", " <\na@"),
        f"\n> {WROTE}\n>\n> [External]\n> Which month?",
        "\nLe 1 sept. 2026, Agents a écrit\xa0:\n> Which month?",
        f"\n{'_' * 32}\n{OUTLOOK}",
        f"\n-----Original Message-----\n{OUTLOOK}",
    ],
)
def test_a_quote_at_the_end_is_cut(own, quote):
    assert answer_in(f"{own}\n{quote}") == own


@pytest.mark.parametrize(
    ("html", "outcome"),
    [
        (f"<p>March.</p><div>{WROTE}</div><blockquote><p>Which month?</p></blockquote>", "March."),
        (f"<p>March.</p><hr><div>{FIELDS}</div><div>Which month?</div>", "March."),
        (
            f"<div>Hi,</div><div>{WROTE}</div><blockquote>Which month?</blockquote>March.",
            f"Hi,\n{WROTE}\n> Which month?\nMarch.",
        ),
        (f"<div>{TRIP}</div>", TRIP),
    ],
)
def test_html_is_cut_as_plain_text_is(site, html, outcome):
    task = site.web.send(f"mail:{ANN}", "Which month?")
    site.sync()
    reply = letter(to=site.sent[0])
    reply.set_content(html.replace("<a@", "&lt;a@").replace("\n", "<br>"), subtype="html")

    site.takes(reply)

    assert site.web.show(task.id).outcome == outcome


def test_outlooks_quote_of_our_own_html_is_cut_unless_it_holds_an_answer(site):
    asked = "**Which** month?\n\n- March\n- [May](https://example.org/may)\n\n|a|b|\n|-|-|\n|1|2|"
    asked += "\n\n1. Book <https://example.org/book>\n1. Pay"
    tasks = [site.web.send(f"mail:{ANN}", f"{asked}\n\nTrip {number}") for number in (1, 2)]
    site.sync()
    fields = FIELDS.replace("<a@", "&lt;a@").replace("\n", "<br>")
    for mail, added in zip(site.sent, ("", " (this one)"), strict=True):
        ours = mail.get_body(("html",)).get_content().replace("March", f"March{added}")
        reply = letter(to=mail)
        reply.set_content(f"<p>Below.</p><hr><div>{fields}</div>{ours}", subtype="html")
        site.takes(reply)

    untouched, answered = sorted((site.web.show(task.id).outcome for task in tasks), key=len)
    assert untouched == "Below."
    assert "March (this one)" in answered
