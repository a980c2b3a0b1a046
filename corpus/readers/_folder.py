"""Folders of text files and mail, Maildirs, and mailboxes in one file."""

import codecs
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

from cotopic.corpus._spool import Texts, as_texts
from cotopic.corpus.readers import _files
from cotopic.corpus.readers._files import (
    ReadError,
    check_file,
    check_size,
    lines,
    open_bytes,
    option,
    reading,
    suffix,
)
from cotopic.corpus.readers._mail import Document, DocumentSpool, mail_fields, parse_mail

_ENVELOPE = "From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_SUFFIXES = ("", ".eml", ".mbox", ".md", ".rst", ".text", ".txt")
_READABLE = f"{', '.join(_SUFFIXES[1:])} and files without an extension"
_START = 2**16  # bytes that tell what a file is
_DELIVERED = ("cur", "new")
_HEADER_LINE = re.compile(r"[!-9;-~]+:")


@dataclass
class Collection:
    """Documents with their ids and the folders that they were filed in, gathered file by file."""

    encoding: str
    skip_unreadable: bool
    documents: DocumentSpool = field(default_factory=DocumentSpool)
    ids: list[str] = field(default_factory=list)
    folders: list[str | None] = field(default_factory=list)
    _faults: list[ReadError] = field(default_factory=list)

    def add_folder(self, root: Path) -> None:
        """Every document below `root`, in sorted path order."""
        others = []
        for file, folder, is_mail in _walk(root):
            name = file.relative_to(root).as_posix()
            if not file.is_file() or not (is_mail or suffix(file) in _SUFFIXES):
                others.append(file)
            elif is_mail or suffix(file) == ".eml":
                self.add_message(file, name, folder)
            else:
                self._add_file(file, name, folder)
        if not self.ids:
            raise ValueError(f"it holds no documents; in a folder, {_READABLE} are read")
        if others:
            message = f"Passed over {len(others)} file(s), such as {str(others[0])!r}"
            warnings.warn(f"{message}: only {_READABLE} are read.", stacklevel=4)

    def add_message(self, file: Path, name: str, folder: str | None = None) -> None:
        self._add(file, partial(_message, file), name, folder)

    def add_mbox(self, file: Path, prefix: str = "", folder: str | None = None) -> None:
        with reading(file):
            for number, (line, raw) in enumerate(_split_mbox(file), 1):
                parse = partial(_mbox_message, raw, f"message {number}, at line {line}")
                self._add(file, parse, f"{prefix}{number}", folder)

    def warn_of_faults(self) -> None:
        if self._faults:
            message = f"{len(self._faults):,} unreadable document(s) keep their rows with no words. "
            warnings.warn(f"{message}The first: {self._faults[0]}", stacklevel=4)

    def _add_file(self, file: Path, name: str, folder: str | None) -> None:
        with reading(file):
            check_file(file)
            kind = suffix(file)
            is_mail = kind == "" and starts_as_mail(file)
            if kind == ".mbox" or (is_mail and _holds_several_messages(file)):
                # Apple Mail exports the folder Work as Work.mbox/mbox.
                self.add_mbox(file, f"{name}#", re.sub(r"(?i)(\.mbox)?(/mbox)?(\.gz)?$", "", name, count=1))
                return
        self._add(file, partial(_message, file) if is_mail else partial(self._text, file), name, folder)

    def _add(self, file: Path, parse: Callable[[], Document], name: str, folder: str | None) -> None:
        try:
            with reading(file):
                document = parse()
        except ReadError as error:
            if not self.skip_unreadable:
                raise ReadError(f"{error} To go on without it, set {option('skip_unreadable')}.") from None
            self._faults.append(error)
            document = Document("")
        self.documents.append(document)
        self.ids.append(name)
        self.folders.append(folder)

    def _text(self, file: Path) -> Document:
        kept, size = [], 0
        for line in lines(file, self.encoding):
            check_size(size := size + len(line), "it")
            kept.append(line)
        return Document("".join(kept))


def mbox_entries(source: Path, is_mbox: bool, ids: Iterable[str]) -> Texts:
    """Each document that was read from `source`, whole, as an entry of an mbox. Its bytes are Latin-1."""
    return as_texts(map(_as_entry, _originals(source, is_mbox, ids)))


def _as_entry(raw: bytes) -> str:
    text = raw.decode("latin-1").replace("\r\n", "\n").rstrip("\n")
    if not mail_fields(raw):  # a note that lay among the mail
        text = f"Content-Type: text/plain; charset=utf-8\n\n{text}"
    elif text.startswith("From "):
        text = text.partition("\n")[2]
    return _ENVELOPE + re.sub(r"(?m)^(>*From )", r">\1", text) + "\n\n"


def _originals(source: Path, is_mbox: bool, ids: Iterable[str]) -> Iterator[bytes]:
    if source.is_file():
        yield from (raw for _, raw in _split_mbox(source)) if is_mbox else [_contents(source)]
        return
    for name in ids:
        if (source / name).is_file():
            yield _contents(source / name)
        elif name.endswith("#1"):
            yield from (raw for _, raw in _split_mbox(source / name.removesuffix("#1")))


def _contents(file: Path, most: int = -1) -> bytes:
    with open_bytes(file) as stream:
        return stream.read(most).removeprefix(codecs.BOM_UTF8).lstrip()


def starts_as_mail(file: Path) -> bool:
    return len(mail_fields(_contents(file, _START))) >= 2  # One alone may be the first line of a note.


def starts_as_mbox(file: Path) -> bool:
    return _contents(file, _START).startswith(b"From ")


def _walk(
    folder: Path, path: tuple[str, ...] = (), above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str | None, bool]]:
    """Each visible file, the folder that it is filed in, and whether a Maildir holds it.

    Links are followed, unless they lead back to a folder above.
    """
    if folder.resolve() in above:
        return
    is_maildir, label = _is_maildir(folder), "/".join(path) or None
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if not entry.is_dir():
            if not is_maildir and not entry.name.startswith("."):  # A Maildir's loose files are indexes.
                yield entry, label, False
        elif is_maildir and entry.name in (*_DELIVERED, "tmp"):
            if entry.name != "tmp":  # Those are still being written.
                yield from ((file, label, True) for file in _visible_files(entry))
        elif not entry.name.startswith(".") or _is_maildir(entry):  # Maildir++ keeps Sent in .Sent.
            yield from _walk(entry, (*path, entry.name.removeprefix(".")), (*above, folder.resolve()))


def _is_maildir(folder: Path) -> bool:
    """Archives lose empty folders, so "cur" or "new" alone will do if it holds a Maildir's files."""
    if all((folder / name).is_dir() for name in (*_DELIVERED, "tmp")):
        return True
    delivered = filter(Path.is_dir, (folder / name for name in _DELIVERED))
    files = chain.from_iterable(map(_visible_files, delivered))
    return any(suffix(file) not in _SUFFIXES and starts_as_mail(file) for file in islice(files, 1))


def _visible_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))


def _message(file: Path) -> Document:
    with open_bytes(file) as stream:
        raw = stream.read(_files.MAX_DOCUMENT_SIZE + 1)
    check_size(len(raw), "it")
    raw = raw.removeprefix(codecs.BOM_UTF8).lstrip()
    if not mail_fields(raw):
        raise ValueError("it does not start with mail headers in ASCII, such as From: or Subject:")
    return parse_mail(raw)


def _mbox_message(raw: bytes, place: str) -> Document:
    try:
        return parse_mail(raw)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _holds_several_messages(file: Path) -> bool:
    return starts_as_mbox(file) and len(list(islice(_split_mbox(file), 2))) == 2


def _split_mbox(file: Path) -> Iterator[tuple[int, bytes]]:
    """Each message and its first line's number.

    The `mailbox` module cannot read gzip, and cuts a message at any line that starts with "From ", which
    not every program escapes. Here such a line starts a message only if a header follows it.
    """
    start, size, message = 0, 0, list[str]()
    every_byte = chain(lines(file, "latin-1"), [""])
    for number, (line, following) in enumerate(pairwise(every_byte), 1):
        if not start:
            line = line.removeprefix(codecs.BOM_UTF8.decode("latin-1"))
        if line.startswith("From ") and _HEADER_LINE.match(following) and not _is_prose(line, start):
            if start:
                yield start, "".join(message).encode("latin-1")
            start, size, message = number, 0, []
        elif start:
            check_size(size := size + len(line), f"the message at line {start}")
            is_escaped = line.startswith(">") and line.lstrip(">").startswith("From ")
            message.append(line[1:] if is_escaped else line)
        elif line.strip():
            raise ValueError(
                f"line {number} is not the 'From ' line, followed by headers, that starts an mbox"
            )
    if start:
        yield start, "".join(message).encode("latin-1")


def _is_prose(line: str, inside_message: int) -> bool:
    """An envelope has a time, or a lone sender; "From the site" above "https://..." has neither."""
    return bool(inside_message) and not re.search(r"\d:\d\d", line) and len(line.split()) > 2
