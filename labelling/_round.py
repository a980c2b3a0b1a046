"""One turn of a labeller whose answers are kept elsewhere, as in a sheet."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

FOR_EACH_THEME = 3  # questions, even if the budget is taken up by those that wait


class Round(NamedTuple):
    """Give a fitted `ClusterLabeller` the answers so far, and have it pose the next questions."""

    answers: Mapping[int, Any]  # by row
    shown: Collection[int] = ()  # The rows that were put to the person. An earlier answer to one is replaced.
    budget: int = 0  # how many questions should then be waiting
    audit: int = 0  # how many random ones to add to those
    has_arrivals: bool = False  # whether documents were added, whose themes get questions in any case

    def withdrawn(self, known: Mapping[int, Any]) -> list[int]:
        """Return the rows of the `known` answers that were shown and are no longer given."""
        return [row for row in dict.fromkeys(self.shown) if row in known and row not in self.answers]

    def has_news(self, known: Mapping[int, Any]) -> bool:
        return bool(self.withdrawn(known)) or not self.answers.items() <= known.items()

    def run(self, labeller: Any, *, skips: bool = True) -> None:
        """With `skips`, the waiting questions that were shown and have no answer are given up."""
        if withdrawn := self.withdrawn(answers_of(labeller)):
            labeller.withdraw(withdrawn)
        if self.answers:
            labeller.spread({**dict.fromkeys(self.shown if skips else ()), **self.answers}, doubtful="accept")
        themes = labeller.themes_.labels
        unasked = len(np.setdiff1d(themes[themes >= 0], themes[labeller.queries_])) * self.has_arrivals
        n_waiting = len(labeller.pending_)
        room = self.budget - n_waiting if self.answers or withdrawn or not n_waiting else 0
        if (n := max(room, min(self.budget, FOR_EACH_THEME * unasked))) > 0:
            labeller.ask(n)
        if self.audit:
            labeller.audit(self.audit)


def answers_of(labeller: Any) -> dict[int, Any]:
    pairs = zip(labeller.queries_.tolist(), labeller.answers_, strict=True)
    return {row: answer for row, answer in pairs if answer is not None}
