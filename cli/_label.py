"""`cotopic label`: each run reads the answers so far, spreads them, and asks the next round."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

import cotopic
from cotopic.cli import _labelled
from cotopic.cli._arguments import MOST_GROUPS
from cotopic.cli._console import tell, working
from cotopic.cli._job import Job
from cotopic.cli._matching import Matcher
from cotopic.cli._questions import Answer, Questions, read_sheet
from cotopic.cli._results import QUESTIONS
from cotopic.cli._sheets import Sheet
from cotopic.corpus import Labels, Task, as_text, is_filled, listing, reading
from cotopic.labelling import Round, answers_of, check_size, doubts
from cotopic.report import counted, shown

_MOST_NAMED = 5  # answers in a message
_TRIES = 5  # to add the questions, while the user keeps saving


def run(job: Job) -> None:
    if job.args.model:
        return _labelled.apply(job)
    model, args, notes = job.model, job.args, {} if job.model is None else job.earlier
    matcher, known = _last_round(job, notes)
    has_changed = model is not None and not np.array_equal(matcher.moved, np.arange(len(job.corpus)))
    questions = Questions(job.sheet or _empty_sheet(job), matcher)
    lines = {int(matcher.moved[row]) for row, _ in notes.get("lines", ())}
    lost = {row: known[row] for row in known if row in lines and row not in questions.lines}
    # An answer that never had a line came from --label, which has the say as long as it is given.
    from_input = known.keys() - lines - questions.lines.keys() if args.label and "lines" in notes else set()
    kept = {row: known[row] for row in known if row not in from_input and row not in questions.lines}
    stated = args.task or notes.get("task")
    answers, task = _answers(job, questions, kept, known.values(), stated, notes.get("guessed_task"))

    this_round = Round(answers, [*questions.lines, *from_input], args.budget, args.audit)
    waiting = set() if model is None else set(matcher.moved[model.pending_].tolist())
    was_cut_short = job.folder.was_stopped or not waiting - {-1} <= questions.lines.keys()
    if was_cut_short and notes.get("request") == job.request and not this_round.has_news(known):
        this_round = this_round._replace(audit=0)  # The same command has drawn its audit already.
    is_idle = waiting and not (was_cut_short or has_changed or this_round.has_news(known))
    if is_idle and not args.force and (args.budget or not answers):
        raise ValueError(
            f"{str(job.out / QUESTIONS)!r} has no new answer. "
            "Fill in its column 'answer' and save, or pass --force."
        )
    _tell_task(task, stated)
    _tell_changes(
        job, questions, this_round, known, lost, is_same_task=model is None or task in (None, model.task)
    )

    model = _labeller(job, task, matcher.moved, has_changed=has_changed)
    with working(f"Spreading {counted(len(answers), 'answer')}") if answers else nullcontext():
        this_round.run(model, skips=args.force or bool(waiting & answers.keys()))
    pending = model.pending_.tolist()
    with_lines = sorted({*questions.lines, *lost, *pending})
    notes = {
        "task": stated,
        "guessed_task": task,
        "ids_hold": matcher.ids_hold,
        "lines": [[row, job.corpus.ids[row]] for row in with_lines],
        "former_texts": list(matcher.former_texts.items()),
    }
    columns, report, files = _labelled.results(job, model)
    job.finish(model, columns, report, files, notes, leave=[QUESTIONS, QUESTIONS.replace(".csv", ".xlsx")])
    matcher = replace(matcher, asked={*matcher.asked, *pending})
    if _add_questions(job, matcher, questions, pending, lost) and pending:
        count = counted(len(pending), "question")
        tell(f"Fill in the column 'answer' of {job.out / QUESTIONS} ({count}), and run this again.")


def _last_round(job: Job, notes: Mapping[str, Any]) -> tuple[Matcher, dict[int, Any]]:
    """How the input has changed, and the answers so far by their rows in it."""
    if (model := job.model) is None:
        return Matcher(job.corpus, np.arange(len(job.corpus)), set(), ids_hold=True), {}
    moved = model.locate(corpus := job.corpus)
    asked = moved[model.queries_]
    if moved.max() < 0 or (np.mean(asked < 0) > 0.5 and not job.args.force):
        raise ValueError(
            f"The documents in {job.name!r} are not those that {str(job.out / QUESTIONS)!r} asks about: "
            f"{np.sum(asked < 0):,} of {len(asked):,} are missing. Keep the earlier rows and their "
            "text columns, or choose another --out. For new rows alone, use --model."
        )
    if "lines" in notes:
        ids_hold = notes["ids_hold"] and all(
            moved[row] < 0 or corpus.ids[moved[row]] == id for row, id in notes["lines"]
        )
    else:
        ids_hold = np.array_equal(moved, np.arange(len(moved)))
    known = {int(moved[row]): answer for row, answer in answers_of(model).items() if moved[row] >= 0}
    former = {int(moved[row]): digest for row, digest in notes.get("former_texts", ()) if moved[row] >= 0}
    return Matcher(corpus, moved, set(asked[asked >= 0].tolist()), ids_hold, job.has_names, former), known


def _answers(
    job: Job,
    questions: Questions,
    kept: Mapping[int, Any],
    classes: Collection[Any],
    task: Task | None,
    last_guess: Task | None,
) -> tuple[dict[int, Any], Task | None]:
    """Return the answers by row (those `kept`, of --label and of the sheet), and the task if any tells it.

    Unless the user stated the `task`, it is guessed anew from all the answers.
    """
    given = {row: Answer(answer, "an earlier round") for row, answer in kept.items()}
    if job.args.label and job.labels is not None:
        cells, where = enumerate(job.labels.cells), job.labels.places
        given |= {
            row: Answer(cell, f"{where[row]} of {job.name!r}") for row, cell in cells if is_filled(cell)
        }
    job.check_task(task)
    check_size(len(given := given | questions.answers), "The labels")
    with reading(questions.sheet.file if questions.answers else job.args.input):
        if not (given := _beyond_doubt(job, given, classes)):
            return {}, task
        typed, places = zip(*given.values(), strict=True)
        labels = Labels(typed, places, job.args.decimal, ";" in (questions.sheet.separator, job.separator))
        if job.labels is not None and job.labels.stated:
            labels = replace(labels, stated=job.labels.stated)
        if task is None and last_guess == "regression":
            labels.numbers()  # It refuses a slip among quantities, which would turn them all into classes.
        values = labels.values(task := task or labels.likely_task()).tolist()
        tell(labels.description(task))
        if task == "classification" and (n_classes := len(set(values))) > MOST_GROUPS:
            raise ValueError(f"its labels name {n_classes:,} classes, over the limit of {MOST_GROUPS:,}")
    job.check_task(task)
    return dict(zip(given, values, strict=True)), task


def _beyond_doubt(job: Job, given: dict[int, Answer], classes: Collection[Any]) -> dict[int, Answer]:
    with warnings.catch_warnings(action="ignore"):  # They may yet turn out to be quantities.
        names = Labels([cell for cell, _ in given.values()], [""] * len(given)).classes().tolist()
    trusted = {as_text(name).strip().casefold() for name in (*classes, *(job.args.accept or ()))}
    found = doubts(names, {name for name in names if name.casefold() in trusted})
    places = dict(zip(names[::-1], [place for _, place in given.values()][::-1], strict=True))
    for name in list(found)[:_MOST_NAMED]:
        job.warn(
            f"The answer {name!r:.60} in {places[name]} {found[name]}, and is left out. "
            "Correct it, or make it a class with --accept."
        )
    if len(found) > _MOST_NAMED:
        job.warn(f"Also left out, as doubtful: {listing(list(found)[_MOST_NAMED:])}.")
    return {
        row: answer for (row, answer), name in zip(given.items(), names, strict=True) if name not in found
    }


def _tell_task(task: Task | None, stated: Task | None) -> None:
    if task is None:
        tell("Task: classification, unless the answers turn out to be quantities.")
    else:
        tell(f"Task: {task}." if stated else f"Task: {task} (told from the answers; --task changes it).")


def _tell_changes(
    job: Job,
    questions: Questions,
    this_round: Round,
    known: Mapping[int, Any],
    lost: Mapping[int, Any],
    *,
    is_same_task: bool,
) -> None:
    def some(rows: Collection[int]) -> str:
        named = [
            f"{shown(known[row])!r:.60} for the id {job.corpus.ids[row]!r:.60}"
            for row in list(rows)[:_MOST_NAMED]
        ]
        return f"{counted(len(rows), 'answer')} ({', '.join(named)}{', ...' * (len(rows) > _MOST_NAMED)})"

    if withdrawn := this_round.withdrawn(known):
        job.warn(f"Withdrew {some(withdrawn)}, as no longer given.")
    changed = [row for row, answer in this_round.answers.items() if known.get(row, answer) != answer]
    if changed and is_same_task:
        tell(f"Replaced {some(changed)}.")
    if lost:
        job.warn(f"Kept {some(lost)} with no line in {QUESTIONS}. To withdraw an answer, clear its cell.")
    if gone := questions.gone:
        job.warn(
            f"The input lacks the document of {counted(len(gone), 'answer')}, first that in {gone[0]}. "
            "Such an answer stays in the sheet, and counts again when its text returns."
        )
    if count := questions.n_misnumbered:
        job.warn(f"The column 'row' is wrong in {counted(count, 'line')}. Their texts and ids decide.")


def _labeller(job: Job, task: Task | None, moved: np.ndarray, *, has_changed: bool) -> Any:
    """Return a labeller that is fitted to the input as it is now."""
    if (model := job.model) is None:
        if job.args.budget == 0:
            raise ValueError("--budget must be at least 1 in the first round.")
        if (budget := min(job.args.budget, len(job.corpus))) < job.args.budget:
            job.warn(f"--budget is {job.args.budget}, but there are only {budget:,} documents to ask about.")
        model = cotopic.ClusterLabeller(budget, task=task or "classification", random_state=job.seed)
        return job.fit("Choosing the questions", model, job.corpus)
    model.set_params(task=task or model.task)
    if not has_changed:
        return model.update(job.corpus)
    n_new, n_gone = len(job.corpus) - int(np.sum(moved >= 0)), int(np.sum(moved < 0))
    tell(f"The input has changed: {counted(n_new, 'new row')}, {n_gone:,} gone. The answers carry over.")
    with working("Updating the map of the documents"):
        return model.update(job.corpus, checkpoint=job.checkpoint("update", model, job.corpus))


def _empty_sheet(job: Job) -> Sheet:
    """Where the input has semicolons, the user's spreadsheet program expects them."""
    return Sheet(job.out / QUESTIONS, ";" if job.separator == ";" else ",")


def _add_questions(
    job: Job, matcher: Matcher, read: Questions, pending: list[int], lost: Mapping[int, Any]
) -> bool:
    """To the sheet as it is by now. If that cannot be done, the next run does it."""
    empty, cause = _empty_sheet(job), "It keeps changing."
    try:
        for _ in range(_TRIES):
            sheet = read_sheet(empty.file, empty.separator)
            if job.sheet is None and sheet.is_blank:  # --force starts again.
                sheet = replace(_empty_sheet(job), found=sheet.found)
            if (now := Questions(sheet, matcher)).save(pending, lost):
                if any(read.answers.get(row, [None])[0] != cell for row, (cell, _) in now.answers.items()):
                    job.warn(
                        "Answers were saved during this run. They are safe, and the next run will use them."
                    )
                return True
    except (OSError, ValueError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else str(error)
    job.warn(
        f"{QUESTIONS} was left as it is, without the new questions. {cause} "
        "If it is open, close it; then run this again."
    )
    return False
