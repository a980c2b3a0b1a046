"""From texts to counts."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, filterfalse, groupby
from typing import Literal

import numpy as np
from scipy import sparse

from cotopic.corpus import _rows
from cotopic.runtime import saved

Tokenise = Callable[[str], Iterable[str]]

# Saved terminal output has these, and the closing "m" would join the word that follows.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_WORD = r"\b[^\W\d_]\w{1,39}\b"
# Latin, Greek, Cyrillic, punctuation and emoji have none, and the pattern for marks is three times slower.
_MAY_HAVE_MARKS = re.compile(r"[\u0300-\u036f\u0483-\u200d\u20d0-\ufdff\ufe20-\U0001efff]")


@saved("Tokeniser")
@dataclass(frozen=True)
class Tokeniser:
    """Lower-cases a text, takes the matches of `pattern`, and drops the stop words.

    By default a token is 2 to 40 letters, digits and combining marks that start with a letter, and the stop
    words are scikit-learn's English list. Any function from a text to its tokens can stand in for this class.
    """

    pattern: str | None = None
    stop_words: Literal["english"] | Collection[str] = "english"

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern or "").groups
        except re.error as error:
            raise ValueError(f"pattern {self.pattern!r} is not a regular expression: {error}.") from None
        if groups:
            raise ValueError(f"pattern must have no capturing group; write (?:...) in {self.pattern!r}.")
        if isinstance(self.stop_words, str) and self.stop_words != "english":
            raise ValueError(f"stop_words must be 'english' or a list of words, got {self.stop_words!r}.")

    def __call__(self, text: str) -> Iterable[str]:
        text = _fold(text)
        pattern = self.pattern or _default_pattern(text)
        return filterfalse(self._stopped.__contains__, re.findall(pattern, text))

    @cached_property
    def _stopped(self) -> frozenset[str]:
        if self.stop_words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            return ENGLISH_STOP_WORDS
        return frozenset(map(_fold, self.stop_words))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", _COLOUR_CODE.sub("", text)).replace("İ", "i").lower()


def _default_pattern(text: str) -> str:
    return _word_with_marks() if not text.isascii() and _MAY_HAVE_MARKS.search(text) else _WORD


@cache
def _word_with_marks() -> str:
    """`\\w` leaves out combining marks, and so cuts Hindi, Tamil or pointed Hebrew at every vowel."""
    marks = [point for point in range(0x1F000) if unicodedata.category(chr(point)) in ("Mn", "Mc")]
    marks = [point for point in marks if not 0xFE00 <= point <= 0xFE0F]  # These choose an emoji's style.
    runs = ([point for _, point in run] for _, run in groupby(enumerate(marks), lambda at: at[1] - at[0]))
    inner = r"[\w" + "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs) + "]"
    joiner = r"[\u200c\u200d]"  # Persian and Sinhala have these inside words.
    return rf"(?<!{inner})[^\W\d_](?:{joiner}?{inner}){{1,39}}(?!{inner})"


def count_tokens(texts: Iterable[str], tokenise: Tokenise) -> tuple[sparse.csr_array, np.ndarray]:
    """The documents x tokens counts, and the token of each column, in order of first use."""
    column_of: dict[str, int] = defaultdict(count().__next__)

    def block(columns: array, ends: list[int]) -> sparse.csr_array:
        ones = np.ones(len(columns), np.float32)
        return sparse.csr_array((ones, columns, ends), shape=(len(ends) - 1, len(column_of)))

    def counted() -> Iterator[sparse.csr_array]:
        columns, ends = array("i"), [0]
        for text in texts:
            columns.extend(map(column_of.__getitem__, tokenise(text)))
            ends.append(len(columns))
            if len(columns) >= _rows.BLOCK:
                yield block(columns, ends)
                columns, ends = array("i"), [0]
        yield block(columns, ends)

    return _rows.stack(counted()), np.array(list(column_of), dtype=object)
