"""What a run was asked for: the files that it reads, its settings as a report may show them, and digests."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.runtime import file_digest
from cotopic.workflows._options import Options, flags_of
from cotopic.workflows._saved import Saved

_MAY_NAME_A_FILE = ("embed", "label", "stop_words", "extra_stop_words")
_FIX_THE_FIT = ("view", "seed", "model", "embed")  # beside the options whose role is "fit"
_IN_PYTHON = "given in Python"


@dataclass(frozen=True)
class Request:
    """The options, and the input's path if it has one."""

    options: Options
    path: Path | None

    @cached_property
    def files(self) -> dict[str, Path]:
        """Each file and folder that the run reads, by the name of its option."""
        named: dict[str, Any] = {"input": self.path} | self._asked
        paths = {name: Path(value).expanduser() for name, value in named.items() if _may_be_path(name, value)}
        # Unlike the method, this function takes a text that is too long for a path.
        return {name: path for name, path in paths.items() if os.path.exists(path)}  # noqa: PTH110

    def settings(self) -> dict[str, str]:
        """Return what was asked for, with files by name alone: a report is passed around."""
        settings = {"command": self.options.command} | {name: short_name(f) for name, f in self.files.items()}
        for name, value in self._asked.items():
            if self._is_in_memory(name):
                value = _IN_PYTHON
            elif name == "embed" and value is not True:  # A later round may name a folder that has gone.
                value = Path(value).name
            settings.setdefault(name, ", ".join(map(str, value)) if isinstance(value, list) else str(value))
        return {name.replace("_", " "): value for name, value in settings.items()}

    def digest(self, content: bytes) -> str:
        """Return a digest that two runs share if they have the same settings, files and `content`."""
        files = {name: file_digest(path) for name, path in self.files.items() if path.is_file()}
        values = [_value_digest(value) for name, value in self._asked.items() if self._is_in_memory(name)]
        asked = json.dumps([metadata.version("cotopic"), self.settings(), files, values])
        return hashlib.sha256(asked.encode() + content).hexdigest()

    def fit_settings(self) -> dict[str, str]:
        """Return a digest of each option that shaped the fit.

        A file, such as a stop list, counts by what is in it. Vectors do not, since they grow with the input.
        """
        settings = {}
        for name, value in self._asked.items():
            if name not in self._fit_defaults:
                continue
            if self._is_in_memory(name):
                settings[name] = _IN_PYTHON + ("" if name == "embed" else _value_digest(value))
            elif name != "embed" and name in self.files and self.files[name].is_file():
                settings[name] = file_digest(self.files[name])[:16]
            else:
                settings[name] = _digest(str(value).encode())
        return settings

    def changed_since(self, before: Mapping[str, str]) -> list[str]:
        """Return the options in which this fit would differ from one with those `fit_settings`.

        No command could repeat a value that was given in Python, so only another such value contradicts it.
        """
        now, changed = self.fit_settings(), []
        for name, default in self._fit_defaults.items():
            old, new = (each.get(name, _digest(str(default).encode())) for each in (before, now))
            if old != new and old.startswith(_IN_PYTHON) <= new.startswith(_IN_PYTHON):
                changed.append(name)
        return changed

    def without_folders(self, text: str) -> str:
        """Return the text without the folders above the run's files, as typed or in full."""
        paths = [*self.files.values(), *filter(None, [self.options.out])]
        parents = {str(form.parent) for path in paths for form in (path, path.absolute(), path.resolve())}
        above = {parent + os.sep for parent in parents if Path(parent).name}
        spellings = sorted({*above, *(repr(folder)[1:-1] for folder in above)}, key=len, reverse=True)
        return re.sub(rf"(?<![\w./\\-])(?:{'|'.join(map(re.escape, spellings))})", "", text)

    @cached_property
    def _asked(self) -> dict[str, Any]:
        asked = self.options.given | {"seed": self.options.seed}
        return {name: value for name, value in asked.items() if name not in ("out", "force", "columns")}

    @cached_property
    def _fit_defaults(self) -> dict[str, Any]:
        flags = flags_of(self.options.command).items()
        return {name: flag.default for name, flag in flags if flag.role == "fit" or name in _FIX_THE_FIT}

    def _is_in_memory(self, name: str) -> bool:
        """Return whether an option was given the thing itself, where a command would name a file."""
        takes_things = bool(flags_of(self.options.command)[name].in_python)
        return takes_things and not isinstance(self._asked[name], str | Path | bool)


def short_name(path: Path) -> str:
    """Return the last part of a path, even of "." or ".."."""
    return Path(os.path.abspath(path)).name  # noqa: PTH100, since `resolve` would show where a link leads


def _may_be_path(name: str, value: Any) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and name in _MAY_NAME_A_FILE)


def _value_digest(value: Any) -> str:
    if isinstance(value, Saved):
        return _digest(b"".join(cotopic.model_file(value.model)))
    value = value.to_dict("list") if hasattr(value, "columns") else value  # A frame's repr leaves rows out.
    is_numeric = isinstance(value, np.ndarray) and value.dtype != object
    return _digest(value.tobytes() if is_numeric else repr(value).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
