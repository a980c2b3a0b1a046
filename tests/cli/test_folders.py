"""--folders files the mail itself."""

import mailbox

import pytest

from cotopic.corpus import read_corpus
from cotopic.workflows.folder._mail import filed
from tests.cli.survey import run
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


@pytest.mark.parametrize("transfer", [b"binary", b"8bit"])
def test_an_attachment_that_was_sent_as_raw_bytes_keeps_them(tmp_path, transfer):
    raw = b"%PDF\r\nFrom here\n\xff\x00\r"
    part = (
        b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: " + transfer + b"\r\n\r\n" + raw + b"."
    )
    head = b"From: a@example.org\r\nSubject: caf\xc3\xa9\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n"
    (source := tmp_path / "a.eml").write_bytes(head + b"--x\r\n\r\ntea\r\n--x\r\n" + part + b"\r\n--x--\r\n")
    out = written(filed(source, False, ["a.eml"], ["x"]), tmp_path / "out")
    [message] = mailbox.mbox(out / "x.mbox")
    assert [part.get_payload(decode=True) for part in message.get_payload()] == [b"tea", raw + b"."]
    assert list(read_corpus(out).texts) == list(read_corpus(source).texts)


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


def test_results_inside_the_input_are_no_mail_and_the_users_mail_among_them_stays(inbox, tmp_path):
    (out := tmp_path / "out" / "folders").mkdir(parents=True)
    (own := out / "0.mbox").write_text(typed := f"From a\n{HEAD}green tea\n\n")
    (tmp_path / "a.pdf").touch()
    for force in ([], ["--force"]):
        result = run("cluster", tmp_path, "-k", 2, "--hold-out", 0, "--folders", *force, out=out.parent)
        assert len(result.column("id")) == 41 and own.read_text() == typed
        assert sum(len(mailbox.mbox(file)) for file in out.iterdir()) == 1 + 41
        assert "1 file(s) were passed over" in result.page and str(tmp_path.parent) not in result.page


def test_what_cannot_be_filed_is_refused_before_the_fit(inbox, tmp_path):
    (lines := tmp_path / "lines.txt").write_text("\n".join(corpus().texts))
    assert "not mail" in run("cluster", lines, "-k", 2, "--folders", out=tmp_path / "a", status=1).printed
    numbers = run(
        "label", inbox, "--budget", 2, "--task", "regression", "--folders", out=tmp_path / "a", status=1
    )
    assert "quantities" in numbers.printed
