"""A folder of results by itself: whose each file is, and a failure at every step of a commit."""

import errno
import json
import os
import shutil
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from cotopic.runtime import ResultsFolder

FIRST = {"a.csv": b"a1", "edited.csv": b"e1", "stale.csv": b"s1", "mail/0.mbox": b"m1", "sheet.csv": b"t1"}
SECOND = {"a.csv": b"a2", "edited.csv": b"e2", "new/1.mbox": b"n2", "foreign.csv": b"f2", "sheet.csv": b"t2"}
TYPED = {"edited.csv": b"notes", "foreign.csv": b"mine", "mail/own.mbox": b"letters", "sheet.csv": b"names"}


class Killed(BaseException):
    pass


@contextmanager
def failing(step, error, *, for_good):
    """Raise `error` in place of a change to the disk, and `for_good` of all later ones, as after a kill."""
    steps = count()

    def guarded(function):
        def call(*args, **more):
            if (number := next(steps)) == step or (for_good and number > step):
                raise error
            return function(*args, **more)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink", "touch"):
            patch.setattr(Path, name, guarded(getattr(Path, name)))
        patch.setattr(os, "fsync", guarded(lambda handle: None))
        patch.setattr(Path, "unlink", _but_for_the_lock(Path.unlink))
        yield steps


def _but_for_the_lock(unlink):
    """Removing it is the last thing that a run does, when nothing is left to finish."""
    return lambda file, **how: os.remove(file) if file.name == ".cotopic-lock" else unlink(file, **how)  # noqa: PTH107


def snapshot(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def commit(path, files, **how):
    """Return what the user is told."""
    folder = ResultsFolder(path, (told := []).append)
    with folder.locked():
        folder.commit(files, **how)
    return " ".join(told)


def second_run(path):
    with (folder := ResultsFolder(path, print)).locked():
        if folder.was_stopped:
            return folder.tidy()
        return folder.commit(SECOND, revised={"sheet.csv": b"names"})


@pytest.fixture
def used(tmp_path):
    commit(path := tmp_path / "used", FIRST)
    for name, content in TYPED.items():
        (path / name).write_bytes(content)
    return path


def test_only_unedited_results_are_replaced_or_removed(used):
    second_run(used)
    found = snapshot(used)
    del found[".cotopic-manifest.json"]
    spared = {"edited-earlier-1.csv": b"notes", "foreign-earlier-1.csv": b"mine", "mail/own.mbox": b"letters"}
    assert found == SECOND | spared

    (used / "a.csv").write_bytes(b"more notes")
    assert "Left a.csv, which you edited" in commit(used, {"sheet.csv": b"t3"})
    assert snapshot(used).items() > {"a.csv": b"more notes", "sheet-earlier-1.csv": b"t2"}.items()
    assert not (used / "new").exists()


@pytest.mark.parametrize(
    ("error", "for_good"),
    [
        (Killed(), True),
        (KeyboardInterrupt(), False),
        (PermissionError(errno.EACCES, "Access is denied"), False),
        (OSError(errno.ENOSPC, "No space left on device"), True),
    ],
    ids=["kill", "interrupt", "locked file", "full disk"],
)
def test_a_failure_at_any_step_changes_all_or_nothing_and_the_next_run_finishes(
    used, tmp_path, error, for_good
):
    before = snapshot(used)
    with failing(10**6, error, for_good=False) as steps:
        second_run(whole := shutil.copytree(used, tmp_path / "whole"))
    after, n_steps = snapshot(whole), next(steps)
    assert n_steps > 25
    for step in range(n_steps):
        path = shutil.copytree(used, tmp_path / str(step))
        with suppress(type(error)), failing(step, error, for_good=for_good):
            second_run(path)
        found = snapshot(path)
        assert not (found.items() & FIRST.items() and found.items() & SECOND.items())
        assert {b"notes", b"mine", b"letters"} <= set(found.values())
        if not for_good:
            assert found == before or found.items() >= after.items()
        if not found.items() >= after.items() or ".cotopic-committed" in found:
            second_run(path)
            assert snapshot(path) == after


def killed_before_its_last_rename(path, monkeypatch):
    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(ResultsFolder, "_roll_back", lambda self: None)
        replace = Path.replace

        def dying(file, target):
            if target.name == ".cotopic-committed":
                raise Killed
            return replace(file, target)

        patch.setattr(Path, "replace", dying)
        second_run(path)


def test_undoing_a_commit_can_itself_be_killed_and_keeps_what_was_typed_since(used, tmp_path, monkeypatch):
    expected = snapshot(used) | {"a-earlier-1.csv": b"typed after the kill"}
    killed_before_its_last_rename(used, monkeypatch)
    (used / "a.csv").write_bytes(b"typed after the kill")
    for step in range(20):
        path = shutil.copytree(used, tmp_path / str(step))
        with suppress(Killed), failing(step, Killed, for_good=True), ResultsFolder(path, print).locked():
            pass
        with ResultsFolder(path, print).locked():
            pass
        assert snapshot(path) == expected


def test_a_file_that_is_saved_during_a_commit_stops_it(used):
    def saving():
        (used / "sheet.csv").write_bytes(b"more names")
        yield b"t2"

    expected = snapshot(used) | {"sheet.csv": b"more names"}
    with pytest.raises(OSError, match="was saved while"):
        commit(used, {"a.csv": b"a2", "sheet.csv": saving()}, revised={"sheet.csv": b"names"})
    assert snapshot(used) == expected


def test_a_file_keeps_its_permissions(used):
    (used / "a.csv").chmod(0o640), (used / "edited.csv").chmod(0o600)
    second_run(used)
    modes = [(used / name).stat().st_mode & 0o777 for name in ("a.csv", "edited.csv", "edited-earlier-1.csv")]
    assert modes == [0o640, 0o600, 0o600]


def test_a_manifest_cannot_name_a_file_outside_its_folder(used, tmp_path):
    (outside := tmp_path / "outside").write_bytes(b"mine")
    manifest = {"written": {"../outside": None}, "others": []}
    (used / ".cotopic-manifest.json").write_text(json.dumps(manifest))
    commit(used, {})
    assert outside.read_bytes() == b"mine"
