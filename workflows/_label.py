"""The result of `label`: a collection that is labelled round by round."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cotopic.labelling import Round, class_entries
from cotopic.report import counted
from cotopic.workflows import _answers, _asking
from cotopic.workflows._class_edits import ClassesResult
from cotopic.workflows._interface import recording, say
from cotopic.workflows._labelled import AppliedLabeller, class_table, outcome_of
from cotopic.workflows._options import Options
from cotopic.workflows._outcome import Outcome
from cotopic.workflows._result import Result
from cotopic.workflows._rounds import Lines, Rounds
from cotopic.workflows._run import Run
from cotopic.workflows._writing import marks
from cotopic.workflows.folder._classes import ClassNames, ClassSheet
from cotopic.workflows.folder._editable import Answer
from cotopic.workflows.folder._files import CLASSES, QUESTIONS, SheetUpdate, workbook_of
from cotopic.workflows.folder._folder import Folder
from cotopic.workflows.folder._matching import Matcher
from cotopic.workflows.folder._questions import HINTS

if TYPE_CHECKING:
    from pandas import DataFrame


class LabelResult(ClassesResult):
    """A collection that is being labelled. `groups` are its clusters at first, and then its classes."""

    def __init__(self, run: Run, rounds: Rounds, matcher: Matcher) -> None:
        super().__init__(run)
        self._rounds, self._matcher = rounds, matcher

    @property
    def model(self) -> Any:
        return self._rounds.labeller

    @cached_property
    def questions(self) -> "DataFrame":
        """The questions that are waiting, under the input's index, with the columns of questions.csv."""
        import pandas as pd

        rows, texts = self.model.pending_, self.corpus.texts
        shown = self._matcher.texts(rows) if texts is None else texts[rows]
        hints = _asking.hints(self.model)
        columns = {"row": rows + 1, "id": self.corpus.ids[rows], "answer": None}
        columns |= {name: [hints.get(row, {}).get(name) for row in rows.tolist()] for name in HINTS}
        columns["text"] = list(shown)
        return pd.DataFrame(columns, self._run.input.index[rows])

    def answer(
        self, answers: Any = None, *, budget: int | None = None, audit: int = 0, accept: Any = None
    ) -> Self:
        """Label every document from these answers and the earlier ones, and ask more. Return this result.

        Args:
            answers: A list with one for each of `questions`; that frame, with its column `answer` filled in;
                or a Series or a mapping by the input's index, which may also correct an answer or give one
                that was not asked for. An empty answer skips a question, or withdraws the earlier answer.
                "none" says that no class fits. With `multilabel`, an answer is a list, or "a; b".
            budget: How many questions should then be waiting; by default, as many as at first.
            audit: Add so many random questions, whose answers measure how good the labels are.
            accept: Answers that may become classes, though they look like slips or like no answer.
        """
        run, rounds = self._run, self._rounds
        asked = Options(
            "label", budget=run.options.budget if budget is None else budget, audit=audit, accept=accept
        )
        given = _answers.by_row({} if answers is None else answers, self.questions, run.input.index)
        lines = rounds.lines | {
            row: None if cell is None else Answer(cell, f"the row with {run.input.named(row)}")
            for row, cell in given.items()
            if cell is not None or row in rounds.lines
        }
        with recording(warnings := list(run.warnings_of_input)):
            values, task = rounds.read(lines, "answers", [*(run.options.accept or ()), *(asked.accept or ())])
            shown = [*(row for row in given if row in lines), *rounds.known]
            self._changed()
            rounds.play(lines, task, Round(values, shown, asked.budget, asked.audit), skips=True)
        run.warnings = warnings
        return self

    def _class_names(self) -> ClassNames:
        if self.model.task == "regression" or not hasattr(self.model, "labels_"):
            raise ValueError("There are no classes to edit. They come from a codebook or from the answers.")
        return self._rounds.classes

    def _edit_classes(self, classes: ClassNames) -> None:
        classes.check_names(multilabel=self.model.multilabel)
        self._rounds.classes = classes
        self.answer(budget=0)

    def _describe(self) -> Outcome:
        return outcome_of(self._run, self.model)

    def _notes(self) -> dict[str, Any]:
        rounds, matcher = self._rounds, self._matcher
        return {
            "task": rounds.stated,
            "guessed_task": rounds.guessed,
            "classes": asdict(rounds.classes),
            "ids_hold": matcher.ids_hold,
            "lines": [[row, self.corpus.ids[row]] for row in sorted(rounds.lines)],
            "former_texts": list(matcher.former_texts.items()),
        }

    def _agree_with(self, folder: Folder) -> None:
        if folder.goes_on:
            written = self._written[folder.model_digest]
            self._take_class_edits(folder)
            _asking.put_answers(folder.path / QUESTIONS, self._matcher, self._rounds.lines, written)
        elif folder.has_rounds():
            raise FileExistsError(
                f"{str(folder.path)!r} holds other rounds, whose answers would be lost. Choose another "
                f"folder, or go on with those: cotopic.label(data, budget, out={str(folder.path)!r})."
            )

    def _take_class_edits(self, folder: Folder) -> None:
        ours, noted = self._rounds.classes, ClassNames(**folder.notes.get("classes", {}))
        theirs = self._class_sheet(folder).edited()
        if theirs.edits in (noted.edits, ours.edits):
            return
        if ours.edits != noted.edits:
            raise ValueError(
                f"{str(folder.path / CLASSES)!r} and this result have both renamed or merged classes, and "
                "differ. Change one of the two."
            )
        self._edit_classes(ours.with_edits(*theirs.edits))

    def _class_sheet(self, folder: Folder) -> ClassSheet:
        notes = folder.notes if folder.goes_on else {}
        noted = ClassNames(**notes.get("classes", {}))
        return ClassSheet.read(folder.path / CLASSES, noted, notes, marks(self._run)[0])

    def _sheet(self, folder: Folder) -> SheetUpdate:
        leave, (_, decimal) = [QUESTIONS, workbook_of(QUESTIONS)], marks(self._run)
        if self.model.task == "regression" or not hasattr(self.model, "labels_"):
            return SheetUpdate(leave=leave)
        update = self._class_sheet(folder).updated(self._rounds.classes, class_table(self.model), decimal)
        return update._replace(leave=[*leave, *update.leave])

    def _in_sheet(self) -> Lines:
        return dict(self._rounds.lines)

    def _after_writing(self, folder: Folder) -> None:
        if _asking.add_questions(folder, self._matcher, self._rounds, marks(self._run)[0]):
            self._matcher = replace(
                self._matcher, moved=np.arange(len(self.corpus)), asked=set(self._rounds.lines)
            )
            if len(pending := self.model.pending_):
                count = counted(len(pending), "question")
                say(
                    f"Fill in the column 'answer' of {folder.path / QUESTIONS} ({count}), and run this again."
                    + " Write none where no class fits." * (self.model.task == "classification")
                )

    def _given_labels(self) -> Iterable[Any]:
        if self.model.task != "classification" or self.model.multilabel:
            return ()
        named = self._run.options.classes
        names = [name for name, _ in class_entries(named)] if not isinstance(named, Path | None) else []
        return (
            *names,
            *self._run.typed_labels(),
            *(answer.cell for answer in self._rounds.lines.values() if answer),
        )


def result_of(run: Run) -> Result:
    """Return a saved labeller's predictions, the next round in a folder, or a first round."""
    if run.applied is not None:
        return AppliedLabeller(run, run.applied.model)
    if run.folder is not None and run.earlier is not None:
        return LabelResult(run, *_asking.next_round(run, run.folder, run.earlier))
    options, rounds = run.options, Rounds(run, stated=run.options.task)
    values, task = rounds.read({}, "answers", options.accept or ())
    rounds.play({}, task, Round(values, (), options.budget, options.audit), skips=False)
    return LabelResult(run, rounds, Matcher(run.corpus, np.arange(len(run.corpus)), set(), ids_hold=True))
