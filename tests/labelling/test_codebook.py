"""A codebook, lists of labels, the answer "none", and a researcher's own parts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import cotopic
from cotopic import Corpus
from tests.labelling.test_labeller import HARD, HARD_Y, NAMES, NEW, NEW_Y, X, Y, planted, quick, spread

WORDS = [
    f"{name}{letter}"
    for name in NAMES
    for letter in ["", *(f"x{a}{b}" for a in "abcdef" for b in "abcde")][:30]
]
NAMED, NAMED_HARD = Corpus(X, WORDS), Corpus(HARD, WORDS)
DESCRIBED = {name: " ".join(WORDS[30 * place + 1 : 30 * place + 4]) for place, name in enumerate(NAMES)}


def with_lists(n_docs, seed):
    """Each document has the words of up to three themes, beside a few of any."""
    rng = np.random.default_rng(seed)
    has = rng.random((n_docs, 6)) < 0.25
    counts = rng.poisson(0.3 * has.repeat(30, axis=1) + 0.01)
    return sparse.csr_array(counts), [NAMES[row].tolist() for row in has]


@pytest.mark.parametrize(
    "classes", [list(NAMES), DESCRIBED, pd.DataFrame({"name": NAMES, "example": DESCRIBED.values()})]
)
def test_the_names_label_everything_before_any_answer(classes):
    labeller = quick(0, NAMED, classes=classes)
    assert list(labeller.labels_) == list(Y) and len(labeller.queries_) == 0
    assert list(labeller.predict(NEW)) == list(NEW_Y)


@pytest.mark.parametrize("joined", ["joined", "none"])
def test_a_class_keeps_a_prototype_for_each_of_its_parts(joined):
    classes = {name: DESCRIBED[name] for name in NAMES[4:]} | {joined: {n: DESCRIBED[n] for n in NAMES[:4]}}
    labeller, apart = quick(0, NAMED_HARD, classes=classes), quick(0, NAMED_HARD, classes=DESCRIBED)
    ours, theirs = (each.probabilities_[:, np.isin(each.classes_, NAMES[4:])] for each in (labeller, apart))
    np.testing.assert_allclose(ours, theirs, atol=0.02)
    assert np.mean(labeller.labels_ == joined) == pytest.approx(4 / 6, abs=0.15)
    truth = np.where(np.isin(HARD_Y, NAMES[:4]), joined, HARD_Y)
    labeller.ask(30)
    assert 0.85 < np.mean(spread(labeller, truth) == truth) < 0.99


def test_the_confidence_ranks_the_names_errors_and_an_audit_measures_them(tmp_path):
    labeller = quick(0, NAMED_HARD, classes=DESCRIBED)
    right = labeller.labels_ == HARD_Y
    assert (
        0.7 < right.mean() < 0.97 and labeller.confidence_[right].mean() > labeller.confidence_[~right].mean()
    )
    labeller.ask(30)
    audited = labeller.audit(40)
    assert labeller.suggest(audited[:1]) == [{}] and len(labeller.suggest(labeller.queries_[:1])[0]) == 3
    cotopic.save(labeller.set_params(clusterer=None), tmp_path / "model")
    labeller = cotopic.load(tmp_path / "model")
    accuracy = np.mean(spread(labeller, HARD_Y) == HARD_Y)
    assert labeller.estimate().low < accuracy < labeller.estimate().high


@pytest.mark.filterwarnings("ignore:The documents have no word")
@pytest.mark.parametrize("names", [np.array([f"class {n}" for n in range(6)]), np.roll(NAMES, 1)])
def test_names_that_mean_nothing_or_mislead_cost_nothing_once_there_are_answers(names):
    truth, plain = names[np.searchsorted(NAMES, HARD_Y)], quick(30, NAMED_HARD)
    named = quick(0, NAMED_HARD, classes=list(names))
    answers = dict(zip(plain.queries_, truth[plain.queries_], strict=True))
    assert np.mean(named.spread(answers) == truth) > np.mean(plain.spread(answers) == truth) - 0.02


def test_a_class_whose_texts_say_nothing_is_named_and_waits_for_an_answer():
    with pytest.warns(UserWarning, match="no word of the class.*'zoo'"):
        labeller = quick(0, NAMED, classes=[*NAMES, "zoo"])
    assert list(labeller.labels_) == list(Y) and labeller.shares()["documents"][-1] == 0


def test_documents_that_fit_no_class_of_the_codebook_are_a_candidate_theme():
    labeller = quick(0, NAMED, classes={name: DESCRIBED[name] for name in NAMES[:5]})
    themes = labeller.themes_
    assert np.mean(themes.labels[Y == "film"] == 0) > 0.8 and themes.novel[Y != "film"].mean() < 0.03
    assert labeller.confidence_[Y == "film"].mean() < 0.5 and Y[labeller.ask(1)] == "film"
    labeller.set_params(classes=DESCRIBED).update(NAMED)
    assert list(labeller.labels_) == list(Y) and not labeller.themes_.novel.any()


def test_none_is_whatever_lies_far_from_every_class():
    strays = planted(90, 5, share=0)[0]
    is_known = ~np.isin(Y, ["art", "film"])
    truth = np.append(np.where(is_known, Y, "None"), ["none"] * 90)[np.append(Y != "film", [True] * 90)]
    labeller = quick(30, sparse.vstack([X[Y != "film"], strays]))
    assert np.mean(spread(labeller, truth) == np.char.lower(truth)) > 0.93
    assert np.mean(labeller.predict(NEW[NEW_Y == "film"]) == "none") > 0.9  # No answer was about this theme.


def test_an_interval_holds_the_truth_though_the_wrong_labels_are_skipped():
    labeller = quick(12, HARD)
    labels, rows = spread(labeller, HARD_Y), labeller.audit(200)
    truth = np.where(np.random.default_rng(0).random(900) < 0.3, "other", HARD_Y)
    truth[labeller.queries_[:12]] = HARD_Y[labeller.queries_[:12]]
    labels = labeller.spread({row: None if truth[row] == "other" else truth[row] for row in rows})
    with pytest.warns(
        UserWarning, match=f"{np.sum(truth[rows] == 'other')} of the audit's questions were skipped"
    ):
        _, low, high, _ = labeller.estimate()
    table, shares = labeller.shares(), np.mean(truth == NAMES[:, None], axis=1)
    assert low < np.mean(labels == truth) < high and np.all(
        (table["low"] < shares) & (shares < table["high"])
    )


def test_lists_of_labels_are_learned_calibrated_audited_and_saved(tmp_path):
    (counts, truth), (new, theirs) = with_lists(400, 0), with_lists(100, 1)
    labeller = quick(40, counts, multilabel=True)
    labeller.audit(30)
    labels = labeller.spread(["; ".join(truth[row]) or "none" for row in labeller.queries_])
    accuracy, has = (
        np.mean([a == b for a, b in zip(labels, truth, strict=True)]),
        np.array([np.isin(NAMES, t) for t in truth]),
    )
    assert (
        accuracy > 0.8
        and labeller.score(new, theirs) > 0.9
        and labels[labeller.queries_[0]] == truth[labeller.queries_[0]]
    )
    assert labeller.confidence_.mean() == pytest.approx(accuracy, abs=0.1)
    assert labeller.estimate().low < accuracy <= labeller.estimate().high
    np.testing.assert_allclose(labeller.probabilities_.mean(axis=0), has.mean(axis=0), atol=0.06)
    table = labeller.shares()
    assert np.sum((table["low"] <= has.mean(axis=0)) & (has.mean(axis=0) <= table["high"])) >= 5
    assert list(clone(labeller).fit(counts, truth).answers_) == list(labeller.answers_[:40])
    cotopic.save(labeller.set_params(clusterer=None), tmp_path / "model")
    loaded = cotopic.load(tmp_path / "model")
    assert list(loaded.predict(new)) == list(labeller.predict(new)) and list(loaded.labels_) == list(labels)


def test_many_lists_without_multilabel_are_refused_and_none_is_kept():
    labeller = quick(6)
    with pytest.raises(ValueError, match="multilabel=True"):
        labeller.spread(["a; b", "a", "b; c", "c; a", "b", "c"])
    assert list(labeller.answers_) == [None] * 6


def test_a_researchers_own_query_and_spreading_are_used_and_calibrated():
    def at_random(rng, pool, n):
        return rng.permutation(np.setdiff1d(np.arange(len(pool.uncertainty)), pool.barred))[:n]

    def nearest(documents, rows, targets):
        return targets[(documents.vectors @ documents.vectors[rows].T).argmax(axis=1)]

    labeller = quick(60, HARD, query=at_random, spreading=nearest)
    labels, vectors, rows = (
        spread(labeller, HARD_Y),
        labeller._learner.embedding.vectors[0],
        labeller.queries_,
    )
    assert list(labels) == list(HARD_Y[rows][(vectors @ vectors[rows].T).argmax(axis=1)])
    assert labeller.confidence_.mean() == pytest.approx(np.mean(labels == HARD_Y), abs=0.12)
    with pytest.raises(ValueError, match="query must return 2 different rows"):
        labeller.set_params(query=lambda rng, pool, n: pool.barred[:n]).ask(2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": "art"}, "must be a list"),
        ({"classes": []}, "names no class"),
        ({"classes": ["art", "Art"]}, "both 'art' and 'Art'"),
        ({"classes": ["art", 1]}, "mixes text and numbers"),
        ({"classes": ["art"], "task": "regression"}, "are for task='classification'"),
        ({"multilabel": True, "spreading": "copy"}, "does not go with multilabel"),
    ],
)
def test_a_bad_codebook_is_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        quick(**settings)
