"""Tables whose columns need no search: JSON, Parquet, MALLET's lines, frames and dicts of columns."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cotopic.corpus.readers._columns import Record, Wanted, as_text
from cotopic.corpus.readers._files import check_size, check_unpacked, filled_lines, from_extra, lines


def records(source: Any, kind: str, wanted: Wanted, encoding: str | None) -> Iterator[Record]:
    if kind == "frame":
        return _from_columns(source) if isinstance(source, Mapping) else _from_frame(source, wanted)
    if kind == "parquet":
        return _from_parquet(source, wanted)
    return (_from_mallet if kind == "mallet" else _from_json)(source, encoding)


def _from_mallet(path: Path, encoding: str | None) -> Iterator[Record]:
    """Yield the records of lines that have a name, a label and a text, between tabs or spaces."""
    for number, line in filled_lines(path, encoding):
        between = r"\t" if line.count("\t") > 1 else r"\s+"
        name, label, text = [*re.split(between, line.strip(" \n"), maxsplit=2), "", ""][:3]
        yield f"line {number}", ("id", "label", "text"), (name, label.replace("__unknown__", ""), text)


def _from_json(path: Path, encoding: str | None) -> Iterator[Record]:
    """Yield the records of JSON Lines, of one array of objects, or of one object of columns."""
    numbered = filled_lines(path, encoding)
    top = list(islice(numbered, 2))
    if top and (top[0][1].lstrip().startswith("[") or top[0][1].strip() == "{" or len(top) == 1):
        whole = _parse("".join(lines(path, encoding)), 1)
        if isinstance(whole, dict) and {"columns", "data"} <= whole.keys() <= {"columns", "data", "index"}:
            raise ValueError("pandas wrote it with orient='split'; write it with orient='records'")
        if isinstance(whole, dict) and all(isinstance(cells, list | dict) for cells in whole.values()):
            yield from _from_columns(whole)
            return
        entries = enumerate(whole if isinstance(whole, list) else [whole], 1)
        objects = ((f"entry {number}", entry) for number, entry in entries)
    else:
        objects = ((f"line {n}", _parse(line.rstrip(), n)) for n, line in chain(top, numbered))
    for place, entry in objects:
        if not isinstance(entry, dict):
            raise ValueError(f'{place} is not an object such as {{"text": "..."}}')
        yield place, tuple(entry), list(entry.values())


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {first_line + error.lineno - 1} is not JSON ({error.msg}: column {error.colno}); "
            "the file must hold one object a line, or one array of objects"
        ) from None
    except (RecursionError, ValueError):
        raise ValueError(f"line {first_line} is nested too deeply, or holds too long a number") from None


def _from_columns(columns: Mapping[str, Any]) -> Iterator[Record]:
    """Return the records of columns, each of which is a sequence or a mapping by the rows' names."""
    if any(isinstance(cells, str) or not isinstance(cells, Collection) for cells in columns.values()):
        raise ValueError("it must hold a list for each column; for a dict of texts, use Corpus.from_texts")
    named = [cells if isinstance(cells, Mapping) else dict(enumerate(cells, 1)) for cells in columns.values()]
    if any(cells.keys() != named[0].keys() for cells in named):
        raise ValueError("its columns differ in their lengths, or in the names of their rows")
    return ((f"row {row}", tuple(columns), [cells[row] for cells in named]) for row in chain(*named[:1]))


def _from_parquet(path: Path, wanted: Wanted) -> Iterator[Record]:
    arrow, parquet = (from_extra(module, "parquet", path) for module in ("pyarrow", "pyarrow.parquet"))
    with path.open("rb") as stream:
        try:
            names = (file := parquet.ParquetFile(stream)).schema_arrow.names
            needed = list(dict.fromkeys(names[column] for column in wanted.locate(names).values()))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked(sum(group.total_byte_size + 8 * group.num_rows for group in groups), path)
            size = number = 0
            for batch in file.iter_batches(256, columns=names if wanted.verbatim else needed):
                check_unpacked(size := size + batch.nbytes, path)  # A repeated value is stored once.
                for row in batch.to_pylist():
                    place = f"row {(number := number + 1)}"
                    check_size(max(len(as_text(row[name])) for name in needed), place)
                    yield place, tuple(row), list(row.values())
        except (arrow.ArrowException, OSError) as error:
            raise ValueError(f"it is damaged, or not a Parquet file ({error})") from None


def _from_frame(frame: Any, wanted: Wanted) -> Iterator[Record]:
    """Yield a frame's records. A named index counts as a column, and any index replaces a missing "id"."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [frame.iloc[:, column] for column in range(frame.shape[1])]
    series += [frame.index.get_level_values(name).to_series() for name in levels]
    columns = {
        name: series[column].astype(object).where(series[column].notna().to_numpy(), None).tolist()
        for name, column in wanted.locate([*map(_flat, frame.columns), *levels]).items()
    }
    if "id" in wanted.optional:
        columns.setdefault("id", list(map(_flat, frame.index)))
    for index, *cells in zip(frame.index.tolist(), *columns.values(), strict=True):
        yield f"the row at index {index!r}", tuple(columns), cells


def _flat(name: Any) -> Any:
    return "/".join(filter(None, map(as_text, name))) if isinstance(name, tuple) else name
