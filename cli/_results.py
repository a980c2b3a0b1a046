"""The folder of results: what may be written there, and writing all of it or none."""

import os
from argparse import Namespace
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cotopic
from cotopic.cli._folders import FOLDERS
from cotopic.runtime import Content, write_atomically

DOCUMENTS, WORKBOOK, EFFECTS = "documents.csv", "documents.xlsx", "effects.csv"
MODEL, REPORT, QUESTIONS = "model.safetensors", "report.html", "questions.csv"
CLASSES, TRENDS = "classes.csv", "trends.csv"
CHECKPOINT = ".cotopic-checkpoint-"

_OPTIONAL = (WORKBOOK, EFFECTS, TRENDS, CLASSES)


def check_folder(args: Namespace) -> None:
    nearest = next(folder for folder in (args.out, *args.out.parents) if folder.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"--out must name a folder, but {str(nearest)!r} is a file.")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"There is no permission to write in {str(nearest)!r}.")
    if args.command != "label" and (args.out / QUESTIONS).exists():
        raise FileExistsError(f"{str(args.out)!r} holds the rounds of `cotopic label`: choose another --out.")


def check_files(args: Namespace, names: Iterable[str], *, goes_on: bool) -> None:
    """A run that goes on from an earlier one may replace that one's files, and no others."""
    source = getattr(args, "input", None)
    inputs = [source, *source.resolve().parents] if source and source.exists() else []
    for file in filter(Path.exists, (args.out / name for name in names)):
        if any(map(file.samefile, inputs)):
            raise FileExistsError(
                f"The results would replace the input {str(source)!r}: choose another --out."
            )
        is_ours = goes_on and (file.name not in _OPTIONAL or file.name in notes(args.out).get("wrote", ()))
        if not (args.force or is_ours or file.name == QUESTIONS):
            raise FileExistsError(
                f"{str(file)!r} exists. Pass --force to replace it, or choose another --out."
            )


def notes(folder: Path) -> dict[str, Any]:
    """What the last run left for the next, if there was one."""
    with suppress(OSError, ValueError):
        return cotopic.notes_in(folder / MODEL) if (folder / MODEL).exists() else {}
    return {}


def write(args: Namespace, files: Mapping[str, Content], model: Any, to_note: Mapping[str, Any]) -> None:
    """Then remove what is left of earlier runs, which would pass for this one's."""
    folder, source = args.out, getattr(args, "input", None)
    stale = [folder / name for name in _OPTIONAL if name in notes(folder).get("wrote", ())]
    stale += folder.glob(f"{CHECKPOINT}*")
    if any(name.startswith(f"{FOLDERS}/") for name in files):
        stale += folder.glob(f"{FOLDERS}/*.mbox")

    saved = cotopic.model_file(model, {**to_note, "wrote": [name for name in _OPTIONAL if name in files]})
    paths = {folder / name: content for name, content in {**files, MODEL: saved}.items()}
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(paths)
    for file in filter(Path.exists, stale):
        if not any(map(file.samefile, [*paths, *filter(None, [source])])):
            file.unlink()


def settings(args: Namespace) -> dict[str, str]:
    """What was asked for, with files by name alone: a report is passed around."""
    asked = {}
    for name, value in vars(args).items():
        if value is not None and value is not False and name not in ("out", "force"):
            value = Path(value) if name == "embed" and value is not True else value
            value = value.resolve().name if isinstance(value, Path) else value
            asked[name.replace("_", " ")] = ", ".join(value) if isinstance(value, list) else str(value)
    return asked
