"""Models in files: safetensors for the arrays, and JSON in its metadata for the rest."""

import json
import os
import zlib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cotopic._stored import Flattener, rebuild
from cotopic.corpus._atomic import write_atomically

FORMAT = 1  # Raise it when an older release would misread a new file.


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a `Posterior`, to a safetensors file. The write is atomic.

    No code is stored. Your own program, tokeniser, family, guide or optimiser is left out, and `load` asks
    for it. An estimator from another library, by itself or as a part, is a `TypeError` that names it.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    write_atomically({Path(path).expanduser(): as_bytes(model)})


def as_bytes(model: Any, notes: Mapping[str, Any] | None = None) -> bytes:
    """The file's contents. `notes` are a command's own JSON, which `load` passes over."""
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    flat = Flattener()
    tree = flat.tree(model)
    header = {"format": FORMAT, "version": metadata.version("cotopic"), "parts": flat.parts, "model": tree}
    header |= {"checksum": _checksum(tree, flat.arrays), "notes": notes or {}}
    return safetensors.numpy.save(flat.arrays, {"cotopic": json.dumps(header)})


def load(path: str | os.PathLike[str], /, **parts: Any) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Args:
        path: The file.
        **parts: Whatever of your own the model was built with, such as `model=my_program` or
            `tokeniser=my_function`. If one is missing, the error lists them.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no model file {str(file)!r}.")
    try:
        header, arrays = _read(file)
        if parts.keys() == header["parts"].keys():
            return rebuild(header["model"], arrays, parts)
    except ValueError as error:
        raise ValueError(f"Cannot load {str(file)!r}: {error}.") from None
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"Cannot load {str(file)!r}: it is damaged ({error!r}).") from None
    raise _wrong_parts(file, header["parts"], parts)


def notes_in(file: Path) -> dict[str, Any]:
    return _read(file)[0].get("notes", {})


def _read(file: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with safetensors.safe_open(file, "numpy") as opened:
            if "cotopic" not in (about := opened.metadata() or {}):
                raise ValueError("it is a safetensors file, but cotopic did not write it")
            header = json.loads(about["cotopic"])
            if header["format"] > FORMAT:
                raise ValueError(
                    f"it is in format {header['format']}, from cotopic {header['version']}, which is newer "
                    f"than this release's format {FORMAT}; upgrade cotopic"
                )
            arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is cut short, or not a safetensors file ({error})") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is damaged ({error})") from None
    if header["checksum"] != _checksum(header["model"], arrays):
        raise ValueError("it is damaged: its contents do not match their checksum")
    return header, arrays


def _checksum(tree: Any, arrays: Mapping[str, np.ndarray]) -> int:
    """safetensors checks lengths only, so a flipped bit would otherwise become a wrong prediction."""
    layout = {name: (arrays[name].dtype.name, arrays[name].shape) for name in sorted(arrays)}
    checksum = zlib.crc32(json.dumps([tree, layout]).encode())
    for name in layout:
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _wrong_parts(file: Path, needed: Mapping[str, str], given: Mapping[str, Any]) -> ValueError:
    call = f"cotopic.load({str(file)!r}{''.join(f', {name}=...' for name in needed)})"
    if missing := [f"{name} ({what})" for name, what in needed.items() if name not in given]:
        return ValueError(f"{str(file)!r} does not store your own {' and '.join(missing)}. Pass it: {call}.")
    return ValueError(
        f"{str(file)!r} has no use for {', '.join(sorted(given.keys() - needed))}. Call {call}."
    )
