"""Tables whose cells have types of their own: JSON, Parquet and pandas frames."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from cotopic.corpus.readers._columns import Table, Wanted, listing, name_key
from cotopic.corpus.readers._files import check_size, check_unpacked, filled_lines, from_extra, lines
from cotopic.corpus.readers._verbatim import Verbatim


def read_json(path: Path, wanted: Wanted, encoding: str | None) -> Table:
    """JSON Lines, or one array of objects. Only the first required key has to be in every object."""
    names = list(dict.fromkeys((*wanted.required, *wanted.optional)))
    locate = lru_cache(Wanted((), names).locate)
    table, seen = Table.empty(names, wanted), dict[str, None]()
    table.verbatim = Verbatim() if wanted.verbatim else None
    for place, record in _objects(path, encoding):
        if not isinstance(record, dict):
            raise ValueError(f'{place} is not an object such as {{"text": "..."}}')
        keys = tuple(record)
        located = locate(keys)
        if names[0] not in located:
            raise ValueError(f"{place} has no column {names[0]!r}; its columns are {listing(keys)}")
        seen.update(dict.fromkeys(keys))
        table.append(place, {name: record[keys[column]] for name, column in located.items()})
        if table.verbatim:
            table.verbatim.append_record(record)
    if not table.places:
        raise ValueError("it is empty")
    present = wanted.locate(list({name_key(key): key for key in seen}.values()))
    table.columns = {name: cells for name, cells in table.columns.items() if name in present}
    return table


def _objects(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    numbered = filled_lines(path, encoding)
    if (first := next(numbered, None)) is None:
        return
    if first[1].lstrip().startswith("["):
        array = _parse("".join(lines(path, encoding)), 1)
        yield from ((f"entry {number}", entry) for number, entry in enumerate(array, 1))
    else:
        yield from ((f"line {n}", _parse(line.rstrip(), n)) for n, line in chain([first], numbered))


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


def read_parquet(path: Path, wanted: Wanted) -> Table:
    arrow, parquet = (from_extra(module, "parquet", path) for module in ("pyarrow", "pyarrow.parquet"))
    with path.open("rb") as stream:
        try:
            file = parquet.ParquetFile(stream)
            header = file.schema_arrow.names
            stored = {name: header[column] for name, column in wanted.locate(header).items()}
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_unpacked(sum(group.total_byte_size + 8 * group.num_rows for group in groups), path)
            table, size = Table.empty(stored, wanted), 0
            table.verbatim = Verbatim() if wanted.verbatim else None
            read = header if wanted.verbatim else list(dict.fromkeys(stored.values()))
            for batch in file.iter_batches(256, columns=read):
                check_unpacked(size := size + batch.nbytes, path)  # A repeated value is stored once.
                for record in batch.to_pylist():
                    place = f"row {len(table.places) + 1}"
                    sizes = (
                        len(cell)
                        for cell in map(record.get, stored.values())
                        if isinstance(cell, str | bytes)
                    )
                    check_size(max(sizes, default=0), place)
                    table.append(place, {name: record[column] for name, column in stored.items()})
                    if table.verbatim:
                        table.verbatim.append_record(record)
        except (arrow.ArrowException, OSError) as error:
            if getattr(error, "filename", None):  # a temporary file of ours
                raise
            raise ValueError(f"it is damaged, or not a Parquet file ({error})") from None
    return table


def read_frame(frame: Any, wanted: Wanted) -> Table:
    """A pandas frame. A named index counts as a column, and any index stands in for a missing "id"."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series = [frame.iloc[:, column] for column in range(frame.shape[1])]
    series += [frame.index.get_level_values(name).to_series() for name in levels]
    columns = {
        name: series[column].astype(object).where(series[column].notna().to_numpy(), None).tolist()
        for name, column in wanted.locate([*frame.columns, *levels]).items()
    }
    if "id" in wanted.optional:
        columns.setdefault("id", frame.index.tolist())
    table = Table.empty(columns, wanted)
    for index, *cells in zip(frame.index.tolist(), *columns.values(), strict=True):
        table.append(f"the row at index {index!r}", dict(zip(columns, cells, strict=True)))
    return table
