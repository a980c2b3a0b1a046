"""A model that was fitted earlier, with what its run noted and a sample of the documents of its fit.

Novel rows are found against that sample. Word counts say much of what a short text says, and a model's file
is passed around. So the sample is a file of its own, and stays in the folder that holds the texts anyway.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

import cotopic
from cotopic.corpus import Corpus
from cotopic.runtime import Container, Content
from cotopic.workflows._interface import bare
from cotopic.workflows._options import NOUNS

SAMPLE = ".cotopic-sample"
MOST_SAMPLED = 5000  # documents. A theme that has a thousandth of a collection still has about five of them.

_FILE = Container("sample of documents", "cotopic sample", format=1)
_PARTS = ("data", "indices", "indptr")


class Sample(NamedTuple):
    """The counts and vectors of `some` fitted documents, and the identities of all that were `fitted`."""

    some: Corpus
    fitted: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, corpus: Corpus, documents: np.ndarray, rows: np.ndarray) -> Self:
        """Return the sample for a model that was fitted on these `rows`."""
        some = rng.permutation(rows)[:MOST_SAMPLED]
        vectors = None if corpus.vectors is None else corpus.vectors[some]
        return cls(Corpus(corpus.counts[some], corpus.vocabulary, vectors=vectors), documents[rows])

    @classmethod
    def read(cls, file: Path, request: str | None, corpus: Corpus) -> Self | None:
        """Return the sample that this `request` wrote, or None. `corpus` is in the model's columns."""
        try:
            mapped, about = _FILE.open(file)
        except (OSError, ValueError):
            return None
        if about["request"] != request:
            return None
        arrays = {name: array.copy() for name, array in mapped.items()}
        shape = len(arrays["indptr"]) - 1, corpus.shape[1]
        counts = sparse.csr_array(tuple(arrays[name] for name in _PARTS), shape)
        vectors = None if corpus.vectors is None else arrays.get("vectors")
        return cls(Corpus(counts, corpus.vocabulary, vectors=vectors), arrays["fitted"])

    def as_file(self, request: str) -> Content:
        """Return the file, which `request` ties to its model."""
        counts, vectors = self.some.counts, self.some.vectors
        arrays = dict(zip(_PARTS, (counts.data, counts.indices, counts.indptr), strict=True))
        arrays |= {"fitted": self.fitted} | ({} if vectors is None else {"vectors": vectors})
        return _FILE.pack(arrays, {"request": request})


@dataclass(frozen=True, eq=False)
class Saved:
    """A fitted model, with any edits, from its `file` or from memory."""

    model: Any
    notes: dict[str, Any] = field(default_factory=dict)
    file: Path | None = None
    sample: Sample | None = None

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls(cotopic.load(file), notes_in(file), file)

    @property
    def fitted(self) -> Any:
        """The estimator beneath any edits."""
        is_curated = isinstance(self.model, cotopic.CuratedTopics | cotopic.CuratedClusters)
        return self.model.fitted if is_curated else self.model

    def check_suits(self, command: str) -> None:
        supervised = cotopic.SLDARegressor | cotopic.SLDAClassifier | cotopic.TopicSVM
        kinds = {
            "topics": cotopic.LDA | cotopic.STM | supervised,
            "cluster": cotopic.MDC,
            "predict": supervised | cotopic.ClusteredPredictor,
            "label": cotopic.ClusterLabeller,
        }
        suited = [
            other
            for other, kind in kinds.items()
            if isinstance(self.fitted if other in NOUNS else self.model, kind)
        ]
        if command not in suited:
            given = bare("model") + " is" if self.file is None else f"{str(self.file)!r} holds"
            advice = f": use {' or '.join(f'`cotopic {other}`' for other in suited)}" if suited else ""
            raise ValueError(
                f"{given} a model of the kind {type(self.model).__name__}, "
                f"which `cotopic {command}` cannot apply{advice}."
            )

    def sample_for(self, corpus: Corpus) -> Sample | None:
        """Return the sample of the fit, if it is at hand. `corpus` is in the model's columns."""
        if self.file is None:
            return self.sample
        return Sample.read(self.file.with_name(SAMPLE), self.notes.get("request"), corpus)


def notes_in(model_file: Path) -> dict[str, Any]:
    """Return what the run that wrote this model left for later runs; nothing if there is no such model."""
    with suppress(OSError, ValueError):
        return cotopic.notes_in(model_file) if model_file.is_file() else {}
    return {}
