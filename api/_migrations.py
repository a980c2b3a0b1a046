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

from cotopic._stored import Migration, State
from cotopic.corpus import CONTENT, Corpus, identities, locate, with_vectors
from cotopic.runtime import SAVED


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


def as_identified(known: np.ndarray, corpus: Corpus) -> Corpus:
    """Return the corpus as it was when a labeller took its `known` identities.

    Those of 0.2 have two columns, and are of counts that may have been pruned. They cannot be migrated
    without the documents, so the next `update` replaces them.
    """
    if known.shape[1] > 2 or corpus.texts is not None:
        return corpus
    return Corpus(corpus.counts, corpus.vocabulary, ids=corpus.ids, vectors=corpus.vectors)


def reidentify(labeller: Any, documents: np.ndarray) -> None:
    """Give a labeller the identities that its documents have now that their texts are read differently."""
    labeller._learner.identities = documents


def locate_in_0_1(learner: Any, corpus: Corpus, columns: Corpus | None) -> np.ndarray:
    """Return the row in `corpus` of each document of a labeller from 0.1, or -1.

    It knows only which words each document has. Those that share theirs are lost, unless no row has moved.
    """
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
            similarity=SAVED["Similarity"](sharpness=4.0, word_weight=0.5),
            reads_collection=False,
            stratifies=False,
            identities=None,
        )
        learner.themes = SAVED["Themes"].none(n_docs := learner.answers.n_docs)
        learner.waves = np.zeros(n_docs, np.int32)
    return "ClusterLabeller", old


def _state(old: State) -> tuple[str, State]:
    """It held a site's counts with the first and the last axis swapped. Now the last comes first."""
    counts = {name: np.moveaxis(np.swapaxes(held, 0, -1), -1, 0) for name, held in old["counts"].items()}
    return "State", old | {"counts": counts}


def _mdc(old: State) -> tuple[str, State]:
    """It kept no pieces of its clusters."""
    if "labels_" in old:
        old["_pieces"] = SAVED["Pieces"](labels=old["labels_"], merges=np.zeros((0, 2), int))
    return "MDC", old


_CHANGED: dict[str, Callable[[State], tuple[str, State]]] = {
    "Answers": _answers,
    "Atlas": _embedding,
    "Belief": lambda old: ("Gaussian", old),
    "ClassSpreader": lambda old: ("ClassSpreader", old | {"least_score": 0.01}),
    "ClusterLabeller": _labeller,
    "Labelling": lambda old: ("LabelModel", old),
    "Located": lambda old: ("Points", {"features": old["features"], "vectors": old["places"]}),
    "MDC": _mdc,
    "NumberSpreader": lambda old: ("NumberSpreader", old | {"margin": 0.5}),
    "Posterior": lambda old: ("Posterior", old | {"_reports_plug_in": old["_guide"] == "collapsed"}),
    "Process": lambda old: ("Process", old | {"sharpness": 3.0}),
    "Sites": lambda old: ("Sites", {name.replace("dirichlet", "conjugate"): old[name] for name in old}),
    "State": _state,
    "Tokeniser": lambda old: ("Tokeniser" if old["pattern"] else "AlphanumericTokeniser", old),
    "Weighting": lambda old: ("Weighting", {"idf": old["rarity"], "view_length": 0.5}),
}


def _from_format_1(path: str, state: State) -> tuple[str, State]:
    """It named a definition by its module. Those whose name or state has since changed are in `_CHANGED`."""
    name = path.rpartition(".")[2] if path.startswith("cotopic.") else path
    return _CHANGED[name](state) if name in _CHANGED else (name, state)


def _from_format_2(name: str, state: State) -> tuple[str, State]:
    """Two programs had other default priors, and a batch had blocks in place of row numbers."""
    if name == "Batch":
        del state["blocks"]
        state["rows"] = np.zeros(1, np.int32)
    for program, prior in {"stm": 0.01, "labeled_lda": 0.05}.items():
        if name == "Posterior" and getattr(model := state["model"], "func", None) is SAVED[program]:
            state["model"] = partial(model, **{"topic_word_prior": prior} | model.keywords)
    return name, state


_STEPS: list[Migration] = [_from_format_1, _from_format_2]
