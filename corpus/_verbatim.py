"""Every cell of a table as it was typed, to be handed back beside the results."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from itertools import tee
from operator import itemgetter
from typing import Any

from cotopic.corpus._spool import Texts, TextSpool

_MOMENTS: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}  # A datetime is a date too.


class Verbatim:
    """A row is kept as a line of JSON, so a large table stays on the disk."""

    def __init__(self, header: Iterable[str] = ()) -> None:
        self._header = list(header)
        self._used = {column for column, name in enumerate(self._header) if name}
        self._spool = TextSpool()
        self._rows: Texts | None = None

    def append(self, cells: Iterable[Any]) -> None:
        stored = list(map(_stored, cells))[: len(self._header)]
        if len(self._used) < len(self._header):
            self._used.update(column for column, cell in enumerate(stored) if cell not in (None, ""))
        self._spool.append(json.dumps(stored, ensure_ascii=False))

    def append_record(self, record: Mapping[str, Any]) -> None:
        self._header += sorted(record.keys() - self._header, key=list(record).index)
        self.append(map(record.get, self._header))

    def columns(self) -> list[tuple[str, Iterator[Any]]]:
        """Each one's name and cells, but for those with neither. Read them side by side."""
        if self._rows is None:
            self._rows = self._spool.finish()
        blank, used = [None] * len(self._header), sorted(self._used)
        rows = ([*map(_restored, json.loads(line)), *blank] for line in self._rows)
        return [
            (self._header[column], map(itemgetter(column), copy))
            for column, copy in zip(used, tee(rows, len(used)), strict=True)
        ]


def _stored(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int | float):
        return cell
    for name, kind in _MOMENTS.items():
        if isinstance(cell, kind):
            return [name, cell.isoformat()]
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if isinstance(cell, bytes) else str(cell)


def _restored(cell: Any) -> Any:
    return _MOMENTS[cell[0]].fromisoformat(cell[1]) if isinstance(cell, list) else cell
