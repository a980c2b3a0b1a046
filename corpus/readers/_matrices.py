"""The field's formats for counts: LDA-C, UCI bag of words, Matrix Market and SciPy's npz."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cotopic.corpus import _rows
from cotopic.corpus._rows import LARGEST_COUNT, canonical
from cotopic.corpus._spool import Spool
from cotopic.corpus.readers._files import check_zip, entries, filled_lines, reading
from cotopic.runtime import tracked, warn

# Memory is allocated for the shape that a header states, so a damaged header must not be believed.
MAX_DOCUMENTS = 20_000_000
MAX_WORDS = 10_000_000

LDAC_LINE = re.compile(r"\s*\d+(?:\s+\d+:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)*+\s*", re.ASCII)
_BLOCK = 2**16  # lines that NumPy parses in one call
_NUMBERS = ("real", "double", "integer", "unsigned-integer")  # in a Matrix Market banner

Line = tuple[int, str]


def read_counts(path: Path, kind: str, listed: Path | None, encoding: str | None) -> tuple[Any, Any]:
    """Return the matrix and its words, from the file `listed` or one beside it. The words may be None."""
    listed = listed or _find_vocabulary(path)
    words = _read_vocabulary(listed, encoding) if listed else None
    if kind == "ldac":
        return _read_ldac(path, encoding, len(words or ())), words
    counts = _read_npz(path) if kind == "npz" else (_read_uci if kind == "uci" else _read_mtx)(path, encoding)
    if words and len(words) != (n_words := counts.shape[1]):
        cause = f"has {n_words:,} columns, but {str(listed)!r} has {len(words):,} words"
        if len(words) == counts.shape[0] and kind != "uci":
            raise ValueError(f"it {cause}; the documents must be its rows, so transpose it")
        if len(words) < n_words or kind == "npz" or counts.indices.max(initial=0) + 1 < n_words:
            raise ValueError(f"it {cause}")
        warn(f"{path.name!r} {cause}. Took the last for unused, as gensim's are.")
        counts.resize(counts.shape[0], len(words))
    return counts, words


def _read_ldac(path: Path, encoding: str | None, n_words: int) -> sparse.csr_array:
    """Return an LDA-C matrix. Each line is a number of entries, then `word:count` with words from 0."""
    documents, words, counts, n_docs = Spool(np.int32), Spool(np.int32), Spool(np.float32), 0
    for n_docs, (number, line) in enumerate(tracked(filled_lines(path, encoding), "Reading"), 1):
        if not LDAC_LINE.fullmatch(line):
            raise ValueError(f"line {number} is not of the form 'N word:count ...', with no negative number")
        fields = np.array(line.replace(":", " ").split(), dtype=float)
        if fields[0] != len(fields) // 2:
            raise ValueError(f"line {number} announces {fields[0]:.0f} entries, but has {len(fields) // 2}")
        if (last := fields[1::2].max(initial=-1)) >= (n_words or MAX_WORDS):
            bound = f"the vocabulary has {n_words:,}" if n_words else f"the limit is {MAX_WORDS:,}"
            raise ValueError(f"line {number} has word {last:.0f}, but {bound} words, counted from 0")
        if fields.max() > LARGEST_COUNT:
            raise ValueError(f"line {number} has a count that is too large for float32")
        documents.extend(np.full(len(fields) // 2, n_docs - 1))
        words.extend(fields[1::2])
        counts.extend(fields[2::2])
    columns = words.finish()
    shape = n_docs, n_words or int(columns.max(initial=-1)) + 1
    return _rows.from_coordinates(documents.finish(), columns, counts.finish(), shape)


def _read_uci(path: Path, encoding: str | None) -> sparse.csr_array:
    """Return a UCI matrix. Three lines give its sizes, and the rest are `document word count`, from 1."""
    body = filled_lines(path, encoding)
    header = (_sizes(body, 1, f"the number of {what}")[0] for what in ("documents", "words", "entries"))
    return _coordinates(body, *header, n_fields=3)


def _read_mtx(path: Path, encoding: str | None) -> sparse.csr_array:
    """Return a Matrix Market matrix. SciPy's reader is not used, since it takes the count "1,5" for 1."""
    banner = next(filled_lines(path, encoding), (1, ""))[1].lower().split()
    body = (line for line in filled_lines(path, encoding) if not line[1].lstrip().startswith("%"))
    match banner[2:] if banner[:2] == ["%%matrixmarket", "matrix"] else []:
        case ["coordinate", kind, "general" | "symmetric" as symmetry] if kind in (*_NUMBERS, "pattern"):
            sizes = _sizes(body, 3, "the numbers of rows, columns and entries")
            if symmetry == "symmetric" and sizes[0] != sizes[1]:
                raise ValueError("it is declared symmetric, but is not square")
            counts = _coordinates(body, *sizes, n_fields=2 if kind == "pattern" else 3)
            if symmetry == "general":
                return counts
            return canonical(counts + sparse.tril(counts, -1).T + sparse.triu(counts, 1).T, "it")
        case ["array", kind, "general"] if kind in _NUMBERS:
            shape = _sizes(body, 2, "the numbers of rows and columns")
            _check_shape(*shape)
            values = _fields(body, shape[0] * shape[1], np.array([0]), np.array([LARGEST_COUNT]), "a count")
            return canonical(np.concatenate([np.empty((0, 1)), *values]).reshape(shape, order="F"), "it")
    raise ValueError("line 1 is not the banner of counts: %%MatrixMarket matrix coordinate real general")


def _read_npz(path: Path) -> sparse.csr_array:
    check_zip(path)
    try:
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):  # Loading trusts the indices.
            matrix.check_format(full_check=True)
    except Exception as error:  # SciPy passes on whatever zipfile, NumPy and its own constructors raise.
        raise ValueError(f"it is not a matrix from scipy.sparse.save_npz ({error})") from None
    _check_shape(matrix.shape[0], matrix.shape[-1])
    return canonical(matrix, "it")


def _find_vocabulary(path: Path) -> Path | None:
    """Return the vocabulary file beside the counts, named as by gensim or the UCI sets, or None."""
    name = re.sub(r"(?i)\.gz$", "", path.name)
    names = [f"{name}.vocab", f"{Path(name).stem}.vocab"]
    if name.startswith("docword"):
        names.append(name.replace("docword", "vocab", 1))
    files = (path.with_name(name + packed) for name in names for packed in ("", ".gz"))
    return next((file for file in files if file.is_file()), None)


def _read_vocabulary(path: Path, encoding: str | None) -> list[str]:
    with reading(path):
        words = entries(path, encoding)
        while words and not words[-1]:
            words.pop()
        # gensim's Dictionary.save_as_text: perhaps a count, then "id word frequency" in the words' order.
        rows = [re.fullmatch(r"(\d+)\t(.+)\t\d+", line) for line in words["".join(words[:1]).isdigit() :]]
        if rows and all(rows):
            by_id = {int(row[1]): row[2] for row in rows if row}
            words = [by_id.get(column, f"#{column}") for column in range(min(max(by_id) + 1, MAX_WORDS))]
        for number, word in enumerate(words, 1):
            if not word:
                raise ValueError(f"line {number} is empty, so the words after it may name the wrong columns")
        if not words:
            raise ValueError("it is empty")
        return distinct_words(words)


def distinct_words(words: Sequence[str]) -> list[str]:
    """Return the columns' names, with "-1", "-2", ... after one that recurs, as a gene's may."""
    taken, uses, distinct = set(words), Counter[str](), []
    for word in words:
        name = word
        while uses[word] and name in taken:
            name = f"{word}-{uses[word]}"
            uses[word] += name in taken
        uses[word] += 1
        taken.add(name)
        distinct.append(name)
    if renamed := [(word, name) for word, name in zip(words, distinct, strict=True) if word != name]:
        message = f"{len(renamed):,} column(s) have the name of an earlier one, and were kept apart: first"
        warn(f"{message} {renamed[0][0]!r:.60} as {renamed[0][1]!r:.60}.")
    return distinct


def _sizes(body: Iterator[Line], how_many: int, what: str) -> list[int]:
    if (line := next(body, None)) is None:
        raise ValueError(f"it ends before its header gives {what}")
    fields = line[1].split()
    if len(fields) != how_many or not all(re.fullmatch(r"[0-9]{1,30}", field) for field in fields):
        raise ValueError(f"line {line[0]} must give {what}, but is {line[1].strip()[:60]!r}")
    return list(map(int, fields))


def _check_shape(n_docs: int, n_words: int) -> None:
    if n_docs > MAX_DOCUMENTS or n_words > MAX_WORDS:
        limit = f"{MAX_DOCUMENTS:,} x {MAX_WORDS:,}"
        raise ValueError(f"it has {n_docs:,} documents x {n_words:,} words, over the limit of {limit}")


def _coordinates(
    body: Iterator[Line], n_docs: int, n_words: int, n_entries: int, *, n_fields: int
) -> sparse.csr_array:
    _check_shape(n_docs, n_words)
    form = [f"a document from 1 to {n_docs}", f"a word from 1 to {n_words}", "a count of 0 or more"]
    low, high = np.array([[1, 1, 0], [n_docs, n_words, LARGEST_COUNT]])[:, :n_fields]
    documents, words, counts = Spool(np.int32), Spool(np.int32), Spool(np.float32)
    for fields in _fields(body, n_entries, low, high, ", ".join(form[:n_fields])):
        documents.extend(fields[:, 0] - 1)
        words.extend(fields[:, 1] - 1)
        counts.extend(fields[:, 2] if n_fields == 3 else np.ones(len(fields)))
    return _rows.from_coordinates(documents.finish(), words.finish(), counts.finish(), (n_docs, n_words))


def _fields(
    body: Iterator[Line], expected: int, low: np.ndarray, high: np.ndarray, form: str
) -> Iterator[np.ndarray]:
    """Yield blocks of lines as numbers from `low` to `high`. A field whose `low` is 1 must be whole."""

    def parse(block: list[Line]) -> np.ndarray:
        with suppress(ValueError):
            fields = np.loadtxt([line for _, line in block], comments=None, ndmin=2)
            in_range = fields.shape[1] == len(low) and ((low <= fields) & (fields <= high)).all()
            if in_range and not (fields[:, low == 1] % 1).any():
                return fields
        if len(block) == 1:
            raise ValueError(f"line {block[0][0]} is {block[0][1].strip()[:60]!r}, where it needs {form}")
        return np.concatenate([parse(block[: len(block) // 2]), parse(block[len(block) // 2 :])])

    found = 0
    while block := list(islice(body, _BLOCK)):
        yield parse(block)
        found += len(block)
    if found != expected:
        raise ValueError(f"its header announces {expected:,} entries, but it has {found:,}")
