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
    "csv", "xlsx", "jsonl", "parquet", "lines", "mbox", "eml", "ldac", "uci", "mtx", "npz", "corpus"
]

FORMATS: tuple[Format, ...] = get_args(Format)
TABLES = ("csv", "xlsx", "jsonl", "parquet")
COUNTS = ("ldac", "uci", "mtx", "npz")

_BY_SUFFIX: dict[str, Format] = {
    **{f".{name}": name for name in FORMATS if name != "lines"},
    ".tsv": "csv",
    ".tab": "csv",
    ".xlsm": "xlsx",
    ".json": "jsonl",
    ".ndjson": "jsonl",
    ".pq": "parquet",
    ".emlx": "eml",
    ".mbx": "mbox",
    ".lda-c": "ldac",
    ".mm": "mtx",
}
_SAYS_NOTHING = ("", ".txt", ".text", ".dat")
_UCI_START = re.compile(r"(?:\s*\d+\s*\n){3}\s*\d+[ \t]+\d+[ \t]+\S+\s*")


def format_of(path: Path, encoding: str | None, *, has_columns: bool) -> Format:
    """By the extension; or, where the field uses .txt and .dat for everything, by the first lines."""
    if (extension := suffix(path)) in _BY_SUFFIX:
        return _BY_SUFFIX[extension]
    if extension in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{extension} files are not read; save it as .xlsx or CSV")
    if starts_as_mbox(path):  # Thunderbird names it after the folder, dots and all.
        return "mbox"
    if extension not in _SAYS_NOTHING:
        raise ValueError(
            f"the extension {extension} names no format that is read; "
            f"set {option('format')} to one of {', '.join(FORMATS)}"
        )
    if starts_as_mail(path):
        return "eml"
    top = list(islice(filter(is_filled, lines(path, encoding)), 4)) or [""]
    if top[0].lower().startswith("%%matrixmarket"):
        return "mtx"
    if path.name.lower().startswith("docword") or _UCI_START.fullmatch("".join(top)):
        return "uci"
    if LDAC_LINE.fullmatch(top[0]) and any(":" in line and LDAC_LINE.fullmatch(line) for line in top):
        return "ldac"
    header = [name_key(cell.strip('"\n')) for cell in top[0].split("\t")]
    return "csv" if has_columns or (len(header) > 1 and "text" in header) else "lines"
