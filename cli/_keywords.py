"""--keywords: a file with a line for each topic that the user expects, as in `Money: tax, budget, debt`."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple, Self

from cotopic.corpus import Corpus, entries, reading


class Keywords(NamedTuple):
    lists: list[list[str]]  # as the vocabulary spells them
    names: dict[int, str]  # of the topics whose lines give one

    @classmethod
    def read(cls, file: Path, encoding: str | None, corpus: Corpus) -> Self:
        keywords, known = cls([], {}), set(corpus.vocabulary.tolist())
        with reading(file):
            for number, line in enumerate(entries(file, encoding), 1):
                if not line:
                    continue
                *name, listed = map(str.strip, re.split("[:\uff1a]", line, maxsplit=1))
                typed = filter(None, map(str.strip, re.split("[,;\t\u3001\uff0c]", listed)))
                found = {word: _spelled(word, corpus, known) for word in typed}
                if not any(found.values()):
                    raise ValueError(f"line {number} has no word that is counted in the documents")
                if absent := [repr(word) for word, spellings in found.items() if not spellings]:
                    message = f"{file.name}, line {number}: not among the counted words: {', '.join(absent)}."
                    warnings.warn(message, stacklevel=1)
                if any(name):
                    keywords.names[len(keywords.lists)] = name[0]
                keywords.lists.append(sorted(set().union(*found.values())))
            if not keywords.lists:
                raise ValueError("it has no keywords: give each topic a line, such as `tax, budget, debt`")
        return keywords


def _spelled(typed: str, corpus: Corpus, known: set[str]) -> set[str]:
    """The counted words that a keyword stands for. It is read as the documents were."""
    if typed in known:
        return {typed}
    return known.intersection(typed.split() if corpus.tokeniser is None else corpus.tokeniser(typed))
