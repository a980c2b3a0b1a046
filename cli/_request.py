"""What a command line asks for: the files that it reads, and its settings as a report may show them."""

import hashlib
import json
import os
import re
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from cotopic.runtime import file_digest

_MAY_NAME_A_FILE = ("embed", "label", "stop_words", "extra_stop_words")


def inputs(args: Namespace) -> dict[str, Path]:
    """Return each file and folder that the command reads, by the name of its argument."""
    named = {name: value for name, value in vars(args).items() if name != "out" and _may_be_path(name, value)}
    paths = {name: Path(value).expanduser() for name, value in named.items()}
    # Unlike the method, this function takes a text that is too long for a path.
    return {name: path for name, path in paths.items() if os.path.exists(path)}  # noqa: PTH110


def settings(args: Namespace) -> dict[str, str]:
    """Return what was asked for, with files by name alone: a report is passed around."""
    asked, files = {}, inputs(args)
    for name, value in vars(args).items():
        if value is not None and value is not False and name not in ("out", "force"):
            if name in files:
                value = short_name(files[name])
            elif name == "embed" and value is not True:  # A later round may name a folder that has gone.
                value = Path(value).name
            asked[name.replace("_", " ")] = (
                ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            )
    return asked


def short_name(path: Path) -> str:
    """Return the last part of a path, even of "." or ".."."""
    return Path(os.path.abspath(path)).name  # noqa: PTH100, since `resolve` would show where a link leads


def digest(args: Namespace, documents: np.ndarray) -> str:
    """Return a digest that two runs share if they have the same settings, files and documents."""
    files = {name: file_digest(path) for name, path in inputs(args).items() if path.is_file()}
    asked = json.dumps([metadata.version("cotopic"), settings(args), files])
    return hashlib.sha256(asked.encode() + documents.tobytes()).hexdigest()


def without_folders(text: str, args: Namespace) -> str:
    """Return the text without the folders above the command's files, as typed or in full."""
    paths = [*inputs(args).values(), args.out]
    parents = {str(form.parent) for path in paths for form in (path, path.absolute(), path.resolve())}
    above = {parent + os.sep for parent in parents if Path(parent).name}
    spellings = sorted({*above, *(repr(folder)[1:-1] for folder in above)}, key=len, reverse=True)
    return re.sub(rf"(?<![\w./\\-])(?:{'|'.join(map(re.escape, spellings))})", "", text)


def _may_be_path(name: str, value: Any) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and name in _MAY_NAME_A_FILE)
