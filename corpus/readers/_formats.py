"""Which format a file is in."""

import re
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from cotopic.corpus.readers._columns import is_filled, name_key
from cotopic.corpus.readers._files import lines, option, suffix
from cotopic.corpus.readers._matrices import LDAC_LINE
from cotopic.corpus.readers._mbox import starts_as_mail, starts_as_mbox

Format = Literal[
    "csv", "xlsx", "jsonl", "parquet", "mallet", "lines", "mbox", "eml", "ldac", "uci", "mtx", "npz", "corpus"
]

FORMATS: tuple[Format, ...] = get_args(Format)
TABLES = ("csv", "xlsx", "jsonl", "parquet", "mallet")
COUNTS = ("ldac", "uci", "mtx", "npz")

_OTHER_SUFFIXES = {"csv": "tsv tab", "xlsx": "xlsm", "jsonl": "json ndjson", "parquet": "pq", "mtx": "mm"}
_OTHER_SUFFIXES |= {"mbox": "mbx", "eml": "emlx", "ldac": "lda-c"}
_BY_SUFFIX = {f".{end}": name for name in FORMATS for end in (name, *_OTHER_SUFFIXES.get(name, "").split())}
_GENERIC_SUFFIXES = ("", ".txt", ".text", ".dat")
_UCI_START = re.compile(r"(?:\s*\d+\s*\n){3}\s*\d+[ \t]+\d+[ \t]+\S+\s*")


def format_of(path: Path, encoding: str | None, *, has_columns: bool) -> Format:
    """Return a file's format, from its extension or, for .txt and .dat, from its first lines."""
    if (extension := suffix(path)) in _BY_SUFFIX:
        return _BY_SUFFIX[extension]
    if extension in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{extension} files are not read; save it as .xlsx or CSV")
    if starts_as_mbox(path):  # Thunderbird names it after the folder, dots and all.
        return "mbox"
    if extension not in _GENERIC_SUFFIXES:
        advice = f"set {option('format')} to one of {', '.join(FORMATS)}"
        raise ValueError(f"the extension {extension} names no format that is read; {advice}")
    if starts_as_mail(path):
        return "eml"
    top = list(islice(filter(is_filled, lines(path, encoding)), 4)) or [""]
    if top[0].lower().startswith("%%matrixmarket"):
        return "mtx"
    if path.name.lower().startswith("docword") or _UCI_START.fullmatch("".join(top)):
        return "uci"
    if LDAC_LINE.fullmatch(top[0]) and any(":" in line and LDAC_LINE.fullmatch(line) for line in top):
        return "ldac"
    rows = [line.strip().split("\t") for line in top]
    if has_columns or (len(rows[0]) > 1 and "text" in (name_key(cell.strip('"')) for cell in rows[0])):
        return "csv"
    is_tabbed = len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    is_numbered = len({re.sub(r"\d+", "0", row[0]) for row in rows}) == 1  # so that the first is no header
    if (is_tabbed and is_numbered and len(rows[0]) == 3) or re.match(r"\S+ __unknown__ ", top[0]):
        return "mallet"
    if is_tabbed:
        raise ValueError(
            f"its lines have cells between tabs; name the column of a header with {option('text')}, or set "
            f"{option('format')} to mallet for a name, a label and a text, or to lines for whole lines"
        )
    return "lines"
