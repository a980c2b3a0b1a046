"""The record of a labelling job: what was asked and what came back; and one round of it."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cotopic.corpus import unlabelled
from cotopic.runtime import is_count, saved


@saved("Answers")
class Answers:
    """Every question in the order of asking. A question is pending, skipped or answered."""

    def __init__(self, n_docs: int, *, numeric: bool) -> None:
        self.n_docs, self.numeric = n_docs, numeric
        self.rows = np.zeros(0, np.intp)
        self.values = np.zeros(0, object)
        self.pending = np.zeros(0, bool)
        self.audited = np.zeros(0, bool)

    @property
    def answered(self) -> np.ndarray:
        return np.array([value is not None for value in self.values], bool)

    @property
    def unasked(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.n_docs), self.rows)

    def given(self, among: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The answered rows, and their answers in the dtype that they would have had by themselves."""
        kept = self.answered & among
        return self.rows[kept], np.array(self.values[kept].tolist())

    def pose(self, rows: np.ndarray, *, audited: bool = False) -> None:
        self.rows = np.append(self.rows, rows.astype(np.intp))
        self.values = np.append(self.values, np.full(len(rows), None))
        self.pending = np.append(self.pending, np.full(len(rows), True))
        self.audited = np.append(self.audited, np.full(len(rows), audited))

    def by_row(self, answers: Any) -> Mapping[Any, Any]:
        """A mapping as it is; a sequence is about all the questions, or about the pending ones."""
        if isinstance(answers, Mapping):
            return answers
        if hasattr(answers, "to_frame") and (index := answers.index.tolist()) != list(range(len(index))):
            asked = set(index) & set(self.rows.tolist())
            if len(asked) == len(index):  # A pandas Series by row. Another index says nothing about the rows.
                return answers.to_dict()
            in_order = [row for row in self.rows.tolist() if row in asked] == [i for i in index if i in asked]
            if len(asked) > len(index) / 2 and not in_order:
                raise ValueError(
                    "The index of answers is only partly the rows of queries_. Pass answers.to_dict() if it "
                    "names rows, or answers.tolist() if the answers are in the order of asking."
                )
        if isinstance(answers, str | bytes) or not isinstance(answers, Iterable):
            raise TypeError(f"answers must be a sequence, a mapping by row or a function, got {answers!r}.")
        answers, waiting = list(answers), self.rows[self.pending]
        for rows in (self.rows, waiting):
            if len(answers) == len(rows):
                return dict(zip(rows.tolist(), answers, strict=True))
        either = f", or of the {len(waiting)} in pending_" if 0 < len(waiting) < len(self.rows) else ""
        raise ValueError(
            f"answers needs an entry for each of the {len(self.rows)} rows in queries_{either}, but has "
            f"{len(answers)}. Use None for a skipped question."
        )

    def record(self, answers: Mapping[Any, Any]) -> None:
        """Keep all of `answers` or, if one is bad, none. A skip never erases an earlier answer."""
        checked = {self._row(row): self._value(row, answer) for row, answer in answers.items()}
        known = zip(self.rows.tolist(), self.values, strict=True)
        merged = {row: value for row, value in [*known, *checked.items()] if value is not None}
        if len(kinds := {isinstance(value, str): row for row, value in merged.items()}) > 1:
            text, number = (f"{merged[kinds[kind]]!r} for row {kinds[kind]}" for kind in (True, False))
            raise ValueError(f"answers mixes text and numbers: {text}, and {number}.")
        self.pose(np.setdiff1d(np.array([row for row in checked if row in merged], np.intp), self.rows))
        self.values = np.array([merged.get(row) for row in self.rows.tolist()], object)
        self.pending = self.pending & ~np.isin(self.rows, list(checked))

    def _row(self, row: Any) -> int:
        if not is_count(row, 0) or row >= self.n_docs:
            raise ValueError(f"answers names the row {row!r}, but the rows are 0 to {self.n_docs - 1}.")
        return int(row)

    def _value(self, row: int, answer: Any) -> Any:
        if isinstance(answer, np.generic | np.ndarray) and answer.size == 1:
            answer = answer.item()  # as from predict on one document
        about = f"The answer for row {row} is {answer!r:.60}"
        if isinstance(answer, Iterable) and not isinstance(answer, str):
            raise ValueError(f"{about}, but must be a single class or number.")
        if unlabelled([answer])[0] or (isinstance(answer, str) and not answer.strip()):
            return None
        if not isinstance(answer, str | Real) or answer in (np.inf, -np.inf):
            raise ValueError(f"{about}, but must be text or a finite number.")
        if self.numeric and isinstance(answer, str):
            raise ValueError(f"{about}, but task='regression' needs a number.")
        return float(answer) if self.numeric else answer


class Round(NamedTuple):
    """One turn of a fitted `ClusterLabeller`: spread the answers so far, and pose the next questions."""

    answers: Mapping[int, Any]  # by row
    shown: Iterable[int] = ()  # The rows that were put to the person. One with no answer is skipped.
    budget: int = 0  # how many questions should then be waiting
    audit: int = 0  # how many random ones to add to those

    def is_premature(self, labeller: Any) -> bool:
        """Whether it would give up waiting questions with nothing learned, as after an unsaved sheet."""
        known = dict(zip(labeller.queries_.tolist(), labeller.answers_, strict=True))
        is_stale = self.answers.items() <= known.items()
        return bool(len(labeller.pending_) and is_stale and (self.budget or not self.answers))

    def run(self, labeller: Any) -> None:
        if self.answers:
            labeller.spread({**dict.fromkeys(self.shown), **self.answers})
            if self.budget > len(labeller.pending_):
                labeller.ask(self.budget - len(labeller.pending_))
        if self.audit:
            labeller.audit(self.audit)
