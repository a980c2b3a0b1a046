"""Models in the middle of their work, and what each does next. Only public names are used.

`python -m tests.saving.released FOLDER` saves them with the installed release, beside what they then did.
"""

import csv
import json
import sys
from functools import cache, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from numpyro.infer.autoguide import AutoNormal
from sklearn.frozen import FrozenEstimator

import cotopic
from cotopic import inference, models
from cotopic.cli import main
from cotopic.clustered import Representatives
from cotopic.corpus import Corpus, Tokeniser, View
from cotopic.mdc import InteractionGraph, Step

WORDS = {
    "tea": "tea leaves kettle green brew cup don't top",
    "post": "parcel late courier box delivery stamp the up",
    "bank": "card refund account transfer fee cash amount café",
}
FIRST = Tokeniser(r"\b\w\w+\b", "english")  # On these words, the default of format 1.


@cache
def documents(n=60, seed=0):
    """Three words in four are of a document's own kind."""
    rng, kinds = np.random.default_rng(seed), list(WORDS) * (n // 3)
    anything = " ".join(WORDS.values()).split()
    texts = [" ".join([*rng.choice(WORDS[kind].split(), 9), *rng.choice(anything, 3)]) for kind in kinds]
    desks = View.from_texts([kind if rng.random() < 0.8 else "other" for kind in kinds])
    ids = [f"t{row}" for row in range(n)]
    return Corpus.from_texts(
        texts, ids=ids, labels=kinds, views={"desk": desks}, tokeniser=FIRST, min_count=1
    )


def new(name=""):
    return embedded(documents(9, seed=1)) if "vectors" in name else documents(9, seed=1)


def embedded(corpus):
    noise = np.random.default_rng(0).normal(0, 0.2, (len(corpus), len(WORDS)))
    vectors = (corpus.labels[:, None] == list(WORDS)) + noise
    return Corpus.from_texts(corpus.texts, tokeniser=Tokeniser(phrases=["green tea"]), vectors=vectors)


def ratings(corpus):
    return np.select([corpus.labels == "tea", corpus.labels == "post"], [4.5, 1.5], 3.0) + np.sin(
        np.arange(len(corpus))
    )


def own_program(batch, n_topics, spread):
    """A site of every kind: Dirichlet or not, shared or not, and a parameter."""
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(batch.n_words, 0.1)))
    centre = numpyro.sample("centre", dist.Normal().expand([n_topics]).to_event())
    scale = numpyro.param("scale", spread, constraint=dist.constraints.positive)
    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.Normal(centre, scale).to_event(1))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        numpyro.sample(
            "words", models.Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts
        )


OPTIMIZER = optax.sgd(1e-3, momentum=0.5)
PARTS = {"own program": {"model": own_program, "optimizer": OPTIMIZER}, "autoguide": {"guide": AutoNormal}}


def half_answered(truth, **settings):
    labeller = cotopic.ClusterLabeller(9, random_state=0, **settings).fit(documents())
    labeller.audit(4)
    labeller.spread({int(row): truth[row] for row in labeller.queries_[2:]})
    return labeller


def fits():
    corpus, short = documents(), {"max_epochs": 30, "tol": None, "random_state": 0}
    both = np.column_stack([ratings(corpus), corpus.labels == "tea"])
    own = partial(own_program, spread=np.full(3, 2.0, np.float32))
    known = np.where(np.arange(len(corpus)) < 6, corpus.labels, None)
    steps = [Step("documents", "restart", 6, passes=4, doubt=0.3), Step("documents", "agglomerate", 3)]
    lda, mdc = cotopic.LDA(3, **short).fit(corpus), cotopic.MDC(3, random_state=0).fit(corpus)
    classifier = cotopic.SLDAClassifier(3, **short).fit(corpus, corpus.labels)
    rule = Representatives(n=2, weighted=True)
    return {
        "topics": lda,
        "posterior": lda.posterior_,
        "mean field": cotopic.LDA(3, guide="mean-field", doc_topic_prior=0.5, **short).fit(corpus),
        "autoguide": cotopic.LDA(3, guide=AutoNormal, doc_topic_prior=0.5, **short).fit(corpus),
        "own program": cotopic.LDA(3, model=own, optimizer=OPTIMIZER, **short).fit(corpus),
        "two responses": cotopic.SLDARegressor(3, family=["gaussian", "bernoulli"], **short).fit(
            corpus, both
        ),
        "classifier": classifier,
        "clusters": mdc,
        "published clusters": cotopic.MDC(3, algorithm="bekkerman", tries=1, random_state=0).fit(corpus),
        "known clusters": cotopic.MDC(schedule=steps, random_state=0).fit(corpus, known_labels=known),
        "predictor": cotopic.ClusteredPredictor(
            FrozenEstimator(mdc), FrozenEstimator(classifier), representatives=rule
        ).fit(corpus),
        "labeller": half_answered(corpus.labels),
        "regression labeller": half_answered(ratings(corpus), task="regression"),
        "copying labeller": half_answered(
            corpus.labels, spreading="copy", representatives=rule, clusterer=[FrozenEstimator(lda), mdc]
        ),
        "values": [
            InteractionGraph.from_corpus(corpus[:3]),
            cotopic.mdc.fit(jax.random.key(0), InteractionGraph.from_corpus(corpus), steps),
            inference.PredictionWeighted(("y",), 2.0),
            cotopic.clustered.Estimate(0.5, 0.25, 0.75, 4),
            corpus[:3],
        ],
    } | fits_since_format_2(corpus, lda, mdc, short)


def fits_since_format_2(corpus, lda, mdc, short):
    columns, keywords = {"kind": corpus.labels}, partial(models.keyatm, keywords=[["kettle"]])
    labeller = cotopic.ClusterLabeller(9, random_state=0).fit(embedded(corpus))
    labeller.audit(4)
    labeller.spread({int(row): corpus.labels[row] for row in labeller.queries_[2:]})
    return {
        "structural": cotopic.STM(3, prevalence="kind", content="kind", **short).fit(corpus, columns=columns),
        "keywords": cotopic.LDA(3, model=keywords, **short).fit(corpus),
        "lexical": cotopic.SLDARegressor(3, model=models.lexical_slda, **short).fit(corpus, ratings(corpus)),
        "curated topics": cotopic.curate(lda).rename({0: "first"}).merge(1, into="first"),
        "curated clusters": cotopic.curate(mdc).rename({0: "first"}).drop(1),
        "clusters with vectors": cotopic.MDC(3, random_state=0).fit(embedded(corpus)),
        "labeller with vectors": labeller,
    }


def next_steps(name, model):
    """What a user might do with a model that was just loaded, as named results."""
    if name == "values":
        graph, result, objective, estimate, corpus = model
        yield "graph", graph.tables["documents", "words"].toarray()
        yield "result", [result.objective, result.schedule[0].doubt, *result.labels["documents"]]
        yield "others", [objective.weight, estimate.high]
        yield "texts", list(corpus.texts)
    elif isinstance(model, inference.Posterior):
        counts = new().like(documents()).counts
        yield "infer", model.infer(counts)["proportions"]
        yield "partial_fit", inference.partial_fit(jax.random.key(0), model, counts).means["topic_words"]
    elif isinstance(model, cotopic.ClusterLabeller):
        yield from _next_round(model, new(name))
    else:
        for method in ("transform", "predict", "predict_proba"):
            if hasattr(model, method):
                yield method, getattr(model, method)(new(name))
    if name.startswith("curated"):
        yield "names_", list(model.names_)
    if isinstance(model, cotopic.MDC):
        yield "describe", [cluster["words"] for cluster in model.describe(2)]
        yield "linkage", model.linkage()
        yield "moves", [step.move for step in model.schedule_]
    if isinstance(model, cotopic.SLDARegressor):
        yield "coef_", model.coef_
    if isinstance(model, cotopic.LDA):
        yield "top_words", model.top_words(3)
        if "topic_words" in model.posterior_.deviations:
            yield "deviations", model.posterior_.deviations["topic_words"]
        if name not in ("autoguide", "structural", "lexical"):
            yield "partial_fit", model.partial_fit(new()).components_


def _next_round(labeller, later):
    truth = ratings(documents()) if labeller.task == "regression" else documents().labels
    yield from zip(("predict", "confidence"), labeller.predict(later, return_confidence=True), strict=True)
    yield "pending_", labeller.pending_
    yield "estimate", list(labeller.estimate())
    yield "ask", labeller.ask(3)
    yield "audit", labeller.audit(2)
    yield "spread", labeller.spread(truth[labeller.pending_])
    yield "confidence_", labeller.confidence_


def stored_corpus():
    corpus, tokeniser = documents(9), Tokeniser(r"\w+", ("tea",))
    views = {"desk": corpus.views["desk"], "plain": View.from_texts(corpus.texts, tokeniser=tokeniser)}
    return Corpus.from_texts(corpus.texts, ids=corpus.ids, labels=corpus.labels, views=views, min_count=1)


def label(folder, *more):
    assert main(["label", f"{folder}/tickets.csv", "--text", "text", "--out", f"{folder}/label", *more]) == 0


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def write_rows(file, rows):
    with file.open("w", encoding="utf-8", newline="") as opened:
        (writer := csv.DictWriter(opened, rows[0].keys())).writeheader()
        writer.writerows(rows)


def answer(folder, n):
    """Fill in the first `n` rows of the sheet."""
    rows = rows_of(sheet := folder / "label/questions.csv")
    for row in rows[:n]:
        row["answer"] = documents().labels[int(row["row"]) - 1]
    write_rows(sheet, rows)


def mailbox(n):
    """The first `n` of 72 messages. Only the last twelve repeat the senders of the first twelve."""
    texts = [*documents().texts, *documents(12, seed=9).texts]
    head = "From a Mon Jan  5 10:00:00 2026\nFrom: p{}@example.org\nTo: shop@example.org\nSubject: note\n\n"
    return "".join(f"{head.format(row % 60)}{text}\n\n" for row, text in enumerate(texts[:n]))


def groups(folder, command):
    """`topics` on the table, or `cluster` on the mailbox."""
    source = [f"{folder}/tickets.csv"] if command == "topics" else [f"{folder}/shop.mbox", "--folders"]
    assert main([command, *source, "-k", "3", "--hold-out", "0", "--out", f"{folder}/{command}"]) == 0


def write_groups(folder):
    """In each folder one name has been applied, and a second is typed in the sheet."""
    (folder / "shop.mbox").write_text(mailbox(60))
    for command, sheet in (("topics", "topics/topics.csv"), ("cluster", "cluster/clusters.csv")):
        for row, name in enumerate(["Applied", "Typed"]):
            groups(folder, command)
            (rows := rows_of(folder / sheet))[row]["name"] = name
            write_rows(folder / sheet, rows)
        (folder / command / "report.html").unlink()
    (folder / "shop.mbox").unlink()


def write(folder):
    results = {}
    for name, model in fits().items():
        cotopic.save(model, file := folder / f"{name.replace(' ', '-')}.safetensors")
        results[name] = dict(next_steps(name, cotopic.load(file, **PARTS.get(name, {}))))
    (folder / "next-steps.json").write_text(json.dumps(results, default=lambda x: x.tolist()) + "\n")
    cotopic.write_corpus(stored_corpus(), folder / "tickets.corpus")

    write_rows(folder / "tickets.csv", [{"text": text} for text in documents().texts])
    label(folder, "--budget", "6")
    answer(folder, 6)
    label(folder, "--budget", "6")
    answer(folder, 9)
    (folder / "label/report.html").unlink()
    write_groups(folder)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
