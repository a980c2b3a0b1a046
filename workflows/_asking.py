"""Rounds through questions.csv: the answers that the sheet brings, and the questions that it takes back."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from cotopic.corpus import NONE, classes_in, written
from cotopic.labelling import Round, answers_of
from cotopic.report import counted
from cotopic.runtime import warn
from cotopic.workflows._interface import interface, option, say, working
from cotopic.workflows._rounds import Lines, Rounds, as_typed
from cotopic.workflows._run import Run
from cotopic.workflows._saved import Saved
from cotopic.workflows.folder._classes import ClassNames, ClassSheet
from cotopic.workflows.folder._editable import Answer, Cells, same
from cotopic.workflows.folder._files import CLASSES, QUESTIONS, workbook_of
from cotopic.workflows.folder._folder import Folder
from cotopic.workflows.folder._matching import Matcher
from cotopic.workflows.folder._questions import HINTS, LAYOUT, Questions, has_answers
from cotopic.workflows.folder._sheet import Sheet
from cotopic.workflows.folder._workbook import write_workbook

_N_SUGGESTED = 3
_TRIES = 5  # to add the questions, while the user keeps saving


def next_round(run: Run, folder: Folder, earlier: Saved) -> tuple[Rounds, Matcher]:
    """Return the folder's rounds after one more, and how the lines of its sheet match the input."""
    options, notes, labeller = run.options, earlier.notes, earlier.model
    matcher = _matcher(run, folder.path / QUESTIONS, earlier)
    moved, sheet = matcher.moved, Sheet.read(folder.path / QUESTIONS, LAYOUT)
    questions = Questions(sheet, matcher)
    known = {int(moved[row]): answer for row, answer in answers_of(labeller).items() if moved[row] >= 0}
    classes = ClassNames(**notes.get("classes", {}))
    had_lines = {int(moved[row]) for row, _ in notes.get("lines", ())}
    lost = [row for row in known if row in had_lines and row not in questions.answers]
    lines = questions.answers | {
        row: Answer(as_typed(known[row], classes), "an earlier round") for row in lost
    }
    # An answer that never had a line came from the option `label`, which has the say as long as it is given.
    is_relabelled = options.label is not None and "lines" in notes
    kept = {
        row: as_typed(answer, classes)
        for row, answer in known.items()
        if row not in lines and not is_relabelled
    }
    stated, guessed = options.task or notes.get("task"), notes.get("guessed_task")
    class_sheet = ClassSheet.read(folder.path / CLASSES, classes, notes, sheet.separator)
    history = lines, known, kept, stated, guessed, sheet.separator == ";"
    rounds = Rounds(run, labeller, *history, class_sheet.edited(), labeller.multilabel)

    answers, task = rounds.read(lines, sheet.file, options.accept or ())
    has_changed = not np.array_equal(moved, np.arange(len(run.corpus)))
    this_round = Round(answers, [*lines, *known], options.budget, options.audit, has_changed)
    waiting = set(moved[labeller.pending_].tolist())
    has_news = this_round.has_news(known) or rounds.has_new_settings
    was_cut_short = folder.files.was_stopped or not waiting - {-1} <= questions.answers.keys()
    if was_cut_short and notes.get("request") == run.digest and not has_news:
        this_round = this_round._replace(audit=0)  # The same run has drawn its audit already.
    is_stuck = waiting and (options.budget or not answers)
    if is_stuck and not (was_cut_short or has_changed or has_news or options.force):
        advice = f"Fill in its column 'answer' and save, or pass {option('force', True)}."
        interface().idle(f"{str(sheet.file)!r} has no new answer. {advice}")
        run.is_idle = True
        return rounds, matcher

    _warn_of_lines(questions, rounds.listed(lost) if lost else None)
    _update(run, labeller, moved, has_changed=has_changed)
    rounds.play(lines, task, this_round, skips=options.force or bool(waiting & answers.keys()))
    return rounds, matcher


def put_answers(file: Path, matcher: Matcher, lines: Lines, earlier: Lines) -> None:
    """Write to the sheet the answers that have changed in Python since it held the `earlier` ones."""
    before, ours = (_cells(each) for each in (earlier, lines))
    if not (changed := {row: cell for row, cell in ours.items() if not same(cell, before.get(row, ""))}):
        return
    now = Questions(Sheet.read(file, LAYOUT), matcher)
    for row, cell in changed.items():
        if (typed := now.answers.get(row)) and not (
            same(typed.cell, cell) or same(typed.cell, before.get(row))
        ):
            raise ValueError(
                f"{str(file)!r} and this result disagree on {typed.place}. Change one of the two."
            )
    if not now.save([], changed):
        raise OSError(f"{str(file)!r} was saved while the answers were being written. Write them again.")


def add_questions(folder: Folder, matcher: Matcher, rounds: Rounds, separator: str) -> bool:
    """Add the lines that the sheet lacks, as it is by now. If that cannot be done, the next run does it."""
    file, ours, cause = folder.path / QUESTIONS, _cells(rounds.lines), "It keeps changing."
    pending, suggested = set(rounds.labeller.pending_.tolist()), hints(rounds.labeller)
    try:
        for _ in range(_TRIES):
            sheet = Sheet.read(file, LAYOUT, separator)
            if not folder.goes_on and not has_answers(file):  # `force` starts again.
                sheet = Sheet.new(file, LAYOUT, separator, sheet.found)
            now = Questions(sheet, replace(matcher, asked={*matcher.asked, *ours}))
            lacking = [row for row in ours if row not in now.answers]
            lacking = [row for row in lacking if row in pending or ours[row] != "" or not folder.goes_on]
            if now.save(lacking, {row: ours[row] for row in lacking}, suggested):
                _offer_classes(
                    now.sheet, replace(matcher, moved=np.arange(len(matcher.corpus)), asked=set(ours)), rounds
                )
                if any(
                    answer and not same(answer.cell, ours.get(row)) for row, answer in now.answers.items()
                ):
                    warn("Answers were saved during this run. They are safe, and the next run will use them.")
                return True
    except (OSError, ValueError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else str(error)
    warn(
        f"{QUESTIONS} was left as it is, without the new questions. {cause} "
        "If it is open, close it; then run this again."
    )
    return False


def hints(labeller: Any) -> dict[int, Cells]:
    """Return the likeliest answer to each waiting question but an audit's, and the next likeliest."""
    if labeller.task == "regression" or not hasattr(labeller, "labels_"):
        return {}
    found, rows = {}, labeller.pending_.tolist()
    for row, likely in zip(rows, labeller.suggest(rows, max(len(labeller.classes_), 1)), strict=True):
        if likely:
            chosen = classes_in([label := labeller.labels_[row]])
            others = [written(name) for name in likely if name not in (*chosen, NONE)][:_N_SUGGESTED]
            cells = written(label), " | ".join(others + [NONE] * (written(label) != NONE))
            found[row] = dict(zip(HINTS, cells, strict=True))
    return found


def _offer_classes(sheet: Sheet, matcher: Matcher, rounds: Rounds) -> None:
    """Write the workbook with its drop-down list, and note its cells, against which edits are found."""
    if (labeller := rounds.labeller).task == "regression" or not hasattr(labeller, "labels_"):
        return
    classes = [written(name) for name in labeller.classes_.tolist() if name != NONE]
    try:
        if write_workbook(sheet, [*classes, NONE]):
            Questions(Sheet.read(sheet.file, LAYOUT), matcher).save([], {})
    except (OSError, BadZipFile):
        warn(
            f"{workbook_of(QUESTIONS)} lacks the new questions. If it is open, close it; then run this again."
        )


def _cells(lines: Lines) -> Mapping[int, Any]:
    return {row: answer.cell if answer else "" for row, answer in lines.items()}


def _matcher(run: Run, file: Path, earlier: Saved) -> Matcher:
    """Return how the input has changed since the last round."""
    corpus, notes, moved = run.corpus, earlier.notes, earlier.model.locate(run.corpus)
    asked = moved[earlier.model.queries_]
    if moved.max() < 0 or (np.sum(asked < 0) > len(asked) / 2 and not run.options.force):
        raise ValueError(
            f"The documents in {run.input.cited} are not those that {str(file)!r} asks about: "
            f"{np.sum(asked < 0):,} of {len(asked):,} are missing. Keep the earlier rows and their "
            f"text columns, or choose another folder. For new rows alone, use {option('model')}."
        )
    if "lines" in notes:
        ids_hold = notes["ids_hold"] and all(
            moved[row] < 0 or corpus.ids[moved[row]] == id for row, id in notes["lines"]
        )
    else:
        ids_hold = np.array_equal(moved, np.arange(len(moved)))
    former = {int(moved[row]): digest for row, digest in notes.get("former_texts", ()) if moved[row] >= 0}
    return Matcher(corpus, moved, set(asked[asked >= 0].tolist()), ids_hold, run.input.has_names, former)


def _update(run: Run, labeller: Any, moved: np.ndarray, *, has_changed: bool) -> None:
    """Fit the labeller to the input as it is now."""
    if not has_changed:
        labeller.update(run.corpus)
        return
    n_new, n_gone = len(run.corpus) - int(np.sum(moved >= 0)), int(np.sum(moved < 0))
    say(f"The input has changed: {counted(n_new, 'new row')}, {n_gone:,} gone. The answers carry over.")
    with working("Updating the map of the documents"):
        labeller.update(run.corpus, checkpoint=run.checkpoint("update", labeller, run.corpus))


def _warn_of_lines(questions: Questions, lost: str | None) -> None:
    if lost:
        warn(f"Kept {lost} with no line in {QUESTIONS}. To withdraw an answer, clear its cell.")
    if gone := questions.strays:
        warn(
            f"The input lacks the document of {counted(len(gone), 'answer')}, first that in {gone[0]}. "
            "Such an answer stays in the sheet, and counts again when its text returns."
        )
    if count := questions.n_misnumbered:
        warn(f"The column 'row' is wrong in {counted(count, 'line')}. Their texts and ids decide.")
