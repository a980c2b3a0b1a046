"""A labeller's rounds: each reads all the answers so far, spreads them, and asks the next questions."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import cotopic
from cotopic.corpus import (
    Labels,
    Task,
    as_cell,
    as_text,
    classes_in,
    has_many_lists,
    is_filled,
    label_set,
    listing,
    reading,
    spelling,
    written,
)
from cotopic.labelling import Round, answers_of, check_size, likely_mistakes
from cotopic.report import counted, shown
from cotopic.runtime import warn
from cotopic.workflows._codebook import read_codebook
from cotopic.workflows._interface import bare, option, say, working
from cotopic.workflows._run import Run, check_classes
from cotopic.workflows.folder._classes import ClassNames
from cotopic.workflows.folder._editable import Answer

Lines = dict[int, Answer | None]  # by row, in a sheet's order: each question that was put, and its answer

_MOST_NAMED = 5  # answers in a message


class Answers(NamedTuple):
    """All the answers by row, as classes or quantities, and their task if anything tells it."""

    values: dict[int, Any]
    task: Task | None


@dataclass
class Rounds:
    """What a labeller has asked and been told, whether or not it is in a sheet.

    Attributes:
        labeller: None before the first round.
        known: The answers that the labeller has, by their rows in the input.
        kept: Those of them that hold though they have no line.
        stated: The task that the user gave. Without one, it is guessed anew from all the answers.
        guessed: The last such guess.
        expects_commas: Whether the sheet's other habits are those of a decimal comma.
        classes: The codebook, and the classes' new names and merges.
        multilabel: Whether an answer is a list of labels.
    """

    run: Run
    labeller: Any = None
    lines: Lines = field(default_factory=dict)
    known: dict[int, Any] = field(default_factory=dict)
    kept: dict[int, Any] = field(default_factory=dict)
    stated: Task | None = None
    guessed: Task | None = None
    expects_commas: bool = False
    classes: ClassNames = field(default_factory=ClassNames)
    multilabel: bool = False

    def __post_init__(self) -> None:
        """A codebook and `multilabel` hold for later rounds too, and say that the answers are classes."""
        options = self.run.options
        if options.classes is not None:
            self.classes = replace(self.classes, codebook=read_codebook(options.classes, options.encoding))
        self.multilabel |= options.multilabel
        if (self.multilabel or self.classes.codebook) and options.task is None:
            self.stated = "classification"
        self.classes.check_names(multilabel=self.multilabel)

    @property
    def has_new_settings(self) -> bool:
        """Whether the labeller has yet to hear of the classes, or that there may be several labels."""
        return any(getattr(self.labeller, name) != value for name, value in self._settings.items())

    def read(self, lines: Lines, source: Path | str, accept: Collection[Any]) -> Answers:
        """Return the answers on the `lines` of `source`, over those of the option `label` and the `kept`."""
        run, own = self.run, self.run.input.source
        given = {row: Answer(answer, "an earlier round") for row, answer in self.kept.items()}
        if run.options.label is not None and own.labels is not None:
            cells, where = enumerate(own.labels.cells), own.labels.places
            given |= {
                row: Answer(cell, f"{where[row]} of {run.input.cited}")
                for row, cell in cells
                if is_filled(cell)
            }
        run.check_task(self.stated)
        typed = {row: answer for row, answer in lines.items() if answer}
        check_size(len(given := given | typed), "The labels")
        with reading(source) if typed else run.input.reading():
            trusted = [*classes_in(self.known.values()), *self.classes.spellings, *accept]
            if not (given := _without_slips(given, trusted, multilabel=self.multilabel)):
                return self._renamed({})
            cells, places = zip(*given.values(), strict=True)
            if self.multilabel:
                return self._renamed(dict(zip(given, Labels(cells, places).lists(), strict=True)))
            labels = Labels(cells, places, run.options.decimal, self.expects_commas or own.separator == ";")
            if own.labels is not None and own.labels.stated:
                labels = replace(labels, stated=own.labels.stated)
            if self.stated is None and self.guessed == "regression":
                labels.numbers()  # It refuses a slip among quantities, which would make them all classes.
            check_classes(values := labels.values(task := self.stated or labels.likely_task()))
            say(labels.description(task))
        run.check_task(task)
        by_row = dict(zip(given, values.tolist(), strict=True))
        return Answers(by_row, task) if task == "regression" else self._renamed(by_row)._replace(task=task)

    def play(self, lines: Lines, task: Task | None, this_round: Round, *, skips: bool) -> None:
        """Spread the round's answers, and give each new question a line. `skips` is as for `Round.run`."""
        self._tell(task, this_round)
        self.lines = lines  # The answers are kept, even if the round is stopped.
        if self.labeller is None:
            self.labeller = self._first_fit(task)
        elif task not in (None, self.labeller.task) or self.has_new_settings:
            self.labeller.set_params(task=task or self.labeller.task, **self._settings)
            self.labeller.update(self.run.corpus)
        answers = counted(len(this_round.answers), "answer")
        with working(f"Spreading {answers}") if this_round.answers else nullcontext():
            this_round.run(self.labeller, skips=skips)
        self.lines = lines | {row: lines.get(row) for row in self.labeller.pending_.tolist()}
        self.known, self.guessed = answers_of(self.labeller), task

    def listed(self, rows: Collection[int]) -> str:
        """Return the words that tell of some `known` answers."""
        named = [
            f"{shown(as_cell(self.known[row]))!r:.60} for {self.run.input.named(row)}"
            for row in list(rows)[:_MOST_NAMED]
        ]
        return f"{counted(len(rows), 'answer')} ({', '.join(named)}{', ...' * (len(rows) > _MOST_NAMED)})"

    @property
    def _settings(self) -> dict[str, Any]:
        if self.stated == "regression":
            return {"classes": None, "multilabel": False}
        return {"classes": self.classes.edited_codebook, "multilabel": self.multilabel}

    def _renamed(self, typed: dict[int, Any]) -> Answers:
        """Return the answers after the classes' merges and renamings, and note which classes they name."""
        classes = self.classes = self.classes.with_answers(classes_in(typed.values()))
        final = (lambda labels: label_set(map(classes.final, labels))) if self.multilabel else classes.final
        return Answers({row: final(answer) for row, answer in typed.items()}, self.stated)

    def _first_fit(self, task: Task | None) -> Any:
        run, asked = self.run, self.run.options.budget
        if asked == 0 and not self.classes.codebook:
            raise ValueError(
                f"{bare('budget')} must be at least 1 in the first round, unless {bare('classes')} is given."
            )
        if (budget := min(asked, len(run.corpus))) < asked:
            warn(f"{bare('budget')} is {asked}, but there are only {budget:,} documents to ask about.")
        model = cotopic.ClusterLabeller(budget, task=task or "classification", random_state=run.options.seed)
        return run.fit(
            "Choosing the questions", model.set_params(**self._settings), run.corpus, can_be_verbose=False
        )

    def _tell(self, task: Task | None, this_round: Round) -> None:
        if task is None:
            say("Task: classification, unless the answers turn out to be quantities.")
        else:
            how = "" if self.stated else f" (told from the answers; {option('task')} changes it)"
            say(f"Task: {task}{how}.")
        if withdrawn := this_round.withdrawn(self.known):
            warn(f"Withdrew {self.listed(withdrawn)}, as no longer given.")
        changed = [row for row, answer in this_round.answers.items() if self.known.get(row, answer) != answer]
        if changed and task == self.labeller.task and self.multilabel == self.labeller.multilabel:
            say(f"Replaced {self.listed(changed)}.")


def as_typed(answer: Any, classes: ClassNames) -> Any:
    """Return a labeller's answer as a cell that would give it, whatever its classes are called later."""
    if isinstance(answer, list):
        return written(list(map(classes.original, answer)))
    return classes.original(answer) if isinstance(answer, str) else answer


def _without_slips(
    given: Mapping[int, Answer], classes: Collection[Any], *, multilabel: bool
) -> dict[int, Answer]:
    """Return the answers that have no likely mistake. None of the `classes` is one."""
    cells, trusted = [cell for cell, _ in given.values()], {spelling(as_text(name)) for name in classes}
    with warnings.catch_warnings(action="ignore"):  # They may yet turn out to be quantities.
        answers = Labels(cells).lists() if multilabel else Labels(cells, [""] * len(given)).classes()
    names = classes_in(answers)
    found = likely_mistakes(
        names, {*map(as_text, classes), *(name for name in names if spelling(name) in trusted)}
    )
    if not multilabel and has_many_lists([name if name in found else "" for name in names]):
        first = next(place for name, (_, place) in zip(answers, given.values(), strict=True) if ";" in name)
        raise ValueError(
            f"many answers look like 'a; b', first that in {first}. "
            f"If a document may have several labels, pass {option('multilabel', True)}"
        )
    places = {
        name: place
        for answer, (_, place) in zip(answers[::-1], [*given.values()][::-1], strict=True)
        for name in classes_in([answer])
    }
    for name in list(found)[:_MOST_NAMED]:
        warn(
            f"The answer {name!r:.60} in {places[name]} {found[name]}, and is left out. "
            f"Correct it, or make it a class with {option('accept')}."
        )
    if len(found) > _MOST_NAMED:
        warn(f"Also left out, as likely mistakes: {listing(list(found)[_MOST_NAMED:])}.")
    pairs = zip(given.items(), answers, strict=True)
    return {
        row: line
        for (row, line), answer in pairs
        if answer is not None and not found.keys() & classes_in([answer])
    }
