"""Writing files so that a crash never leaves half of one."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]
Content = bytes | Iterable[bytes | memoryview]  # all at once, or in pieces

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(r"\..+\.(?:(?P<host>[0-9a-f]{8})-[0-9a-f]{16}|\d+)\.draft")
_ABANDONED = 24 * 60 * 60  # seconds, after which no run can still be writing a draft


def write_atomically(files: Mapping[Path, Content]) -> None:
    """Write every file under a temporary name, as a draft, and only then rename the drafts."""
    drafts = {
        path: path.with_name(f".{path.name[:50]}.{_HOST}-{secrets.token_hex(8)}.draft") for path in files
    }
    with ExitStack() as stack:
        for folder in {path.parent for path in files}:
            stack.enter_context(_drafting_in(folder))
        for path, content in files.items():
            stack.callback(drafts[path].unlink, missing_ok=True)
            write_draft(drafts[path], content, path)
        for path, draft in drafts.items():
            with _naming_in_errors(path):
                draft.replace(path)


def write_draft(draft: Path, content: Content, target: Path) -> None:
    """Write a new file through to the disk, with the permissions of the `target` that it is to replace."""
    with _naming_in_errors(target), draft.open("xb") as file:
        if target.is_file():
            if (group := target.stat().st_gid) != draft.stat().st_gid:
                with suppress(PermissionError):  # Only a member can give a file to a group.
                    shutil.chown(draft, group=group)
            with suppress(PermissionError):  # Some disks, such as those in FAT, have no permissions.
                shutil.copymode(target, draft)
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _naming_in_errors(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path`, and not its draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def _drafting_in(folder: Path) -> Iterator[None]:
    """Remove the drafts of killed runs from a folder, and protect ours while we write.

    Writers hold a shared lock on the folder. So a writer that gets an exclusive lock knows that this host's
    drafts are dead. The drafts of other hosts, or on a system without such locks, are judged by their age.
    """
    _remove_drafts(folder, lambda draft, host: time.time() - draft.stat().st_mtime > _ABANDONED)
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_drafts(folder, lambda draft, host: host in (None, _HOST))
            fcntl.flock(handle, fcntl.LOCK_SH)
        yield


def _remove_drafts(folder: Path, is_dead: Callable[[Path, str | None], bool]) -> None:
    for draft in folder.glob(".*.draft"):
        with suppress(OSError):
            if (name := _DRAFT.fullmatch(draft.name)) and is_dead(draft, name["host"]):
                draft.unlink()
