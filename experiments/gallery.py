"""The plots of docs/gallery.md. The models are those of `models_benchmark`, where it has them."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cotopic
from cotopic import LDA, SLDARegressor, models
from cotopic.datasets import load_poliblog
from experiments import models_benchmark, short_texts
from experiments._harness import Run
from experiments.models_benchmark import CORPORA, Data, papers, paragraphs

N_BARS = 6


def correlations(axes: Any, model: LDA, data: Data) -> None:
    covariance, names = model.posterior_.means["covariance"], _names(model, 2)
    table = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    pairs = np.triu_indices(len(names), 1)
    labels = [f"{names[a]} + {names[b]}" for a, b in zip(*pairs, strict=True)]
    _largest(axes, labels, table[pairs], "correlation")


def effects(axes: Any, model: LDA, data: Data) -> None:
    columns = {"year": data.columns["year"], "republican": data.columns["republican"].astype(int)}
    table = cotopic.effects(model, data.train, "republican + bs(year, df=6)", columns=columns, groups="year")
    rows = table[table.term.str.startswith("republican")].sort_values("effect").iloc[[0, 1, 2, -3, -2, -1]]
    axes.errorbar(rows.effect, _names(model)[rows.topic], xerr=rows.high - rows.effect, fmt="o")
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set(xlabel="Republicans' extra share")


def trends(axes: Any, model: LDA, data: Data) -> None:
    _extremes(axes, _names(model), model.posterior_.means["effects"][0], "effect of the year")


def drift(axes: Any, model: LDA, data: Data) -> None:
    words = data.train.vocabulary
    topic = model.components_[:, words == "war"].argmax()
    path = model.posterior_.means["period_topic_words"][:, topic]
    for word in np.argsort(-np.ptp(path, axis=0))[:4]:
        axes.plot(1815 + 50 * np.arange(len(path)), path[:, word], label=words[word])
    axes.set(ylabel="probability in one topic")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def first_topic(axes: Any, model: LDA, data: Data) -> None:
    _largest(axes, data.train.vocabulary, model.components_[0], "probability in the first topic")


def periods(axes: Any, model: LDA, data: Data) -> None:
    names = [f"{1790 + 50 * period}: {name}" for period, name in enumerate(_names(model)[:5])]
    _bars(
        axes, names, model.topic_shares(data.train, columns={"labels": data.columns["labels"]})[:5], "share"
    )


def interests(axes: Any, model: LDA, data: Data) -> None:
    [author] = np.flatnonzero(data.columns["authors"][data.columns["year"] == 1862][0])
    _largest(axes, _names(model), model.posterior_.means["author_topics"][author], "Lincoln's interests")


def sticks(axes: Any, model: LDA, data: Data) -> None:
    axes.plot(np.sort(model.posterior_.means["topic_weights"])[::-1])
    axes.set(xlabel="topics, largest first", ylabel="weight", ylim=0)


def shares(axes: Any, model: LDA, data: Data) -> None:
    _largest(axes, _names(model), model.topic_shares(data.train), "share")


def links(axes: Any, model: LDA, data: Data) -> None:
    _largest(axes, _names(model), model.posterior_.means["weights"], "weight in a link's logit")


def word_weights(axes: Any, model: LDA, data: Data) -> None:
    weights = model.posterior_.means["response/word_weights"]
    _extremes(axes, data.train.vocabulary, weights, "liberal to conservative")


PLOTS: dict[str, Callable[[Any, LDA, Data], None]] = {
    "ctm": correlations,
    "stm": effects,
    "dmr": trends,
    "dtm": drift,
    "keyatm": first_topic,
    "labeled_lda": periods,
    "author_topic": interests,
    "hdp": sticks,
    "poisson_factorisation": shares,
    "mixture_of_unigrams": shares,
    "rtm": links,
    "prodlda": shares,
    "lexical_slda": word_weights,
    "vector_lda": shares,
}


def data_of(name: str) -> Data:
    if name in models_benchmark.PEERS:
        return papers(0) if CORPORA.get(name) == ["papers"] else paragraphs(0)
    corpus = load_poliblog() if name == "lexical_slda" else short_texts.load("stackoverflow")
    return Data(corpus, corpus.counts[:0], {})


def fitted(name: str, data: Data) -> Any:
    if name == "lexical_slda":
        return SLDARegressor(10, model=models.lexical_slda, random_state=0).fit(data.train, data.train.labels)
    return models_benchmark.fitted(name, data, 0, 20 if name == "vector_lda" else models_benchmark.N_TOPICS)


def _names(model: LDA, n: int = 3) -> np.ndarray:
    return np.array([" ".join(words) for words in model.top_words(n, relevance=0.6)])


def _largest(axes: Any, labels: Any, values: np.ndarray, meaning: str) -> None:
    order = np.argsort(-values)[:N_BARS]
    _bars(axes, np.asarray(labels)[order], values[order], meaning)


def _extremes(axes: Any, labels: np.ndarray, values: np.ndarray, meaning: str) -> None:
    order = np.argsort(-values)[np.r_[: N_BARS // 2, -N_BARS // 2 : 0]]
    _bars(axes, labels[order], values[order], meaning)


def _bars(axes: Any, labels: Any, values: np.ndarray, meaning: str) -> None:
    axes.barh(-np.arange(len(values)), values, tick_label=labels)
    axes.set(xlabel=meaning)
    axes.grid(False, axis="y")


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("gallery", __doc__, argv)
    for name in ["lexical_slda"] if run.quick else PLOTS:
        model = fitted(name, data := data_of(name))
        with run.figure(name, size=(4.8, 1.9)) as axes:
            PLOTS[name](axes, model, data)


if __name__ == "__main__":
    main()
