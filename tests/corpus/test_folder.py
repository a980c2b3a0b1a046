import codecs
from email.message import EmailMessage

import pytest
from hypothesis import given, settings, strategies as st

from cotopic.corpus import read_corpus
from cotopic.corpus.readers import _files
from cotopic.corpus.readers._mail import parse_mail

MAIL = """\
From: "Sales, Shop" <Sales@example.com>
To: orders@example.org,
 sales@example.com
Cc: o'clock@example.net
Bcc: hidden@example.com
X-Folder: giveaway
Subject: Café order
Content-Type: text/plain; charset=utf-8

Crème brûlée
"""
WORDS = {"café", "order", "crème", "brûlée"}


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(tmp_path, min_count=1)

    return read


def test_files_come_in_path_order_with_their_subfolders_as_labels(read):
    corpus = read({"top.md": "plum", "b/2.TXT": "", "b/10": "pear", "a/x/1.txt": "fig", ".git/HEAD": "ref"})
    assert list(corpus.ids) == ["a/x/1.txt", "b/10", "b/2.TXT", "top.md"]
    assert list(corpus.labels) == ["a/x", "b", "b", None]
    assert corpus.counts.toarray().tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]]
    assert corpus.views == {}


def test_a_flat_folder_has_no_labels(read):
    assert read({"a.txt": "fig"}).labels is None


def test_mail_brings_people_and_subject(read):
    corpus = read({"1.eml": MAIL, "2": MAIL, "3.txt": "order"})
    people, subject = corpus.views["people"], corpus.views["subject"]
    assert set(corpus.vocabulary) == WORDS
    assert list(people.vocabulary) == ["o'clock@example.net", "orders@example.org", "sales@example.com"]
    assert people.counts.toarray().tolist() == [[1, 1, 1], [1, 1, 1], [0, 0, 0]]
    assert list(subject.vocabulary) == ["café", "order"]


def test_one_new_message_maps_onto_the_views_of_many(read, tmp_path):
    known = read({"old/1.eml": MAIL, "old/2.eml": MAIL, "new/1.eml": MAIL})
    new = read_corpus(tmp_path / "new").like(known)
    assert [table.counts.sum() for table in (new, *new.views.values())] == [4, 3, 2]


def test_a_note_that_starts_like_a_header_is_text(read):
    corpus = read({"note": "Subject: figs\nRecipe: pears\n\nplums"})
    assert {"figs", "pears", "plums"} <= set(corpus.vocabulary) and not corpus.views


def composed(cte, *, plain=True, html=False):
    message = EmailMessage()
    message["Subject"] = "Café order"
    markup = "<style>p {colour: red}</style><p>Cr<b>&egrave;</b>me</p><p>brûlée</p>"
    if plain:
        message.set_content("Crème brûlée", charset="iso-8859-15", cte=cte)
    if html:
        message.add_alternative(markup, subtype="html", cte=cte)
    message.add_attachment("invoice", filename="invoice.txt")
    message.add_attachment(b"\0\xff", maintype="image", subtype="png", disposition="inline")
    for number, part in enumerate(message.walk()):
        if part.is_multipart():
            part.set_boundary(f"part-{number}")  # Random otherwise.
    return bytes(message)


@pytest.mark.parametrize(
    "saved",
    [
        MAIL.replace("\n", "\r\n"),
        MAIL.replace("\n", "\r"),
        codecs.BOM_UTF8 + MAIL.encode(),
        "\n\n" + MAIL,
        "From sales@example.com Mon Jan  1 00:00:00 2001\n" + MAIL,
        MAIL.replace("; charset=utf-8", "").encode("latin-1"),
        composed("base64"),
        composed("quoted-printable", html=True),
        composed("8bit", plain=False, html=True),
    ],
    ids=["crlf", "cr", "bom", "blank", "envelope", "undeclared", "base64", "alternative", "html"],
)
def test_mail_as_it_is_really_saved(read, saved):
    corpus = read({"1.eml": saved})
    assert set(corpus.vocabulary) == WORDS and corpus.counts.sum() == len(WORDS)


def nested(depth):
    opening = "".join(f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n" for n in range(depth))
    return f"Subject: deep\n{opening}\nbottom"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "tea\ncafé".encode("cp1252"), "line 2 is not UTF-8"),
        ("a.txt", "tea".encode("utf-16"), "UTF-16"),
        ("a.txt", "tea".encode("utf-16-le"), "UTF-16"),
        ("a.eml", MAIL.encode("utf-16"), "mail headers"),
        ("a.eml", "just words", "mail headers"),
        ("a.eml", composed("base64").replace(b'"part-0"', b"lost"), "boundary"),
        ("a.eml", nested(60), "nested more than 50"),
        ("a.eml", nested(3000), "nested more than 50"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_named_with_its_cause(read, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read({name: content})


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(_files, "MAX_DOCUMENT_SIZE", 2**20)
    with pytest.raises(ValueError, match=r"big\.txt.*limit of 1 MB"):
        read({"big.txt": b"a" * (2**20 + 1)})


def test_other_kinds_of_file_are_passed_over_aloud(read):
    with pytest.warns(UserWarning, match=r"1 file.*scan\.pdf"):
        assert len(read({"a.txt": "fig", "scan.pdf": b"%PDF"})) == 1


def test_a_link_back_up_is_not_followed(read, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(read({"a.txt": "fig"})) == 1


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        read_corpus(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="holds no documents"):
        read_corpus(tmp_path)
    with pytest.raises(ValueError, match=r"test_folder\.py.*names no format"):
        read_corpus(__file__)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.data())
def test_damaged_mail_is_read_or_refused_but_never_crashes(data):
    raw = data.draw(st.sampled_from([MAIL.encode(), composed("base64", html=True)]))
    start = data.draw(st.integers(0, len(raw)))
    end = start + data.draw(st.integers(0, 20))
    try:
        document = parse_mail(raw[:start] + data.draw(st.binary(max_size=5)) + raw[end:])
    except ValueError as error:
        assert str(error).startswith("it")
    else:
        assert all(isinstance(field, str) for field in document[:3])
