"""One message: its charsets, its HTML and its ordinary oddities."""

import pytest

from cotopic.corpus._html import _shallow, visible_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def words(read_file):
    def words(headers, body, codec="utf-8", **options):
        saved = f"From: a@example.org\n{headers}\n\n{body}\n".encode(codec)
        return read_file("a.eml", saved, **options).texts[0].split()

    return words


@pytest.mark.parametrize(
    ("label", "codec", "word"),
    [
        ("ISO-8859-8-I", "iso-8859-8", "שלום"),
        ("windows-874", "cp874", "สวัสดี"),
        ("gb2312", "gbk", "會議"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("x-sjis", "cp932", "髙橋"),
        ("iso-2022-jp", "iso-2022-jp", "会議"),
        ("iso-8859-1", "cp1252", "cœur"),
        ("unknown-8bit", "cp1252", "cœur"),
        ('" utf8"', "utf-8", "cœur"),
        ("cp932", "cp932", "髙橋"),
        ("CP949", "cp949", "똠방"),
        ("iso8859_2", "iso-8859-2", "żółć"),
        ("ibm850", "cp850", "café"),
        ("us-ascii", "utf-8", "cœur"),
        ("us-ascii", "cp1252", "cœur"),
        ("base64", "utf-8", "cœur"),
    ],
)
def test_a_charsets_label_means_what_it_does_in_a_mail_program(words, label, codec, word):
    subject = f"=?{label.strip(chr(34)).strip()}?Q?={word.encode(codec).hex('=')}?="
    assert words(f"Subject: {subject}\nContent-Type: text/plain; charset={label}", word, codec) == [word] * 2


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["cœur", "£5", "25°", "“½”©®±", "é" * 3, "charset=latin1—à"])
def test_a_body_that_declares_nothing_is_utf8_or_windows_1252(words, codec, word):
    assert words(f"Subject: {word}", word, codec) == [word] * 2


@pytest.mark.parametrize(
    ("charset", "word"), [("utf-7", "café"), ("iso-2022-kr", "회의"), ("hz-gb-2312", "会议")]
)
def test_mail_may_be_in_a_seven_bit_charset_that_browsers_refuse(words, charset, word):
    assert words(f"Content-Type: text/plain; charset={charset}", word.encode(charset).decode()) == [word]


def test_or_it_is_in_the_given_encoding(words):
    assert words("To: b", "привет", "koi8-r", encoding="koi8-r") == ["привет"]
    with pytest.warns(UserWarning, match=r"1 message.*garbled.*encoding=.*a\.eml"):
        words("To: b", "привет", "koi8-r")
    assert words("Content-Type: text/plain; charset=utf-8", "café", encoding="koi8-r") == ["café"]
    assert words("Content-Type: text/plain; charset=us-ascii", "tea", encoding="utf-16") == ["tea"]
    assert words("Content-Type: text/html", '<meta charset="koi8-r">чай', "koi8-r") == ["чай"]


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Subject: café", "tea"),
        ("Subject: café\nContent-Type: text/plain; charset=koi8-r", "tea"),
        ("Subject: =?utf-8?q?caf=C3?=\n =?UTF-8?B?qQ?=", "tea"),
        ("Subject: =?utf-8*fr?q?caf=C3=A9?= tea", ""),
        ("Content-Transfer-Encoding: Quoted-Printable ", "ca=\nf=E9 tea"),
        ('Content-Transfer-Encoding: "base64"; (for now)', "Y2Fm6SB0ZWE"),
        ("To: b,\nc and d\nContent-Type: text/plain; charset=utf-8", "café tea"),
        ("Content-Type: text/plain\n charset=x\nSubject: café\ntea", ""),
        ("Content-Type: text/plain; charset=utf-8; format=flowed; DelSp=Yes", "ca \nfé  \ntea"),
        ("Content-Type: multipart/mixed; boundary=lost\nSubject: café", "tea"),
        (
            "Content-Type: multipart/mixed; boundary=B\nSubject: café",
            "--B\n\ntea\n--B\nContent-Type: text/calendar\n\nDTSTART\n--B\nContent-Type: text/x-vcard\n\nTEL",
        ),
    ],
)
def test_an_ordinary_oddity_costs_nothing(words, headers, body):
    assert words(headers, body) == ["café", "tea"]


def test_nor_does_an_odd_byte_in_a_name_or_a_broken_encoded_word(words):
    headers = "Cc: Müller <m@example.org>\nSubject: =?utf-8?b?A?=\nContent-Type: text/plain; charset=utf-8"
    assert words(headers, "tea", "latin-1") == ["=?utf-8?b?A?=", "tea"]


@pytest.mark.parametrize(
    "html",
    [
        "<p>tea <![LOOP]> jam<![endif]>",
        "<title>no</title>t<b>e</b><span>a</span><br>jam<!-- no --><script>no</script>",
        "<table><tr><td>tea<td>jam</table>",
        '<div style="color:red; DISPLAY : none"><p hidden>no</p>no</div>tea<p style>jam<p hidden>no',
        "<style>.a, #b {display: none} @media x {.c {display: none}}</style>"
        "<p class=a>no<p id=b>no<p class=c>tea<p style='mso-display:none'>jam",
        "<div>" * 500 + "tea&nbsp;jam",
    ],
    ids=range(6),
)
def test_html_gives_what_a_reader_sees(html):
    assert visible_text(html).split() == ["tea", "jam"]


@pytest.mark.parametrize("tag", ["<div>", "<div><span>", "<div><!-- </div> -->", "<blockquote type=cite>"])
def test_unclosed_elements_keep_their_text_and_a_bounded_depth(tag):
    from selectolax.lexbor import LexborHTMLParser

    html = f"{tag}tea " * 1000
    node, depth = LexborHTMLParser(_shallow(html + "<hr>")).css_first("hr"), 0
    while node := node.parent:
        depth += 1
    assert depth < 210 and visible_text(html).split().count("tea") == 1000


def test_a_quoted_message_in_html_is_marked_as_in_plain_text():
    html = "yes<blockquote type=cite>old<br>words</blockquote><blockquote>a poem</blockquote>"
    assert visible_text(html).split() == ["yes", ">", "old", ">", "words", "a", "poem"]
