import re

from cotopic.cli import main


def test_the_demo_runs_all_three_engines_on_real_text(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    shares = {name: int(share) for name, share in re.findall(r"(?m)^(\S.*): (\d+)%", capsys.readouterr().out)}
    assert shares["sLDA's held-out accuracy"] >= 85  # The largest subpackage holds about 28%.
    assert shares["MDC's purity"] >= 70 and shares["Clustered prediction"] >= 65
    assert {file.name for file in tmp_path.iterdir()} == {"documents.csv", "model.safetensors", "report.html"}
