"""What a person makes of a fit's topics or clusters: names, merges and drops. The fit is never changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from cotopic.analysis._perplexity import mixture
from cotopic.corpus import blocks, listing, spans, spelling, stack
from cotopic.runtime import saved

NOWHERE = -1


@saved("Curation")
@dataclass(frozen=True)
class Curation:
    """Edits to a fit's parts, which are its topics or clusters. Each keeps its number through any edit.

    Attributes:
        noun: "topic" or "cluster".
        parts: The numbers that can be edited: the fit's, with each split one replaced by its new parts.
        names: The names that a person gave.
        merges: For a part, the one that it joins.
        drops: The dropped parts. A drop also removes the parts merged into it, and a parent's children.
        parents: For a part of the finer of two levels, the part above it.
    """

    noun: str
    parts: tuple[int, ...]
    names: dict[int, str] = field(default_factory=dict)
    merges: dict[int, int] = field(default_factory=dict)
    drops: frozenset[int] = frozenset()
    parents: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for part, into in self.merges.items():
            if (part in self.parents) != (into in self.parents):
                raise ValueError(
                    f"{part} cannot be merged into {into}, because only one of them is a parent."
                )
        if not self.kept:
            raise ValueError(f"Every {self.noun} would be dropped. Keep at least one.")

    def __bool__(self) -> bool:
        return bool(self.names or self.merges or self.drops)

    @cached_property
    def assignments(self) -> np.ndarray:
        """For each number, the part that it ends up in, or NOWHERE."""
        assignments = np.full(max(self.parts) + 1, NOWHERE)
        for part in self.parts:
            path = [part]
            while path[-1] in self.merges and path[-1] not in self.drops:
                path.append(self.merges[path[-1]])
                if path[-1] in path[:-1]:
                    circle = " into ".join(map(str, path[path.index(path[-1]) :]))
                    raise ValueError(f"The merges go in a circle: {circle}. Leave one of them out.")
            assignments[part] = NOWHERE if path[-1] in self.drops else path[-1]
        for part in self.parents:
            if assignments[part] != NOWHERE and assignments[self.parents[assignments[part]]] == NOWHERE:
                assignments[part] = NOWHERE
        return assignments

    @cached_property
    def kept(self) -> list[int]:
        """The parts of the finer level that remain."""
        above = set(self.parents.values())
        return [part for part in self.parts if self.assignments[part] == part and part not in above]

    @cached_property
    def kept_parents(self) -> dict[int, int]:
        """For each of `kept`, the part that its parent ends up in. Empty if there is one level."""
        return {part: int(self.assignments[self.parents[part]]) for part in self.kept if self.parents}

    def members(self, kept: int) -> list[int]:
        return np.flatnonzero(self.assignments == kept).tolist()

    def summed(self, table: np.ndarray) -> np.ndarray:
        """Return a table that has a column for each number, with those summed into one for each of `kept`."""
        if len(self.kept) == table.shape[1]:
            return table
        return table @ (self.assignments[:, None] == self.kept).astype(table.dtype)

    def split(self, kept: int, n: int) -> Self:
        """Return the edits with `n` new parts in place of `kept` and of those that were merged into it."""
        gone, first = set(self.members(kept)), len(self.assignments)
        return replace(
            self,
            parts=(*(part for part in self.parts if part not in gone), *range(first, first + n)),
            names={part: name for part, name in self.names.items() if part not in gone},
            merges={part: into for part, into in self.merges.items() if not gone & {part, into}},
            parents=self.parents | {first + new: self.parents[kept] for new in range(n) if self.parents},
        )

    def carried(self, onto: Self, partners: Mapping[int, int]) -> Self:
        """Return another fit's edits `onto`, with those of ours added whose parts have `partners` there."""
        names = {partners[part]: name for part, name in self.names.items() if part in partners}
        merges = {partners[a]: partners[b] for a, b in self.merges.items() if {a, b} <= partners.keys()}
        drops = frozenset(partners[part] for part in self.drops if part in partners)
        named = replace(onto, names=onto.names | names)
        try:
            return replace(named, merges=onto.merges | merges, drops=onto.drops | drops)
        except ValueError:  # Together they would go in a circle, or drop everything.
            return named


def find_part(key: int | str, names: Mapping[int, str], noun: str) -> int:
    """Return the number of the part that `key` gives, as a number or as a name in any letter case."""
    if isinstance(key, str):
        found = [part for part, name in names.items() if spelling(name) == spelling(key)]
    else:
        found = [part for part in names if part == key]
    if len(found) > 1:
        raise ValueError(f"The {noun}s {found[0]} and {found[1]} are both called {key!r}: use a number.")
    if not found:
        known = listing(names.values(), 5) if isinstance(key, str) else listing(names).replace("'", "")
        raise ValueError(f"There is no {noun} {key!r}; there are {known}.")
    return found[0]


def partners(old: Mapping[int, Sequence[str]], new: Mapping[int, Sequence[str]]) -> dict[int, int]:
    """Return the new part that matches each old one. They are paired if they share most of their words."""
    olds, news = list(map(set, old.values())), list(map(set, new.values()))
    shared = np.array([[len(a & b) / max(len(a), len(b), 1) for b in news] for a in olds])
    pairs = zip(*linear_sum_assignment(shared * (shared > 0.5), maximize=True), strict=True)
    return {list(old)[a]: list(new)[b] for a, b in pairs if shared[a, b] > 0.5}


def counts_due_to(
    some: Sequence[int], counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray
) -> sparse.csr_array:
    """Return the expected counts of the tokens that come from `some` of the topics, as documents x words."""

    def due(block: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
        whole = np.maximum(mixture(block, rows, topic_words), np.finfo(float).tiny)
        data = block.data * mixture(block, rows[:, some], topic_words[list(some)]) / whole
        return sparse.csr_array(
            (data.astype(np.float32), block.indices, block.indptr), block.shape, copy=True
        )

    pieces = zip(spans(counts.indptr), blocks(counts), strict=True)
    return stack(due(block, proportions[slice(*span)]) for span, block in pieces)
