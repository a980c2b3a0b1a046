"""The course of every run: open the folder, read the input, do the command's work, and write."""

from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from cotopic.workflows._interface import interface, recording
from cotopic.workflows._options import Options
from cotopic.workflows._reading import path_of
from cotopic.workflows._request import Request
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run
from cotopic.workflows._saved import Saved
from cotopic.workflows.folder._folder import Folder


def perform(data: Any, options: Options) -> Result:
    """Return a command's result, which is also written if the options name a folder."""
    if not isinstance(model := options.model, Path | None):
        options = replace(options, model=model._as_saved() if isinstance(model, Result) else Saved(model))
    request, warnings = Request(options, path_of(data)), list[str]()
    with nullcontext() if options.out is None else Folder.opened(options.out, request) as folder:
        with recording(warnings):
            run = Run(data, request, folder, warnings)
        with interface().computing():
            with recording(warnings):  # A command's module imports JAX, which bad input should not wait for.
                result = import_module(f"cotopic.workflows._{options.command}").result_of(run)
            result._finish()
    return result
