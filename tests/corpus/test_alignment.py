"""pandas objects whose rows are out of step are refused, before anything is fitted."""

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic._inputs import fit_input, new_input
from cotopic._targets import Numbers
from cotopic.corpus import Corpus, View, read_corpus
from cotopic.corpus._alignment import check_indexes
from cotopic.models import as_batch

FRAME = pd.DataFrame({"text": ["tea", "jam", "fig"], "y": [1, 2, 3]})
TEXTS, NUMBERS = FRAME.text[::-1], FRAME[["y"]]

CALLS = {
    "LDA": lambda: cotopic.LDA().fit(TEXTS, columns={"y": FRAME.y}),
    "transform": lambda: cotopic.LDA().transform(TEXTS, columns=NUMBERS),
    "STM": lambda: cotopic.STM(prevalence="y").fit(TEXTS, columns=FRAME),
    "sLDA": lambda: cotopic.SLDARegressor().fit(TEXTS, FRAME.y),
    "score": lambda: cotopic.SLDAClassifier().score(TEXTS, TEXTS, sample_weight=FRAME.y),
    "MDC": lambda: cotopic.MDC().fit_predict(TEXTS, known_labels=FRAME.y),
    "predictor": lambda: cotopic.ClusteredPredictor(None, None).fit(TEXTS, FRAME.y),
    "sweep": lambda: cotopic.selection.sweep(cotopic.SLDARegressor(), TEXTS, FRAME.y, n_components=[2]),
    "effects": lambda: cotopic.effects(None, list(TEXTS), "y", columns=FRAME, groups=TEXTS),
    "labels": lambda: Corpus.from_texts(TEXTS, labels=FRAME.y),
    "ids": lambda: Corpus(NUMBERS, ids=TEXTS),
    "view": lambda: View(NUMBERS, texts=TEXTS),
    "vectors": lambda: read_corpus(FRAME[::-1], vectors=NUMBERS),
    "dict": lambda: read_corpus({"text": TEXTS, "y": FRAME.y}),
    "data": lambda: as_batch({"counts": NUMBERS[::-1], "y": FRAME.y}),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_way_in_checks(name):
    with pytest.raises(ValueError, match=r"share an index.*\.loc\[.*reset_index"):
        CALLS[name]()


@pytest.mark.parametrize(
    ("one", "other", "is_refused"),
    [
        ("abc", "abc", False),
        ("abc", "xyz", False),
        ([5, 0, 9], [0, 1, 2], False),
        ([5, 0, 9], [0, 5, 7], True),
        ("aab", "aba", True),
        ([("a", 1), ("b", 1)], [("b", 1), ("a", 1)], True),
    ],
)
def test_which_indexes_are_out_of_step(one, other, is_refused):
    arguments = {"X": pd.Series(0, pd.Index(list(one))), "y": pd.Series(0, pd.Index(list(other)))}
    try:
        check_indexes(arguments)
    except ValueError:
        assert is_refused
    else:
        assert not is_refused


@pytest.mark.parametrize(
    "names",
    [
        [7, 5, 9],
        [0, 1, 2],
        [2, 0, 1],
        [0.5, 1.0, 2.0],
        [1, "b", 3],
        pd.MultiIndex.from_arrays([[1, 2, 1], list("aab")]),
    ],
    ids=str,
)
def test_a_frames_columns_are_matched_by_name_whatever_their_type(names):
    frame, model = pd.DataFrame(np.arange(6).reshape(2, 3), columns=names), cotopic.LDA()
    fit_input(model, frame)
    model.posterior_ = None
    for given in (frame, frame.iloc[:, ::-1], frame.iloc[:, [1, 2, 0]], frame.to_numpy()):
        np.testing.assert_array_equal(new_input(model, given).counts.toarray(), frame)


def test_so_are_several_responses():
    y = pd.DataFrame({"a": [1.0, 2, 4], 5: [9.0, 7, 8]})
    targets = Numbers.of(y, 3, "gaussian")
    np.testing.assert_allclose(targets.decode(targets.encode(y[[5, "a"]], 3)), y)
    with pytest.raises(ValueError, match="y has the columns 'b', '5', but the fit had 'a', '5'"):
        targets.encode(y.rename(columns={"a": "b"}), 3)
