"""What a report says of a fit: how it does on new documents, whether it converged, and what it found."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, confusion_matrix, normalized_mutual_info_score, r2_score

from cotopic import analysis
from cotopic.analysis import WordModel, known_words
from cotopic.corpus import as_text, unlabelled
from cotopic.report._groups import Grouping
from cotopic.report._panels import (
    MOST_SIDES,
    Bars,
    Figure,
    Findings,
    HeatMap,
    Panel,
    Plot,
    Scale,
    Table,
    diagonal_order,
    number,
)
from cotopic.report._wording import counted

_MOST_POINTS = 1000  # in a scatter plot, beyond which they only cover each other
_UNSURE = 0.5  # Below this confidence, a label is more likely wrong than right.
_MOST_COLUMNS = 40  # of a heat map, which fit across the page


def perplexity(model: WordModel, counts: sparse.csr_array, noun: str) -> Figure:
    """Return the perplexity of half of each document's words, with the groups and without them."""
    name, counts = "Held-out perplexity", known_words(counts, model.frequencies)
    if counts.data.sum() < 30:
        return Figure(name, "not measured", "the held-out documents have too few known words")
    ours, plain = model.perplexity(counts), model.without_groups().perplexity(counts)
    meaning = f"lower is better; {number(plain)} without {noun}s, on {counted(counts.shape[0], 'document')}"
    return Figure(name, number(ours), meaning, is_warning=ours >= plain, amount=ours)


def coherence(model: Any, grouping: Grouping) -> Findings:
    if np.count_nonzero(model.word_counts_) < 2:
        return Findings()
    mean = float(model.coherence(grouping.corpus.counts) @ grouping.sizes)
    meaning = "NPMI of each topic's top words; 0 is chance"
    return Findings([Figure("Coherence", f"{mean:.2f}", meaning, is_warning=mean <= 0, amount=mean)])


def convergence(model: Any) -> Findings:
    history = np.asarray(model.history_)
    n_epochs = model.posterior_.n_epochs
    epochs = counted(round(n_epochs), "epoch")
    if model.converged_:
        figure = Figure("Converged", "yes", f"the objective had stopped rising; {epochs}")
    elif n_sweeps := model.posterior_.n_sweeps:
        meaning = f"the sampler had not settled after {counted(n_sweeps, 'sweep')}"
        figure = Figure("Converged", "no", meaning, is_warning=True)
    else:
        figure = Figure("Converged", "no", f"it was still rising after {epochs}", is_warning=True)
    places = np.linspace(0, n_epochs, len(history) + 1)[1:]
    reading = "The objective should level off. It rises once more at the end, as the fit settles."
    return Findings([figure], [Plot("Convergence", reading, "epoch", "objective", places, history)])


def prediction_quality(
    given: np.ndarray,
    predicted: np.ndarray,
    known: np.ndarray,
    name: str = "Held-out",
    *,
    cross_validated: bool = False,
) -> Findings:
    """Return how the predictions compare with the given labels. The fit learned from the `known` ones."""
    if given.dtype.kind == "f":
        return _errors(given, predicted, name)
    if isinstance(given[0], list):
        return _label_errors(given, predicted, name)
    names, sizes = np.unique(known, return_counts=True)
    right, plain = np.mean(given == predicted), np.mean(given == names[sizes.argmax()])
    # Jeffreys's interval. In cross-validation two similar documents predict each other, and so count as one.
    n_independent = len(given) / 2 if cross_validated else len(given)
    low, high = stats.beta.interval(0.95, *(np.array([right, 1 - right]) * n_independent + 0.5))
    meaning = f"95% interval {low:.0%} to {high:.0%}, from {counted(len(given), 'label')}"
    meaning += f"; {plain:.0%} by always answering the commonest"
    figure = Figure(
        f"{name} accuracy", f"{right:.0%}", meaning, is_warning=bool(right <= plain), amount=right
    )
    classes = np.unique(np.concatenate([given, predicted, names])).tolist()
    table = (
        confusion_matrix(given, predicted, labels=classes) if len(classes) > 1 else np.array([[len(given)]])
    )
    reading = "Rows are the given labels, and columns the predictions. The diagonal is right."
    return Findings([figure], [_counts_by_row(f"{name} predictions", reading, classes, classes, table)])


def _label_errors(given: np.ndarray, predicted: np.ndarray, name: str) -> Findings:
    right = Counter(
        label for ours, theirs in zip(given, predicted, strict=True) for label in ours if label in theirs
    )
    true, guessed = (Counter(label for labels in each for label in labels) for each in (given, predicted))
    f1 = 2 * right.total() / max(true.total() + guessed.total(), 1)
    meaning = f"micro-averaged over the labels of {counted(len(given), 'document')}; 1 is perfect"
    rows = [
        [
            as_text(label),
            f"{n:,}",
            f"{right[label] / guessed[label]:.0%}" if guessed[label] else "",
            f"{right[label] / n:.0%}",
        ]
        for label, n in true.most_common()
    ]
    reading = "Precision is how often a predicted label is right, and recall how often a given one is found."
    table = Table(f"{name} predictions", reading, ["label", "given", "precision", "recall"], rows)
    return Findings([Figure(f"{name} F1", f"{f1:.2f}", meaning, amount=f1)], [table])


def _errors(given: np.ndarray, predicted: np.ndarray, name: str) -> Findings:
    miss = float(np.mean(np.abs(given - predicted)))
    figures = [
        Figure(
            f"{name} error", number(miss), f"mean absolute, on {counted(len(given), 'label')}", amount=miss
        )
    ]
    if np.ptp(given) > 0:
        r2, meaning = r2_score(given, predicted), "1 is perfect; 0 is no better than the mean"
        figures.insert(0, Figure(f"{name} R²", f"{r2:.2f}", meaning, is_warning=r2 <= 0, amount=r2))
    reading = "A point on the diagonal was predicted exactly."
    points = given[:_MOST_POINTS], predicted[:_MOST_POINTS]
    plot = Plot(f"{name} predictions", reading, "given", "predicted", *points, is_scatter=True)
    return Findings(figures, [plot])


def audit(labeller: Any) -> Figure:
    is_numeric = labeller.task == "regression"
    name, style = ("Mean error", number) if is_numeric else ("Accuracy", "{:.0%}".format)
    advice = "an audit adds random questions, whose answers measure it"
    try:
        with warnings.catch_warnings(action="ignore"):  # The figure tells of the skipped questions.
            value, low, high, n = labeller.estimate()
    except NotFittedError:
        return Figure(name, "not measured", advice)
    if not n:
        guess = f"the confidence suggests {style(low)} to {style(high)}"
        return Figure(name, "not measured", f"{guess}; {advice}")
    meaning = f"95% interval {style(low)} to {style(high)}, from {counted(n, 'random question')}"
    meaning += "; a list is right only if all of it is" * labeller.multilabel
    if n_skipped := len(labeller.skipped_audit_):
        meaning += (
            f"; {n_skipped:,} skipped, which may all be wrong"
            + ". Answer none where no class fits" * (not is_numeric)
        )
    return Figure(name, style(value), meaning, is_warning=n_skipped > n / 10, amount=value)


def uncertainty(task: str, confidence: np.ndarray) -> Findings:
    share, meaning = np.mean(confidence < _UNSURE), f"of the documents have a confidence below {_UNSURE:.0%}"
    return Findings(
        [Figure("In doubt", f"{share:.0%}", meaning, amount=float(share))] if task == "classification" else []
    )


def stability(first: np.ndarray, second: np.ndarray) -> Figure:
    agreement = adjusted_rand_score(first, second)
    meaning = "agreement with a fit on fewer documents (ARI); 0 is chance"
    return Figure("Stability", f"{agreement:.2f}", meaning, is_warning=agreement < 0.3, amount=agreement)


def label_agreement(grouping: Grouping, labels: np.ndarray, name: str = "Purity") -> Findings:
    """Return how well the groups, which were found without the labels, agree with them."""
    rows = np.flatnonzero(~unlabelled(labels) & (grouping.members >= 0))
    if not len(rows):
        return Findings()
    if labels.dtype.kind == "f":
        return Findings(panels=[_means(grouping, rows, labels[rows])])
    classes, of_row = np.unique(labels[rows], return_inverse=True)
    table = np.zeros((len(grouping.names), len(classes)), int)
    np.add.at(table, (grouping.members[rows], of_row), 1)
    order = diagonal_order(table.T)
    nmi = normalized_mutual_info_score(of_row, grouping.members[rows])
    purity = table.max(axis=1).sum() / len(rows)
    meaning = f"have their {grouping.noun}'s commonest label; NMI {nmi:.2f}"
    title = f"{grouping.noun.title()}s and labels"
    reading = "Numbers of documents. The fit never saw the labels."
    captions = list(map(grouping.caption, order))
    panel = _counts_by_row(title, reading, captions, classes.tolist(), table[order])
    return Findings([Figure(name, f"{purity:.0%}", meaning, amount=purity)], [panel])


def _means(grouping: Grouping, rows: np.ndarray, values: np.ndarray) -> Bars:
    members = grouping.members[rows]
    groups = [group for group in grouping.by_size if group in members][:MOST_SIDES]
    gaps = np.array([values[members == group].mean() for group in groups]) - values.mean()
    order = np.argsort(-gaps, kind="stable")
    reading = f"The mean label of its documents, less the average of {number(values.mean())}."
    captions = [grouping.caption(groups[place]) for place in order]
    return Bars(f"{grouping.noun.title()}s and labels", reading, captions, gaps[order])


def _counts_by_row(
    title: str, reading: str, rows: list[Any], columns: list[Any], table: np.ndarray
) -> HeatMap:
    shades = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    cells = [[str(count or "") for count in row] for row in table.tolist()]
    scale = Scale("Share of the row", "0%", "100%")
    return HeatMap(title, reading, list(map(str, rows)), list(map(str, columns)), shades, cells, scale)


def clustered_tables(model: Any, clusters: Grouping) -> Iterator[HeatMap]:
    """Yield a heat map of the documents' clusters against those of the words, and of each view."""
    corpus, rows = clusters.corpus, clusters.by_size[:MOST_SIDES]
    tables: dict[str, Any] = {"words": corpus, **corpus.views}
    for name, view in tables.items():
        if name not in model.clusters_ or not view.counts.nnz:
            continue
        of_item, frequencies = model.clusters_[name], view.counts.sum(axis=0)
        by_document = analysis.totals(clusters.members, len(clusters.names), view.counts)
        table = analysis.totals(of_item, of_item.max() + 1, by_document.T.tocsr()).T.toarray()
        masses = table.sum(axis=0)
        columns = np.argsort(-masses, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(masses))]
        lifts = analysis.lifts(table)[rows][:, columns]
        lifts = lifts[:, order := diagonal_order(lifts)]
        frequent = (
            analysis.relevant_words(frequencies * (of_item == c), frequencies, 1, 3) for c in columns[order]
        )
        yield HeatMap(
            f"Clusters of documents and of {name}",
            f"The columns are the {len(columns)} largest clusters of {name}. "
            "A cell is how often a row uses one, where 1 is usual. An empty one is no more than usual.",
            list(map(clusters.caption, rows)),
            [", ".join(view.vocabulary[items]) for items in frequent],
            np.log(lifts.clip(1)) / np.log(max(lifts.max(), 2)),
            [[f"{lift:.{int(lift < 10)}f}" if lift >= 1.05 else "" for lift in row] for row in lifts],
            Scale("Times the usual, on a log scale", "1", f"{max(lifts.max(), 2):.3g}"),
        )


def with_effects(topics: Grouping, model: Any) -> tuple[Grouping, Panel]:
    """Return the topics with remarks, and a panel, on the prediction for a document wholly about each."""
    rows = topics.by_size[:MOST_SIDES]
    if not is_classifier(model):
        average = model.coef_ @ topics.sizes
        effects = model.coef_ - average
        rows.sort(key=lambda topic: -effects[topic])
        reading = f"The prediction for a document wholly about it, less the average of {number(average)}."
        panel: Panel = Bars("Each topic's effect", reading, list(map(topics.caption, rows)), effects[rows])
        remarks = [f"Effect on the prediction: {number(effect, signed=True)}" for effect in effects]
        return replace(topics, remarks=remarks), panel
    classes, logits = list(map(as_text, model.classes_.tolist())), model.coef_.T / model.temperature_
    odds = expit(logits) if getattr(model, "multilabel", False) else softmax(logits, axis=1)
    rows.sort(key=lambda topic: (odds[topic].argmax(), -odds[topic].max()))
    reading = (
        "The probability of each class for a document wholly about the topic; below 5% it has no number."
    )
    captions = list(map(topics.caption, rows))
    cells = [[f"{share:.0%}" if share >= 0.05 else "" for share in row] for row in odds[rows]]
    scale = Scale("Probability", "0%", "100%")
    panel = HeatMap("Each topic's effect", reading, captions, classes, odds[rows], cells, scale)
    remarks = [f"Points to {classes[row.argmax()]} ({row.max():.0%})" for row in odds]
    return replace(topics, remarks=remarks), panel
