"""A fit with its topics or clusters named, merged, dropped and split."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from cotopic._inputs import new_input, reusable
from cotopic.analysis import Curation, find_part, suggested_names
from cotopic.runtime import check_count, saved

Key = int | str  # a number or a name
Namer = Callable[[list[str], list[str]], str]

N_WORDS = 10
_N_TEXTS = 5


@saved("Split")
class Split(NamedTuple):
    """A small model that divides the topics or clusters `sources` into new ones."""

    sources: list[int]
    model: Any

    def divided(self, table: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the table with the columns `sources` emptied into new columns, in each row's `shares`."""
        wider = np.hstack([table, shares * table[:, self.sources].sum(axis=1, keepdims=True)])
        wider[:, self.sources] = 0
        return wider


class Curated(ABC):
    """A fitted model with edits to its topics or clusters. The edits are kept apart, and outlast training."""

    _noun: ClassVar[str]

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self.fitted = copy(model)  # Fitting `model` again must not change what the names refer to.
        self._splits: list[Split] = []
        words = self._words()
        self.edits_ = Curation(self._noun, tuple(range(len(words))), parents=self._parents())
        self._suggested = suggested_names(dict(enumerate(words)), self._noun)

    @property
    def numbers_(self) -> np.ndarray:
        """The numbers that remain after merges and drops. A number never changes, so these leave gaps."""
        return np.array(self.edits_.kept)

    @property
    def names_(self) -> dict[int, str]:
        """For each of `numbers_`, the name that it was given, or else the suggested one."""
        names = self._names
        return {number: names[number] for number in self.edits_.kept}

    @property
    def vocabulary_(self) -> np.ndarray | None:
        return self.fitted.vocabulary_

    def rename(self, names: Mapping[Key, str] | Iterable[str]) -> Self:
        """Name topics or clusters, by a mapping from their numbers or their present names.

        `names` may also be a list with one for each of `numbers_`. An empty name restores the suggested one.
        """
        given = self.edits_.names | {self._part(key): _name(name) for key, name in self._keyed(names)}
        return self._edit(names={part: name for part, name in given.items() if name})

    def merge(self, *some: Key, into: Key) -> Self:
        """Merge some topics or clusters into another, which keeps its number and its name."""
        target = self._part(into)
        merges = dict.fromkeys({*map(self._part, some)} - {target}, target)
        return self._edit(merges=self.edits_.merges | merges)

    def drop(self, *some: Key) -> Self:
        """Leave out some topics or clusters, with any that were merged into them."""
        return self._edit(drops=self.edits_.drops | {*map(self._part, some)})

    def restore(self, *some: Key) -> Self:
        """Undo the merge or the drop of some topics or clusters."""
        parts = {*map(self._part, some)}
        merges = {part: target for part, target in self.edits_.merges.items() if part not in parts}
        return self._edit(merges=merges, drops=self.edits_.drops - parts)

    def split(self, one: Key, X: Any, n: int = 2, **how: Any) -> Self:
        """Divide a topic or a cluster into `n` new ones, by a fit on its part of `X`. No other one changes.

        For clusters, `X` must be the documents that were clustered. `how` is for `transform`.
        """
        if (number := self._part(one)) not in self.edits_.kept:
            if number in self.edits_.parents.values():
                raise ValueError(f"{one!r} is a parent. Split one of its {self._noun}s.")
            raise ValueError(f"The {self._noun} {one!r} is merged or dropped: restore it first.")
        n = check_count(n, "n", minimum=2)
        sources = self.edits_.members(number)
        first = len(self.edits_.assignments)
        self._splits = [*self._splits, Split(sources, self._fit_split(sources, reusable(X), n, **how))]
        self.edits_ = self.edits_.split(number, n)
        self._suggested |= suggested_names(dict(enumerate(self._words()[first:], first)), self._noun)
        return self

    def suggest_names(self, namer: Namer, X: Any, **how: Any) -> Self:
        """Name each topic or cluster that nobody has named, by calling `namer(words, texts)`.

        It is given the top words and five typical texts, or no texts if `X` has only counts. The function is
        not saved, but its names are.
        """
        texts, suggested = new_input(self.fitted, X := reusable(X)).texts, {}
        examples = self._words_and_examples(X, _N_TEXTS, **how)
        for number, (words, rows) in zip(self.edits_.kept, examples, strict=True):
            if number not in self.edits_.names:
                suggested[number] = _name(namer(words, [] if texts is None else list(texts[rows])))
        self._suggested |= {number: name for number, name in suggested.items() if name}
        return self

    def table(self) -> list[dict[str, Any]]:
        """Return a row for each topic or cluster, with its number, "name", "merge_into", "drop" and "words".

        Merged and dropped ones have rows too.
        """
        edits, names, words = self.edits_, self._names, self._words()
        return [
            {self._noun: part, "name": names[part], "merge_into": edits.merges.get(part)}
            | {"drop": part in edits.drops, "words": words[part]}
            for part in edits.parts
        ]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.names_})"

    @property
    def _names(self) -> dict[int, str]:
        return {part: self.edits_.names.get(part, self._suggested[part]) for part in self.edits_.parts}

    def _keyed(self, names: Any) -> Iterable[tuple[Key, Any]]:
        if hasattr(names, "items"):  # a pandas Series too
            return names.items()
        if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
            raise TypeError(f"names must be a mapping or a list of names, got {names!r:.60}.")
        if len(names := list(names)) != len(kept := self.edits_.kept):
            raise ValueError(
                f"names must have one name for each of the {len(kept)} {self._noun}s, but has {len(names)}. "
                "To name only some, pass a mapping such as {0: 'delivery'}."
            )
        return zip(kept, names, strict=True)

    def _parents(self) -> dict[int, int]:
        """Return the number of each fitted part's parent, if the fit has two levels."""
        return {}

    def _part(self, key: Key) -> int:
        return find_part(key, self._names, self._noun)

    def _edit(self, **edits: Any) -> Self:
        self.edits_ = replace(self.edits_, **edits)
        return self

    @abstractmethod
    def _words(self) -> list[list[str]]:
        """Return the top words of every topic or cluster, by number. They need no documents."""

    @abstractmethod
    def _words_and_examples(self, X: Any, n: int, **how: Any) -> list[tuple[list[str], np.ndarray]]:
        """Return the words and the `n` most typical rows of `X`, for each of `numbers_`."""

    @abstractmethod
    def _fit_split(self, sources: list[int], X: Any, n: int, **how: Any) -> Any: ...


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name must be a text, got {name!r:.60}.")
    return " ".join(name.split())
