"""Opening a user's file: gzip, the encoding, the limits, and errors that name it."""

import codecs
import gzip
import io
import mmap
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from cotopic.corpus._spool import Spool

MAX_DOCUMENT_SIZE = 100 * 2**20  # bytes: far above any real document, so it stops only a runaway one
MAX_EXPANSION = 200  # Text packs to about a quarter, and tables of counts to a tenth.
ALWAYS_UNPACKED = 256 * 2**20  # bytes. A file this small is harmless, however well it was packed.
SETTINGS_LOCK = threading.RLock()  # held while a reader changes a setting of the whole process

_OF_THE_TOKENISER = {"token_pattern": "pattern", "stop_words": "stop_words", "language": "language"}
_naming: ContextVar[Callable[[str], str] | None] = ContextVar("naming", default=None)


class ReadError(ValueError):
    """An error that already names its file."""


@contextmanager
def reading(source: Path | str, place: str = "", advice: str = "") -> Iterator[None]:
    """Raise any error from the block as a `ReadError` that names its source.

    The source is a file's path, or a description such as "the frame".
    """
    try:
        yield
    except ReadError:
        raise
    except (ValueError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).replace("\n", " ").rstrip(".")
        if not isinstance(error, ValueError):
            cause = f"it is cut short, damaged or not what its name says ({cause})"
        name = repr(str(source)) if isinstance(source, Path) else source
        raise ReadError(f"Cannot read {name}: {place}{cause}.{advice}") from None


def option(name: str) -> str:
    """Return an argument of `read_corpus` as a message should spell it, such as `text=` or `--text`."""
    if name_of := _naming.get():
        return name_of(name)
    return f"Tokeniser({_OF_THE_TOKENISER[name]}=)" if name in _OF_THE_TOKENISER else f"{name}="


@contextmanager
def naming_options(name_of: Callable[[str], str]) -> Iterator[None]:
    """Make `option` spell arguments with `name_of` inside the block."""
    token = _naming.set(name_of)
    try:
        yield
    finally:
        _naming.reset(token)


def suffix(path: Path) -> str:
    """Return the extension that gives the format, such as ".csv" for "Survey.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.rstrip(".")


def start_of(path: Path) -> bytes:
    """Return a file's first bytes, which are enough to tell its format."""
    with _open(path) as file:
        return file.read(2**16).removeprefix(codecs.BOM_UTF8).lstrip()


def contents(path: Path) -> memoryview:
    """Return a file's bytes after any byte-order mark and blank lines. A large file is memory-mapped."""
    with _open(path) as file:
        if isinstance(file, gzip.GzipFile) or path.stat().st_size < 2**20:
            spool = Spool(np.uint8)
            while piece := file.read(2**20):
                spool.write(piece)
            data = spool.finish().data
        else:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if suffix(path) == ".emlx" and (size := re.match(rb"(\d{1,12})\s+", data)):  # Apple's notes follow.
        return data[size.end() :][: int(size[1])]
    return data[blank.end() :] if (blank := re.match(rb"\xef\xbb\xbf\s*|\s+", data)) else data


def lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield a text file's lines, with uniform line ends and without byte-order marks."""
    done, encoding = 0, encoding or "utf-8"
    with io.TextIOWrapper(_open(path), encoding) as file:
        try:
            while line := file.readline(MAX_DOCUMENT_SIZE + 1):
                check_size(len(line), f"line {done + 1}")
                if done == 0 and "\0" in line.rstrip('\0\n"'):
                    raise ValueError(
                        f"it has NUL bytes, so it is binary or UTF-16; for UTF-16, set {option('encoding')}"
                    )
                yield line.removeprefix("\ufeff")
                done += 1
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # Text is decoded a block ahead of the lines.
                done += error.object.count(b"\n", 0, error.start)
            raise ValueError(
                f"line {done + 1} is not {encoding.upper()}; save the file as UTF-8, or name its encoding, "
                f"such as cp1252 or UTF-16, with {option('encoding')}"
            ) from None


def filled_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is not blank."""
    return ((number, line) for number, line in enumerate(lines(path, encoding), 1) if line.strip())


def entries(path: Path, encoding: str | None) -> list[str]:
    """Return a file's stripped lines, including the empty ones."""
    check_file(path)
    return [line.strip() for line in lines(path, encoding)]


def check_file(path: Path) -> None:
    """Refuse what is not a file, and a gzipped file that is damaged or unpacks to too much."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {str(path)!r}.")
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if path.suffix.lower() == ".gz":
        with _open(path) as file:
            while file.read(2**24):
                check_unpacked(file.tell(), path)


def check_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), path)


def check_unpacked(size: int, path: Path) -> None:
    if size > ALWAYS_UNPACKED and size > MAX_EXPANSION * path.stat().st_size:
        raise ValueError(
            f"it unpacks to over the limit: {ALWAYS_UNPACKED // 2**20} MB and {MAX_EXPANSION} times its size"
        )


def check_size(size: int, what: str) -> None:
    if size > MAX_DOCUMENT_SIZE:
        raise ValueError(f"{what} is over the limit of {MAX_DOCUMENT_SIZE // 2**20} MB for one document")


def from_extra(module: str, extra: str, path: Path) -> ModuleType:
    """Return an optional dependency's module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise ModuleNotFoundError(
            f"Cannot read {str(path)!r} without the {extra!r} extra, cotopic[{extra}]: "
            f"pip install {module.partition('.')[0]}"
        ) from None


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
