"""A labeller's rounds: each reads all the answers so far, spreads them, and asks the next questions."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import cotopic
from cotopic.corpus import Labels, Task, as_text, is_filled, listing, reading
from cotopic.labelling import Round, answers_of, check_size, likely_mistakes
from cotopic.report import counted, shown
from cotopic.workflows._interface import bare, option, say, warn, working
from cotopic.workflows._run import Run, check_classes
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
    """

    run: Run
    labeller: Any = None
    lines: Lines = field(default_factory=dict)
    known: dict[int, Any] = field(default_factory=dict)
    kept: dict[int, Any] = field(default_factory=dict)
    stated: Task | None = None
    guessed: Task | None = None
    expects_commas: bool = False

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
            if not (given := _beyond_doubt(given, [*self.known.values(), *accept])):
                return Answers({}, self.stated)
            cells, places = zip(*given.values(), strict=True)
            labels = Labels(cells, places, run.options.decimal, self.expects_commas or own.separator == ";")
            if own.labels is not None and own.labels.stated:
                labels = replace(labels, stated=own.labels.stated)
            if self.stated is None and self.guessed == "regression":
                labels.numbers()  # It refuses a slip among quantities, which would make them all classes.
            check_classes(values := labels.values(task := self.stated or labels.likely_task()))
            say(labels.description(task))
        run.check_task(task)
        return Answers(dict(zip(given, values.tolist(), strict=True)), task)

    def play(self, lines: Lines, task: Task | None, this_round: Round, *, skips: bool) -> None:
        """Spread the round's answers, and give each new question a line. `skips` is as for `Round.run`."""
        self._tell(task, this_round)
        self.lines = lines  # The answers are kept, even if the round is stopped.
        if self.labeller is None:
            self.labeller = self._first_fit(task)
        elif task not in (None, self.labeller.task):
            self.labeller.set_params(task=task).update(self.run.corpus)
        answers = counted(len(this_round.answers), "answer")
        with working(f"Spreading {answers}") if this_round.answers else nullcontext():
            this_round.run(self.labeller, skips=skips)
        self.lines = lines | {row: lines.get(row) for row in self.labeller.pending_.tolist()}
        self.known, self.guessed = answers_of(self.labeller), task

    def listed(self, rows: Collection[int]) -> str:
        """Return the words that tell of some `known` answers."""
        named = [
            f"{shown(self.known[row])!r:.60} for {self.run.input.named(row)}"
            for row in list(rows)[:_MOST_NAMED]
        ]
        return f"{counted(len(rows), 'answer')} ({', '.join(named)}{', ...' * (len(rows) > _MOST_NAMED)})"

    def _first_fit(self, task: Task | None) -> Any:
        run, asked = self.run, self.run.options.budget
        if asked == 0:
            raise ValueError(f"{bare('budget')} must be at least 1 in the first round.")
        if (budget := min(asked, len(run.corpus))) < asked:
            warn(f"{bare('budget')} is {asked}, but there are only {budget:,} documents to ask about.")
        model = cotopic.ClusterLabeller(budget, task=task or "classification", random_state=run.options.seed)
        return run.fit("Choosing the questions", model, run.corpus, can_be_verbose=False)

    def _tell(self, task: Task | None, this_round: Round) -> None:
        if task is None:
            say("Task: classification, unless the answers turn out to be quantities.")
        else:
            how = "" if self.stated else f" (told from the answers; {option('task')} changes it)"
            say(f"Task: {task}{how}.")
        if withdrawn := this_round.withdrawn(self.known):
            warn(f"Withdrew {self.listed(withdrawn)}, as no longer given.")
        changed = [row for row, answer in this_round.answers.items() if self.known.get(row, answer) != answer]
        if changed and task == self.labeller.task:
            say(f"Replaced {self.listed(changed)}.")


def _beyond_doubt(given: Mapping[int, Answer], classes: Collection[Any]) -> dict[int, Answer]:
    """Return the answers without the likely slips, unless those are among the `classes`."""
    with warnings.catch_warnings(action="ignore"):  # They may yet turn out to be quantities.
        names = Labels([cell for cell, _ in given.values()], [""] * len(given)).classes().tolist()
    trusted = {as_text(name).strip().casefold() for name in classes}
    found = likely_mistakes(names, {name for name in names if name.casefold() in trusted})
    places = dict(zip(names[::-1], [place for _, place in given.values()][::-1], strict=True))
    for name in list(found)[:_MOST_NAMED]:
        warn(
            f"The answer {name!r:.60} in {places[name]} {found[name]}, and is left out. "
            f"Correct it, or make it a class with {option('accept')}."
        )
    if len(found) > _MOST_NAMED:
        warn(f"Also left out, as doubtful: {listing(list(found)[_MOST_NAMED:])}.")
    return {
        row: answer for (row, answer), name in zip(given.items(), names, strict=True) if name not in found
    }
