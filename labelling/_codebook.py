"""A codebook: what the classes' names, descriptions and examples say before there is any answer."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, special

from cotopic.corpus import (
    NONE,
    Corpus,
    View,
    indicator,
    is_filled,
    is_none,
    listing,
    spelling,
    unit,
    with_vectors,
)
from cotopic.labelling._features import has_content
from cotopic.labelling._prototypes import BACKGROUND, Prototypes, Similarity
from cotopic.runtime import Kernel, Points, saved

# With no regression beside them, these prototypes need the whole score, and mostly the embedding. A weight of
# 1.2, or a share of 0.9, costs 0.01 on clinc150.
SIMILARITY = Similarity(weight=2.2, embedding_share=0.7)
ITERATIONS = 4  # Eight do no better: the prototypes only drift from their names.
NAME_WEIGHT = 0.5  # in its prototype, beside the centroid's 1. At 0.3, banking77 loses 0.01.
# A document's nearest name is all but a hard choice. Only names that hardly differ, such as "class 7" and
# "class 8", are left undecided at this inverse temperature of their cosines.
NEAREST_NAME = 65.0
# Two labellings of accuracy p that erred independently would agree p**2 of the time: a power of 1/2.
# These two share most of their errors, so the power is near 1.
AGREEMENT_POWER = 0.9
PRIOR_ANSWERS = 3  # that the names' estimated accuracy counts for, beside their real accuracy on the answers


@saved("Codebook")
class Codebook(NamedTuple):
    """The classes in sorted order, and where they lie among the documents.

    Attributes:
        classes: One that has several parts is repeated, and each part has its own name and prototype.
        names: The embedding of each class's texts. It is zero if they say nothing that the collection knows.
        prototypes: Those that self-training finds from the names alone, and last the background's.
        accuracy: That of the nearest prototype, as estimated from how often the nearest name agrees with it.
    """

    classes: np.ndarray
    names: Points
    prototypes: Prototypes
    accuracy: float

    @classmethod
    def fit(
        cls,
        collection: Points,
        vector_share: float,
        classes: np.ndarray,
        names: Points,
        contrasts: np.ndarray,
    ) -> Self:
        """Return the codebook with the prototypes that its names find in the collection.

        `contrasts` are how far each name's sentence vector is from the others', where a document's is 1.
        """
        padded = names.combined(np.eye(len(classes) + 1, len(classes)))
        prototypes = Prototypes.fit(
            collection,
            vector_share,
            SIMILARITY,
            start=Kernel(region=1.0).table(collection, padded),
            regression=0.0,
            prior=has_content(padded).astype(float),
            answers=np.full(len(collection.vectors), -1),
            names=padded.combined(NAME_WEIGHT * np.eye(len(classes) + 1)),
            background=len(classes),
            n_iterations=ITERATIONS,
        )
        literal = names if names.sentences is None else names._replace(sentences=contrasts * names.sentences)
        cosines = Kernel(words=1 - vector_share, sentences=vector_share).table(collection, literal)
        nearest = special.softmax(NEAREST_NAME * cosines, axis=1)
        labels = prototypes.scores(collection)[:, :-1].argmax(axis=1)
        agreement = float(nearest[np.arange(len(labels)), labels].mean())
        return cls(classes, names, prototypes, agreement**AGREEMENT_POWER)

    def misfit(self, documents: Points, answered: Points) -> Float[np.ndarray, " docs"]:
        """Return how far each document lies from every name and answer, up to 1; or 0 if it is near enough.

        The prototypes would not do, since they drift toward the documents of a class that the codebook lacks.
        """
        _, nearest = Kernel(region=1.0).nearest(documents, self.names.followed_by(answered), 1)
        similarity, is_placed = nearest[:, 0].clip(0), has_content(documents)
        typical = float(np.median(similarity[is_placed])) if is_placed.any() else 0.0
        is_far = is_placed & (similarity < BACKGROUND * typical)
        return np.where(is_far, 1 - similarity / (typical or 1), 0)

    def parts_of(
        self, known: Points, is_own: Bool[np.ndarray, "answers parts"]
    ) -> Int[np.ndarray, " answers"]:
        """Return the nearest of each answer's own parts, or -1. A blank part stands for the background."""
        scores = self.prototypes.scores(known)
        scores = np.where(has_content(self.names), scores[:, :-1], scores[:, -1:])
        return np.where(is_own.any(axis=1), np.where(is_own, scores, -np.inf).argmax(axis=1), -1)

    def trust(self, known: Points, answers: np.ndarray) -> Float[np.ndarray, " classes"]:
        """Return each name's weight as evidence: the names' accuracy, from 0 for chance to 1 for no error."""
        guesses = self.classes[self.prototypes.scores(known)[:, :-1].argmax(axis=1)]
        right = (guesses == answers)[np.isin(answers, self.classes)] if len(answers) else np.zeros(0)
        accuracy = (right.sum() + PRIOR_ANSWERS * self.accuracy) / (len(right) + PRIOR_ANSWERS)
        chance = 1 / max(len(self.classes), 2)
        return np.clip((accuracy - chance) / (1 - chance), 1e-3, 1) * has_content(self.names)


def class_texts(classes: Any) -> list[tuple[Any, list[str]]]:
    """Return each class in sorted order, with its texts: its name, and any descriptions and examples.

    `classes` is a list of names, a mapping from a name to a text or a list of texts, or a frame with the
    column "name" and optionally "description" and "example". The class "none" has no texts. A name that
    maps to another mapping has those parts, and is returned once with the texts of each.
    """
    texts: dict[Any, list[str]] = {}
    parts: dict[Any, list[list[str]]] = {}
    if isinstance(classes, Mapping):
        nested = {name: about for name, about in classes.items() if isinstance(about, Mapping)}
        parts = {name: [about for _, about in class_texts(each)] for name, each in nested.items()}
        classes = {**classes, **dict.fromkeys(nested)}
    for name, about in class_entries(classes):
        texts.setdefault(name, [re.sub(r"[_-]+", " ", name)] if isinstance(name, str) else []).extend(about)
    if len({isinstance(name, str) for name in texts}) > 1:
        raise ValueError(f"classes mixes text and numbers: {listing(texts)}.")
    if all(map(is_none, texts)):
        raise ValueError("classes names no class.")
    first: dict[str, Any] = {}
    for name in texts:
        if (other := first.setdefault(spelling(str(name)), name)) != name:
            raise ValueError(f"classes has both {other!r} and {name!r}. Spell a class in one way.")
    parts[NONE] = [[], *parts.get(NONE, [])]
    return [(name, about) for name in sorted(texts) for about in parts.get(name, [texts[name]])]


def class_corpus(texts: list[list[str]], columns: Corpus | None, n_words: int) -> Corpus:
    """Return the summed counts and vectors of each list of texts, in the fit's `columns`.

    After a bare matrix of `n_words` columns, the texts say nothing. Their vectors need the fit's encoder.
    """
    if columns is None:
        return Corpus(sparse.csr_array((len(texts), n_words)))
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    totals, every = indicator(owners, len(texts)).T, [text for about in texts for text in about]
    words = View.from_texts(every or [""], tokeniser=columns.tokeniser, min_count=1)
    each = Corpus(words.counts, words.vocabulary, texts=words.texts, tokeniser=words.tokeniser)
    each = each.like(columns if columns.encoder else with_vectors(columns, None))[: len(every)]
    views = {name: View(totals @ view.counts) for name, view in each.views.items()}
    vectors = None if columns.vectors is None else np.zeros((len(texts), columns.vectors.shape[1]))
    vectors = vectors if each.vectors is None else totals @ unit(each.vectors)
    return Corpus(totals @ each.counts, views=views, vectors=vectors)


def class_entries(classes: Any) -> Iterator[tuple[Any, list[str]]]:
    """Yield each name that `classes` gives, with its descriptions and examples."""
    for name, about in _pairs(classes):
        name = name.item() if isinstance(name, np.generic) else name
        if not isinstance(name, str | int | float) or not is_filled(name):
            raise ValueError(f"classes has the name {name!r:.60}, but a name must be text or a number.")
        if isinstance(about, Mapping):
            raise ValueError(
                f"classes gives {name!r:.60} a mapping. List its parts as classes, and merge them."
            )
        given = about if isinstance(about, list | tuple | np.ndarray) else [about]
        yield NONE if is_none(name) else name, [str(text) for text in given if is_filled(text)]


def _pairs(classes: Any) -> Iterable[tuple[Any, Any]]:
    if hasattr(classes, "columns"):
        if "name" not in classes.columns:
            raise ValueError(f"classes needs the column 'name', but has {listing(classes.columns)}.")
        about = classes.filter(["description", "example"]).to_numpy().tolist()
        return zip(classes["name"].tolist(), about, strict=True)
    if isinstance(classes, Mapping):
        return classes.items()
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        raise TypeError(f"classes must be a list of names, a mapping or a frame, got {classes!r:.60}.")
    return ((name, None) for name in classes)
