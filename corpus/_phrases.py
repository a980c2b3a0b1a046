"""Phrases: words that stand side by side so often that they are better counted as one."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, pairwise

from cotopic.corpus._words import UNSPACED

Phrase = tuple[str, ...]
Run = Sequence[str]  # words with nothing but a space or a hyphen between them

_GAP = re.compile(r"-|[^\S\n]*\n?[^\S\n]*")
_FEWEST_DOCUMENTS = 5  # NPMI overrates rare pairs, and one document may repeat any pair.
_LEAST_NPMI = 0.4  # On a scale from 0 for independent words to 1 for words that only occur together.
# The pair's share of its rarer word's uses. NPMI alone also accepts words that merely share a subject.
_LEAST_SHARE = 0.2


def runs(words: Iterable[re.Match[str]]) -> list[list[str]]:
    """Return the words in runs that punctuation, a number or the end of a paragraph does not interrupt."""
    found: list[list[str]] = []
    end = 0
    for word in words:
        if not found or not _GAP.fullmatch(word.string, end, word.start()):
            found.append([])
        found[-1].append(word[0])
        end = word.end()
    return found


class Phrases:
    """Groups a run of words into phrases, from the left and the longest first."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._phrases = frozenset(phrases)
        self._longest = {phrase[0]: len(phrase) for phrase in sorted(self._phrases, key=len)}

    def group(self, run: Run) -> Iterator[Phrase]:
        start = 0
        while start < len(run):
            unit = tuple(run[start : start + self._longest.get(run[start], 1)])
            while len(unit) > 1 and unit not in self._phrases:
                unit = unit[:-1]
            yield unit
            start += len(unit)


def joined(phrase: Phrase) -> str:
    """Return a phrase as one token: with "_" between its words, or nothing in a script without spaces."""
    return ("" if len(phrase) > 1 and all(map(UNSPACED.fullmatch, phrase)) else "_").join(phrase)


def find(documents: Sequence[Sequence[Run]], stop_words: Set[str]) -> list[Phrase]:
    """Return the word pairs with a high normalised pointwise mutual information (Bouma 2009).

    A second pass treats those pairs as words, and so finds phrases of three and four words.
    """
    found: set[Phrase] = set()
    for _ in range(2):
        phrases = Phrases(found)
        units: Counter[Phrase] = Counter()
        pairs: Counter[tuple[Phrase, Phrase]] = Counter()
        spread: Counter[tuple[Phrase, Phrase]] = Counter()
        for document in documents:
            grouped = [list(phrases.group(run)) for run in document]
            units.update(chain.from_iterable(grouped))
            neighbours = chain.from_iterable(map(pairwise, grouped))
            here = [(a, b) for a, b in neighbours if a != b and stop_words.isdisjoint(a + b)]
            pairs.update(here)
            spread.update(set(here))
        total = units.total()
        for (a, b), count in pairs.items():
            if spread[a, b] >= _FEWEST_DOCUMENTS and count >= _LEAST_SHARE * min(units[a], units[b]):
                npmi = math.log(count * total / (units[a] * units[b])) / math.log(total / count)
                if npmi >= _LEAST_NPMI:
                    found.add(a + b)
    return sorted(found)
