"""The `cotopic` command: run it, and turn what a user can put right into one line."""

import errno
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cotopic.cli._arguments import flag, parse
from cotopic.cli._console import tell

__all__ = ["main"]

_ADVICE: dict[int | None, str] = {
    errno.EACCES: " If another program has it open, close it, and run the same command.",
    errno.ENOSPC: " Make room, and run the same command.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run `cotopic` with these arguments, and return its exit status."""
    args = parse(argv)
    from cotopic.cli._compiled import keeping_compiled_code
    from cotopic.cli._job import Job  # Only now: --help should not wait for NumPy, nor bad input for JAX.
    from cotopic.corpus import naming_options

    try:
        with warnings.catch_warnings(), naming_options(flag):
            job = Job(args)
            warnings.showwarning = lambda message, *where, **more: job.warn(str(message))
            with job.folder_locked():
                if job.prepare():
                    with keeping_compiled_code():
                        import_module(f"cotopic.cli._{args.command}").run(job)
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
