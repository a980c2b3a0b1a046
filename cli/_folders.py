"""Mail filed by its results: an mbox for each label or cluster, which a mail program can import."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from cotopic.corpus import Texts, as_texts, mail_fields, originals

FOLDERS = "folders"

_ENVELOPE = "From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_DEVICE = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")  # No file on Windows can have such a name.


def filed(source: Path, is_mbox: bool, ids: Sequence[str], labels: Any) -> dict[str, Iterator[bytes]]:
    """Each file's name, and its messages, whole and in the input's order."""
    messages = as_texts(map(_as_entry, originals(source, is_mbox, ids)))
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(str(label), []).append(row)
    files: dict[str, Iterator[bytes]] = {}
    for label in sorted(rows):
        files[_file_name(label, {name.casefold() for name in files})] = _entries(messages, rows[label])
    return files


def _as_entry(raw: bytes) -> str:
    text = raw.decode("latin-1").replace("\r\n", "\n").rstrip("\n")
    if not mail_fields(raw):  # a note that lay among the mail
        text = f"Content-Type: text/plain; charset=utf-8\n\n{text}"
    elif text.startswith("From "):
        text = text.partition("\n")[2]
    return _ENVELOPE + re.sub(r"(?m)^(>*From )", r">\1", text) + "\n\n"


def _entries(messages: Texts, rows: list[int]) -> Iterator[bytes]:
    return (messages[row].encode("latin-1") for row in rows)


def _file_name(label: str, taken: set[str]) -> str:
    stem = re.sub(r"[^\w -]", "_", label)[:50].strip() or "_"
    stem += "_" * bool(_DEVICE.fullmatch(stem))
    names = chain([f"{stem}.mbox"], (f"{stem} {number}.mbox" for number in count(2)))
    return next(name for name in names if name.casefold() not in taken)
