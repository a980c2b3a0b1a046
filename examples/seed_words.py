"""Topics with seed words: name the themes that you expect, and let the other topics find the rest.

python -m examples.seed_words
"""

from functools import partial

import jax.numpy as jnp

from cotopic import LDA, Corpus
from cotopic.datasets import load_cora
from cotopic.models import Batch, lda

SEEDS = [["genetic", "evolutionary"], ["reinforcement", "reward"], ["bayesian", "belief"], ["logic", "rules"]]


def seeded_lda(batch: Batch, n_topics: int, seeds: list[list[int]], strength: float = 100.0) -> None:
    """Topic k behaves as if it had already seen each word of `seeds[k]` `strength` times."""
    prior = jnp.full((n_topics, batch.n_words), 0.01)
    for topic, words in enumerate(seeds):
        prior = prior.at[topic, words].add(strength)
    lda(batch, n_topics, topic_word_prior=prior)


def fit(corpus: Corpus, seeds: list[list[str]], n_topics: int = 12) -> LDA:
    column = {word: place for place, word in enumerate(corpus.vocabulary)}
    model = partial(seeded_lda, seeds=[[column[word] for word in words] for words in seeds])
    return LDA(n_topics, model=model, random_state=0).fit(corpus)


if __name__ == "__main__":
    for topic, words in enumerate(fit(load_cora(), SEEDS).top_words(8)):
        print("seeded" if topic < len(SEEDS) else "free  ", *words)
