"""Writing a file so that it is either whole or as it was."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

Content = bytes | Iterable[bytes | memoryview]  # all at once, or in pieces


def write_atomically(files: Mapping[Path, Content]) -> None:
    """Put every file on the disk as a draft, and only then let the drafts take their places."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.draft") for path in files}
    try:
        for path, content in files.items():
            with drafts[path].open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # The draft's name would only puzzle.
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
