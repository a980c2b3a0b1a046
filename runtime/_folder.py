"""A folder of results that a run changes atomically, and in which a user's edits are never lost.

A manifest holds the digest of each file as it was written. Only a file that still has that digest is ever
deleted. Any other file that is in the way is renamed, which we call setting it aside.

A commit first writes every new file as a draft, and then a journal of the renames that it is about to make.
It moves the old files away, moves the drafts in, and takes effect by renaming the journal. So any run that
finds a journal can undo an unfinished commit, be it the run that failed or the next one.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cotopic.runtime._atomic import Content, write_atomically, write_draft

MANIFEST = ".cotopic-manifest.json"
_LOCK, _JOURNAL, _COMMITTED = ".cotopic-lock", ".cotopic-journal.json", ".cotopic-committed"
_SPARE, _CHECKPOINT = ".cotopic-spare-", ".cotopic-checkpoint-"


class Manifest(NamedTuple):
    """The files of a results folder, by their paths within it.

    Attributes:
        written: The SHA-256 of each result, or None if it may hold a user's work even as it was written.
        others: The files that belong with the results but are the user's, such as those set aside.
    """

    written: dict[str, str | None]
    others: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """Return the folder's manifest, or None if it has none that can be read."""
        with suppress(OSError, ValueError, TypeError):
            found = cls(**json.loads((folder / MANIFEST).read_bytes()))
            return found if all(map(_is_within, [*found.written, *found.others])) else None
        return None


class _Journal(NamedTuple):
    """The renames of a commit, in the order in which they are made."""

    old: dict[str, str]  # where each earlier file goes
    new: dict[str, tuple[str, str]]  # each new file's draft and digest


class ResultsFolder:
    """The folder at `path`. Use it inside `locked()`. `tell` gets a sentence on each edited file it keeps.

    Attributes:
        manifest: What earlier runs wrote.
        was_stopped: Whether the last run was stopped after its results were complete.
    """

    def __init__(self, path: Path, tell: Callable[[str], None]) -> None:
        self.path, self._tell = path, tell
        self.manifest, self.was_stopped = Manifest({}, []), False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder, and undo any unfinished commit. If nothing is written, a new folder is removed."""
        from filelock import FileLock, Timeout

        made = list(takewhile(lambda folder: not folder.exists(), (self.path, *self.path.parents)))
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise BlockingIOError(
                f"Another run is writing to {str(self.path)!r}. Wait for it to end, or choose another folder."
            ) from None
        try:
            with held:
                try:
                    self._roll_back()
                    self.manifest = Manifest.read(self.path) or self.manifest
                    self.was_stopped = (self.path / _COMMITTED).exists()
                    yield
                finally:
                    with suppress(OSError):  # On Windows, filelock removes it.
                        (self.path / _LOCK).unlink()
        finally:
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()

    @property
    def is_whole(self) -> bool:
        """Whether every file that the last run wrote is there."""
        return all((self.path / name).exists() for name in self.manifest.written)

    def is_foreign(self, name: str) -> bool:
        """Return whether there is a file of this name that no run wrote."""
        return name not in self.manifest.written and os.path.lexists(self.path / name)

    def is_unedited(self, name: str) -> bool:
        """Return whether a run wrote this file, and it holds nothing of the user's."""
        return _holds(self.path / name, self.manifest.written.get(name))

    def checkpoint(self, key: str) -> Path:
        """Return a path for work in progress, which is removed after the next commit."""
        return self.path / f"{_CHECKPOINT}{key}"

    def commit(
        self,
        files: Mapping[str, Content],
        *,
        revised: Mapping[str, bytes] | None = None,
        leave: Collection[str] = (),
        set_aside: Collection[str] = (),
    ) -> None:
        """Replace the earlier results with `files`. After an error, the folder is as it was.

        Args:
            files: The content of each result, by its path within the folder.
            revised: Edited files whose new content has all of the edits, with the bytes that were read.
            leave: Files that belong with the new results as they are.
            set_aside: Files that would mislead beside the new results, whoever wrote them.
        """
        try:
            remarks = self._commit(files, revised or {}, leave, set_aside)
        except BaseException:
            with suppress(OSError):  # The journal then stays for the next run.
                self._roll_back()
            raise
        for remark in remarks:
            self._tell(remark)
        self.tidy()

    def tidy(self) -> None:
        """Remove what a complete run no longer needs."""
        self._remove_all(_SPARE, _CHECKPOINT, _COMMITTED)

    def _commit(
        self,
        files: Mapping[str, Content],
        revised: Mapping[str, bytes],
        leave: Collection[str],
        set_aside: Collection[str],
    ) -> list[str]:
        """Make the commit, and return the sentences that the user should be told."""
        earlier, new = self.manifest, {name: self._draft(name, content) for name, content in files.items()}
        written = {name: None if name in revised else digest for name, (_, digest) in new.items()}
        written |= {name: digest for name, digest in earlier.written.items() if name in leave}
        others = {name for name in earlier.others if (self.path / name).exists()} | {*leave}

        old, stamps, remarks = dict[str, str](), {}, []
        for name in self._present([*earlier.written, *files, *set_aside, MANIFEST], but=leave):
            stamps[name] = _stamp(file := self.path / name)
            if name in revised and file.read_bytes() != revised[name]:
                raise _saved_meanwhile(file)
            if name not in set_aside and (name in (*revised, MANIFEST) or self.is_unedited(name)):
                old[name] = _spare_name()
            elif name in files or name in set_aside or earlier.written[name] is None:
                old[name] = self._earlier_name(name, {*files, *old.values()})
                others = others - {name} | {old[name]}
                remarks.append(f"Kept the earlier {name} as {old[name]}, since it may hold your work.")
            else:
                written[name] = earlier.written[name]
                remarks.append(f"Left {name}, which you edited. It is not among the results of this run.")
        manifest = Manifest(written, sorted(others - written.keys()))
        new[MANIFEST] = self._draft(MANIFEST, _as_json(manifest))

        write_atomically({self.path / _JOURNAL: _as_json(_Journal(old, new))})
        for name, place in old.items():
            self._move(name, place, Path.rename)
            if _stamp(self.path / place) != stamps[name]:
                raise _saved_meanwhile(self.path / name)
        for name, (draft, _) in new.items():
            self._move(draft, name, Path.replace)
        (self.path / _JOURNAL).replace(self.path / _COMMITTED)
        self.manifest = manifest
        self._remove_empty_folders(old)
        return remarks

    def _roll_back(self) -> None:
        """Undo the renames of the journal, if there is one. This can itself be stopped and run again."""
        if (file := self.path / _JOURNAL).exists():
            journal = _read_journal(file)
            for name, (draft, digest) in journal.new.items():
                if (self.path / draft).exists():
                    continue
                if _holds(self.path / name, digest):
                    self._move(name, draft, Path.rename)
                else:
                    self._rescue(name)
                    (self.path / draft).touch()  # It marks this rename as undone.
            for name, place in journal.old.items():
                if os.path.lexists(self.path / place):
                    self._rescue(name)
                    self._move(place, name, Path.rename)
            self._remove_empty_folders([*journal.new, *journal.old.values()])
            file.unlink()
        self._remove_all(_SPARE, f".{_JOURNAL}")  # The latter starts the name of the journal's own draft.

    def _rescue(self, name: str) -> None:
        """Set aside a file that the user saved between a kill and this run."""
        if os.path.lexists(self.path / name):
            self._move(name, place := self._earlier_name(name, ()), Path.rename)
            self._tell(f"Kept your {name} as {place}: the run that it belongs to did not finish.")

    def _draft(self, name: str, content: Content) -> tuple[str, str]:
        write_draft(draft := self.path / _spare_name(), content, self.path / name)
        return draft.name, file_digest(draft)

    def _move(self, source: str, target: str, rename: Callable[[Path, Path], object]) -> None:
        origin, place = self.path / source, self.path / target
        try:
            if not place.parent.exists():
                place.parent.mkdir(origin.parent.stat().st_mode)
            rename(origin, place)
        except OSError as error:
            shown = place if source.startswith(_SPARE) else origin
            raise OSError(error.errno, error.strerror, str(shown)) from None

    def _present(self, names: list[str], *, but: Collection[str]) -> list[str]:
        """Return the names that exist. On a disk that ignores letter case, each file is returned once."""
        found: dict[tuple[str, int], str] = {}
        for name in names:
            if name not in but and os.path.lexists(file := self.path / name):
                found.setdefault((name.casefold(), file.lstat().st_ino), name)
        return list(found.values())

    def _earlier_name(self, name: str, taken: Collection[str]) -> str:
        """Return a free name such as a-earlier-1.csv for a.csv, or b-earlier-1/c.mbox for b/c.mbox."""
        first, *rest = PurePosixPath(name).parts
        stem, suffix = PurePosixPath(first).stem, PurePosixPath(first).suffix
        names = ("/".join([f"{stem}-earlier-{number}{suffix}", *rest]) for number in count(1))
        return next(name for name in names if name not in taken and not os.path.lexists(self.path / name))

    def _remove_all(self, *prefixes: str) -> None:
        for prefix in prefixes:
            for file in self.path.glob(f"{prefix}*"):
                with suppress(OSError):  # The next run tries again.
                    file.unlink()

    def _remove_empty_folders(self, names: Collection[str]) -> None:
        for folder in {(self.path / name).parent for name in names} - {self.path}:
            with suppress(OSError):
                folder.rmdir()


def file_digest(file: Path) -> str:
    """Return the SHA-256 of a file."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _holds(file: Path, digest: str | None) -> bool:
    return digest is not None and file.is_file() and file_digest(file) == digest


def _stamp(file: Path) -> tuple[int, int]:
    return (status := file.lstat()).st_mtime_ns, status.st_size


def _spare_name() -> str:
    return f"{_SPARE}{secrets.token_hex(8)}"


def _is_within(name: str) -> bool:
    return bool(Path(name).parts) and not Path(name).anchor and ".." not in Path(name).parts


def _as_json(record: Manifest | _Journal) -> bytes:
    return json.dumps(record._asdict(), indent=1).encode()


def _read_journal(file: Path) -> _Journal:
    with suppress(ValueError, TypeError, AttributeError):
        old, new = journal = _Journal(**json.loads(file.read_bytes()))
        if all(map(_is_within, [*old, *old.values(), *new, *(draft for draft, _ in new.values())])):
            return journal
    raise ValueError(
        f"{str(file)!r} is damaged, so a run that was stopped cannot be undone. Use another folder."
    )


def _saved_meanwhile(file: Path) -> OSError:
    return OSError(
        f"{str(file)!r} was saved while the results were being written. Run the same command again."
    )
