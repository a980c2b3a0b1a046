"""A sample of the documents that a model was fitted on, against which `--model` finds the novel rows.

Word counts say much of what a short text says, and a model's file is passed around. So the sample is a file
of its own, and stays in the folder that holds the texts anyway.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cotopic.cli._results import SAMPLE, notes_in
from cotopic.corpus import Corpus
from cotopic.runtime import Container, Content

MOST_SAMPLED = 5000  # documents

_FILE = Container("sample of documents", "cotopic sample", format=1)
_PARTS = ("data", "indices", "indptr")


class Sample(NamedTuple):
    """The counts and vectors of `some` fitted documents, and the identities of all that were `fitted`."""

    some: Corpus
    fitted: np.ndarray


def as_file(
    rng: np.random.Generator, corpus: Corpus, documents: np.ndarray, rows: np.ndarray, request: str
) -> Content:
    """Return the file for a model that was fitted on these `rows`. `request` ties it to that model."""
    some = rng.permutation(rows)[:MOST_SAMPLED]
    counts = corpus.counts[some]
    arrays = {"fitted": documents[rows], **{name: getattr(counts, name) for name in _PARTS}}
    if corpus.vectors is not None:
        arrays["vectors"] = corpus.vectors[some]
    return _FILE.pack(arrays, {"request": request})


def beside(model_file: Path, corpus: Corpus) -> Sample | None:
    """Return the sample that was written with this model, or None. `corpus` is in the model's columns."""
    try:
        mapped, about = _FILE.open(model_file.with_name(SAMPLE))
    except (OSError, ValueError):
        return None
    if about["request"] != notes_in(model_file).get("request"):
        return None
    arrays = {name: array.copy() for name, array in mapped.items()}
    shape = len(arrays["indptr"]) - 1, corpus.shape[1]
    counts = sparse.csr_array(tuple(arrays[name] for name in _PARTS), shape)
    vectors = None if corpus.vectors is None else arrays.get("vectors")
    return Sample(Corpus(counts, corpus.vocabulary, vectors=vectors), arrays["fitted"])
