"""How the files of earlier releases become today's objects.

A migration takes one object's name and state, whose own members are already migrated, and returns those of
the next format. It states every constant that it needs: today's defaults may be tuned, and an old file must
go on predicting what it did. The name "dict" leaves the state as it is, for the enclosing object to take in.
"""

import json
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cotopic import _earlier_clusters as earlier_clusters
from cotopic._earlier_labellers import EarlierClassModel
from cotopic.corpus import CONTENT, Corpus, as_formerly_read, identities, locate, with_vectors
from cotopic.runtime import SAVED, warn

State = dict[str, Any]
Migration = Callable[[str, State], tuple[str, State]]


def migration_from(number: int) -> Migration:
    """Every migration from that format on, as one."""

    def migrate(name: str, state: State) -> tuple[str, State]:
        for step in _STEPS[number - 1 :]:
            name, state = step(name, state)
        return name, state

    return migrate


def arrays_of_format_1(file: Path, header: dict[str, Any]) -> dict[str, np.ndarray]:
    """Its checksum was in its header."""
    arrays = safetensors.numpy.load_file(file)
    layout = {name: (arrays[name].dtype.name, arrays[name].shape) for name in sorted(arrays)}
    checksum = zlib.crc32(json.dumps([header["model"], layout]).encode())
    for name in layout:
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    if checksum != header["checksum"]:
        raise ValueError("it is damaged: its contents do not match their checksum")
    return arrays


def is_identified_as_today(learner: Any) -> bool:
    """A labeller of 0.1 has no identities, and those of 0.2 have two columns. `update` replaces them."""
    return learner.identities is not None and learner.identities.shape[1] > 2


def locate_earlier(learner: Any, corpus: Corpus, columns: Corpus | None) -> np.ndarray:
    """Return the row in `corpus` of each document of a labeller from 0.1 or 0.2, or -1.

    A document is sought by the text that those releases read, and then by today's.
    """
    rows = np.full(learner.answers.n_docs, -1)
    for reading in (as_formerly_read(corpus), corpus):
        if reading is not None:
            is_of_0_1 = learner.identities is None
            found = (
                _locate_in_0_1(learner, reading, columns) if is_of_0_1 else _locate_in_0_2(learner, reading)
            )
            rows = np.where((rows < 0) & ~np.isin(found, rows), found, rows)
    return rows


def warn_of_lost_answers(learner: Any, rows: np.ndarray) -> None:
    """Bare texts do not say what an earlier release read in their place, so a document may only seem gone."""
    if not is_identified_as_today(learner) and (n_lost := np.sum(rows[learner.answers.given()[0]] < 0)):
        warn(
            f"{n_lost:,} answer(s) are dropped, since X lacks their documents. If those are there, but this "
            "version reads their texts differently, load the labeller again and update it with the corpus "
            "that read_corpus returns."
        )


def reidentify(labeller: Any, documents: np.ndarray) -> None:
    """Give a labeller the identities that its documents have now that their texts are read differently."""
    labeller._learner.identities = documents


def _locate_in_0_2(learner: Any, corpus: Corpus) -> np.ndarray:
    """Its identities are of counts that may have been pruned."""
    if corpus.texts is None:
        corpus = Corpus(corpus.counts, corpus.vocabulary, ids=corpus.ids, vectors=corpus.vectors)
    return locate(learner.identities, identities(corpus))


def _locate_in_0_1(learner: Any, corpus: Corpus, columns: Corpus | None) -> np.ndarray:
    """It knows only a document's words. Those that share theirs are lost, unless no row has moved."""
    words = corpus if columns is None else corpus.like(with_vectors(columns, None))
    tables = [words.counts, *(words.views[name].counts for name in learner.views)]
    features = learner.embedding.features, learner.embedding.weighting.apply(tables)
    ours, theirs = (identities(Corpus(each > 0))[:, [CONTENT]] for each in features)
    if np.array_equal(ours, theirs[: len(ours)]):
        return np.arange(len(ours))
    tallies = [np.unique(digests, return_counts=True) for digests in (ours, theirs)]
    shared = np.concatenate([digests[times > 1] for digests, times in tallies])
    return np.where(np.isin(ours[:, 0], shared), -1, locate(ours, theirs))


def _embedding(old: State) -> tuple[str, State]:
    kept = {"weighting": old["weighting"], "features": old["features"]}
    constants = {"search": SAVED["NeighbourSearch"](n=10, n_terms=32), "link_power": 2}
    return "Embedding", kept | constants | {"landmarks": old["anchors"], "vectors": old["places"]}


def _answers(old: State) -> tuple[str, State]:
    """Its audits were simple random samples."""
    audited = old.pop("audited")
    return "Answers", old | {
        "weights": audited * float(old["n_docs"]),
        "waves": np.zeros(len(audited), np.int32),
    }


def _labeller(old: State) -> tuple[str, State]:
    """It held the procedure's state itself."""
    if "_answers" in old:
        learner = old["_learner"] = object.__new__(SAVED["ActiveLearner"])
        vars(learner).update(
            {name: old.pop(f"_{name}") for name in ("seed", "views", "answers", "centres", "clusters")},
            embedding=old.pop("_atlas"),
            uncertainty=old.pop("_doubt"),
            model=old.pop("_labelling", None),
            similarity=SAVED["Kernel"](words=0.5, neighbourhood=1.0, sharpness=4.0),
            identities=None,
        )
        learner.themes = SAVED["Themes"].none(n_docs := learner.answers.n_docs)
        learner.waves = np.zeros(n_docs, np.int32)
    return "ClusterLabeller", old


def _state(old: State) -> tuple[str, State]:
    """It held a site's counts with the first and the last axis swapped. Now the last comes first."""
    counts = {name: np.moveaxis(np.swapaxes(held, 0, -1), -1, 0) for name, held in old["counts"].items()}
    return "State", old | {"counts": counts}


_CHANGED_SINCE_1: dict[str, Callable[[State], tuple[str, State]]] = {
    "Answers": _answers,
    "Atlas": _embedding,
    "Belief": lambda old: ("Gaussian", old),
    "ClassSpreader": lambda old: ("ClassSpreader", old | {"least_score": 0.01}),
    "ClusterLabeller": _labeller,
    "Labelling": lambda old: ("LabelModel", old),
    "Located": lambda old: ("Points", {"features": old["features"], "vectors": old["places"]}),
    "NumberSpreader": lambda old: ("NumberSpreader", old | {"margin": 0.5}),
    "Posterior": lambda old: ("Posterior", old | {"_reports_plug_in": old["_guide"] == "collapsed"}),
    "Process": lambda old: ("Process", old | {"sharpness": 3.0}),
    "Sites": lambda old: ("Sites", {name.replace("dirichlet", "conjugate"): old[name] for name in old}),
    "State": _state,
    "Tokeniser": lambda old: ("Tokeniser" if old["pattern"] else "AlphanumericTokeniser", old),
    "Weighting": lambda old: ("Weighting", {"idf": old["rarity"], "view_length": 0.5}),
}


def _from_format_1(path: str, state: State) -> tuple[str, State]:
    """It named a definition by its module."""
    name = path.rpartition(".")[2] if path.startswith("cotopic.") else path
    return _CHANGED_SINCE_1[name](state) if name in _CHANGED_SINCE_1 else (name, state)


def _posterior_of_2(old: State) -> State:
    """The topics of two programs had other default priors."""
    for program, prior in {"stm": 0.01, "labeled_lda": 0.05}.items():
        if getattr(model := old["model"], "func", None) is SAVED[program]:
            return old | {"model": partial(model, **{"topic_word_prior": prior} | model.keywords)}
    return old


def _without(names: set[str], old: State) -> State:
    return {name: value for name, value in old.items() if name not in names}


def _labeller_of_2(old: State) -> State:
    """It had no codebook."""
    if "_learner" in old:
        learner = old["_learner"]
        learner.codebooks, learner.misfits = [], SAVED["Themes"].none(learner.answers.n_docs)
    return old | {"_parts": []}


def _embedding_of_2(old: State) -> tuple[str, State]:
    has_share = old.get("projection") is not None and old["projection"].share > 0
    return "EmbeddingOf0.2" if has_share else "Embedding", old


_RENAMED_SINCE_2: dict[str, Callable[[State], tuple[str, State]]] = {
    "ClassCentroids": lambda old: ("dict", old),
    "ClassSpreader": lambda old: ("ClassModelOf0.2", _without(old.keys() - EarlierClassModel._fields, old)),
    "Embedding": _embedding_of_2,
    "Neighbour": lambda old: ("dict", old),
    "NumberSpreader": lambda old: ("NumberModel", old),
    "Pieces": lambda old: ("dict", old),
    "Similarity": lambda old: (
        "Kernel",
        {"words": old["word_weight"], "neighbourhood": 1.0, "sharpness": old["sharpness"]},
    ),
    "WordClasses": lambda old: ("dict", old),
}
_CHANGED_SINCE_2: dict[str, Callable[[State], State]] = {
    "ActiveLearner": partial(_without, {"reads_collection", "stratifies"}),
    "Answers": lambda old: _without({"numeric"}, old) | {"kind": "number" if old["numeric"] else "class"},
    "Batch": lambda old: _without({"blocks"}, old) | {"rows": np.zeros(1, np.int32)},
    "Centroids": earlier_clusters.centroids,
    "ClusterLabeller": _labeller_of_2,
    "Clusters": lambda old: _without({"voices"}, old) | {"weights": old["voices"]},
    "Curation": lambda old: old | {"parents": {}},
    "LabelModel": lambda old: _without({"spreader"}, old) | {"predictor": old["spreader"]},
    "MDC": earlier_clusters.estimator,
    "Posterior": _posterior_of_2,
    "SLDAClassifier": lambda old: old | {"temperature_": 1.0},
    "Solution": earlier_clusters.solution,
    "Step": earlier_clusters.step,
}


def _from_format_2(name: str, state: State) -> tuple[str, State]:
    if name in _RENAMED_SINCE_2:
        return _RENAMED_SINCE_2[name](state)
    return name, _CHANGED_SINCE_2[name](state) if name in _CHANGED_SINCE_2 else state


_STEPS: list[Migration] = [_from_format_1, _from_format_2]
