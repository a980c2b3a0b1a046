"""--folders files the mail itself."""

import mailbox

import pytest

from cotopic.cli._folders import filed
from cotopic.corpus import read_corpus
from tests.cli.test_commands import run
from tests.saving.shop import corpus

HEAD = "From: a@example.org\nTo: b@example.org\nSubject: note\n\n"


def written(files, folder):
    folder.mkdir()
    for name, pieces in files.items():
        (folder / name).write_bytes(b"".join(pieces))
    return folder


def test_messages_from_every_kind_of_file_come_out_whole(tmp_path):
    (source := tmp_path / "mail").mkdir()
    bodies = ["caf\xe9\n\nFrom me at 10:30\nRe: this", "two", ">From three", "a note"]
    (source / "a.eml").write_bytes((HEAD + bodies[0]).replace("\n", "\r\n").encode("latin-1"))
    (source / "b#1.mbox").write_text(f"From a\n{HEAD}two\n\nFrom a\n{HEAD}>>From three\n")
    (source / "c.txt").write_text(bodies[3])
    ids = read_corpus(source).ids
    again = read_corpus(written(filed(source, False, ids, ["x", "y", "x", "y"]), tmp_path / "out"))
    assert again.labels.tolist() == ["x", "x", "y", "y"]
    assert [text.removeprefix("note").strip() for text in again.texts] == [
        bodies[row] for row in (0, 2, 1, 3)
    ]


def test_a_label_cannot_leave_the_folder_or_take_anothers_file(tmp_path):
    labels = ["../up", "a/b", "a_b", "A_B", "nul", "..", "é" * 300]
    (source := tmp_path / "a.mbox").write_text(f"From a\n{HEAD}tea\n\n" * len(labels))
    out = written(filed(source, True, read_corpus(source).ids, labels), tmp_path / "out")
    assert [len(mailbox.mbox(file)) for file in out.iterdir()] == [1] * len(labels)


@pytest.fixture
def inbox(tmp_path):
    (file := tmp_path / "Inbox.mbox").write_text(
        "".join(f"From a\n{HEAD}{text}\n\n" for text in corpus().texts)
    )
    return file


def test_a_later_run_leaves_only_its_own_folders(inbox, tmp_path):
    run("cluster", inbox, "-k", 3, "--hold-out", 0, "--folders", out=tmp_path / "out")
    result = run("cluster", inbox, "-k", 2, "--hold-out", 0, "--folders", "--force", out=tmp_path / "out")
    again = read_corpus(result.out / "folders")
    texts = (text.removeprefix("note").strip() for text in again.texts)
    assert sorted(zip(texts, again.labels, strict=True)) == sorted(
        zip(corpus().texts, result.column("cluster"), strict=True)
    )
    assert '"headers":[["From",' in result.page
    inside = run("cluster", result.out / "folders", "-k", 2, "--folders", "--force", out=result.out, status=1)
    assert "would replace the input" in inside.printed


def test_what_cannot_be_filed_is_refused_before_the_fit(inbox, tmp_path):
    (lines := tmp_path / "lines.txt").write_text("\n".join(corpus().texts))
    assert "not mail" in run("cluster", lines, "-k", 2, "--folders", out=tmp_path / "a", status=1).printed
    numbers = run(
        "label", inbox, "--budget", 2, "--task", "regression", "--folders", out=tmp_path / "a", status=1
    )
    assert "quantities" in numbers.printed
