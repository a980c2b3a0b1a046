import re

from cotopic.cli import main

SUBJECTS = [{"test", "hypothesis"}, {"filter", "frequency"}, {"matrix"}, {"spline"}]


def test_the_demo_runs_all_three_engines_on_real_text(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    shares = {name: int(share) for name, share in re.findall(r"(?m)^(\S.*): (\d+)%", printed)}
    # The largest subpackage holds about a quarter. Scores near 100% would mean that the labels had leaked.
    assert 80 <= shares["sLDA's held-out accuracy"] <= 97
    assert 70 <= shares["MDC's purity"] <= 92 and 65 <= shares["Clustered prediction"] <= 92

    topics = [set(words.split()) for words in re.findall(r"(?m)^  topic \d+ +\d+%  (.*)", printed)]
    assert len(topics) == 16 and len(set().union(*topics)) > 100
    assert all(any(subject <= topic for topic in topics) for subject in SUBJECTS)
    assert {"documents.csv", "model.safetensors", "report.html"} <= {file.name for file in tmp_path.iterdir()}
