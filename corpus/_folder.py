"""A folder of text files and mail as a corpus."""

import codecs
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotopic.corpus._corpus import MIN_COUNT, Corpus
from cotopic.corpus._mail import Document, mail_corpus, mail_fields, parse_mail
from cotopic.corpus._text import Tokenise

MAX_FILE_BYTES = 256 * 2**20

_SUFFIXES = ("", ".eml", ".md", ".rst", ".text", ".txt")
_READABLE = f"{', '.join(_SUFFIXES[1:])} and files without an extension"


def read_corpus(
    path: str | os.PathLike[str], *, tokeniser: Tokenise | None = None, min_count: int = MIN_COUNT
) -> Corpus:
    """Read a folder, one document a file, in sorted path order.

    A file's path within the folder is its id, and its subfolder is its label. Text is UTF-8. Mail
    (`.eml`, or a file without an extension that starts with mail headers) gives its subject and body as
    the words, and brings the views "people" and "subject". Hidden files are passed over, and files of
    other kinds are passed over with a warning.

    Args:
        path: The folder.
        tokeniser: A function from a text to its words; `Tokeniser()` by default.
        min_count: Words that occur less often than this in the whole folder are dropped.
    """
    folder = Path(path).expanduser()
    files = _readable_files(folder)
    documents = [_read(file) for file in files]
    ids = [file.relative_to(folder).as_posix() for file in files]
    subfolders = [name.rpartition("/")[0] or None for name in ids]
    about: dict[str, Any] = {"ids": ids, "labels": subfolders if any(subfolders) else None}
    if any(document.subject or document.people for document in documents):
        return mail_corpus(documents, tokeniser=tokeniser, min_count=min_count, **about)
    texts = (document.body for document in documents)
    return Corpus.from_texts(texts, tokeniser=tokeniser, min_count=min_count, **about)


def _readable_files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise FileNotFoundError(f"There is no folder {str(folder)!r}.")
    if not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file: read_corpus takes the folder that holds it.")
    readable: list[Path] = []
    others: list[Path] = []
    for file in _walk(folder):
        (readable if _suffix(file) in _SUFFIXES and file.is_file() else others).append(file)
    if not readable:
        raise ValueError(f"{str(folder)!r} holds no documents: read_corpus reads {_READABLE}.")
    if others:
        message = f"Passed over {len(others)} file(s), such as {str(others[0])!r}: only {_READABLE} are read."
        warnings.warn(message, stacklevel=3)
    return readable


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every visible file, in sorted order. Links are followed, unless they lead back to a folder above."""
    if folder.resolve() in above:
        return
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry, (*above, folder.resolve()))
        else:
            yield entry


def _suffix(file: Path) -> str:
    return file.suffix.lower().rstrip(".")


def _read(file: Path) -> Document:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB for one document")
        return _parse(file.read_bytes().removeprefix(codecs.BOM_UTF8), _suffix(file))
    except ValueError as error:
        raise ValueError(f"Cannot read {str(file)!r}: {error}.") from None


def _parse(raw: bytes, suffix: str) -> Document:
    start = raw.lstrip()
    if suffix == ".eml":
        if not mail_fields(start):
            raise ValueError("it does not start with mail headers in ASCII, such as From: or Subject:")
        return parse_mail(start)
    if suffix == "" and len(mail_fields(start)) >= 2:  # One alone may be the first line of a note.
        return parse_mail(start)
    if b"\0" in raw:
        raise ValueError("it has NUL bytes, so it is binary or UTF-16; save it as UTF-8 text")
    try:
        return Document(raw.decode("utf-8"))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
