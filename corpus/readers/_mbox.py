"""Reading and writing mbox files.

The standard `mailbox` module is not used. It reads no gzip, and starts a new message at every "From ".
"""

import codecs
import email
import re
from collections.abc import Iterable, Iterator
from email.encoders import encode_base64
from email.generator import BytesGenerator
from email.message import Message
from io import BytesIO
from itertools import groupby
from pathlib import Path

from cotopic.corpus._spool import Texts, as_texts
from cotopic.corpus.readers._files import contents, start_of
from cotopic.corpus.readers._mail import headers_of, mail_fields

REFILED = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"  # the envelope that `mbox_entries` writes

_FROM_LINE = re.compile(
    rb"From (?<![^\r\n\xbf]From )([^\r\n]{0,400})(?:\r\n?|\n)([\r\n]*)(?:>From [^\r\n]*\s+)?"
)
_ASCTIME = re.compile(rb"\b[A-Z][a-z]{2} +[A-Z][a-z]{2} +\d+ +\d+:\d\d.*\d{4}(?: +[A-Z]+)?\s*$")
_SENDER = re.compile(rb"(?:(-|MAILER-DAEMON|\S+(?:@| at )\S*\w|)|[\w.-]+)(\s(?=.*\d{4}).*\d:\d\d.*)?\s*")
_GIT_PATCH = b" Mon Sep 17 00:00:00 2001"  # git's mock envelope, which people paste into messages
_UNENCODED = re.compile(rb"(?im)^Content-Transfer-Encoding:\s*(?:binary|8bit)")
# Until a mailbox is compacted, it keeps what was deleted or moved. X-IMAP marks a server's own notes.
_DELETED = re.compile(
    rb"(?m)^X-(?:Mozilla-Status: \w{3}[89a-f]|Mozilla-Status2: \w\w[2367abef]|Status: [AFT]*D[AFT]*$|IMAP: )"
)


def starts_as_mail(file: Path) -> bool:
    return len(mail_fields(start_of(file))) >= 2  # One alone may be the first line of a note.


def starts_as_mbox(file: Path) -> bool:
    return (line := _FROM_LINE.match(start_of(file))) is not None and _is_envelope(line, b"")


def live_messages(file: Path) -> Iterator[tuple[int, int, memoryview]]:
    """Yield the number, the first line's number and the bytes of each message that is not deleted."""
    line = 1
    for number, entry in enumerate(_entries(contents(file)), 1):
        if not _DELETED.search(headers_of(entry)):
            yield number, line, entry
        line += sum(1 for _ in re.finditer(rb"\n", entry))


def unwrapped(entry: memoryview) -> bytes:
    """Return a message without its envelope line, and without the ">" that escapes "From " in its body."""
    if not (envelope := _FROM_LINE.match(entry)):
        raise ValueError("line 1 is not the 'From ' line, followed by headers, that starts an mbox")
    return re.sub(rb">(?<=[\r\n]>)(?=>*From )", b"", entry[envelope.end() :]).removesuffix(codecs.BOM_UTF8)


def _entries(data: memoryview) -> Iterator[memoryview]:
    start, body_end, first = 0, 0, b""
    for line in _FROM_LINE.finditer(data):
        if line.start() < body_end or not _is_envelope(line, first):
            continue
        if line.start():
            yield data[start : line.start()]
        start, first, below = line.start(), first or line[1], data[line.end() :]
        # A program that gives the body's length escapes nothing in it. The length may be stale.
        length = re.search(rb"(?im)^Content-Length: *(\d{1,12})", headers_of(below))
        if length and (body := re.search(rb"\n\r?\n", below)):
            rest = below[(end := body.end() + int(length[1])) :]
            body_end = line.end() + end if end <= len(below) and re.match(rb"\s*(From |\Z)", rest) else 0
    if len(data):
        yield data[start:]


def _is_envelope(line: re.Match[bytes], first: bytes) -> bool:
    """Return whether a "From " line starts a message.

    The less it looks like an envelope, or like the file's `first` one, the more mail headers must follow it.
    """
    said, below = line[1], line.string[line.end() :]
    if first and _GIT_PATCH in said and _GIT_PATCH not in first:
        return False
    if _ASCTIME.search(said):
        return bool(line[2] or re.search(rb"(?m)\A[!-9;-~]+ ?:(?!//)|^(From|Subject):", headers_of(below)))
    if not (shape := _SENDER.fullmatch(said)) or (shape.lastindex is None and _ASCTIME.search(first)):
        return False
    return len(mail_fields(below)) >= (2 if shape[1] is None else 1)


def mbox_entries(source: Path, is_mbox: bool, ids: Iterable[str]) -> Texts:
    """Return the original of each document from `source` as an mbox entry, with its bytes as Latin-1."""

    def file_of(name: str) -> tuple[Path, bool]:
        if source.is_file() or (source / name).is_file():
            return (source, is_mbox) if source.is_file() else (source / name, False)
        return source / name.rpartition("#")[0], True

    def originals(file: Path, is_mailbox: bool) -> Iterable[memoryview]:
        return (entry for *_, entry in live_messages(file)) if is_mailbox else [contents(file)]

    return as_texts(_as_entry(raw) for file, _ in groupby(ids, file_of) for raw in originals(*file))


def filed_mailboxes(folder: Path) -> list[Path]:
    """Return the mailboxes that a command filed in this folder of results, told by their envelopes.

    The folders of 0.1 and 0.2 have no manifest that would list them.
    """
    files = folder.glob("folders/*.mbox") if (folder / "model.safetensors").is_file() else ()
    return sorted(file for file in files if file.is_file() and start_of(file).startswith(REFILED))


def _as_entry(original: memoryview) -> str:
    raw = unwrapped(original) if _FROM_LINE.match(original) else bytes(original)
    if not mail_fields(raw):  # a note that lay among the mail
        raw = b"Content-Type: text/plain; charset=utf-8\n\n" + raw
    lines = _without_binary_parts(raw).replace(b"\r\n", b"\n").rstrip(b"\n")
    return (REFILED + re.sub(rb"(?m)^(>*From )", rb">\1", lines) + b"\n\n").decode("latin-1")


def _without_binary_parts(raw: bytes) -> bytes:
    """Return the message with any raw bytes in base64, since an mbox changes line ends and "From " lines."""
    if not _UNENCODED.search(raw):
        return raw
    try:
        message = email.message_from_bytes(raw)
        parts = list(filter(_is_binary, message.walk()))
        for part in parts:
            part.set_payload(part.get_payload(decode=True))
            del part["Content-Transfer-Encoding"]
            encode_base64(part)
        if parts:
            BytesGenerator(written := BytesIO(), mangle_from_=False, maxheaderlen=0).flatten(message)
    except RecursionError:  # It was unreadable too, and the user has been told so.
        return raw
    return written.getvalue() if parts else raw


def _is_binary(part: Message) -> bool:
    transfer = str(part["Content-Transfer-Encoding"]).strip().lower()
    if part.is_multipart() or part.get_content_maintype() in ("multipart", "message"):
        return False
    return transfer == "binary" or (transfer == "8bit" and part.get_content_maintype() != "text")
