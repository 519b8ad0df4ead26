"""Mail as programs really write it."""

import base64
import random
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.mail_site import ANN, letter, text_of

from postbox.links.mail.reading import Incoming

FROM = f"From: {ANN}\n".encode()


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "“Größe” 5 €"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("iso-2022-jp", "iso2022_jp", "こんにちは"),
        ("windows-874", "cp874", "สวัสดี"),
        ("utf-8", "utf-8-sig", "Grüße"),
        ("us-ascii", "utf-8", "Grüße"),
        ("x-unknown", "utf-8", "Grüße"),
        ("cp932", "cp932", "請求書①"),
        ("utf-7", "utf-7", "Grüße"),
        ("iso-2022-kr", "iso2022_kr", "Hello 안녕"),
        ("latin_1", "cp1252", "5 €"),
        ("punycode", "utf-8", "Grüße"),
        ("zlib", "utf-8", "Grüße"),
    ],
)
def test_a_charset_means_what_mail_programs_mean_by_it(label, codec, text):
    head = f'Content-Type: text/plain; charset="{label}"\nContent-Transfer-Encoding: base64\n\n'

    assert Incoming(head.encode() + base64.encodebytes(text.encode(codec))).body.text == text
    word = base64.b64encode(text.encode(codec.removesuffix("-sig"))).decode()
    assert Incoming(f"Subject: =?{label}?B?{word}?=\n\n".encode()).subject == text


@pytest.mark.parametrize(
    ("terms", "written", "text"),
    [
        ("Flowed", "One \r\nline\r\n  indented\r\n-- \r\nAnn", "One line\n indented\n-- \nAnn"),
        ("flowed", "> You \n> said \nI say", "> You said \nI say"),
        ("flowed; DelSp=Yes", "See  \nhttps://example.org/ \n1", "See https://example.org/1"),
        ("fixed", "Two \nlines", "Two \nlines"),
    ],
)
def test_lines_that_a_mail_program_wrapped_are_joined(terms, written, text):
    assert (
        Incoming(f"Content-Type: text/plain; format={terms}\n\n{written}".encode()).body.text
        == text
    )


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        (b"=?iso-8859-1?Q?Gr=F6=DFe?=\r\n =?utf-8?B?IHByw7xmZW4=?=", "Größe prüfen"),
        ("Größe".encode(), "Größe"),
        ("Größe prüfen".encode("latin-1"), "Größe prüfen"),
        ("こんにちは".encode("iso2022_jp"), "こんにちは"),
        (b"=?utf-8?q?two=0D=0Alines=1B[2J?=", "two lines\ufffd[2J"),
        (b"=?x-unknown?q?plain?=", "plain"),
    ],
)
def test_a_subject_is_decoded_to_one_line(written, subject):
    assert Incoming(b"Subject: " + written + b"\r\n\r\n").subject == subject


@pytest.mark.parametrize(
    ("date", "zone"),
    [
        ("Tue, 1 Sep 2026 09:00:00 +0530 (IST)", "+05:30"),
        ("1 Sep 26 09:00 PDT", "-07:00"),
        ("Tue, 1 Sep 2026 09:00:00 GMT", "+00:00"),
        ("Tue, 1 Sep 2026 09:00:00 -0000", ""),
        ("Tue, 1 Sep 2026 09:00:00 +9900", ""),
        ("yesterday", ""),
    ],
)
def test_the_senders_zone_is_given_only_where_the_date_says_it(date, zone):
    assert Incoming(f"Date: {date}\n\n".encode()).zone == zone


def test_html_alone_becomes_text_with_its_links_and_pictures(site):
    mail = letter(" ")
    html = '<style>p{}</style><p>See <a href="https://example.org/1">this</a> &amp; that.</p>'
    mail.add_alternative(f'{html}<p style="display:none">hidden</p>', subtype="html")
    mail.get_payload()[1].add_related(b"PNG", "image", "png")

    [task] = site.takes(mail)

    assert task.body == "See [this](https://example.org/1) & that."
    assert [Path(path).name for path in task.attachments] == ["file.png"]


def test_a_mailbox_of_small_envelopes_is_stopped_by_no_mail(site, monkeypatch):
    monkeypatch.setattr("postbox.config.settings.DEFAULT_MAX_BYTES", 2000)

    tasks = site.takes(letter("x " * 5000), letter("😀" * 250, Subject="😀" * 500), letter())

    short, long = sorted(tasks, key=lambda task: len(task.body))
    assert Path(long.attachments[0]).read_text() == "x " * 5000
    assert short.body == "Please help."
    assert "too long for this mailbox" in text_of(site.sent[0])


def test_a_forwarded_mail_is_kept_whole():
    mail = letter("See this.")
    mail.add_attachment(letter("The original."))

    [(name, data)] = Incoming(mail.as_bytes()).body.files

    assert (name, Incoming(data).body.text) == ("file.eml", "The original.")


def test_folded_headers_give_one_line_and_a_reply_in_the_same_thread(site):
    long_id = f"<{'x' * 90}.{'y' * 60}@example.com>"
    folded = (
        f"Subject: One\r\n\ttwo\r\n three\r\nMessage-ID:\r\n {long_id[:92]}\r\n {long_id[92:]}\r\n"
    )

    [task] = site.takes(folded.encode() + FROM + b"\nHelp.")
    reply = site.answers(task)

    assert (task.subject, reply["Subject"]) == ("One two three", "Re: One two three")
    assert f"In-Reply-To: {long_id}\r\nReferences: {long_id}\r\n".encode() in reply.data


def test_mails_without_an_id_are_each_a_task_and_one_delivered_twice_is_one(site):
    twice = letter("Twice.")
    tasks = site.takes(FROM + b"\nAgain.", FROM + b"\nAgain.", twice, twice)
    assert sorted(task.body for task in tasks) == ["Again.", "Again.", "Twice."]

    first = next(task for task in tasks if task.body == "Again.")
    reply = site.answers(first)
    [follow_up] = site.takes(letter(to=reply))

    assert (reply["Subject"], reply["In-Reply-To"]) == ("Re: Again.", None)
    assert follow_up.envelope.fields["conversation"] == first.id


def test_long_text_and_many_or_oddly_named_files_all_arrive(site):
    names = ["../../up.txt", "C:\\docs\\a.txt", "..", "ü" * 300 + ".pdf", *["same.png"] * 20]
    text = "A line of text.\n" * 100_000

    [task] = site.takes(letter(text, files=[(name, b"data") for name in names]))

    stored = [Path(path).name for path in task.attachments]
    assert stored[:5] == ["up.txt", "a.txt", "file.bin", "ü" * 98 + ".pdf", "same.png"]
    with zipfile.ZipFile(task.attachments[-1]) as rest:
        assert (len(rest.namelist()), rest.read("25-whole-text.txt")) == (6, text.strip().encode())
    assert task.body.endswith("[The rest is in whole-text.txt]")


def test_the_sender_is_told_of_a_mail_that_is_too_large_or_past_reading(site):
    huge = letter(Subject="Huge").as_bytes() + (b"x" * 99 + b"\n") * 400_000
    levels = (
        b"Content-Type: multipart/mixed; boundary=b%d.\n\n--b%d.\n" % (n, n) for n in range(1500)
    )
    nested = FROM + b"Subject: Nested\n" + b"".join(levels)

    [task] = site.takes(huge, nested, letter("Fine."))

    told = {mail["Subject"]: text_of(mail) for mail in site.sent}
    assert "not passed on, as it is over 36 MB" in told["Re: Huge"]
    assert "could not be read" in told["Re: Nested"]
    assert (task.body, len(site.sent)) == ("Fine.", 2)


def test_no_damaged_mail_stops_the_link(site):
    whole = letter(
        "Grüße", to=letter(), Subject="Größe", files=[("ä.txt", b"1")], Cc="b@example.com"
    )
    chance, mails = random.Random(8), []
    scraps = [
        b"\0",
        b"\xff",
        b"(",
        b'"',
        b"<",
        b"=?utf-8?b?",
        b"?=",
        b"\r",
        b";",
        b"*",
        b"\\",
        b"\n",
    ]
    for number in range(150):
        data = bytearray(whole.as_bytes().replace(b"Message-ID: <", b"Message-ID: <%d" % number))
        for _ in range(6):
            at = chance.randrange(30, len(data))
            data[at : at + chance.randrange(3)] = chance.choice(scraps)
        mails.append(bytes(data))

    for task in site.takes(*mails):
        site.web.report(task.id, "Done.")
    site.sync()

    assert len(site.sent) == len(mails)


def attached(task):
    return {Path(path).name: Path(path).read_bytes() for path in task.attachments}


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("iso2022_jp", "請求書を確認してください。"),
        ("cp1252", "Grüße prüfen"),
        ("cp1252", "It’s fine, pay £5 today"),
        ("cp1252", "Café réservé pour demain à midi"),
        ("utf-8", "é}{é 👍"),
        ("ascii", "\x1b[31mred\x1b[0m a+AGE-b charset=cp037"),
    ],
)
def test_text_with_no_label_is_read(codec, text):
    body = Incoming(FROM + b"\n" + text.encode(codec)).body

    assert (body.text, body.note) == (text, "")
    assert body.files == [("original-text.txt", text.encode(codec))] * (codec == "cp1252")


@pytest.mark.parametrize(
    "meta",
    [
        '<meta charset="koi8-r">',
        '<META http-equiv=Content-Type content="text/html; charset=KOI8-R">',
    ],
)
def test_html_may_name_its_charset_itself(meta):
    page = f"Content-Type: text/html\n\n<head>{meta}</head><p>Привет</p>"

    assert Incoming(page.encode("koi8-r")).body.text == "Привет"


def test_what_cannot_be_read_is_attached_and_said(site):
    japanese = "請求書を確認してください".encode("cp932")
    lost = b"Content-Type: multipart/mixed; boundary=a\n\n--b\nContent-Type: image/png\n\nUE5H\n"
    mails = {
        "Unlabelled": b"\nInvoice " + japanese,
        "Mislabelled": b"Content-Type: text/plain; charset=utf-8\n\nGr\xfc\xdfe",
        "Unlikely": "X: 1\n\nПривет".encode("cp1251"),
        "Half": b"Content-Type: text/plain; charset=utf-7\n\n+2D0-",
        "Boundary": lost,
        "Part": lost.replace(b"--b", b"--a\nstray"),
    }
    mails = {name: FROM + f"Subject: {name}\n".encode() + rest for name, rest in mails.items()}

    tasks = {task.subject: task for task in site.takes(*mails.values())}

    for name in ("Unlabelled", "Mislabelled", "Unlikely", "Half"):
        assert tasks[name].body.endswith("could not be read: see original-text.txt]")
        assert attached(tasks[name]) == {"original-text.txt": mails[name].partition(b"\n\n")[2]}
    for name in ("Boundary", "Part"):
        assert tasks[name].body.endswith("could not be read: see original.eml]")
        assert attached(tasks[name])["original.eml"].replace(b"\r", b"") == mails[name]
    assert "UE5H" not in tasks["Boundary"].body
    assert "original.eml" in Incoming(b"Subject: " + japanese + b"\n\nHi").body.note


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("filename=March sales.csv", "March sales.csv"),
        ("filename==?utf-8?B?YmlsbC5wZGY=?=", "bill.pdf"),
        ('filename="=?utf-8?Q?Gr=C3=B6?=\n =?utf-8?Q?=C3=9Fe.pdf?="', "Größe.pdf"),
        ("filename*0*=utf-8''%C3%A4;\n filename*1=.pdf", "ä.pdf"),
        ('filename="ä.pdf"', "ä.pdf"),
    ],
)
def test_parameters_are_read_with_or_without_quotes(written, name):
    mail = Incoming(
        "Content-Type: multipart/mixed; boundary=----=_Part_7\n\n------=_Part_7\n\nPay this.\n"
        f"------=_Part_7\nContent-Type: application/pdf\nContent-Disposition: attachment; {written}"
        "\nContent-Transfer-Encoding: base64 \n\nJVBERg==\n------=_Part_7--\n".encode()
    )

    assert (mail.body.text, mail.body.files) == ("Pay this.", [(name, b"%PDF")])


@pytest.mark.parametrize("stray", [b"no colon here\n", b"X-Mailer : Old\n"])
def test_a_stray_line_among_the_headers_is_named_as_the_cause(site, stray):
    assert site.takes(b"Subject: Below\n" + stray + FROM + b"\nHelp.") == []
    assert "a line among its headers is no header" in site.said

    assert site.takes(FROM + stray + b"Subject: Above\n\nHelp.") == []
    [told] = site.sent
    assert "a line among its headers is no header" in text_of(told)


def test_a_signed_mail_is_read_and_an_encrypted_one_is_answered(site, mail_context):
    def openssl(*words):
        content = letter("Grüße", files=[("a.txt", b"1")]).as_bytes()
        command = ["openssl", "cms", "-from", ANN, *words, mail_context.root / "server.pem"]
        return subprocess.run(command, input=content, capture_output=True, check=True).stdout

    signed = openssl("-subject", "Signed", "-sign", "-nodetach", "-stream", "-signer")
    encrypted = openssl("-subject", "Secret", "-encrypt", "-aes256")
    damaged = FROM + b"Subject: Cut\nContent-Type: application/x-pkcs7-mime\n\n0"

    [task] = site.takes(signed, encrypted, damaged)

    assert (task.subject, task.body, attached(task)) == ("Signed", "Grüße", {"a.txt": b"1"})
    told = {mail["Subject"]: text_of(mail) for mail in site.sent}
    assert "it is encrypted" in told["Re: Secret"]
    assert "could not be read" in told["Re: Cut"]


def test_a_reaction_makes_no_task(site):
    [task] = site.takes(letter())
    outcome = site.answers(task)
    gmail, standard, typed = (letter("👍", to=outcome) for _ in range(3))
    gmail.add_alternative('{"version":1,"emoji":"👍"}', subtype="vnd.google.email-reaction+json")
    standard["Content-Disposition"] = "reaction"

    assert site.takes(gmail, standard) == []
    assert "it is a reaction" in site.said
    assert [task.body for task in site.takes(typed)] == ["👍"]
