"""Names for topics and clusters, from their top words and the phrases in which their documents use them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain

import numpy as np

from cotopic.corpus import NEGATIONS, PARTICLES, Corpus, function_words, word_runs

Phrase = tuple[str, ...]

_TERMS = 3  # words or phrases in a name, which has to fit in a figure's label
_LONGEST_PHRASE = 3  # words, as in "social security system"
# These bound the time: the documents that are searched, the texts read for a name, and the length of each.
_SEARCHED, _READ, _CHARACTERS = 20_000, 100, 1_000
_FEWEST_USES = 3  # of a phrase, since two words often meet twice by chance


def suggested_names(
    words: Mapping[int, Sequence[str]], noun: str, corpus: Corpus | None = None
) -> dict[int, str]:
    """Return a different name for each topic or cluster, such as "exchange rate, currency, abroad".

    A name lists the first of its `words`, without function words and without two forms of one word. Given a
    `corpus` of texts, a word is replaced by a phrase that it is often part of.
    """
    stop_words = function_words(None if corpus is None else corpus.tokeniser)
    names: dict[str, int] = {}
    for (part, top), uses in zip(words.items(), _phrase_counts(words, corpus, stop_words), strict=True):
        terms = list(_terms([word for word in top if word not in stop_words], uses))
        longer = (", ".join(terms[:n]) for n in range(_TERMS, max(len(terms), _TERMS) + 1))
        names[next((name for name in longer if name and name not in names), f"{noun} {part}")] = part
    return {part: name for name, part in names.items()}


def _terms(words: Sequence[str], uses: Counter[Phrase]) -> Iterator[str]:
    """Yield each word, or its phrase, unless it repeats a word of an earlier term."""
    used: list[str] = []
    for word in words:
        for phrase in (_phrase_around(word, uses), (word,)):
            parts = [part for each in phrase for part in each.split("_")]
            if not any(_are_forms_of_one_word(part, other) for part in parts for other in used):
                used += parts
                yield " ".join(phrase)
                break


def _phrase_around(word: str, uses: Counter[Phrase]) -> Phrase:
    """Return the word's longest phrase that has a third of its uses, and occurs at twice the chance rate."""
    n_words = sum(count for phrase, count in uses.items() if len(phrase) == 1)

    def is_collocation(phrase: Phrase) -> bool:
        by_chance = n_words * np.prod([uses[each,] / n_words for each in phrase])
        return uses[phrase] >= max(_FEWEST_USES, uses[word,] / 3, 2 * by_chance)

    phrases = filter(is_collocation, (phrase for phrase in uses if word in phrase))
    return max(phrases, key=lambda phrase: (len(phrase), uses[phrase]), default=(word,))


def _are_forms_of_one_word(a: str, b: str) -> bool:
    """Return whether they differ only in a short ending, as "tax" and "taxes" do."""
    shorter = min(len(a), len(b))
    stem = max(shorter - 2, min(shorter, 4), 3)
    return a == b or ((a + b).isalpha() and (a + b).islower() and a[:stem] == b[:stem])


def _phrase_counts(
    words: Mapping[int, Sequence[str]], corpus: Corpus | None, stop_words: Set[str]
) -> Iterator[Counter[Phrase]]:
    """Yield, for each list of words, the counts of words and phrases in the texts that use it most."""
    if corpus is None or corpus.texts is None:
        yield from (Counter() for _ in words)
        return
    rows = np.arange(0, len(corpus), -(-len(corpus) // _SEARCHED))
    present = (corpus.counts[rows] > 0).tocsc()
    lengths, columns = present.sum(axis=1), {word: column for column, word in enumerate(corpus.vocabulary)}
    edges = columns.keys() - stop_words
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
