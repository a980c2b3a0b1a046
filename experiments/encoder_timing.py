"""The encoder's speed against sentence-transformers, with the same model and texts, in the same run.

Each side runs in a new process, and is timed after it has loaded its model and embedded one text. The texts
are short enough that both sides read them whole. Needs `sentence-transformers`.
"""

import time
from typing import Any

import numpy as np

from cotopic.corpus import MINILM, Encoder
from experiments import short_texts
from experiments._harness import Row, Run, grid, measure

OURS, THEIRS = "cotopic", "sentence-transformers"
TEXTS = {"banking77": 2000, "agnews": 400}


def embed(tool: str, texts: list[str]) -> tuple[np.ndarray, float]:
    encoder: Any
    if tool == OURS:
        encoder = Encoder.named(MINILM)
    else:
        from sentence_transformers import SentenceTransformer

        encoder = SentenceTransformer(MINILM, device="cpu")
    encoder.encode(texts[:1])
    start = time.perf_counter()
    return encoder.encode(texts), time.perf_counter() - start


def timing(quick: bool, corpus: str) -> list[Row]:
    texts = list(short_texts.load(corpus, vectors=False)[: 20 if quick else TEXTS[corpus]].texts or ())
    runs = {tool: measure(embed, tool, texts) for tool in (OURS, THEIRS)}
    cosine = np.sum(runs[OURS].result[0] * runs[THEIRS].result[0], axis=1).min()
    return [
        {
            "tool": tool,
            "texts a second": len(texts) / run.result[1],
            "seconds to start": run.seconds - run.result[1],
            "peak GB": run.peak_gb,
            "least cosine": float(cosine),
        }
        for tool, run in runs.items()
    ]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("encoder_timing", __doc__, argv)
    rows = run.jobs(timing, grid(quick=[run.quick], corpus=list(TEXTS)[: 1 if run.quick else None]))
    run.table("timing", rows.drop(columns="quick"))


if __name__ == "__main__":
    main()
