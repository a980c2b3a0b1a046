"""Whether the mean confidence of `cotopic predict` is the share of its predictions that are right.

Each job labels a few of 1,000 random queries of banking77 and predicts the rest. With "random" labels, every
query has one of three classes drawn by chance. The held-out accuracy's interval should hold the truth too.
"""

import re
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

import cotopic
from cotopic import cli
from experiments._harness import Row, Run, grid, shuffled


def confidence(labels: str, n_labels: int, n_documents: int, seed: int) -> Row:
    corpus = shuffled(cotopic.datasets.load_texts("banking77"), seed)[:n_documents]
    drawn = np.random.default_rng(seed).choice(["red", "green", "blue"], n_documents)
    rows = pd.DataFrame({"text": list(corpus.texts), "truth": drawn if labels == "random" else corpus.labels})
    with tempfile.TemporaryDirectory() as name, redirect_stdout(said := StringIO()), redirect_stderr(said):
        file, out = Path(name, "queries.csv"), Path(name, "results")
        rows.assign(truth=rows.truth[:n_labels]).to_csv(file, index=False)
        if cli.main(["predict", str(file), "--label", "truth", "--seed", str(seed), "--out", str(out)]):
            raise RuntimeError(said.getvalue())
        found = pd.read_csv(out / "documents.csv")[n_labels:]
    accuracy = np.mean(found.prediction.str.casefold() == rows.truth[n_labels:].str.casefold())
    low, high = map(int, re.findall(r"95% interval (\d+)% to (\d+)%", said.getvalue())[0])
    return {
        "accuracy": accuracy,
        "confidence": found.confidence.mean(),
        "absolute gap": abs(found.confidence.mean() - accuracy),
        "interval holds the accuracy": float(low <= round(100 * accuracy) <= high),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("predict_confidence", __doc__, argv)
    sizes = {"n_documents": [300 if run.quick else 1000], "seed": range(20, 21 if run.quick else 30)}
    jobs = grid(labels=["intents"], n_labels=[60], **sizes) + grid(labels=["random"], n_labels=[150], **sizes)
    rows = run.jobs(confidence, jobs).drop(columns="n_documents")
    run.table("seeds", rows)
    run.table("means", rows.drop(columns="seed").groupby(["labels", "n_labels"], as_index=False).mean())


if __name__ == "__main__":
    main()
