"""The option `keywords`: a line for each topic that the user expects, as in `Money: tax*, debt`."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from cotopic.corpus import Corpus, Tokeniser, entries, listing, reading
from cotopic.runtime import warn
from cotopic.workflows._words import recounted

_COMMENT = re.compile(r"^#.*|\s#(?:\s.*)?$")
_WRAPPING = " \u00a0\u202f\u3000\"'[]\u201c\u201d\u201e"
_EXAMPLE = "give each topic a line, such as `Money: tax, budget, debt`"
_SHAPES = 'write {"Money": ["tax", "debt"]}, or [["tax", "debt"]] for topics without names'


class Keywords(NamedTuple):
    lists: list[list[str]]  # as the vocabulary spells them
    names: dict[int, str]  # of the topics whose lines give one

    @classmethod
    def read(cls, given: Any, encoding: str | None, corpus: Corpus) -> Self:
        """Return the keywords of a file, of a mapping from names to lists, or of a list of lists."""
        keywords, known = cls([], {}), set(corpus.vocabulary.tolist())
        with reading(_source(given)):
            for place, name, typed in _topics(given, encoding):
                found = {keyword: _spelled(keyword, corpus, known) for keyword in typed}
                if not any(found.values()):
                    hint = "; keywords go between commas" * any(" " in keyword for keyword in typed)
                    missed = f": {listing(typed)}{hint}" if typed else f"; {_EXAMPLE}"
                    raise ValueError(f"{place} has no word that is counted in the documents{missed}")
                if absent := [keyword for keyword, spellings in found.items() if not spellings]:
                    source = given.name if isinstance(given, Path) else "keywords"
                    warn(f"{source}, {place}: not among the counted words: {listing(absent)}.")
                if name:
                    keywords.names[len(keywords.lists)] = name
                keywords.lists.append(sorted(set().union(*found.values())))
            if not keywords.lists:
                raise ValueError(f"it has no keywords: {_EXAMPLE}")
        return keywords


def with_phrases(corpus: Corpus, given: Any, encoding: str | None) -> Corpus:
    """Return the corpus, counted again if need be, so that a keyword such as "gift card" is one word."""
    if given is None or corpus.texts is None or not isinstance(tokeniser := corpus.tokeniser, Tokeniser):
        return corpus
    with reading(_source(given)):
        keywords = [word for _, _, typed in _topics(given, encoding) for word in typed if "*" not in word]
    phrases = set(known := _phrases(tokeniser))
    for keyword in keywords:
        with suppress(ValueError):  # It is no phrase.
            phrases.update(_phrases(replace(tokeniser, phrases=[keyword])))
    return corpus if phrases <= set(known) else recounted(corpus, replace(tokeniser, phrases=sorted(phrases)))


def _phrases(tokeniser: Tokeniser) -> list[tuple[str, ...]]:
    """Return a tokeniser's phrases, each as a tuple of words."""
    return [] if isinstance(tokeniser.phrases, bool) else list(map(tuple, tokeniser.phrases))


def _source(given: Any) -> Path | str:
    """Return the keywords' file, or what an error calls them if they have none."""
    return given if isinstance(given, Path) else "the keywords"


def _topics(given: Any, encoding: str | None) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each topic's place, its name, and its keywords as typed."""
    if not isinstance(given, Path):
        yield from _from_lists(given)
        return
    lines = [_COMMENT.sub("", line) for line in entries(given, encoding)]
    if re.match(r"\s*(\{|\[\s*[\[{])", text := "\n".join(lines)) or given.suffix.lower() == ".json":
        try:
            yield from _from_lists(json.loads(text))
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not JSON ({error.msg}); {_SHAPES}") from None
        return
    for number, line in enumerate(lines, 1):
        *name, listed = re.split("[:\uff1a]", line, maxsplit=1)
        if (typed := _split(listed)) or name:
            yield f"line {number}", "".join(name).strip(_WRAPPING), typed


def _from_lists(topics: Any) -> Iterator[tuple[str, str, list[str]]]:
    if isinstance(topics, dict):
        named = [(name, _split(words) if isinstance(words, str) else words) for name, words in topics.items()]
    else:
        named = [("", words) for words in (topics if isinstance(topics, list) else [topics])]
    for number, (name, words) in enumerate(named, 1):
        if not isinstance(words, list | tuple | set) or not all(isinstance(word, str) for word in words):
            raise ValueError(f"entry {number} is not a list of keywords; {_SHAPES}")
        yield f"entry {number}", str(name).strip(), [word.strip() for word in words]


def _split(listed: str) -> list[str]:
    return list(
        filter(None, (word.strip(_WRAPPING) for word in re.split("[,;|\t\u3001\uff0c\uff1b]", listed)))
    )


def _spelled(typed: str, corpus: Corpus, known: set[str]) -> set[str]:
    """Return the vocabulary's words that a keyword matches: any number with a *, or else at most one."""
    if typed in known:
        return {typed}
    if "*" in typed:
        if " " in typed or typed.count("*") > 2 or not typed.strip("*"):
            raise ValueError(
                f"in {typed!r}, * can only stand for part of one word, as in tax*; list each form"
            )
        pattern = re.compile(".*".join(map(re.escape, _folded(typed).split("*"))))
        return {word for word in known if pattern.fullmatch(_folded(word))}
    if corpus.tokeniser is None:
        return {word for word in known if _folded(word).replace("_", " ") == _folded(typed)}
    tokens = list(corpus.tokeniser(typed))
    is_whole = len(tokens) == 1 and len(re.split("[_ ]", tokens[0])) >= len(typed.split())
    return known.intersection(tokens) if is_whole else set()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
