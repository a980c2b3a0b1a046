"""Saved files: atomic writes, a checksummed container of arrays, and the registry of saved classes."""

import json
import mmap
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
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors

PathLike = str | os.PathLike[str]
Content = bytes | Iterable[bytes | memoryview]  # all at once, or in pieces

_KINDS = {"F": "f", "I": "i", "U": "u"}
_DTYPES = {f"{code}{8 * size}": f"<{kind}{size}" for code, kind in _KINDS.items() for size in (2, 4, 8)}
_DTYPES |= {"BOOL": "|b1", "I8": "|i1", "U8": "|u1"}
_PIECE = 2**24  # bytes written at once, so that an array on the disk is never loaded whole
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(r"\..+\.(?:(?P<host>[0-9a-f]{8})-[0-9a-f]{16}|\d+)\.draft")
_ABANDONED = 24 * 60 * 60  # seconds, after which no run can still be writing a draft
Definition = TypeVar("Definition")

SAVED: dict[str, Any] = {}  # classes and functions, by the names that files know them by


class Container(NamedTuple):
    """A kind of safetensors file: named arrays, JSON under one key, and last a CRC-32 of all before it.

    The safetensors library checks only lengths, so without the checksum a flipped bit would become a wrong
    result. It also loads whole arrays, which a corpus is too large for, so here it only checks the layout.
    """

    noun: str
    key: str
    format: int  # Raise it when an older release would misread a new file.

    def pack(
        self, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]
    ) -> Iterator[bytes | memoryview]:
        """Yield the bytes of a file that holds these arrays, and `about` as JSON."""
        names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # so that every array is aligned
        codes, end = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}, 0
        header: dict[str, Any] = {"__metadata__": {self.key: json.dumps({"format": self.format, **about})}}
        for name, array in [*((name, arrays[name]) for name in names), ("checksum", np.empty(4, np.uint8))]:
            offsets = [end, end := end + array.nbytes]
            header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        yield (start := len(text).to_bytes(8, "little") + text)
        checksum = zlib.crc32(start)
        for name in names:
            raw = np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8)
            for first in range(0, len(raw), _PIECE):
                yield (piece := raw[first : first + _PIECE].data)
                checksum = zlib.crc32(piece, checksum)
        yield checksum.to_bytes(4, "little")

    def about(self, path: Path) -> dict[str, Any]:
        """Return the file's JSON. The message of a `ValueError` is a clause that starts with "it"."""
        try:
            with safetensors.safe_open(path, "numpy") as opened:
                if self.key not in (metadata := opened.metadata() or {}):
                    raise ValueError(f"it is not a {self.noun}: cotopic did not write it as one")
            number = (about := json.loads(metadata[self.key]))["format"]
        except safetensors.SafetensorError as error:
            raise ValueError(f"it is cut short, or not a {self.noun} ({error})") from None
        except (json.JSONDecodeError, KeyError) as error:
            raise ValueError(f"it is damaged ({error})") from None
        if number > self.format:
            raise ValueError(
                f"it is in format {number}, newer than this release's {self.format}; upgrade cotopic"
            )
        return about

    def open(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the file's arrays, memory-mapped and read-only, and its JSON."""
        about = self.about(path)
        with path.open("rb") as file:
            raw = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:], "little"):
            raise ValueError("it is damaged: its contents do not match their checksum")
        start = 8 + int.from_bytes(raw[:8], "little")
        arrays = {}
        for name, entry in json.loads(bytes(raw[8:start])).items():
            if name not in ("__metadata__", "checksum"):
                piece = raw[start:][slice(*entry["data_offsets"])]
                arrays[name] = np.frombuffer(piece, _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        return arrays, about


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


def saved(name: str) -> Callable[[Definition], Definition]:
    """Return a decorator that registers a class or a function under `name`, so that files can hold it.

    Changing the name or a field afterwards needs a migration.
    """

    def register(definition: Definition) -> Definition:
        SAVED[name] = definition
        return definition

    return register
