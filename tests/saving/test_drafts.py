"""Atomic writes, by several threads at once and after a run that was killed."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cotopic.runtime import write_atomically

KILLED = """
import os, pathlib, sys
from cotopic.runtime import write_atomically
write_atomically({pathlib.Path(sys.argv[1]): map(os._exit, [9])})
"""


def test_threads_that_save_to_one_path_leave_one_whole_file(tmp_path):
    all_are_writing = threading.Barrier(3, timeout=30)

    def pieces(letter):
        yield letter * 10**5
        all_are_writing.wait()
        yield letter

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda letter: write_atomically({tmp_path / "a": pieces(letter)}), [b"x", b"y", b"z"]))
    (file,) = tmp_path.iterdir()
    assert len(set(file.read_bytes())) == 1 and file.stat().st_size == 10**5 + 1


@pytest.mark.skipif(os.name == "nt", reason="There, a draft is known only by its age.")
def test_the_next_write_in_a_folder_removes_the_draft_of_a_killed_run(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a"]).returncode == 9
    assert len(list(tmp_path.iterdir())) == 1
    write_atomically({tmp_path / "b": b""})
    assert os.listdir(tmp_path) == ["b"]  # noqa: PTH208


def test_a_private_file_is_private_from_its_first_byte(tmp_path):
    def modes():
        yield repr({file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}).encode()

    (tmp_path / "a").touch(0o600)
    write_atomically({tmp_path / "a": modes()})
    assert (tmp_path / "a").read_text() == repr({0o600})


def test_another_hosts_draft_stays_for_a_day_and_a_users_file_for_good(tmp_path):
    fresh, old, own = (
        tmp_path / f".a.{name}.draft" for name in (f"00000000-{1:016}", f"00000000-{2:016}", "my")
    )
    for file in (fresh, old, own):
        file.touch()
        os.utime(file, None if file == fresh else (0, 0))
    write_atomically({tmp_path / "a": b""})
    assert set(tmp_path.iterdir()) == {fresh, own, tmp_path / "a"}
