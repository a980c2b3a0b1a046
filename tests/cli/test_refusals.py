"""What a command says before it fits anything."""

import subprocess
import sys

import pytest

from cotopic.cli import main
from cotopic.cli._console import tell
from cotopic.runtime import ResultsFolder


@pytest.fixture
def cotopic(tmp_path, monkeypatch, capsys):
    """Run a command line that must fail, and return its one line of error."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,text,kind,none\n1,green tea,x,\n2,late parcel,y,\n")

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        [message] = capsys.readouterr().err.splitlines()
        assert status != 0 and message.startswith("cotopic: error: ")
        return message

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("topics a.csv", "-k is required"),
        ("topics a.csv -k 0", "'0' is not a whole number from 1 to 2,000"),
        ("topics a.csv -k 1000000000", "from 1 to 2,000"),
        ("topics a.csv -k 2 --model m", "-k does not go with --model"),
        ("topics b.csv -k 2", "no file or folder 'b.csv'"),
        ("topics a.csv -k 2 --text body", "no column 'body'; its columns are 'id', 'text', 'kind', 'none'"),
        ("topics a.csv -k 2 --text id", "no word is left in any document; check --text"),
        ("topics a.csv -k 2 --min-count 5", "no word is left in any document; check --min-count"),
        ("topics a.csv -k 2 --stop-words klingon", "there is no file 'klingon'"),
        ("topics a.csv -k 2 --token-pattern [a", "not a regular expression"),
        ("topics a.csv -k 2 --encoding klingon", "no encoding 'klingon'"),
        ("topics a.csv --model a.csv", "Cannot load 'a.csv': it is cut short, or not a model file"),
        ("cluster a.csv -k 3", "-k is 3, but 'a.csv' has 2 documents"),
        ("topics a.csv -k 2 --sheet May", ": --sheet applies to a workbook"),
        ("topics a.csv -k 2 --text body", "Name the one with the texts in --text."),
        ("topics a.csv -k 2 --text sheet=", "no column 'sheet='"),
        ("topics a.csv -k 2 --by kind", "'kind' has as many values as rows"),
        ("topics a.csv -k 2 --by id", "'id' has as many values as rows"),
        ("topics a.csv -k 2 --by none", "'none' is empty"),
        ("topics a.csv -k 2 --by exit(3)", "no column 'exit(3)'"),
        ("topics a.csv -k 2 --time kind", "Write dates as 2024-03-31, or state their pattern, as in --type"),
        ("topics a.csv -k 2 --group kind", "--group needs --by or --time"),
        ("topics a.csv -k 2 --type kind", "--type takes COLUMN=TYPE"),
        ("topics a.csv -k 2 --type kind=float", "must be one of category, number"),
        ("topics a.csv -k 2 --type knid=date", "no column 'knid'"),
        ("predict a.csv --label kind --type Kind=number --task classification", "--type says that 'Kind' is"),
        ("predict a.csv", "name their column with --label"),
        ("predict a.csv --label none", "every label is empty"),
        ("predict a.csv --label kind --task regression", "'kind', 'x' in row 2 is not a number"),
        ("label a.csv", "--budget is required"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(cotopic, tmp_path, line, cause):
    assert cause in cotopic(f"{line} --out results")
    assert not (tmp_path / "results").exists()


def test_nothing_is_overwritten_without_force(cotopic, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "'report.html' exists. Pass --force" in cotopic("topics a.csv -k 2 --out .")
    assert (tmp_path / "report.html").read_text() == "mine"
    assert "must name a folder" in cotopic("topics a.csv -k 2 --out a.csv --force")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("documents.csv", "documents.csv -k 2"),
        ("topics.xlsx", "topics.xlsx -k 2"),
        ("topics.csv", "a.csv -k 2 --keywords topics.csv"),
        ("model.safetensors", "a.csv --model model.safetensors"),
    ],
)
def test_no_input_is_replaced_or_moved_even_with_force(cotopic, tmp_path, name, line):
    (tmp_path / name).write_text("text\ntea\n")
    assert f"would replace the input {name!r}" in cotopic(f"topics {line} --out . --force")


def test_a_second_run_is_kept_out_of_a_folder(cotopic, tmp_path):
    with ResultsFolder(tmp_path / "out", print).locked():
        assert "Another run is writing to 'out'" in cotopic("topics a.csv -k 2 --out out")


def test_a_users_text_cannot_steer_the_terminal(capsys):
    tell("café \x1b[2J\x9b\n[bold]")
    assert capsys.readouterr().out == "café \\x1b[2J\\x9b\\n[bold]\n"
    tell("\u202eab\u2067 می\u200cرود")
    assert capsys.readouterr().out == "\\u202eab\\u2067 می\u200cرود\n"


def test_help_prints_a_per_cent_sign_once(capsys):
    with pytest.raises(SystemExit):
        main(["topics", "--help"])
    printed = capsys.readouterr().out
    assert "with 95% intervals" in printed and "%d%m%Y" in printed and "%%" not in printed


@pytest.mark.parametrize(
    ("line", "status", "absent"),
    [("predict --help", 0, "numpy"), ("topics nowhere.csv -k 2 --out results", 1, "jax")],
)
def test_help_and_bad_input_wait_for_no_heavy_import(tmp_path, line, status, absent):
    command = [sys.executable, "-X", "importtime", "-m", "cotopic", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert done.returncode == status and "argparse" in imported and absent not in imported
