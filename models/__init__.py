"""Topic models as plain NumPyro programs. Copy one, edit it, and pass it to `cotopic.inference.fit`."""

from cotopic.corpus._batches import Batch, Runs, as_batch
from cotopic.models._responses import Family, bernoulli, categorical, gaussian, observe, poisson
from cotopic.models._topics import lda, slda
from cotopic.models._words import Words

__all__ = [
    "Batch",
    "Family",
    "Runs",
    "Words",
    "as_batch",
    "bernoulli",
    "categorical",
    "gaussian",
    "lda",
    "observe",
    "poisson",
    "slda",
]
