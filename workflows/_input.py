"""The documents that a run is given, in a file or in memory, with all of their words and columns."""

import re
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cotopic.corpus import (
    Source,
    as_text,
    identities,
    is_filled,
    reading,
)
from cotopic.workflows._request import short_name

if TYPE_CHECKING:
    from pandas import DataFrame, Index

_FRAME = "the frame"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")


@dataclass(frozen=True)
class Input:
    """What was read.

    Attributes:
        path: Where it was read from, or None if it was in memory.
        frame: For an input in memory, its index and its own columns.
    """

    source: Source
    path: Path | None = None
    frame: "DataFrame | None" = None
    has_names: bool = False  # whether the ids are the user's own, and not counted by us

    @cached_property
    def documents(self) -> np.ndarray:
        """The documents' identities."""
        return identities(self.source.corpus)

    @property
    def index(self) -> "Index":
        import pandas as pd

        return pd.RangeIndex(len(self.source.corpus)) if self.frame is None else self.frame.index

    @property
    def name(self) -> str:
        """What a title calls it."""
        return "the data" if self.path is None else short_name(self.path)

    @property
    def cited(self) -> str:
        """What a message calls it."""
        return self.name if self.path is None else repr(self.name)

    def reading(self) -> AbstractContextManager[None]:
        """Return the context in which an error names this input."""
        return reading(self.path or _FRAME)

    def named(self, row: int) -> str:
        """Return the words by which the user can find a document."""
        if self.frame is None:
            return f"the id {self.source.corpus.ids[row]!r:.60}"
        return f"the index {self.frame.index[[row]].tolist()[0]!r:.60}"

    def own_columns(self) -> list[tuple[str, Iterable[Any]]]:
        """Return the name and the cells of each column that the input came with, but for `id`."""
        table = self.source.table
        columns: Iterable[tuple[str, Iterable[Any]]] = self.source.headers.items()
        if self.frame is not None:
            levels = [name for name in self.frame.index.names if name not in (None, *self.frame.columns)]
            frame = self.frame.reset_index(levels) if levels else self.frame
            cells = frame.astype(object).where(frame.notna().to_numpy(), None)
            columns = ((as_text(name).strip(), column) for name, column in cells.items())
        elif table is not None and table.verbatim is not None:
            columns = table.verbatim.columns()
        is_id = table is not None and "id" in table.columns
        others = [(name or "unnamed", cells) for name, cells in columns if not (is_id and name == "id")]
        return [*others, *self._texts_apart.items()]

    def as_frame(self) -> "DataFrame":
        """Return the input's own index and columns. A file's plain numbers become numbers."""
        import pandas as pd

        if self.frame is not None:
            return self.frame.assign(**{name: list(texts) for name, texts in self._texts_apart.items()})
        table, columns = self.source.table, dict[str, Any]()
        if table is None or "id" in table.columns:
            columns["id"] = self.source.corpus.ids
        for name, cells in self.own_columns():
            columns[unused_name(name, columns)] = cells
        return pd.DataFrame({name: typed_cells(list(cells)) for name, cells in columns.items()})

    @property
    def _texts_apart(self) -> dict[str, Iterable[str]]:
        """The texts as a column, if they are in none."""
        texts = self.source.corpus.texts
        is_counted = self.frame is not None and self.source.is_counted and "text" not in self.frame.columns
        return {"text": texts} if texts is not None and (is_counted or self.source.table is None) else {}

    def content(self) -> bytes:
        """Return what tells this input from another, beside its file."""
        cells = "" if self.frame is None else self.frame.to_csv()
        return self.documents.tobytes() + cells.encode("utf-8", "replace")


def unused_name(name: str, taken: Collection[Any]) -> str:
    """Return what one of the input's columns is called beside the results."""
    names = chain([name, f"{name} (input)"], (f"{name} (input {number})" for number in count(2)))
    return next(name for name in names if name not in taken)


def typed_cells(cells: list[Any]) -> Any:
    """Return a file's column with None for its empty cells, and as numbers if it has only plain ones."""
    import pandas as pd

    cells = [cell if is_filled(cell) else None for cell in cells]
    are_numbers = all(cell is None or _PLAIN_NUMBER.fullmatch(as_text(cell)) for cell in cells)
    return pd.to_numeric(pd.Series(cells)) if are_numbers else cells
