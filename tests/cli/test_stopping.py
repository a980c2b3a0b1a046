"""A command that is stopped goes on from what it had done."""

import errno

import pytest

from cotopic.inference._driver import Driver
from cotopic.runtime import ResultsFolder, _checkpoint
from cotopic.workflows import _run
from tests.cli.survey import TOPICS, on_survey as on_survey, run, survey as survey


@pytest.mark.exhaustive
def test_a_long_fit_outlasts_a_full_disk(on_survey, survey, tmp_path, monkeypatch):
    def full(*args, **more):
        raise OSError(errno.ENOSPC, "No space left on device", "report.html")

    expected = on_survey(TOPICS)
    with monkeypatch.context() as patch:
        patch.setattr(_run, "WORTH_KEEPING", -1)
        patch.setattr(ResultsFolder, "commit", full)
        assert "Make room" in run(*TOPICS.split(), survey, out=tmp_path, status=1).printed
    result = run(*TOPICS.split(), survey, out=tmp_path)
    assert "Fitting" not in result.printed and result.page == expected.page
    assert not list(tmp_path.glob("*checkpoint*"))


def test_a_command_that_was_stopped_goes_on_from_its_checkpoint(on_survey, survey, tmp_path, monkeypatch):
    epoch, epochs = Driver.stage, []

    def stopping_once(*args):
        epochs.append(len(args[1].history))
        if len(epochs) == 6:
            raise KeyboardInterrupt
        return epoch(*args)

    expected = on_survey(TOPICS)
    monkeypatch.setattr(_checkpoint, "_EVERY", 0)
    monkeypatch.setattr(Driver, "stage", stopping_once)
    assert "Run the same command" in run(*TOPICS.split(), survey, out=tmp_path, status=130).printed
    run(*TOPICS.split(), survey, out=tmp_path)
    assert epochs[6] > 0
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        file.name: file.read_bytes() for file in expected.out.iterdir()
    }
