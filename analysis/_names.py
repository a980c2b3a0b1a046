"""Names for topics and clusters, from their top words and the phrases in which their documents use them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain

import numpy as np

from cotopic.corpus import NEGATIONS, PARTICLES, Corpus, function_words, word_runs

Phrase = tuple[str, ...]

_TERMS = 3  # words or phrases in a name
_LONGEST_PHRASE = 3  # words
_SEARCHED, _READ, _CHARACTERS = 20_000, 100, 1_000  # documents in all, texts for each name, and of each text
_FEWEST_USES = 3


def suggested_names(
    words: Mapping[int, Sequence[str]], noun: str, corpus: Corpus | None = None
) -> dict[int, str]:
    """Return a different name for each topic or cluster, such as "exchange rate, currency, abroad".

    A name lists the first of its `words`, without function words and without two forms of one word. Given a
    `corpus` of texts, a word gives way to the phrase that it is often part of.
    """
    idle = function_words(None if corpus is None else corpus.tokeniser)
    names: dict[str, int] = {}
    for (part, top), uses in zip(words.items(), _phrase_counts(words, corpus, idle), strict=True):
        terms = list(_terms([word for word in top if word not in idle], uses))
        longer = (", ".join(terms[:n]) for n in range(_TERMS, max(len(terms), _TERMS) + 1))
        names[next((name for name in longer if name and name not in names), f"{noun} {part}")] = part
    return {part: name for name, part in names.items()}


def _terms(words: Sequence[str], uses: Counter[Phrase]) -> Iterator[str]:
    """Yield each word, or its phrase, unless an earlier one has said it."""
    said: list[str] = []
    for word in words:
        for phrase in (_phrase_around(word, uses), (word,)):
            parts = [part for each in phrase for part in each.split("_")]
            if not any(_are_forms_of_one_word(part, other) for part in parts for other in said):
                said += parts
                yield " ".join(phrase)
                break


def _phrase_around(word: str, uses: Counter[Phrase]) -> Phrase:
    """Return the longest phrase that has a third of the word's uses, and twice as many as chance gives it."""
    n_words = sum(count for phrase, count in uses.items() if len(phrase) == 1)

    def is_telling(phrase: Phrase) -> bool:
        by_chance = n_words * np.prod([uses[each,] / n_words for each in phrase])
        return uses[phrase] >= max(_FEWEST_USES, uses[word,] / 3, 2 * by_chance)

    phrases = filter(is_telling, (phrase for phrase in uses if word in phrase))
    return max(phrases, key=lambda phrase: (len(phrase), uses[phrase]), default=(word,))


def _are_forms_of_one_word(a: str, b: str) -> bool:
    """Return whether they differ only in a short ending, as "tax" and "taxes" do."""
    shorter = min(len(a), len(b))
    stem = max(shorter - 2, min(shorter, 4), 3)
    return a == b or ((a + b).isalpha() and (a + b).islower() and a[:stem] == b[:stem])


def _phrase_counts(
    words: Mapping[int, Sequence[str]], corpus: Corpus | None, idle: Set[str]
) -> Iterator[Counter[Phrase]]:
    """Yield, for each list of words, the uses of each word and phrase in the texts fullest of them."""
    if corpus is None or corpus.texts is None:
        yield from (Counter() for _ in words)
        return
    rows = np.arange(0, len(corpus), -(-len(corpus) // _SEARCHED))
    present = (corpus.counts[rows] > 0).tocsc()
    lengths, columns = present.sum(axis=1), {word: column for column, word in enumerate(corpus.vocabulary)}
    edges = columns.keys() - idle
    firsts, lasts = edges | NEGATIONS, edges | PARTICLES  # as in "not working" and "top up"

    def phrases(run: Sequence[str]) -> Iterator[Phrase]:
        yield from zip(run)
        for length in range(2, _LONGEST_PHRASE + 1):
            for phrase in zip(*(run[start:] for start in range(length)), strict=False):
                is_whole = phrase[0] in firsts and phrase[-1] in lasts and len(set(phrase)) == length
                if is_whole and all(word in columns for word in phrase):
                    yield phrase

    for top in words.values():
        held = present[:, [columns[word] for word in top if word in columns]].sum(axis=1)
        fullest = np.argsort(-held / np.sqrt(lengths + 1), kind="stable")[
            : min(_READ, np.count_nonzero(held))
        ]
        texts = dict.fromkeys(corpus.texts[row][:_CHARACTERS] for row in rows[fullest].tolist())
        runs = chain.from_iterable(word_runs(corpus.tokeniser, text) for text in texts)
        yield Counter(chain.from_iterable(map(phrases, runs)))
