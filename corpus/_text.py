"""From texts to counts."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from itertools import count, filterfalse
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import _languages, _phrases, _rows, _words
from cotopic.corpus._function_words import FILLERS, NEGATIONS, PARTICLES
from cotopic.corpus._quotes import LEAVE_OUT
from cotopic.runtime import saved, tracked, warn

Tokenise = Callable[[str], Iterable[str]]

# How many documents are read, and how many characters of each. A language that has 5% of the documents has
# about 20 in its sample. Phrases are far rarer than function words, so they need a larger one.
_LANGUAGE_SAMPLE = 400, 400
_PHRASE_SAMPLE = 20_000, 2_000


@saved("Tokeniser")
@dataclass(frozen=True, repr=False)
class Tokeniser:
    """Finds a text's words in any script, in lower case, and drops the stop words.

    When a corpus is counted, the language and the phrases are detected from its texts. The corpus's own
    `tokeniser` has them written out, with the stop words, and a model saves that one. If you call a
    tokeniser yourself and name no language, it uses English.
    Any function from a text to its tokens can stand in for this class.

    Args:
        pattern: A regular expression for a word. It sees the text in lower case and NFC, and otherwise as
            it is.
        stop_words: "auto" for the language's function words, "english" for scikit-learn's longer list, or
            your own words instead.
        language: An ISO 639 code such as "de", or several as "de,fr". It chooses the stop words and the
            rules of letter case. By default it is told from the texts.
        extra_stop_words: Words to drop as well.
        phrases: True to find phrases such as "credit card" and count each as one word, or a list of them.
        leave_out: Of a message: "nothing"; "boilerplate", which is signatures, disclaimers and the headers of
            quoted messages; or "quotes" as well. By default, boilerplate for mail and nothing for other text.
    """

    pattern: str | None = None
    stop_words: Literal["auto", "english"] | Collection[str] = "auto"
    _: KW_ONLY
    language: str | None = None
    extra_stop_words: Collection[str] = ()
    phrases: bool | Collection[str | Sequence[str]] = False
    leave_out: Literal["nothing", "boilerplate", "quotes"] | None = None

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern or "").groups
        except re.error as error:
            raise ValueError(f"pattern {self.pattern!r} is not a regular expression: {error}.") from None
        if self.leave_out not in (None, *LEAVE_OUT):
            raise ValueError(f"leave_out must be one of {', '.join(LEAVE_OUT)}; got {self.leave_out!r}.")
        if groups:
            raise ValueError(f"pattern must have no capturing group; write (?:...) in {self.pattern!r}.")
        if not (isinstance(self.stop_words, str) and self.stop_words in ("auto", "english")):
            self._keep_as_tuple("stop_words", "'auto', 'english' or a list of words", str)
        self._keep_as_tuple("extra_stop_words", "a list of words", str)
        for code in self._codes:
            if self.stop_words == "auto" and not _languages.stop_list(code):
                raise ValueError(
                    f"There is no stop list for the language {code!r}: give stop words of your own, or "
                    f"choose among {', '.join(sorted(_languages.listed()))}."
                )
        if not isinstance(self.phrases, bool):
            self._keep_as_tuple("phrases", "True, False or a list of phrases", str, tuple, list)
            object.__setattr__(self, "phrases", tuple(map(self._phrase, self.phrases)))

    def __call__(self, text: str) -> Iterable[str]:
        return filterfalse(self._stopped.__contains__, self._tokens(self._kept(text)))

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            return f"<{len(value):,} of them>" if isinstance(value, tuple) and len(value) > 8 else repr(value)

        given = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return f"{type(self).__name__}({', '.join(f'{name}={brief(getattr(self, name))}' for name in given)})"

    def _resolved(self, texts: Sequence[str]) -> Self:
        """Return a copy with the language, stop words and phrases fixed, as these texts determine them."""
        resolved = self
        if self.language is None and (not self.pattern or self.stop_words == "auto"):
            resolved = replace(self, language=",".join(_languages.detect(sample(texts, *_LANGUAGE_SAMPLE))))
        if not self.pattern:
            resolved._warn_of_unmatchable_stop_words()
        if isinstance(self.stop_words, str) or self.extra_stop_words:
            resolved = replace(resolved, stop_words=sorted(resolved._stopped), extra_stop_words=())
        if self.phrases is True:
            documents = [resolved._runs(self._kept(text)) for text in sample(texts, *_PHRASE_SAMPLE)]
            resolved = replace(resolved, phrases=_phrases.find(documents, resolved._stopped))
        return resolved

    def _kept(self, text: str) -> str:
        """Return the text without the parts that `leave_out` names."""
        return LEAVE_OUT[self.leave_out](text) if self.leave_out else text

    def _fold(self, text: str) -> str:
        return (_words.lower_case if self.pattern else _words.plain)(text, self._is_turkic)

    def _prepared(self, text: str) -> tuple[re.Pattern[str], str]:
        """Return the pattern of a word, and the normalised text to search with it."""
        if self.pattern:
            return re.compile(self.pattern), self._fold(text)
        return _words.segmented(_words.plain(text, self._is_turkic))

    def _runs(self, text: str) -> list[list[str]]:
        pattern, text = self._prepared(text)
        return _phrases.runs(pattern.finditer(text))

    def _tokens(self, text: str) -> list[str]:
        """Return the words and phrases, with the stop words still among them."""
        if self._grouping is None:
            pattern, text = self._prepared(text)
            return pattern.findall(text)
        return [_phrases.joined(unit) for run in self._runs(text) for unit in self._grouping.group(run)]

    @cached_property
    def _codes(self) -> list[str]:
        return ["en"] if self.language is None else _languages.codes(self.language)

    @cached_property
    def _is_turkic(self) -> bool:
        return self._codes[0] in _languages.TURKIC

    @cached_property
    def _stopped(self) -> frozenset[str]:
        listed: Iterable[str]
        if self.stop_words == "auto":
            listed = _languages.stop_words(self._codes)
        elif self.stop_words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            contractions = (word for word in _languages.stop_list("en") if "'" in word and not self.pattern)
            listed = ENGLISH_STOP_WORDS.union(contractions)
        else:
            listed = map(self._fold, self.stop_words)
        return frozenset([*listed, *map(self._fold, self.extra_stop_words)])

    @cached_property
    def _grouping(self) -> _phrases.Phrases | None:
        if isinstance(self.phrases, bool) or not self.phrases:
            return None
        return _phrases.Phrases(map(tuple, self.phrases))

    def _keep_as_tuple(self, name: str, wanted: str, *kinds: type) -> None:
        given = getattr(self, name)
        items = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (None,)
        if not all(isinstance(item, kinds) for item in items):
            raise ValueError(f"{name} must be {wanted}, got {given!r:.80}.")
        object.__setattr__(self, name, tuple(str(item) if isinstance(item, str) else item for item in items))

    def _phrase(self, given: str | Sequence[str]) -> _phrases.Phrase:
        found = self._runs(given) if isinstance(given, str) else [list(given)]
        is_word = len(found) == 1 and _words.UNSPACED.fullmatch("".join(found[0]))
        if len(found) != 1 or (len(found[0]) < 2 and not is_word):
            raise ValueError(
                f"A phrase needs two or more words side by side, but {given!r} reads as {found}."
            )
        return tuple(found[0])

    def _warn_of_unmatchable_stop_words(self) -> None:
        own = {*(() if isinstance(self.stop_words, str) else self.stop_words), *self.extra_stop_words}
        own = own - _languages.stop_words(self._codes)
        cut = {word: tokens for word in sorted(own) if (tokens := list(self(word)))}
        for word, tokens in list(cut.items())[:1]:
            others = f", nor will {len(cut) - 1:,} more" if len(cut) > 1 else ""
            warn(f"The stop word {word!r} reads as {tokens}, so it will not match{others}.")


@saved("AlphanumericTokeniser")
@dataclass(frozen=True, repr=False)
class AlphanumericTokeniser(Tokeniser):
    """Finds runs of 2 to 40 letters and digits that start with a letter. It uses scikit-learn's stop words.

    The benchmarks are counted with it, and so are the models of version 0.1, so it must not change.
    """

    stop_words: Literal["auto", "english"] | Collection[str] = "english"

    def _resolved(self, texts: Sequence[str]) -> Self:
        return self

    def _fold(self, text: str) -> str:
        return _words.lower_case(text)

    def _prepared(self, text: str) -> tuple[re.Pattern[str], str]:
        text = self._fold(text)
        return _words.alphanumeric_pattern(text), text


def resolved(tokeniser: Tokenise, texts: Sequence[str] = ()) -> Tokenise:
    """Return the tokeniser that a corpus of these texts counts with, and keeps."""
    return tokeniser._resolved(texts) if isinstance(tokeniser, Tokeniser) else tokeniser


def function_words(tokeniser: Tokenise | None) -> frozenset[str]:
    """Return all function words of the tokeniser's language, including those that it counts."""
    codes = tokeniser._codes if isinstance(tokeniser, Tokeniser) else ["en"]
    return _languages.stop_words(codes) | (FILLERS | NEGATIONS | PARTICLES if "en" in codes else set())


def word_runs(tokeniser: Tokenise | None, text: str) -> list[list[str]]:
    """Return the text's runs of words that stand side by side. Only a `Tokeniser` can tell them."""
    return tokeniser._runs(tokeniser._kept(text)) if isinstance(tokeniser, Tokeniser) else []


def for_mail(tokeniser: Tokenise | None) -> Tokenise:
    """Return the tokeniser set to leave out boilerplate, unless the user chose otherwise."""
    tokeniser = tokeniser or Tokeniser()
    is_open = type(tokeniser) is Tokeniser and not (tokeniser.leave_out or tokeniser.pattern)
    return replace(tokeniser, leave_out="boilerplate") if is_open else tokeniser  # type: ignore[type-var]


def sample(texts: Sequence[str], size: int, length: int) -> list[str]:
    """Return the beginnings of some texts. They are chosen at random, since files are often sorted."""
    rows = np.random.default_rng(0).choice(len(texts), min(size, len(texts)), replace=False)
    return [texts[row][:length] for row in np.sort(rows).tolist()]


def count_tokens(texts: Iterable[str], tokenise: Tokenise) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the documents x tokens counts, and the token of each column, in order of first use."""
    column_of: dict[str, int] = defaultdict(count().__next__)

    def block(columns: array, ends: list[int]) -> sparse.csr_array:
        ones = np.ones(len(columns), np.float32)
        return sparse.csr_array((ones, columns, ends), shape=(len(ends) - 1, len(column_of)))

    def counted() -> Iterator[sparse.csr_array]:
        columns, ends = array("i"), [0]
        for text in tracked(texts, "Counting words"):
            columns.extend(map(column_of.__getitem__, tokenise(text)))
            ends.append(len(columns))
            if len(columns) >= _rows.BLOCK:
                yield block(columns, ends)
                columns, ends = array("i"), [0]
        yield block(columns, ends)

    return _rows.stack(counted()), np.array(list(column_of), dtype=object)
