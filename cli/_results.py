"""The files of a command's results, and which files a run may not take the place of."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import cotopic
from cotopic.runtime import ResultsFolder

DOCUMENTS, WORKBOOK, EFFECTS = "documents.csv", "documents.xlsx", "effects.csv"
MODEL, REPORT, QUESTIONS = "model.safetensors", "report.html", "questions.csv"
CLASSES, TRENDS = "classes.csv", "trends.csv"
VECTORS, SAMPLE = ".cotopic-vectors.npy", ".cotopic-sample"

WORTH_KEEPING = 10.0  # seconds. The result of a longer step is saved, in case the run is stopped later.


def check_folder(folder: Path, command: str) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"--out must name a folder, but {str(nearest)!r} is a file.")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"There is no permission to write in {str(nearest)!r}.")
    if command != "label" and (folder / QUESTIONS).exists():
        raise FileExistsError(f"{str(folder)!r} holds the rounds of `cotopic label`: choose another --out.")


def check_inputs(folder: ResultsFolder, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse an input that is one of the `names` or an earlier result, or a subfolder that holds one."""
    paths = {folder.path / name for name in (*names, *folder.manifest.written)}
    paths |= {path.parent for path in paths} - {folder.path}
    for source in inputs:
        if any(path.exists() and path.samefile(source) for path in paths):
            raise FileExistsError(
                f"The results would replace the input {str(source)!r}: choose another --out."
            )


def check_room(folder: ResultsFolder, names: Iterable[str], *, goes_on: bool) -> None:
    """Refuse a file that is in the way. A run that `goes_on` from the last one may replace its results."""
    for name in names:
        if folder.is_foreign(name) or (not goes_on and (folder.path / name).exists()):
            raise FileExistsError(
                f"{str(folder.path / name)!r} exists. Pass --force to replace it, or choose another --out."
            )


def notes_in(model_file: Path) -> dict[str, Any]:
    """Return what the run that wrote this model left for later runs; nothing if there is no such model."""
    with suppress(OSError, ValueError):
        return cotopic.notes_in(model_file) if model_file.is_file() else {}
    return {}
