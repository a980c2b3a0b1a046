"""Writing a file so that it is either whole or as it was."""

import os
from pathlib import Path


def write_atomically(files: dict[Path, bytes]) -> None:
    """Put every file on the disk as a draft, and only then let the drafts take their places."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.draft") for path in files}
    try:
        for path, draft in drafts.items():
            with draft.open("wb") as file:
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # The draft's name would only puzzle.
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
