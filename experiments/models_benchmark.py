"""Each program of `cotopic.models` against tomotopy or topica: held-out perplexity, coherence and time.

`--models stm dmr` runs only those. A peer has its default
settings; tomotopy, which has no default length, gets 500 sweeps. Each fit runs in a new process, with
compilation included, and every tool's topics go through the scorer of `topics_benchmark`.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from cotopic import LDA, STM, Corpus, models
from cotopic.datasets import load_cora, load_film_reviews, load_state_of_the_union
from experiments._harness import Row, Run, grid, measure
from experiments.topics_benchmark import WORKERS, quality, tokens

N_TOPICS, MOST_TOPICS, SWEEPS = 30, 100, 500
KEYWORDS = [
    ["tax", "taxes", "revenue"],
    ["army", "navy", "troops"],
    ["treaty", "minister", "convention"],
    ["schools", "education", "children"],
]
PEERS = dict.fromkeys(["stm", "ctm"], "topica")
PEERS |= dict.fromkeys(["dmr", "dtm", "labeled_lda", "hdp"], "tomotopy")
PEERS |= dict.fromkeys(
    ["keyatm", "author_topic", "poisson_factorisation", "mixture_of_unigrams", "rtm", "prodlda"], "topica"
)
# The other programs run on the paragraphs. There, topica's ProdLDA would take many minutes.
CORPORA = {"stm": ["paragraphs", "reviews"], "rtm": ["papers"], "prodlda": ["papers"]}


class Data(NamedTuple):
    train: Corpus
    held: sparse.csr_array
    columns: dict[str, Any]  # of the training documents
    held_periods: Any = None
    prevalence: str = "year + republican"


@cache
def paragraphs(seed: int, size: int | None = None) -> Data:
    """Of the State of the Union: those of at least five tokens, with 2,000 held out."""
    corpus, about = load_state_of_the_union()
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(corpus.counts.sum(axis=1) >= 5))
    held, train = rows[:2000], rows[2000:][:size]
    words = corpus.counts[train].sum(axis=0) > 0
    periods = (about["year"].astype(int) - 1790) // 50
    columns = {"year": about["year"], "republican": about["party"] == "Republican", "periods": periods}
    covariates = np.column_stack([columns["year"], columns["republican"]])
    columns["covariates"] = (covariates - covariates[train].mean(axis=0)) / covariates[train].std(axis=0)
    columns["authors"] = _table(about["president"])
    columns["labels"] = np.hstack([_table(periods), _table(about["party"])])
    columns, counts = {name: column[train] for name, column in columns.items()}, corpus.counts[:, words]
    return Data(Corpus(counts[train], corpus.vocabulary[words]), counts[held], columns, periods[held])


@cache
def papers(seed: int) -> Data:
    """Cora, with its citations."""
    rows, train, held = _split(corpus := load_cora(), seed)
    return Data(train, held, {"links": corpus.views["citations"].counts[rows][:, rows]})


@cache
def reviews(seed: int) -> Data:
    """The film reviews, which are fewer and longer than the paragraphs, with their ratings."""
    rows, train, held = _split(corpus := load_film_reviews(), seed)
    ratings = stats.zscore(np.asarray(corpus.labels)[rows])
    return Data(train, held, {"rating": ratings, "covariates": ratings[:, None]}, prevalence="rating")


def fitted(name: str, data: Data, seed: int, n_topics: int = N_TOPICS) -> LDA:
    train, columns = data.train, data.columns
    if name == "stm":
        return STM(n_topics, prevalence=data.prevalence, random_state=seed).fit(train, columns=columns)
    model = LDA(n_topics, model=getattr(models, name), random_state=seed)
    reads = {"dmr": "covariates", "dtm": "periods", "labeled_lda": "labels", "author_topic": "authors"}
    given = {reads[name]: columns[reads[name]]} if name in reads else None
    if name == "keyatm":
        model.set_params(model=partial(models.keyatm, keywords=KEYWORDS))
    elif name == "labeled_lda":
        model.set_params(n_components=columns["labels"].shape[1])
    elif name == "hdp":
        model.set_params(n_components=MOST_TOPICS)
    elif name == "prodlda":
        model.set_params(guide=models.prodlda_encoder)
    elif name == "rtm":
        first, second, link = models.link_pairs(columns["links"], seed)
        train, given = train[first], {"partners": train[second], "link": link}
    return model.fit(train, columns=given)


def fit_cotopic(name: str, data: Data, seed: int) -> np.ndarray:
    means = fitted(name, data, seed).posterior_.means
    if "is_used" in means:
        return means["topic_words"][means["is_used"] > 0.5]
    return means.get("period_topic_words", means["topic_words"])


def fit_topica(name: str, data: Data, seed: int) -> np.ndarray:
    topica: Any = import_module("topica")  # Its type stubs lack some of its models.
    documents, columns, threads = tokens(data.train.counts), data.columns, {"num_threads": WORKERS}
    if name == "stm":
        model = topica.STM(N_TOPICS, seed=seed).fit(documents, columns["covariates"], **threads)
    elif name == "ctm":
        model = topica.CTM(N_TOPICS, seed=seed).fit(documents, **threads)
    elif name == "keyatm":
        places = {word: str(place) for place, word in enumerate(data.train.vocabulary)}
        keywords = {words[0]: [places[word] for word in words] for words in KEYWORDS}
        model = topica.KeyATM(keywords, num_topics=N_TOPICS, seed=seed, **threads).fit(documents)
    elif name == "author_topic":
        model = topica.AuthorTopic(N_TOPICS, seed=seed).fit(documents, _names(columns["authors"]))
    elif name == "poisson_factorisation":  # the same likelihood, with no prior
        model = topica.NMF(N_TOPICS, beta_loss="kullback-leibler", weighting="count", seed=seed)
        model.fit(documents, **threads)
    elif name == "mixture_of_unigrams":
        model = topica.GSDMM(N_TOPICS, seed=seed).fit(documents)
    elif name == "rtm":
        links = np.column_stack(sparse.triu(columns["links"] + columns["links"].T, 1).nonzero())
        model = topica.RTM(N_TOPICS, seed=seed).fit(documents, list(map(tuple, links.tolist())))
    else:
        model = topica.ProdLDA(N_TOPICS, seed=seed).fit(documents)
    return _in_our_columns(model.topic_word, model.vocabulary)


def fit_tomotopy(name: str, data: Data, seed: int) -> np.ndarray:
    import tomotopy

    documents, columns = tokens(data.train.counts), data.columns
    more: list[dict[str, Any]] = [{}] * len(documents)
    if name == "dmr":  # Its g-DMR takes numbers; of degree 1, it is DMR on them.
        model = tomotopy.GDMRModel(k=N_TOPICS, degrees=[1, 1], seed=seed)
        more = [{"numeric_metadata": row} for row in columns["covariates"].tolist()]
    elif name == "dtm":
        model = tomotopy.DTModel(k=N_TOPICS, t=int(columns["periods"].max()) + 1, seed=seed)
        more = [{"timepoint": period} for period in columns["periods"].tolist()]
    elif name == "labeled_lda":
        model, more = tomotopy.PLDAModel(seed=seed), [{"labels": row} for row in _names(columns["labels"])]
    else:
        model = tomotopy.HDPModel(initial_k=N_TOPICS, seed=seed)
    for document, about in zip(documents, more, strict=True):
        model.add_doc(document, **about)
    model.train(SWEEPS, workers=WORKERS)
    live = [topic for topic in range(model.k) if name != "hdp" or model.is_live_topic(topic)]
    if name == "dtm":
        topics = [[model.get_topic_word_dist(k, t) for k in live] for t in range(model.num_timepoints)]
    else:
        topics = [model.get_topic_word_dist(k) for k in live]
    return _in_our_columns(topics, model.used_vocabs)


def scores(topics: np.ndarray, data: Data) -> Row:
    """A dynamic model's held-out paragraphs are scored by the topics of their own periods."""
    row = dict(quality(topics.reshape(-1, *topics.shape[-2:]).mean(axis=0), data.train.counts, data.held))
    if topics.ndim == 3:
        parts = [data.held[data.held_periods == period] for period in range(len(topics))]
        each = [
            quality(t, data.train.counts, part)["perplexity"] for t, part in zip(topics, parts, strict=True)
        ]
        row["perplexity"] = np.exp(np.average(np.log(each), weights=[part.sum() for part in parts]))
    return {"topics": topics.shape[-2], **row}


def with_cpu_seconds(fit: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    start = time.process_time()
    return fit(*args), time.process_time() - start


def compare(model: str, corpus: str, tool: str, size: int | None, seed: int) -> Row:
    others = {"papers": papers, "reviews": reviews}
    data = others[corpus](seed) if corpus in others else paragraphs(seed, size)
    fit = {"cotopic": fit_cotopic, "topica": fit_topica, "tomotopy": fit_tomotopy}[tool]
    (topics, cpu_seconds), seconds, _ = measure(with_cpu_seconds, fit, model, data, seed)
    return {**scores(topics, data), "seconds": seconds, "CPU seconds": cpu_seconds}


def _split(corpus: Corpus, seed: int) -> tuple[np.ndarray, Corpus, sparse.csr_array]:
    """Return nine tenths of the rows, their corpus, and the others' counts of the words that it has."""
    held, rows = np.split(np.random.default_rng(seed).permutation(len(corpus)), [len(corpus) // 10])
    counts = corpus.counts[:, words := corpus.counts[rows].sum(axis=0) > 0]
    return rows, Corpus(counts[rows], corpus.vocabulary[words]), counts[held]


def _table(column: np.ndarray) -> np.ndarray:
    return column[:, None] == np.unique(column)


def _names(table: np.ndarray) -> list[list[str]]:
    return [list(map(str, np.flatnonzero(row))) for row in table]


def _in_our_columns(topics: Any, vocabulary: Any) -> np.ndarray:
    return np.asarray(topics)[..., np.argsort(list(map(int, vocabulary)))]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--models", nargs="+", choices=PEERS)
    chosen, rest = parser.parse_known_args(argv)
    run = Run.from_arguments("models_benchmark", __doc__, rest)
    jobs = [
        job
        for name in chosen.models or (["dmr"] if run.quick else PEERS)
        for job in grid(
            model=[name],
            corpus=CORPORA.get(name, ["paragraphs"]),
            tool=["cotopic", PEERS[name]],
            size=[1000 if run.quick else None],
            seed=[0],
        )
    ]
    run.table("models", run.jobs(compare, jobs).drop(columns=["size", "seed"]))


if __name__ == "__main__":
    main()
