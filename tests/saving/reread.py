"""Labellers of texts that 0.1 and 0.2 read otherwise than today: HTML in cells, and undeclared UTF-8.

`python -m tests.saving.reread FOLDER` saves them with the installed release.
"""

import sys
import tempfile
from pathlib import Path

import cotopic
from tests.saving.released import documents

N = 30
SOURCES = ["a.csv", "a.mbox"]


def write_source(file, rows):
    """Two documents in three are read otherwise. Their ids are their places, which tell nothing."""
    if file.suffix == ".csv":
        head, plain, other = "text\n", "{}\n", "<div><span>{}</span> th&eacute;</div>\n"
    else:
        headers = "From a Mon Jan  5 10:00:00 2026\nFrom: ann@example.org\nSubject: note\n\n"
        head, plain, other = "", headers + "{}\n\n", headers + "{} thé\n\n"
    texts = documents().texts
    entries = ((other if row % 3 else plain).format(texts[row].replace("café", "coins")) for row in rows)
    file.write_text(head + "".join(entries), encoding="utf-8")
    return file


if __name__ == "__main__":
    for name in SOURCES:
        with tempfile.TemporaryDirectory() as folder:
            corpus = cotopic.read_corpus(write_source(Path(folder, name), range(N)), min_count=1)
        labeller = cotopic.ClusterLabeller(9, random_state=0).fit(corpus)
        labeller.spread(documents().labels[labeller.queries_])
        cotopic.save(labeller, Path(sys.argv[1], f"reread-{name}.safetensors"))
