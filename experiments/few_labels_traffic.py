"""Real traffic: several labels a document on NLU++, queries that fit no class on Curekart, and audits.

It needs the extra `cotopic[embeddings]`, and two tables with the columns `text` and `label` under the folder
that `COTOPIC_DATA` names. `nlupp/nlupp_banking.csv` holds the banking queries of NLU++ (Casanueva et al.,
2022), with their intents joined by "; ". `curekart/curekart.csv` holds both splits of HINT3's Curekart,
version 2 (Arora et al., 2020), where a query without an intent is "out of scope".
"""

import os
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from cotopic import ClusterLabeller, Corpus
from cotopic.corpus import MINILM, NONE, Encoder, as_indicators, label_sets, with_vectors
from experiments import short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels_audits import repeated_audits, summary
from experiments.few_labels_corpora import FILMS, POLIBLOG, SEEDS, Job, load

FILES = {"NLU++": "nlupp/nlupp_banking.csv", "Curekart": "curekart/curekart.csv"}
ANSWERS, AUDITS = 200, 25  # about NLU++; and of each fit


def read(name: str, seed: int) -> Job:
    table = pd.read_csv(Path(os.environ["COTOPIC_DATA"], FILES[name]))
    table = table.fillna(NONE).replace("out of scope", NONE)
    texts, rows = table.text.tolist(), np.random.default_rng(seed).permutation(len(table))
    corpus = with_vectors(Corpus.from_texts(texts), short_texts.embed(texts), Encoder.named(MINILM))
    return Job(corpus[rows], table.label.to_numpy(str)[rows], rows, [], False)


def lists(seed: int) -> Row:
    """Return the micro-F1, and that of a logistic regression for each label on the same questions."""
    documents, truth, *_ = read("NLU++", seed)
    labeller = ClusterLabeller(ANSWERS, multilabel=True, random_state=seed).fit(documents)
    sets, rows = label_sets(truth), labeller.queries_
    classes = np.unique(np.concatenate(list(sets)))
    has, labels = as_indicators(sets, classes), labeller.spread(truth[rows], doubtful="accept")
    with warnings.catch_warnings(action="ignore"):  # A rare label may have no answer.
        peer = OneVsRestClassifier(LogisticRegression(C=10, class_weight="balanced"))
        theirs = peer.fit(np.asarray(documents.vectors)[rows], has[rows]).predict(documents.vectors)
    theirs[rows] = has[rows]
    return {
        "micro-F1": f1_score(has, as_indicators(labels, classes), average="micro"),
        "logistic regression": f1_score(has, theirs, average="micro"),
        "whole lists right": np.mean(labels == sets),
        "confidence": labeller.confidence_.mean(),
    }


def out_of_scope(seed: int) -> list[Row]:
    """With "none" as the background, as one more class, and with such questions skipped."""
    job = read("Curekart", seed)
    fitted = ClusterLabeller(3 * len(set(job.truth)), random_state=seed).fit(job.documents)
    rows: list[Row] = []
    for way, name in {"none": NONE, "one more class": "out of scope", "skipped": None}.items():
        labeller, answers = deepcopy(fitted), job.truth.astype(object)
        answers[job.truth == NONE] = name
        right = labeller.spread(answers[labeller.queries_], doubtful="accept") == answers
        gap = labeller.confidence_.mean() - right.mean()
        of_none = right[job.truth == NONE].mean()
        rows.append({"way": way, "accuracy": right.mean(), "of those that fit no class": of_none, "gap": gap})
        for _ in range(AUDITS if name is None else 0):
            labeller.ask(1)  # After one more question, an audit draws other rows.
            audited = deepcopy(labeller)
            labels = audited.spread({row: answers[row] for row in audited.audit(30)}, doubtful="accept")
            accuracy = np.mean(labels == answers)
            with warnings.catch_warnings(action="ignore"):
                _, low, high, _ = audited.estimate()
            rows.append({"way": way, "covered": float(low <= accuracy <= high), "width": high - low})
    return rows


def audits(corpus: str, seed: int) -> list[Row]:
    """Audits after 80 answers. The film reviews are for or against, by whether they are above the median."""
    job = read(corpus, seed) if corpus in FILES else load(corpus, seed)
    job = job._replace(truth=job.truth > np.median(job.truth), numeric=False) if corpus == FILMS else job
    labeller = ClusterLabeller(80, random_state=seed).fit(job.documents[:2000])
    labeller.spread(job.truth[labeller.queries_], doubtful="accept")
    return repeated_audits(job._replace(truth=job.truth[:2000]), labeller, AUDITS)


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_traffic", __doc__, argv)
    seeds = SEEDS[:1] if run.quick else SEEDS
    rows = run.jobs(lists, grid(seed=seeds if run.quick else range(10))).drop(columns="seed")
    run.table("lists", rows.agg(["mean", "std"]).reset_index())
    rows = run.jobs(out_of_scope, grid(seed=seeds)).drop(columns="seed")
    run.table("none", rows.groupby("way", sort=False).mean().reset_index())
    rows = run.jobs(audits, grid(corpus=[POLIBLOG, FILMS, "Curekart"], seed=seeds[:2]))
    run.table("audits", summary(rows, "corpus"))


if __name__ == "__main__":
    main()
