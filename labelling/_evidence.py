"""Second opinions on a document's class, drawn from the whole collection once it has been labelled."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse, special
from sklearn.preprocessing import normalize

from cotopic.corpus import indicator, unit
from cotopic.runtime import Points, saved

Chances = Float[np.ndarray, "docs classes"]

SENTENCE_SHARPNESS, WORD_SHARPNESS = 14.0, 8.0
RELABELLINGS = 5
FADING = 3  # The words' own classes count for 1 / (1 + words ** FADING): a half, a ninth, and soon nothing.


@saved("ClassCentroids")
class ClassCentroids(NamedTuple):
    """The middle of each class, which a document at the edge of its neighbourhood may be nearer to.

    Sure members count for more. The two opinions are pooled in logarithms. Centroids mean nothing if the
    classes do not follow the embedding, so their weight is at most a half, and falls with the skill at
    predicting held-out answers.
    """

    features: sparse.csr_array  # classes x features, scaled by their sharpness
    sentences: Float[np.ndarray, "classes components"]  # likewise
    weight: float

    @classmethod
    def fit(cls, collection: Points, chances: Chances, skill: float) -> Self:
        revised = chances = chances.astype(np.float32).clip(1e-30)
        for _ in range(RELABELLINGS):
            members = indicator(revised.argmax(axis=1), chances.shape[1]).T.astype(np.float32)
            members = members * revised.max(axis=1) ** 2
            features = normalize(members @ collection.features)
            sentences = unit(members @ collection.sentences)
            centroids = cls(WORD_SHARPNESS * features, SENTENCE_SHARPNESS * sentences, skill / 2)
            revised = centroids.revise(collection, chances)
        return centroids

    def revise(self, documents: Points, chances: Chances) -> Chances:
        scores = (documents.features @ self.features.T).toarray() + documents.sentences @ self.sentences.T
        pooled = special.softmax((1 - self.weight) * np.log(chances) + self.weight * scores, axis=1)
        return pooled * chances.sum(axis=1, keepdims=True)


@saved("WordClasses")
class WordClasses(NamedTuple):
    """The classes of all the documents that have each word.

    A document of one word has only its like for neighbours, which agree by construction. It should be no
    surer than that word is.
    """

    shares: sparse.csr_array  # features x classes
    weight: float  # the length of the words' part in a document's vector
    fading: float

    @classmethod
    def fit(cls, collection: Points, chances: Chances, sentence_share: float) -> Self:
        classes = indicator(chances.argmax(axis=1), chances.shape[1]) * chances.max(axis=1, keepdims=True)
        having = normalize((collection.features.T > 0).astype(np.float32), "l1")
        return cls(sparse.csr_array(having @ classes, dtype=np.float32), (1 - sentence_share) ** 0.5, FADING)

    def revise(self, documents: Points, chances: Chances) -> Chances:
        n_words = np.diff(documents.features.indptr)[:, None].astype(float)
        by_words = (normalize(documents.features, "l1") @ self.shares).toarray()
        return chances + self.weight * (n_words > 0) / (1 + n_words**self.fading) * (by_words - chances)
