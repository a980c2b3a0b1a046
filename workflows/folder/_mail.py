"""Mail filed by its results: an mbox for each label or cluster, which a mail program can import."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from cotopic.corpus import NONE, mbox_entries

_DEVICE = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")  # No file on Windows can have such a name.


def filed(
    source: Path, is_mbox: bool, ids: Sequence[str], labels: Any, taken: Iterable[str] = ()
) -> dict[str, Iterator[bytes]]:
    """Return each file's messages, whole and in the input's order, under a name that is not `taken`."""
    messages = mbox_entries(source, is_mbox, ids)
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        for name in (label or [NONE]) if isinstance(label, list) else [label]:
            rows.setdefault(str(name), []).append(row)
    files: dict[str, Iterator[bytes]] = {}
    for label in sorted(rows):
        entries = (messages[row].encode("latin-1") for row in rows[label])
        files[_file_name(label, {name.casefold() for name in (*files, *taken)})] = entries
    return files


def _file_name(label: str, taken: set[str]) -> str:
    stem = re.sub(r"[^\w -]", "_", label)[:50].strip() or "_"
    stem += "_" * bool(_DEVICE.fullmatch(stem))
    names = chain([f"{stem}.mbox"], (f"{stem} {number}.mbox" for number in count(2)))
    return next(name for name in names if name.casefold() not in taken)
