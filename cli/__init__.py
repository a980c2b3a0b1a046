"""The `cotopic` command."""

from cotopic.cli._main import main

__all__ = ["main"]
