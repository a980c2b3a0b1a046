"""The `cotopic` command. It parses the arguments, runs the job, and prints a user's error as one line."""

import errno
import sys
import warnings
from collections.abc import Sequence

import cotopic
from cotopic.cli._arguments import parse
from cotopic.cli._console import CommandLine, tell
from cotopic.workflows import using

__all__ = ["main"]

_ADVICE: dict[int | None, str] = {
    errno.EACCES: " If another program has it open, close it, and run the same command.",
    errno.ENOSPC: " Make room, and run the same command.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run `cotopic` with these arguments, and return its exit status."""
    with using(CommandLine()), warnings.catch_warnings():
        warnings.showwarning = lambda message, *where, **more: tell(f"warning: {message}", file=sys.stderr)
        path, options = parse(argv)
        try:
            cotopic.workflows.perform(path or cotopic.datasets.load_scipy_docstrings(), options)
        except OSError as error:
            advice = _ADVICE.get(error.errno, "")
            return _fail(f"{error.strerror}: {error.filename!r}.{advice}" if error.filename else str(error))
        except (ValueError, FloatingPointError, ImportError) as error:
            return _fail(str(error))
        except MemoryError:
            return _fail("Out of memory. Try a smaller -k, or fewer words with --max-words.")
        except KeyboardInterrupt:
            return _fail("Stopped. Run the same command to go on.", status=130)
    return 0


def _fail(message: str, *, status: int = 1) -> int:
    tell(f"cotopic: error: {message}", file=sys.stderr)
    return status
