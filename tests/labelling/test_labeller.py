import copy
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.cluster import DBSCAN, KMeans
from sklearn.decomposition import NMF
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import cotopic
from cotopic import ClusterLabeller, Corpus
from cotopic.clustered import Representatives
from cotopic.corpus import View
from cotopic.datasets import load_enron
from cotopic.labelling import Round, _embedding, _selection

NAMES = np.array(["art", "business", "cookery", "diy", "ecology", "film"])


def planted(n_docs, seed, *, length=40, share=0.5):
    """Six themes of 30 words each. A `share` of a document's words are of its theme, and the rest of any."""
    rng = np.random.default_rng(seed)
    themes = rng.permutation(np.arange(n_docs) % 6)
    chances = share * np.kron(np.eye(6), np.full(30, 1 / 30)) + (1 - share) / 180
    return sparse.csr_array(rng.multinomial(length, chances[themes])), NAMES[themes]


X, Y = planted(300, seed=0)
NEW, NEW_Y = planted(120, seed=1)
HARD, HARD_Y = planted(900, seed=2, length=20, share=0.35)


def kmeans(n_clusters=6):
    return make_pipeline(Normalizer(), KMeans(n_clusters, n_init=3, random_state=0))


def quick(budget=12, X=X, **settings):
    """With a clusterer that needs no compilation."""
    return ClusterLabeller(budget, **{"clusterer": kmeans(), "random_state": 0} | settings).fit(X)


def spread(labeller, truth=Y):
    return labeller.spread(truth[labeller.queries_])


@pytest.fixture(scope="module")
def _default():
    return ClusterLabeller(6, random_state=0).fit(X)


@pytest.fixture
def default(_default):
    return copy.deepcopy(_default)


def test_one_question_for_each_theme_labels_everything(default):
    assert sorted(Y[default.queries_]) == list(NAMES)
    assert list(spread(default)) == list(Y)
    assert list(default.predict(NEW)) == list(NEW_Y)
    assert sorted(name.get_text() for name in default.plot(X).axes[0].get_yticklabels()) == list(NAMES)
    assert list(default.classes_[default.predict_proba(NEW).argmax(axis=1)]) == list(NEW_Y)
    np.testing.assert_allclose(default.predict_proba(NEW).sum(axis=1), 1)
    assert list(Y[default.queries_][default.clusters_]) == list(Y)


def test_the_seed_decides_the_questions_and_y_does_not(default):
    assert list(clone(default).fit(X, Y[::-1]).queries_) == list(default.queries_)
    assert list(clone(default).set_params(random_state=1).fit(X).queries_) != list(default.queries_)


def test_y_answers_the_questions_and_is_not_read_elsewhere():
    asked = quick()
    y = np.full(300, "never asked", object)
    y[asked.queries_] = [None, *Y[asked.queries_[1:]]]
    fitted = clone(asked).fit(X, y)
    assert list(fitted.labels_) == list(spread(asked, y)) and list(fitted.pending_) == [asked.queries_[0]]
    with pytest.raises(ValueError, match="one entry for each of 300"):
        fitted.fit(X, y[1:])


def test_cross_validation_scores_what_the_budget_buys():
    labeller = ClusterLabeller(clusterer=kmeans(), random_state=0)
    search = GridSearchCV(labeller, {"budget": [3, 12]}, cv=2).fit(X, Y)
    assert search.cv_results_["mean_test_score"] == pytest.approx([3 / 6, 1], abs=0.03)
    assert is_classifier(labeller) and list(search.predict(NEW)) == list(NEW_Y)
    noise = np.random.default_rng(0).permutation(Y)
    assert cross_val_score(labeller, X, noise, cv=2).mean() == pytest.approx(1 / 6, abs=0.07)
    assert is_regressor(labeller.set_params(task="regression", budget=24))
    assert 0.8 < cross_val_score(labeller, X, np.searchsorted(NAMES, Y), cv=2).mean() < 1


def test_a_small_budget_is_the_start_of_a_large_one():
    small, large = quick(5), quick(40)
    small.ask(35)
    assert list(small.queries_) == list(large.queries_)
    assert len(set(large.queries_)) == 40


def test_a_function_is_asked_each_question_once_and_resumes_after_a_failure():
    labeller, calls = quick(), []

    def oracle(row):
        calls.append(row)
        if len(calls) == 5:
            raise ConnectionError
        return None if len(calls) == 2 else Y[[row]]

    with pytest.raises(ConnectionError):
        labeller.spread(oracle)
    rows = labeller.queries_.tolist()
    assert list(labeller.answers_[:5]) == [Y[rows[0]], None, *Y[rows[2:4]], None]
    assert list(labeller.pending_) == rows[4:]

    labeller.spread(oracle), labeller.spread(oracle)
    assert calls == rows[:5] + rows[4:]


@pytest.mark.parametrize("skip", [None, np.nan, " "])
def test_a_skipped_region_is_asked_about_again_and_its_class_appears_late(default, skip):
    first = default.queries_
    labels = default.spread([skip if label == "business" else label for label in Y[first]])
    assert "business" not in default.classes_
    assert default.confidence_[Y == "business"].max() < np.median(default.confidence_[labels == Y])

    [row] = default.ask(1)
    assert Y[row] == "business" and row not in first
    assert list(default.spread(["business"])) == list(Y)


def test_answers_that_all_differ_warn_until_classes_repeat():
    labeller = quick(4)
    with pytest.warns(UserWarning, match="more classes may be missing.*classes="):
        spread(labeller)
    labeller.ask(14)
    with warnings.catch_warnings(action="error"):
        spread(labeller)


def test_earlier_answers_are_kept_and_can_be_corrected():
    labeller = quick()
    spread(labeller)
    first, later = labeller.queries_, labeller.ask(3)
    labeller.spread([None] * 12 + list(Y[later]))
    assert list(labeller.answers_) == list(Y[[*first, *later]])

    unasked = np.setdiff1d(np.arange(300), labeller.queries_)[0]
    labels = labeller.spread({first[0]: "a class with a long name", unasked: "art"})
    assert list(labels[[first[0], unasked]]) == ["a class with a long name", "art"]
    assert list(labeller.confidence_[labeller.queries_]) == [1] * 16


def test_further_rounds_ask_about_the_documents_that_are_wrong():
    labeller = quick(30, HARD)
    wrong = spread(labeller, HARD_Y) != HARD_Y
    assert wrong[labeller.ask(60)].mean() > 1.5 * wrong.mean()


@pytest.mark.filterwarnings("ignore:Most answers")
@pytest.mark.parametrize(("n_answers", "n_classes"), [(10, 30), (20, 30), (30, 30), (10, 24), (20, 24)])
def test_the_confidence_is_the_accuracy_while_classes_are_missing(n_answers, n_classes):
    """A repeated class does not show that all are known, nor its absence that some are missing."""
    rng, themes = np.random.default_rng(0), np.arange(900) % 30
    chances = 0.8 * np.kron(np.eye(30), np.full(10, 1 / 10)) + 0.2 / 300
    labeller = quick(n_answers, sparse.csr_array(rng.multinomial(30, chances[themes])), clusterer=kmeans(30))
    right = spread(labeller, themes % n_classes) == themes % n_classes
    assert labeller.confidence_.mean() == pytest.approx(right.mean(), abs=0.1)


def test_confidence_is_calibrated_and_ranks_the_errors():
    labeller = quick(60, HARD)
    right, confidence = spread(labeller, HARD_Y) == HARD_Y, labeller.confidence_
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.12)
    sure = confidence > np.median(confidence)
    assert np.sum(~right[~sure]) > 5 * np.sum(~right[sure]) + 10


def test_wrong_answers_are_outvoted():
    labeller = quick(60)
    answers = Y[labeller.queries_]
    answers[::10] = np.roll(NAMES, 1)[np.searchsorted(NAMES, answers[::10])]
    smooth, copied = (
        np.delete(each.spread(answers) != Y, each.queries_).mean()
        for each in (labeller, quick(60, spreading="copy"))
    )
    assert smooth < 0.04 and 2 * smooth < copied > 0.05


def test_the_audits_interval_covers_the_accuracy():
    start, covered, errors = quick(18, HARD), [], []
    truth = np.mean(spread(start, HARD_Y) == HARD_Y)
    for seed in range(20):
        labeller = copy.deepcopy(start)
        labeller._learner.seed = seed
        labeller.audit(50)
        spread(labeller, HARD_Y)
        value, low, high, n = labeller.estimate(0.9)
        covered.append(low <= truth <= high)
        errors.append(value - truth)
    assert n == 50 and high - low < 0.25
    assert np.mean(covered) >= 0.8 and abs(np.mean(errors)) < 0.025


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 1e6)])
def test_regression(scale, shift):
    def response(names):
        return shift + scale * np.searchsorted(NAMES, names)

    truth = response(Y) + scale * np.random.default_rng(0).normal(0, 0.7, 300)
    labeller = quick(60, task="regression")
    labeller.audit(40)
    labels = spread(labeller, truth)
    assert r2_score(response(NEW_Y), labeller.predict(NEW)) > 0.9
    assert labeller.confidence_.mean() == pytest.approx(
        np.mean(abs(labels - truth) <= labeller.tolerance_), abs=0.1
    )
    assert labeller.estimate().value == pytest.approx(2 / 3 * scale * 0.7 * np.sqrt(2 / np.pi), rel=0.35)
    assert not hasattr(labeller, "predict_proba") and not hasattr(labeller, "classes_")


@pytest.mark.parametrize(
    ("task", "answer"), [("classification", -1), ("classification", True), ("regression", 0.1)]
)
@pytest.mark.parametrize("budget", [1, 7])
def test_one_answer_for_all_gives_that_label(task, answer, budget):
    labeller = quick(budget, task=task)
    labels = labeller.spread([answer] * budget)
    assert labels.dtype == np.array(answer).dtype and labels == pytest.approx(answer)
    unanswered = np.delete(labeller.confidence_, labeller.queries_)
    assert 0 < unanswered.min() <= unanswered.max() < 0.99


def test_a_label_that_follows_a_view_is_spread_by_that_view():
    desks = np.random.default_rng(0).choice(["north", "south"], 300)
    labeller = quick(40, Corpus(X, views={"desk": View.from_texts(desks)}))
    assert list(spread(labeller, desks)) == list(desks)
    assert max(labeller.weights_, key=labeller.weights_.get) == "view desk"


def test_empty_and_repeated_documents_keep_their_rows():
    counts = sparse.vstack([X[:60], X[:60], sparse.csr_array((30, 180))])
    labeller = quick(12, counts)
    assert len(set(labeller.queries_ % 60)) == 12 and labeller.queries_.max() < 120
    labeller.spread(Y[labeller.queries_ % 60])
    assert labeller.confidence_[120:].max() < labeller.confidence_[:120].min()
    assert len(labeller.ask(1000)) == 108 and len(labeller.ask(1)) == len(labeller.audit(1)) == 0


@pytest.mark.parametrize("counts", [[[1, 2]], np.eye(3), np.zeros((3, 2)), np.ones((3, 1))])
def test_the_smallest_collections(counts):
    labeller = ClusterLabeller(1, random_state=0).fit(counts)
    assert list(labeller.spread(["a"])) == list(labeller.predict(counts)) == ["a"] * len(counts)
    assert np.isfinite(labeller.confidence_).all()


def test_a_large_collection_is_mapped_from_a_sample(monkeypatch):
    monkeypatch.setattr(_embedding, "MOST_LANDMARKS", 120)
    monkeypatch.setattr(_selection, "SAMPLE", 60)
    labeller = quick()
    assert list(spread(labeller)) == list(Y)
    assert list(labeller.predict(NEW)) == list(NEW_Y)


@pytest.mark.parametrize(
    "clusterer", [NMF(6, init="nndsvda", tol=0.01), DBSCAN(0.5, metric="cosine")], ids=str
)
def test_any_clusterer_serves(clusterer):
    assert list(spread(quick(clusterer=clusterer))) == list(Y)


class Dice(BaseEstimator):
    def fit_predict(self, X):
        return np.random.default_rng(0).integers(6, size=X.shape[0])

    fit = fit_predict


def test_the_answers_choose_among_clusterers():
    labeller = quick(48, HARD, clusterer=[Dice(), kmeans(1), kmeans(6)])
    spread(labeller, HARD_Y)
    assert labeller.clusterer_ is labeller.clusterer[2]
    assert labeller.scores_[2] > labeller.scores_[0]


@pytest.mark.parametrize("space", ["words", "topics", "cluster topics"])
def test_several_representatives_are_the_most_central_of_their_clusters(space):
    nmf = NMF(6, init="nndsvda", solver="mu", tol=0.01)
    labeller = quick(18, clusterer=nmf, representatives=Representatives(3, space=space), spreading="copy")
    assert list(np.bincount(labeller.clusters_[labeller.queries_])) == [3] * 6
    for cluster in range(6):
        members = np.flatnonzero(labeller.clusters_ == cluster)
        best = members[np.argsort(-labeller._learner.clusters.centrality[members], kind="stable")[:3]]
        assert set(best) <= set(labeller.queries_)

    answers = Y[labeller.queries_]
    answers[0] = "slip"
    assert list(np.flatnonzero(labeller.spread(answers) != Y)) == [labeller.queries_[0]]
    assert list(labeller.predict(NEW)) == list(NEW_Y)


@pytest.mark.parametrize(
    "rule", [Representatives(None), Representatives(None, 1.0), Representatives(5)], ids=str
)
def test_every_rule_spends_the_budget_exactly(rule):
    assert len(set(quick(13, representatives=rule).queries_)) == 13


def test_copying_gives_a_cluster_the_weighted_mean_of_its_answers():
    rule = Representatives(2, weighted=True)
    labeller = quick(task="regression", representatives=rule, spreading="copy")
    rows = labeller.queries_
    labels = labeller.spread(rows.astype(float))
    for row in np.setdiff1d(np.arange(300), rows):
        answered = rows[labeller.clusters_[rows] == labeller.clusters_[row]]
        assert labels[row] == pytest.approx(
            np.average(answered, weights=labeller._learner.clusters.centrality[answered])
        )


def test_rounds_go_on_in_another_process(default, tmp_path):
    for _ in range(3):
        cotopic.save(default, tmp_path / "model.safetensors")
        loaded = cotopic.load(tmp_path / "model.safetensors")
        for labeller in (default, loaded):
            spread(labeller), labeller.ask(4), labeller.audit(3)
        assert list(loaded.queries_) == list(default.queries_)
        assert list(loaded.confidence_) == list(default.confidence_)
    assert loaded.estimate() == default.estimate()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 0}, "budget must be"),
        ({"budget": 301}, "only 300 documents"),
        ({"task": "ranking"}, "task must be"),
        ({"spreading": None}, "spreading must be"),
        ({"clusterer": []}, "clusterer is an empty list"),
        ({"clusterer": "mdc"}, "clusterer must be an estimator"),
        ({"representatives": 3}, "representatives must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick(**settings)


@pytest.mark.parametrize(
    ("task", "answers", "message"),
    [
        ("classification", ["a"], "each of the 2 rows"),
        ("classification", "ab", "must be a sequence"),
        ("classification", {0: "a", 300: "b"}, "names the row 300"),
        ("classification", {0: "a", 7: 1}, "'a' for row 0, and 1 for row 7"),
        ("classification", {0: "a", 7: ["a", "b"]}, "row 7 .* single"),
        ("regression", {0: 1.0, 7: "high"}, "row 7 .* needs a number"),
        ("regression", {0: 1.0, 7: np.inf}, "row 7 .* finite"),
        ("regression", [None, np.nan], "No question has an answer"),
    ],
)
def test_bad_answers_are_named_and_none_is_kept(task, answers, message):
    labeller = quick(2, task=task)
    with pytest.raises((ValueError, TypeError), match=message):
        labeller.spread(answers)
    assert list(labeller.answers_) == [None, None]


def test_steps_out_of_order_say_what_is_missing():
    with pytest.raises(NotFittedError):
        ClusterLabeller().spread([])
    labeller = quick(2, task="regression")
    labeller.spread([1.0, 2.0])
    with pytest.raises(NotFittedError, match="audit"):
        labeller.estimate()
    with pytest.raises(NotFittedError, match="call spread"):
        labeller.fit(X).predict(NEW)


def test_a_round_skips_what_was_shown_and_fills_the_budget():
    labeller = quick(6)
    shown = labeller.queries_.tolist()
    assert not Round({}, shown, budget=4).has_news({})
    this_round = Round(answers := {row: Y[row] for row in shown[:3]}, shown[:5], budget=4, audit=2)
    assert this_round.has_news({}) and not this_round.has_news(answers)
    this_round.run(labeller)
    assert (len(labeller.queries_), len(labeller.pending_), labeller.pending_[0]) == (11, 6, shown[5])
    Round({shown[0]: "art"}, shown[:2]).run(labeller)
    assert list(labeller.answers_[:3]) == ["art", None, Y[shown[2]]]


@pytest.mark.exhaustive
def test_a_real_mailbox(dataset):
    mail = dataset(load_enron, "sanders-r")
    mail = mail[np.random.default_rng(0).permutation(len(mail))]
    labeller = ClusterLabeller(90, random_state=0).fit(mail)
    assert 0.78 < np.mean(spread(labeller, mail.labels) == mail.labels) < 0.95
