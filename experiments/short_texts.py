"""The protocol for experiments with sentence vectors: fixed samples, cached vectors, and ACC.

`python -m experiments.short_texts` fills the cache, which is the folder that `COTOPIC_VECTORS` names, or
else in the user's cache. Needs the extra `cotopic[embeddings]`.
"""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from cotopic import datasets
from cotopic.corpus import MINILM, Corpus, Encoder, with_vectors
from cotopic.runtime import write_atomically

SHORT = ("banking77", "tweets", "stackoverflow", "clinc150", "agnews")
HEADLINE = ("banking77", "stackoverflow", "clinc150")  # These get ten seeds.
LONG = ("sanders-r", "20newsgroups")


def load(name: str, seed: int = 0, *, vectors: bool = True) -> Corpus:
    """One of `LONG`, or a name of `load_texts`. The seed orders the sample, and does not choose it."""
    corpus = _sample(name)
    if vectors:
        assert corpus.texts is not None
        corpus = with_vectors(corpus, embed(list(corpus.texts)), Encoder.named(MINILM))
    return corpus[np.random.default_rng(seed).permutation(len(corpus))]


def accuracy(classes: ArrayLike, clusters: ArrayLike) -> float:
    """ACC: accuracy under the best one-to-one matching of clusters to classes."""
    table = contingency_matrix(classes, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def installed() -> bool:
    return all(find_spec(name) for name in ("huggingface_hub", "onnxruntime", "tokenizers"))


def embed(texts: Sequence[str]) -> np.ndarray:
    """The MiniLM vectors of these texts, computed once."""
    import pooch

    folder = Path(os.environ.get("COTOPIC_VECTORS") or pooch.os_cache("cotopic") / "vectors")
    encoder = Encoder.named(MINILM)
    key = repr([encoder.sha256, encoder.window, encoder.max_windows, *map(str, texts)])
    file = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npy"
    if not file.exists():
        np.save(buffer := BytesIO(), encoder.encode(texts))
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically({file: buffer.getvalue()})
    return np.load(file)


@cache
def _sample(name: str) -> Corpus:
    if name == "sanders-r":
        return datasets.load_enron(name)
    if name == "20newsgroups":
        whole, size = datasets.load_20newsgroups(), 3000
    else:
        whole, size = datasets.load_texts(name), 8000
    return whole[np.random.default_rng(0).permutation(len(whole))[:size]].prune(min_count=4)


if __name__ == "__main__":
    for name in (*SHORT, *LONG):
        print(name, embed(list(_sample(name).texts or ())).shape, flush=True)
