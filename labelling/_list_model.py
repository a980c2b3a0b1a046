"""The model of any number of labels for each document: a regression for each label, and then a sigmoid."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import as_indicators, as_label_sets
from cotopic.labelling._calibration import Scores, Sigmoid, count_preserving_threshold
from cotopic.labelling._evidence import Evidence, OwnRegression, Prediction
from cotopic.labelling._process import Process
from cotopic.runtime import Points, saved

# A score that is an unbiased estimate of a probability crosses 1/2 at 1/2, and is all but certain at 0 and 1.
PRIOR = Sigmoid(slope=10.0, threshold=0.5)


@saved("LabelSetModel")
class LabelSetModel(NamedTuple):
    """A probability for each label by itself.

    Attributes:
        word_value: A word may bring its label whatever else the document says. So beside its tf-idf weight,
            which other words dilute, it has this value in a further table. A typical row's length is 1.
        threshold: The probability above which a document gets a label.
        held_out, loss: As for `ClassModel`, with each answer left out in turn.
    """

    classes: np.ndarray
    word_value: float
    process: Process | OwnRegression
    calibration: Sigmoid
    threshold: float
    held_out: Scores
    loss: float

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        """Return the model of these answers and this codebook. One of the two may be missing."""
        classes, codebook, n_answers = evidence.classes, evidence.codebook, len(evidence.answers)
        truth, features = as_indicators(evidence.answers, classes), evidence.collection.features
        word_value, names, trust = (features.shape[0] / max(features.nnz, 1)) ** 0.5, None, None
        if codebook is not None:
            names, places = _with_presence(codebook.names, word_value), codebook.classes[:, None] == classes
            trust = places * codebook.trust(evidence.known, evidence.answers[:0])[:, None]
        collection = _with_presence(evidence.collection, word_value)
        tables = np.append(evidence.table_of, np.full_like(evidence.table_of, evidence.table_of.max() + 1))
        evidence = evidence._replace(collection=collection, table_of=tables)
        process = evidence.regression(truth.astype(float), names, trust, n_labels=len(classes))

        scores, held_out_scores = process.mean(collection), process.held_out.mean[:n_answers]
        calibration = Sigmoid.fit(held_out_scores, truth, PRIOR) if n_answers else _one_label_each(scores)
        threshold, held_out = count_preserving_threshold(calibration(scores)), calibration(held_out_scores)
        loss = -np.log(np.where(truth, held_out, 1 - held_out) + 1e-12).sum() / max(n_answers, 1)
        return cls(classes, word_value, process, calibration, threshold, held_out, float(loss))

    def outputs(self, documents: Points) -> Scores:
        """Return each label's probability."""
        return self.calibration(self.process.mean(_with_presence(documents, self.word_value)))

    def decide(self, outputs: Scores, labels: None = None) -> Prediction:
        """Return each document's list. The confidence is the probability that all of it is right."""
        chosen = outputs > self.threshold
        confidence = np.where(chosen, outputs, 1 - outputs).prod(axis=1)
        return Prediction(as_label_sets(chosen, self.classes), confidence, 1 - confidence)


def _one_label_each(scores: Scores) -> Sigmoid:
    """Return the sigmoid under which a document has one label on average. Names do not give the number."""
    middle = float(np.quantile(scores, 1 - 1 / max(scores.shape[1], 2)))
    return Sigmoid(PRIOR.slope * PRIOR.threshold / max(middle, 0.1), middle)


def _with_presence(documents: Points, value: float) -> Points:
    presence = (documents.features > 0) * np.float32(value)
    return documents._replace(features=sparse.hstack([documents.features, presence], format="csr"))
