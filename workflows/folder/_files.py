"""The names of the files in a folder of results."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from cotopic.runtime import Content

DOCUMENTS, WORKBOOK, MODEL, REPORT = "documents.csv", "documents.xlsx", "model.safetensors", "report.html"
EFFECTS, TRENDS, CLASSES, QUESTIONS = "effects.csv", "trends.csv", "classes.csv", "questions.csv"
FOLDERS, VECTORS = "folders", ".cotopic-vectors.npy"

WORTH_KEEPING = 10.0  # seconds. The result of a longer step is saved, in case the run is stopped later.


class SheetUpdate(NamedTuple):
    """The changes to a run's sheet: `notes` for the next run, and arguments for `ResultsFolder.commit`."""

    notes: Mapping[str, Any] = {}
    files: Mapping[str, Content] = {}
    revised: Mapping[str, bytes] = {}
    leave: Sequence[str] = ()
    set_aside: Sequence[str] = ()


def workbook_of(sheet: str) -> str:
    return sheet.replace(".csv", ".xlsx")


def as_npy(vectors: np.ndarray) -> Content:
    """Return the bytes of a .npy file, without copying the array."""
    np.lib.format.write_array_header_1_0(
        header := BytesIO(), np.lib.format.header_data_from_array_1_0(vectors)
    )
    return [header.getvalue(), vectors.data]
