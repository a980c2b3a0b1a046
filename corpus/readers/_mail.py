"""Parsing a message into its subject, body and people, and collecting messages into a corpus."""

import codecs
import csv
import email
import re
from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from typing import Any, NamedTuple

from cotopic.corpus._corpus import MIN_COUNT, Corpus
from cotopic.corpus._html import visible_text
from cotopic.corpus._spool import Texts, TextSpool
from cotopic.corpus._text import Tokenise, Tokeniser, for_mail
from cotopic.corpus._view import View

MAX_MIME_DEPTH = 50  # far deeper than real mail, and well within Python's limit on recursion
SHOWN_HEADERS = ("From", "To", "Cc", "Date")

_USUAL_FIELD = re.compile(rb"(?im)^(date|from|message-id|newsgroups|received|subject|to):")
_ADDRESSES = Tokeniser(r"(?<![\w.+=&%-])[\w.+=&%-][\w.+=&%'-]{0,127}@[\w-]+(?:\.[\w-]+)*", stop_words=())
_DISGUISED_AT = re.compile(r"(?<=\w)(?: at |\(a\))(?=[\w-]+\.\w)")  # as the archives of lists write it
_ENCODED_WORD = r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?="
_SCRUBBED = re.compile(r"(?m)^-+ next part -+\nAn? .* was scrubbed\.\.\.(?:\n\w+ ?:.*)*")  # Mailman's note
_TOO_DEEP = f"its MIME parts are nested more than {MAX_MIME_DEPTH} deep"


class Document(NamedTuple):
    """A message, or a plain text, which has only a body."""

    body: str
    subject: str = ""
    people: str = ""
    gmail_labels: tuple[str, ...] = ()
    headers: tuple[str, ...] = ("",) * len(SHOWN_HEADERS)
    former_text: str = ""  # as versions 0.1 and 0.2 read it, if that differs

    @property
    def text(self) -> str:
        return f"{self.subject}\n\n{self.body}" if self.subject else self.body


def headers_of(raw: bytes | memoryview) -> bytes:
    """Return the lines above the first empty one."""
    above = re.match(rb"(?:[^\r\n]+(?:\r\n?|\n)?)*+", raw[: 2**16])
    return b"\n".join(above[0].splitlines()) if above else b""


def mail_fields(raw: bytes | memoryview) -> set[bytes]:
    """Return which of the usual mail headers `raw` starts with."""
    starts_well = re.match(rb"From |[!-9;-~]+:", raw)
    return set(_USUAL_FIELD.findall(headers_of(raw).lower())) if starts_well else set()


def parse_mail(raw: bytes, undeclared: str | None = None) -> Document:
    """Return a message's subject, its body without attachments, and the addresses in From, To and Cc.

    `undeclared` is the encoding of a part that declares no charset.
    """
    try:
        message = email.message_from_bytes(_with_folded_headers(raw))
        parts = list(_shown(message, undeclared))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (AttributeError, LookupError, TypeError) as error:  # The library trips over odd parameters.
        raise ValueError(f"its MIME headers are damaged ({error})") from None

    def header(*fields: str) -> str:
        values = " ".join(value for field, value in message.raw_items() if field.lower() in fields)
        text = (raw := values.encode("ascii", "surrogateescape")).decode("utf-8", "replace")
        if "\ufffd" in text:  # Before RFC 6532, programs wrote headers in the charset of the body.
            text = _decoded(raw, parts[0][1] if parts else None, undeclared)
        return " ".join(text.split())

    people = _ADDRESSES(_DISGUISED_AT.sub("@", header("from", "to", "cc")))
    subject, labels = (_words_decoded(header(name), undeclared) for name in ("subject", "x-gmail-labels"))
    body = _SCRUBBED.sub("", "\n".join(text for text, _ in parts))
    listed = next(csv.reader([" ".join(labels[:10_000].split())], skipinitialspace=True))
    shown = tuple(_words_decoded(header(name.lower()), undeclared) for name in SHOWN_HEADERS)
    document = Document(body, subject, " ".join(dict.fromkeys(people)), tuple(filter(None, listed)), shown)
    is_detected = not (undeclared or document.text.isascii() or all(_known(charset) for _, charset in parts))
    if is_detected and (former := parse_mail(raw, "cp1252").text) != document.text:
        return document._replace(former_text=former)
    return document


class DocumentSpool:
    """Documents that are gathered one by one, on the disk if they are many."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._texts, self._subjects, self._people = TextSpool(), TextSpool(), TextSpool()
        self._former_texts = TextSpool()
        self._headers = {name: TextSpool() for name in SHOWN_HEADERS}
        for document in documents:
            self.append(document)

    def append(self, document: Document) -> None:
        self._texts.append(document.text)
        self._former_texts.append(document.former_text)
        self._subjects.append(document.subject)
        self._people.append(document.people)
        for spool, header in zip(self._headers.values(), document.headers, strict=True):
            spool.append(header)

    def headers(self) -> dict[str, Texts]:
        return {name: spool.finish() for name, spool in self._headers.items()}

    def finish(
        self, *, ids: Any, labels: Any = None, tokeniser: Tokenise | None = None, min_count: int = MIN_COUNT
    ) -> Corpus:
        """Return the corpus. Mail gets two views, of the people and the subject words that recur."""
        subjects, people, views = self._subjects.finish(), self._people.finish(), {}
        if is_mail := len(subjects.utf8) or len(people.utf8):
            tokeniser = for_mail(tokeniser)
        words = View.from_texts(self._texts.finish(), tokeniser=tokeniser, min_count=min_count)
        if is_mail:
            views["people"] = View.from_texts(people, tokeniser=_ADDRESSES, min_count=2)
            views["subject"] = View.from_texts(subjects, tokeniser=words.tokeniser, min_count=2)
        corpus = Corpus._of(words, ids, labels, views)
        corpus._remember(self._former_texts.finish())
        return corpus


def _with_folded_headers(raw: bytes) -> bytes:
    """Return a message with each stray line among its headers folded into the header above.

    The standard library would take such a line for the start of the body.
    """
    raw = b"X-First:\n" + raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")  # The first line may be stray.
    known = re.finditer(rb"(?im)^(?:from|to|cc|subject|date|content-[\w-]+|x-[\w-]+):", headers_of(raw))
    end = max((field.start() for field in known), default=0)
    return re.sub(rb"\n(?![!-9;-~]+:|[ \t]|\Z)", b"\n ", raw[:end]) + raw[end:]


def _shown(part: Any, undeclared: str | None, depth: int = 0) -> Iterator[tuple[str, str | None]]:
    """Yield each text that a mail program would show, with its charset.

    Attachments are skipped. Of alternative parts, only the first that has any text is shown.
    """
    if depth > MAX_MIME_DEPTH:
        raise ValueError(_TOO_DEEP)
    if part.get_content_disposition() == "attachment":
        return
    if part.is_multipart():
        shown = [list(_shown(child, undeclared, depth + 1)) for child in part.get_payload()]
        if part.get_content_subtype() == "alternative":  # These come plainest first.
            shown = [texts for texts in shown if any(text.strip() for text, _ in texts)][:1]
        yield from (text for texts in shown for text in texts)
    elif re.fullmatch(r"text/(plain|html|enriched|markdown)\b.*|multipart/.*", part.get_content_type(), re.S):
        yield _text(part, undeclared), part.get_content_charset()


def _text(part: Message, undeclared: str | None) -> str:
    if transfer := re.search(r"[\w-]+", str(part["content-transfer-encoding"] or "")):
        part.replace_header("content-transfer-encoding", transfer[0])  # The library knows only the bare name.
    raw: Any = part.get_payload(decode=True)
    if part.get_content_maintype() == "multipart" and re.search(rb"(?im)^content-type:", raw):
        raise ValueError("its MIME parts cannot be told apart: the declared boundary is missing")
    if part.get_content_subtype().startswith("html"):
        meta = re.search(r"(?i)<meta[^>]*charset=\W?([\w-]+)", raw[:1024].decode("latin-1"))
        return visible_text(_decoded(raw, part.get_content_charset(meta and meta[1]), undeclared))
    text = _decoded(raw, part.get_content_charset(), undeclared)
    breaks_words = str(part.get_param("delsp")).lower() == "yes"  # RFC 3676
    return re.sub(r" \r?\n(?<!-- \n)(?!>)", "", text) if breaks_words else text


def _decoded(raw: bytes, charset: str | None, undeclared: str | None) -> str:
    """Return the text as a browser decodes it. An unknown charset is ignored, and bad bytes are replaced."""
    import webencodings

    if (encoding := _known(charset)) is None:
        name = "ascii" if charset == "us-ascii" and raw.isascii() else undeclared or _likely_encoding(raw)
        encoding = webencodings.Encoding(name, codecs.lookup(name))
    return webencodings.decode(raw, encoding)[0]


def _known(charset: str | None) -> Any:
    """Return the encoding that a label names, or None if the label says nothing.

    Mail has labels that browsers refuse or never met, such as cp932. "us-ascii" says nothing about the bytes
    beyond ASCII, and programs write it by default.
    """
    import webencodings

    if not charset or charset == "us-ascii":
        return None
    if (encoding := webencodings.lookup(charset)) and encoding.name != "replacement":
        return encoding
    from charset_normalizer.constant import IANA_SUPPORTED
    from charset_normalizer.utils import iana_name

    name = iana_name(charset, strict=False)
    return webencodings.Encoding(name, codecs.lookup(name)) if name in IANA_SUPPORTED else None


def _likely_encoding(raw: bytes) -> str:
    """Return UTF-8 if the bytes can be that, and otherwise Windows-1252, which reads any bytes."""
    from charset_normalizer import from_bytes

    return "utf-8" if from_bytes(raw, cp_isolation=["utf_8"], preemptive_behaviour=False) else "cp1252"


def _words_decoded(header: str, undeclared: str | None) -> str:
    def decoded(run: re.Match[str]) -> str:
        try:
            pieces = decode_header(run[0])
        except HeaderParseError:
            return run[0]
        return "".join(_decoded(raw, str(charset).partition("*")[0], undeclared) for raw, charset in pieces)

    return re.sub(rf"{_ENCODED_WORD}(?: ?{_ENCODED_WORD})*", decoded, header)
