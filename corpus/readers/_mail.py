"""Mail: a message as its subject, body and people, and messages as a corpus with views."""

import codecs
import email
import email.policy
import re
from collections.abc import Iterable, Iterator
from email.errors import MissingHeaderBodySeparatorDefect
from email.message import Message
from html.parser import HTMLParser
from typing import Any, NamedTuple

from cotopic.corpus._corpus import MIN_COUNT, Corpus
from cotopic.corpus._spool import TextSpool
from cotopic.corpus._text import Tokenise, Tokeniser
from cotopic.corpus._view import View

MAX_MIME_DEPTH = 50

_FIELD = re.compile(rb"([!-9;-~]+):")
_USUAL_FIELDS = {b"date", b"from", b"message-id", b"newsgroups", b"received", b"subject", b"to"}
_ADDRESSES = Tokeniser(r"(?<![\w.+=&%-])[\w.+=&%-][\w.+=&%'-]{0,127}@[\w-]+(?:\.[\w-]+)*", stop_words=())


class Document(NamedTuple):
    """A message; or, with a body alone, a plain text."""

    body: str
    subject: str = ""
    people: str = ""

    @property
    def text(self) -> str:
        return f"{self.subject}\n\n{self.body}" if self.subject else self.body


def mail_fields(raw: bytes) -> set[bytes]:
    """Which of the usual mail headers `raw` starts with."""
    fields = set()
    for line in raw.splitlines():
        if field := _FIELD.match(line):
            fields.add(field[1].lower())
        elif not line.startswith((b" ", b"\t", b"From ")):  # Not a folded line, nor an mbox envelope.
            break
    return fields & _USUAL_FIELDS


def parse_mail(raw: bytes) -> Document:
    """The subject, the text of the body without attachments, and the addresses in From, To and Cc."""
    try:
        message = email.message_from_bytes(raw)
    except RecursionError:
        raise _too_deep() from None
    if any(isinstance(defect, MissingHeaderBodySeparatorDefect) for defect in message.defects):
        raise ValueError("its headers hold a line that is not a header, or no empty line follows them")
    parts = list(_text_parts(message))
    charset = _charset(parts[0] if parts else message)
    subject = _header(message, ("subject",), charset)
    if "=?" in subject:  # The modern policy decodes encoded words, but is too slow to run on every header.
        subject = str(email.policy.default.header_factory("subject", subject))
    addresses = _ADDRESSES(_header(message, ("from", "to", "cc"), charset))
    return Document("\n".join(map(_text, parts)), subject, " ".join(dict.fromkeys(addresses)))


class DocumentSpool:
    """Documents that are gathered one by one, on the disk if they are many."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._texts, self._subjects, self._people = TextSpool(), TextSpool(), TextSpool()
        for document in documents:
            self.append(document)

    def append(self, document: Document) -> None:
        self._texts.append(document.text)
        self._subjects.append(document.subject)
        self._people.append(document.people)

    def finish(
        self, *, tokeniser: Tokenise | None = None, min_count: int = MIN_COUNT, **about: Any
    ) -> Corpus:
        """Subject and body as the words. Mail gets views, of the items that can link two messages."""
        subjects, people, views = self._subjects.finish(), self._people.finish(), {}
        if len(subjects.utf8) or len(people.utf8):
            views["people"] = View.from_texts(people, tokeniser=_ADDRESSES, min_count=2)
            views["subject"] = View.from_texts(subjects, tokeniser=tokeniser, min_count=2)
        texts = self._texts.finish()
        return Corpus.from_texts(texts, views=views, tokeniser=tokeniser, min_count=min_count, **about)


def _header(message: Message, fields: tuple[str, ...], charset: str) -> str:
    values = " ".join(value for field, value in message.raw_items() if field.lower() in fields)
    if not values.isascii():
        values = _decode(values.encode("ascii", "surrogateescape"), charset)
    return " ".join(values.split())


def _text_parts(part: Any, depth: int = 0) -> Iterator[Message]:
    """The parts that a mail program would show: one of each set of alternatives, and no attachment."""
    if depth > MAX_MIME_DEPTH:
        raise _too_deep()
    if part.get_content_disposition() == "attachment":
        return
    if part.is_multipart():
        shown = [list(_text_parts(child, depth + 1)) for child in part.get_payload()]
        if part.get_content_subtype() == "alternative":  # These come plainest first.
            shown = [parts for parts in shown if any(_text(p).strip() for p in parts)][:1]
        for parts in shown:
            yield from parts
    elif part.get_content_maintype() == "multipart":
        raise ValueError("its MIME parts cannot be told apart: the declared boundary is missing")
    elif part.get_content_maintype() == "text":
        yield part


def _too_deep() -> ValueError:
    return ValueError(f"its MIME parts are nested more than {MAX_MIME_DEPTH} deep")


def _charset(part: Message) -> str:
    """The declared charset. ASCII, which is also the default, is read as its superset Latin-1."""
    declared = part.get_content_charset() or "ascii"
    try:
        return "latin-1" if codecs.lookup(declared).name == "ascii" else declared
    except LookupError:
        raise ValueError(f"it declares the unknown charset {declared!r}") from None


def _decode(raw: bytes, charset: str) -> str:
    try:
        return raw.decode(charset)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it is not in the charset that it declares, {charset!r}: {error}") from None


def _text(part: Any) -> str:
    text = _decode(part.get_payload(decode=True), _charset(part))
    return _VisibleText(text).text if part.get_content_subtype() == "html" else text


class _VisibleText(HTMLParser):
    _INLINE = frozenset({"a", "b", "em", "font", "i", "span", "strong", "u"})

    def __init__(self, html: str) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._hidden = False
        self.feed(html)
        self.close()
        self.text = "".join(self._pieces)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style", "title")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in self._INLINE:
            self._pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)
