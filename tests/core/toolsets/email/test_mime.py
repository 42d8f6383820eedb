import base64
import email
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from core.accounts.logins import Account
from core.errors import UserError
from core.formats import mime
from core.formats.encodings import DOUBT
from core.toolsets.email import drafts, gmail
from core.toolsets.email.mailbox import Item
from core.types.results import ToolError
from tests.standins.mail import parsed

ADA = Account(name="home", kind="imap", address="ada@example.com", services=("mail",))
SEEDED = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("utf-8", "utf-8", "Grüße 👋"),
        ("utf-8", "utf-8-sig", "Marked café"),
        ("iso-8859-1", "cp1252", "“Quoted” for 5 €"),
        ("koi8-r", "koi8-r", "Привет, мир"),
        ("iso-2022-jp", "iso-2022-jp", "こんにちは"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "안녕하세요"),
        ("us-ascii", "utf-8", "Mislabelled café"),
        ("x-unknown", "utf-8", "Unknown café"),
        ("base64", "utf-8", "No charset at all"),
    ],
)
def test_any_charset_is_read_in_subject_and_body(declared, actual, text):
    data = base64.b64encode(text.encode(actual)).decode()
    raw = (
        f"Subject: =?{declared}?B?{data}?=\nContent-Type: text/plain; charset={declared}\n"
        f"Content-Transfer-Encoding: base64\n\n{data}"
    ).encode()
    assert mime.parse(raw).text == text
    assert mime.header(email.message_from_bytes(raw), "Subject") == text


def test_the_version_that_people_see_is_read_and_the_rest_is_listed():
    letter = mime.parse(
        b"Content-Type: multipart/mixed; boundary=m\n\n"
        b"--m\nContent-Type: multipart/alternative; boundary=a\n\n"
        b"--a\n\nView this in a browser\n--a\nContent-Type: text/html\n\n<p>The news\n--a--\n"
        b"--m\nContent-Disposition: attachment; filename*=utf-8''M%C3%A4rz.txt\n\nx\n"
        b'--m\nContent-Type: image/png; name="=?utf-8?q?B=C3=A4r.png?="\n\nx\n'
        b'--m\nContent-Disposition: attachment; filename="K\xc3\xa4se.txt"\n\nx\n'
        b"--m\nContent-Type: message/rfc822\n\nSubject: Inner\n\nForwarded\n--m--"
    )
    assert letter.text == "The news"
    assert [each.name for each in letter.attachments] == [
        "März.txt",
        "Bär.png",
        "Käse.txt",
        "unnamed",
    ]
    assert letter.attachments[3].data == b"Subject: Inner\n\nForwarded"


BASE64 = b"Content-Transfer-Encoding: base64\n\n"
HTML, CHARSET = b"Content-Type: text/html\n\n", b"Content-Type: text/plain; charset="
BOTH = (
    b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\n%s\n"
    b"--b\nContent-Type: text/html\n\n%s\n--b--"
)
FLOWED = b"Content-Type: text/plain; format=flowed; delsp=yes\n\n"
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n"
PHOTO = b"\n--b\nContent-Type: image/png\nContent-ID: <%d>\n\nx"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"X-Spam: a long\nline, not folded\n" + BASE64 + b"UmVudA==", "Rent"),
        (b"Subject: s\nNo blank line\nNote: here", "No blank line\nNote: here"),
        (b'Content-Transfer-Encoding : "BASE64";\n\nUmVudA', "Rent"),
        (BASE64 + b"UmVudA==\nIGR1ZQ==\n", "Rent due"),
        (BASE64 + b"UmVudCBk\n\n-- \nThe list's footer", "Rent d\n-- \nThe list's footer"),
        (
            BOTH % (b"Viewing at 5, Kiln Row", b"Scanned"),
            f"Scanned\n\n{mime.OTHER}\nViewing at 5, Kiln Row",
        ),
        (BOTH % (b"Viewing at 5 <https://a.example/b/c/d>", b"Viewing at 5"), "Viewing at 5"),
        (BOTH % (b"Your program does not show HTML.", b"Viewing at 5"), "Viewing at 5"),
        (
            b"Content-Type: message/delivery-status\n\nAction: failed\n\nStatus: 5.2.2 (full)\n",
            "Action: failed\nStatus: 5.2.2 (full)",
        ),
        (BASE64 + b"Never encoded, after all.", "Never encoded, after all."),
        (b"Content-Transfer-Encoding: Quoted Printable\n\n1,2= \n00 =E2=82=AC", "1,200 €"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\n12 \n00", "1200"),
        (FLOWED + b"> I can not  \n> go \n>> Why?\n-- \nAl", "> I can not go\n>> Why?\n-- \nAl"),
        (HTML + b'<meta charset="iso-8859-15">285 \xa4', "285 €"),
        (HTML + b'<meta charset="windows-1250">400 z\xb3', "400 zł"),
        (HTML + '<meta charset="windows-1250">400 zł'.encode(), "400 zł"),
        (HTML + b'<meta charset="iso-8859-1">5 \x80', "5 €"),
        (CHARSET + b"utf-8\n\n\xc3\xa1 \xa9", f"{DOUBT} some bytes are not utf-8.]\ná �"),
        (
            CHARSET + b"iso-2022-jp\n\n\x1b$B-!F|\x1b(B",
            f"{DOUBT} some bytes are not iso2022_jp_ext.]\n�日",
        ),
        (
            "\nПриедем пятого января".encode("koi8-r"),
            f"{DOUBT} its encoding was guessed as koi8-r.]\nПриедем пятого января",
        ),
        (
            HTML + b"<p style=\"font-family:'Wingdings 2',serif\"><span>&pound;</span>z"
            b"<span style='font:7pt Arial'> 20 </span><font face=Wingdings>J</font>",
            "☐[symbol] 20 ☺\n\n[Not shown in this text: some styling]",
        ),
        (
            b"Content-Type: application/pkcs7-mime; name=smime.p7m\n\nxx",
            mime.SEALED.format("This message (smime.p7m)", "encrypted with S/MIME"),
        ),
        (
            b"Content-Type: multipart/encrypted; boundary=b\n\n--b\n\nxx\n--b--",
            mime.SEALED.format("This message", "encrypted with PGP"),
        ),
        (
            b"\n-----BEGIN PGP MESSAGE-----\nA-B: c\n\nxx\n-----END PGP MESSAGE-----\nBye",
            mime.SEALED.format("This part", "encrypted with PGP") + "\nBye",
        ),
        (
            MIXED
            + HTML
            + b"Bad <img src=cid:2> Fine <img src=cid:1 alt=Tap><img src=cid:3>"
            + PHOTO % 1
            + PHOTO % 2
            + b"\n--b--",
            "Bad [picture: attachment 2] Fine [picture: Tap, attachment 1] [picture: not attached]",
        ),
        (
            MIXED + b"\nBad" + PHOTO % 1 + b"\n--b\n\nFine" + PHOTO % 2 + b"\n--b--",
            "Bad\n\n[picture: attachment 1]\n\nFine\n\n[picture: attachment 2]",
        ),
        (b"Content-Type: text/plain; charset=iso-8859-8-i\n\n\xf9", "ש"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nRe", f"Re\n\n{mime.CUT_OFF}"),
    ],
)
def test_the_slips_of_real_mail_lose_nothing(data, text):
    assert mime.parse(data).text == text


def test_odd_headers_and_a_cut_text_are_shown(monkeypatch):
    monkeypatch.setattr(mime, "MAX_TEXT_BYTES", 4)
    head = b"From: a@b.org c@b.org\nSubject: \xe4\xe0\nContent-Type: text/plain; charset=cp1251"
    message = mime.parse(head + b"\n\nRent due")
    assert message.heading == "From: (no valid address) a@b.org c@b.org\nSubject: да"
    assert message.text.startswith("Rent\n[Cut here: 4 more bytes")


def test_a_message_with_endless_parts_is_refused():
    level = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    deep, wide = b"".join(level % (n, n) for n in range(21)), level % (0, 0) + b"\nx\n--b0\n" * 500
    for data in (deep, wide):
        with pytest.raises(ToolError, match="500 parts or 20 levels"):
            mime.parse(data)


def test_a_large_attachment_is_read_without_many_copies():
    content = bytes(range(256)) * 4096
    data = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
    data += base64.encodebytes(content)
    answer = b'{"id": "1",\n "raw": "%s\\u003d"}' % base64.urlsafe_b64encode(data).rstrip(b"=")
    tracemalloc.start()
    try:
        [attached] = mime.parse(gmail._unpacked(answer)).attachments
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert attached.data == content and peak < 4.5 * len(data)


def test_a_name_cannot_pose_as_an_address():
    headers = email.message_from_string("From: =?utf-8?q?boss=40example.com=2C?= <eve@example.net>")
    assert drafts.answering(ADA, Item("1", headers, 0, True, 0), False).to == ("eve@example.net",)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            "Müller, Hans <h@e.org>, Li, Bo (HR) <b@e.org>",
            '"Müller, Hans" <h@e.org>, "Li, Bo (HR)" <b@e.org>',
        ),
        ("=?utf-8?Q?M=C3=BCller,_a@b.org?= <h@e.org>", '"Müller, a@b.org" <h@e.org>'),
        ("a@e.org, b@e.org <h@e.org>", 'a@e.org, "b@e.org" <h@e.org>'),
        ('"Li, <b@e.org>" <h@e.org>', '"Li, <b@e.org>" <h@e.org>'),
        ("h@e.org (Li <b@e.org>)", '"Li <b@e.org>" <h@e.org>'),
    ],
)
def test_a_name_that_lacks_its_quotes_is_still_one_name(written, shown):
    assert mime.parse(f"To: {written}\n\n".encode()).fields["To"] == shown


def test_raw_headers_are_in_the_charset_of_the_text_or_the_guess_is_said():
    head = "From: Иван <i@e.org>\n".encode("koi8-r")
    message = mime.parse(head + MIXED + CHARSET + b"koi8-r\n\nHi\n--b--")
    assert (message.heading, message.text) == ('From: "Иван" <i@e.org>', "Hi")
    assert "in a name or the subject, its encoding was guessed" in mime.parse(head).text


PIECES = [
    "\r\n",
    "\n",
    "\r",
    "\x85",
    "\u2028",
    " ",
    "Bcc: spy@example.net",
    "<",
    ">",
    '"',
    ",",
    "é",
]
PIECES += ["=?utf-8?q?=0D=0ABcc:_spy@example.net?=", "<id@x>", "x" * 400, "\0", "(", "=?", ":"]
odd_text = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@SEEDED
@given(subject=odd_text, ids=odd_text, body=odd_text)
@example(subject=PIECES[12], ids=f"<{PIECES[12]}>", body="")
def test_nothing_in_a_received_message_can_add_a_header_to_the_reply(subject, ids, body):
    headers = email.message.Message()
    for name, value in [("From", "bob@example.org"), ("Subject", subject), ("Message-ID", ids)]:
        headers.set_raw(name, value)
    draft = drafts.answering(ADA, Item("1", headers, 0, True, 0), everyone=True)
    data = drafts.compose(None, draft, body, "0" * 32).data
    sent = parsed(data)
    assert sent["Subject"] == draft.subject and sent["X-Sayso-Id"] == "0" * 32
    assert (sent["To"], sent["Bcc"]) == ("bob@example.org", None)
    assert data.isascii() and max(map(len, data.split(b"\r\n"))) < 999
    assert data.count(b"\n") == data.count(b"\r") == data.count(b"\r\n")


LINES = [
    b"Content-Type: multipart/mixed; boundary=b",
    b"Content-Type: multipart/alternative; boundary=b",
    b"Content-Type: text/html; charset=\xff\0",
    b"Content-Type: text/plain; charset=undefined",
    b"Content-Type: message/rfc822",
    b"Content-Type: message/delivery-status",
    b"Content-Transfer-Encoding: base64",
    b"Content-Disposition: attachment; filename*=nope''%ff; filename*0=\xe9",
    b"Content-Disposition: inline; filename*=idna''%ff",
    b"From: \xe9 <a@b>, ((((, =?x?b?#?=",
    b"Subject: =?utf-8?b?\xe9?= =?utf-16?q?a?=",
    *(b"--b", b"--b--", b"", b"", b"<p \xff", b"\0"),
]


@SEEDED
@given(st.lists(st.sampled_from(LINES), max_size=12))
@example([LINES[7]])
@example([LINES[8]])
@example([LINES[2], b"", b"a"])
@example([LINES[4], b"", LINES[9], LINES[0], b"", b"\xe9"])
def test_a_broken_message_is_read_as_far_as_it_goes(lines):
    data = b"\r\n".join(lines)
    assert isinstance(mime.parse(data).text, str)
    with suppress(UserError, ToolError):
        drafts.answering(ADA, Item("1", email.message_from_bytes(data), 0, True, 0), True)
