"""Choosing the number of topics, by held-out fit, coherence, exclusivity and stability."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cotopic.analysis._groups import matched_cosines
from cotopic.analysis._perplexity import WordModel, known_words
from cotopic.analysis._words import coherence, relevant_words
from cotopic.corpus import column_sums, find_originals

_LADDER = (2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200)  # Each count is about 1.6 times the last.
_MOST_DOCUMENTS = 20_000  # bounds the time of the search, which makes up to 26 fits
_FEWEST_DOCUMENTS = 20  # With fewer, a held-out third has under seven documents.


class Count(NamedTuple):
    """The scores of one number of topics, averaged over two fits.

    Attributes:
        perplexity: On held-out documents, at their estimated proportions. That is quick and ranks the numbers
            well, but on short texts it is higher than a model's own `perplexity`.
        gain: The log likelihood of a held-out word, less that under the words' overall frequencies.
        coherence: The NPMI of each topic's top words.
        exclusivity: How far those words belong to one topic alone, from 0 (shared evenly) to 1.
        stability: The cosine of each topic with its partner in the other fit.
    """

    n_components: int
    perplexity: float
    gain: float
    coherence: float
    exclusivity: float
    stability: float

    @property
    def merit(self) -> float:
        """The product of the four scores. A product needs no weights, and is low if any score is."""
        return max(self.gain, 0) * (1 + self.coherence) / 2 * self.exclusivity * self.stability


def weigh_counts(
    rng: np.random.Generator, counts: sparse.csr_array, fit: Callable[[int, sparse.csr_array], Any]
) -> list[Count]:
    """Return the scores of several numbers of topics, the best first.

    The search raises the number until two in a row do no better, and then tries one on either side of the
    best. `fit` returns a topic model. It is called twice for each number, with different thirds held out.
    """
    rows = rng.permutation(np.flatnonzero(np.diff(counts.indptr)))[:_MOST_DOCUMENTS]
    rows = rows[np.unique(find_originals(counts[rows]))]  # A copy would give a held-out document away.
    if len(rows) < _FEWEST_DOCUMENTS:
        raise ValueError(f"Choosing a number of topics takes {_FEWEST_DOCUMENTS} documents with words.")
    sample, third = counts[np.sort(rows)], rng.permutation(len(rows)) % 3
    splits = [
        (sample[np.flatnonzero(third != held)], sample[np.flatnonzero(third == held)]) for held in (0, 1)
    ]

    def weigh(n_topics: int) -> Count:
        models = [fit(n_topics, seen) for seen, _ in splits]
        measures = np.mean([_measures(model, *split) for model, split in zip(models, splits, strict=True)], 0)
        stability = matched_cosines(*(model.components_ for model in models)).mean()
        return Count(n_topics, *measures.tolist(), float(stability))  # type: ignore[call-arg]

    tried: list[Count] = []
    for n_topics in (n for n in _LADDER if n <= min(len(rows) // 5, counts.shape[1]) or n == 2):
        tried.append(weigh(n_topics))
        if (best := int(np.argmax([count.merit for count in tried]))) < len(tried) - 2:
            break
    around = [count.n_components for count in tried[max(best - 1, 0) : best + 2]]
    tried += map(weigh, sorted({(n + tried[best].n_components) // 2 for n in around} - {*around}))
    return sorted(tried, key=lambda count: -count.merit)


def _measures(model: Any, seen: sparse.csr_array, held: sparse.csr_array) -> list[float]:
    """Return a model's perplexity, gain, coherence and exclusivity."""
    topics, frequencies = model.components_, column_sums(seen)
    words = WordModel.of_mixture(topics, frequencies / frequencies.sum(), model.transform)
    held = known_words(held, frequencies)
    perplexity = words.perplexity(held)
    n = min(10, max(2, int(np.count_nonzero(frequencies)) // len(topics)))
    top = np.stack([relevant_words(topic, frequencies, 0.6, n, among=frequencies > 0) for topic in topics])
    own = np.take_along_axis(topics / topics.sum(axis=0), top, axis=1).mean()
    exclusivity = max(len(topics) * own - 1, 0) / (len(topics) - 1)
    gain = np.log(words.without_groups().perplexity(held) / perplexity)
    return [perplexity, gain, coherence(seen, top).mean(), exclusivity]
