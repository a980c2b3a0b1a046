"""Models in files: safetensors for the arrays, and JSON in its metadata for the rest."""

import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import cotopic
from cotopic._migrations import arrays_of_format_1, migration_from
from cotopic._stored import Flattener, rebuild
from cotopic.runtime import Container, Content, PathLike, write_atomically

FILE = Container("model file", "cotopic", format=3)
_NOTED = "notes:"


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator, or a `Posterior`, to a safetensors file. The write is atomic.

    No code is stored. Your own program, tokeniser, encoder, family, guide or optimiser is left out, and
    `load` asks for it. An estimator from another library, by itself or as a part, is a `TypeError`.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    write_atomically({Path(path).expanduser(): model_file(model)})


def model_file(model: Any, notes: Mapping[str, Any] | None = None) -> Content:
    """The file's contents. `notes` are a command's own JSON values and arrays, which `load` passes over."""
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    flat = Flattener()
    tree = flat.tree(model)
    noted = {_NOTED + name: note for name, note in (notes or {}).items() if isinstance(note, np.ndarray)}
    notes = {name: note for name, note in (notes or {}).items() if _NOTED + name not in noted}
    about = {"version": metadata.version("cotopic"), "parts": flat.parts, "model": tree, "notes": notes}
    return FILE.pack(flat.arrays | noted, about)


def load(path: PathLike, /, **parts: Any) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Args:
        path: The file.
        **parts: Whatever of your own the model was built with, such as `model=my_program` or
            `tokeniser=my_function`. If one is missing, the error lists them.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no model file {str(file)!r}.")
    for name in cotopic.__all__:  # Importing them registers every class that a file can name.
        getattr(cotopic, name)
    try:
        header = FILE.about(file)
        mapped = arrays_of_format_1(file, header) if header["format"] == 1 else FILE.open(file)[0]
        if parts.keys() == header["parts"].keys():
            arrays = {name: array.copy() for name, array in mapped.items()}
            return rebuild(header["model"], arrays, parts, migration_from(header["format"]))
    except ValueError as error:
        raise ValueError(f"Cannot load {str(file)!r}: {error}.") from None
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"Cannot load {str(file)!r}: it is damaged ({error!r}).") from None
    raise _wrong_parts(file, header["parts"], parts)


def notes_in(file: Path) -> dict[str, Any]:
    about = FILE.about(file)
    arrays = FILE.open(file)[0] if about["format"] > 1 else {}
    noted = {name.removeprefix(_NOTED): a.copy() for name, a in arrays.items() if name.startswith(_NOTED)}
    return about.get("notes", {}) | noted


def _wrong_parts(file: Path, needed: Mapping[str, str], given: Mapping[str, Any]) -> ValueError:
    call = f"cotopic.load({str(file)!r}{''.join(f', {name}=...' for name in needed)})"
    if missing := [f"{name} ({what})" for name, what in needed.items() if name not in given]:
        return ValueError(f"{str(file)!r} does not store your own {' and '.join(missing)}. Pass it: {call}.")
    unused = ", ".join(sorted(given.keys() - needed))
    return ValueError(f"{str(file)!r} has no use for {unused}. Call {call}.")
