"""A made-up corpus, and one fit of each estimator on it."""

from functools import cache

import numpy as np
from sklearn.frozen import FrozenEstimator

import cotopic
from cotopic.corpus import Corpus, View

WORDS = {"tea": "tea leaves kettle green brew cup", "post": "parcel late courier box delivery stamp"}
NEW = ["green tea in a cup", "the parcel was late", "a box of green tea leaves"]


@cache
def corpus():
    rng, kinds = np.random.default_rng(0), list(WORDS) * 20
    texts = [" ".join(rng.choice(WORDS[kind].split(), 12)) for kind in kinds]
    return Corpus.from_texts(texts, labels=kinds, views={"desk": View.from_texts(kinds)})


def scores():
    return np.where(corpus().labels == "tea", 4.5, 1.5)


def answered(labeller):
    labeller.spread(corpus().labels[labeller.queries_])
    return labeller


SHORT = {"max_epochs": 10, "tol": None, "random_state": 0}
FITS = {
    "LDA": lambda: cotopic.LDA(2, **SHORT).fit(corpus()),
    "SLDARegressor": lambda: cotopic.SLDARegressor(2, **SHORT).fit(corpus(), scores()),
    "SLDAClassifier": lambda: cotopic.SLDAClassifier(2, **SHORT).fit(corpus(), corpus().labels),
    "TopicSVM": lambda: cotopic.TopicSVM(2, **SHORT).fit(corpus(), corpus().labels),
    "STM": lambda: cotopic.STM(2, **SHORT).fit(corpus()),
    "MDC": lambda: cotopic.MDC(2, random_state=0).fit(corpus()),
    "ClusterLabeller": lambda: answered(cotopic.ClusterLabeller(4, random_state=0).fit(corpus())),
    "ClusteredPredictor": lambda: cotopic.ClusteredPredictor(
        FrozenEstimator(fitted("MDC")), cotopic.SLDARegressor(2, **SHORT)
    ).fit(corpus(), scores()),
}


@cache
def fitted(name):
    return FITS[name]()


def outputs(model):
    methods = [method for method in ("transform", "predict", "predict_proba") if hasattr(model, method)]
    return {method: getattr(model, method)(NEW) for method in methods}
