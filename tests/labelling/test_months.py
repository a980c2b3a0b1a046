"""Answers that are taken back or doubted, and a collection that changes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import cotopic
from cotopic.labelling import _novelty, likely_mistakes
from tests.labelling.test_labeller import NEW, NEW_Y, X, Y, quick, spread
from tests.labelling.test_vectors import BRIEF, BRIEF_Y, LATER, LATER_Y


def test_a_series_is_read_by_its_index():
    labeller, truth = quick(), pd.Series(Y)
    rows = labeller.queries_
    for some in (np.sort(rows), rows[:3], [*rows, 0, 1], np.arange(300)[::-1]):
        assert list(labeller.spread(truth[some])[some]) == list(Y[some])


def test_a_series_as_long_as_the_questions_with_another_index_is_never_silently_misread():
    labeller = quick()
    answers = Y[labeller.queries_]
    for index in (None, (labeller.queries_ + 1) % 300):  # as from a frame that was shuffled
        with pytest.warns(UserWarning, match="in the order of the questions"):
            assert list(labeller.spread(pd.Series(answers, index))) == list(Y)
    assert list(labeller.spread(pd.Series(answers, list("abcdefghijkl")))) == list(Y)


@pytest.mark.parametrize(
    "answer",
    [
        "?",
        "N/A",
        "--",
        "don't know",
        "login?",
        "not sure?",
        "a; b",
        "login/billing",
        "biling",
        "billnig",
        "Login",
        "top up",
        "7.0",
    ],
)
def test_a_doubtful_answer(answer):
    assert list(likely_mistakes([answer, "login", "login", "billing"], {"billing", "top_up", "7"})) == [
        answer
    ]
    assert not likely_mistakes([answer], {answer})


@pytest.mark.parametrize(
    "answers",
    [
        "NA|none|other|unknown",
        "+|-|0",
        "cat|car",
        "type A|type B",
        "class_10|class_11",
        "4|5|4,5",
        "TV/radio|TV",
        "male|female",
        "reverted_payment?|refund",
    ],
)
def test_classes_that_are_merely_alike(answers):
    assert not likely_mistakes(answers.split("|"))


def test_an_odd_name_that_recurs_is_meant_unless_it_is_another_one():
    answers = ["time", "timer", "login", "login?", "top_up", "top up"]
    assert likely_mistakes(3 * answers).keys() == {"login?", "top_up", "top up"}
    assert likely_mistakes(["refund"], {"refund?"}) == {"refund": "may be a slip for 'refund?'"}


def test_of_two_new_spellings_that_are_equally_common_neither_is_trusted():
    assert likely_mistakes(["shiping", "login", "shipping"]).keys() == {"shiping", "shipping"}


def test_spread_queries_a_slip_and_withdraw_takes_it_back():
    labeller = quick()
    spread(labeller)
    row = labeller.queries_[0]
    with pytest.warns(UserWarning, match="'cookrey' for row 0 may be a slip for 'cookery'. It is skipped"):
        assert list(labeller.spread({0: "cookrey"}, doubtful="skip")) == list(Y)
    with pytest.warns(UserWarning, match="It becomes a class"):
        assert labeller.spread({row: "?"})[row] == "?"
    labeller.withdraw([row])
    assert list(labeller.labels_) == list(Y) and labeller.answers_[0] is None and "?" not in labeller.classes_
    labeller.withdraw(labeller.queries_)
    with pytest.raises(NotFittedError):
        labeller.predict(NEW)


def test_another_order_changes_nothing_else():
    labeller, order = quick(18, BRIEF), np.random.default_rng(0).permutation(900)
    labeller.audit(20)
    labels, rows, estimate = spread(labeller, BRIEF_Y), labeller.queries_, labeller.estimate()
    labeller.update(BRIEF[order])
    assert list(labeller.labels_) == list(labels[order]) and list(order[labeller.queries_]) == list(rows)
    assert labeller.estimate() == pytest.approx(estimate, abs=1e-4)


def test_new_themes_are_flagged_doubted_and_asked_about_until_they_have_an_answer(tmp_path):
    is_old, unseen = ~np.isin(Y, ["art", "film"]), np.isin(NEW_Y, ["art", "film"])
    labeller, truth = quick(8, X[is_old]), np.append(NEW_Y, Y[is_old])
    labeller.audit(20), spread(labeller, Y[is_old])
    rows, before = labeller.queries_, labeller.estimate()
    themes = labeller.update(sparse.vstack([NEW, X[is_old]])).themes_
    assert list(labeller.queries_) == list(rows + 120)
    found = themes.take(places := np.flatnonzero(unseen))
    assert found.labels.min() == 0 and themes.novel.sum() <= unseen.sum() + 2
    assert len(set(zip(found.labels, NEW_Y[unseen], strict=True))) == themes.labels.max() + 1 == 2
    assert labeller.confidence_[places].max() < 0.3
    assert labeller.estimate().low < np.mean(labeller.labels_ == truth) < before.low

    cotopic.save(labeller.set_params(clusterer=None), tmp_path / "model")
    labeller = cotopic.load(tmp_path / "model")
    assert sorted(truth[labeller.ask(2)]) == ["art", "film"]
    assert (
        list(spread(labeller, truth)) == list(truth) and np.median(labeller.confidence_[themes.novel]) > 0.6
    )


@pytest.mark.parametrize("compared", [10_000, 120])
def test_themes_by_vectors_however_many_documents_arrive(monkeypatch, compared):
    monkeypatch.setattr(_novelty, "MOST_COMPARED", compared)
    novel = quick(5, BRIEF[BRIEF_Y != "film"]).themes(LATER).novel
    assert novel[LATER_Y == "film"].mean() > 0.75 and novel[LATER_Y != "film"].mean() < 0.03


def test_known_themes_are_not_novel_though_they_outnumber_the_fit_or_repeat_it():
    assert quick(5, NEW).themes(X).novel.mean() < 0.02 and not quick().themes(X).novel.any()


def test_an_update_that_fails_leaves_the_labeller_whole():
    labeller = quick(18, BRIEF)
    with pytest.raises(ValueError, match="none of the labeller's documents"):
        labeller.update(LATER)
    with pytest.raises(TypeError, match="clusterer must be"):
        labeller.set_params(clusterer="mdc").update(BRIEF[:500])
    assert len(spread(labeller, BRIEF_Y)) == 900
