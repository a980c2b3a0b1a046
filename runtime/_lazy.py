"""Importing a package's names on first use, so that a caller waits only for the libraries that it needs."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_imports(package: str) -> Callable[[str], Any]:
    """Return a `__getattr__` for a package, which makes the imports under its `if TYPE_CHECKING`.

    Type checkers and editors read those same imports, so each name is listed once.
    """
    source = ast.parse(Path(str(sys.modules[package].__file__)).read_bytes())
    [block] = (node.body for node in source.body if isinstance(node, ast.If))
    imports = (node for node in block if isinstance(node, ast.ImportFrom))
    modules = {alias.name: str(node.module) for node in imports for alias in node.names}

    def imported(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return imported
