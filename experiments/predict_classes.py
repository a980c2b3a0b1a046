"""The classifier of `cotopic predict` against linear models on tf-idf, where classes are many and uneven.

Half of a corpus has labels, up to 1,500, and the score is the accuracy on up to 1,500 others. The lexical
sLDA is what the command fitted in version 0.2.
"""

import warnings

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import LinearSVC

import cotopic
from cotopic import datasets, models
from experiments._harness import Row, Run, shuffled

MAILBOXES, TEXTS = ["beck-s", "lokay-m"], ["r8", "thucnews"]


def accuracy(corpus: str, seed: int, with_slda: bool, size: int) -> Row:
    whole = datasets.load_enron(corpus) if corpus in MAILBOXES else datasets.load_texts(corpus)
    documents = shuffled(whole, seed)[:size].prune(min_count=4)
    truth, n_given = np.asarray(documents.labels), len(documents) // 2
    given, k = truth.astype(object), max(20, len(set(truth[:n_given])))
    given[n_given:] = None
    ours = {"TopicSVM": cotopic.TopicSVM(k, random_state=seed)}
    if with_slda:
        ours["lexical sLDA"] = cotopic.SLDAClassifier(
            2 * k, model=models.lexical_slda, tol=0.03, random_state=seed
        )
    scores = {
        name: model.fit(documents, given).score(documents[n_given:], truth[n_given:])
        for name, model in ours.items()
    }
    rows = TfidfTransformer(sublinear_tf=True).fit_transform(documents.counts)
    for name, peer in {"ridge": RidgeClassifier(), "linear SVM": LinearSVC()}.items():
        with warnings.catch_warnings(action="ignore"):
            scores[name] = peer.fit(rows[:n_given], truth[:n_given]).score(rows[n_given:], truth[n_given:])
    return scores


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("predict_classes", __doc__, argv)
    corpora, size = (["r8"], 200) if run.quick else ([*MAILBOXES, *TEXTS], 3000)
    jobs = [{"corpus": name, "seed": 0, "with_slda": name == "beck-s", "size": size} for name in corpora]
    run.table("accuracy", run.jobs(accuracy, jobs).drop(columns=["seed", "with_slda", "size"]))


if __name__ == "__main__":
    main()
