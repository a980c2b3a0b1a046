"""Topic models as plain NumPyro programs. Copy one, edit it, and pass it to `cotopic.inference.fit`."""

from cotopic.models._batches import Batch, Batches as Batches, Runs, as_batch, as_columns as as_columns
from cotopic.models._resident import Resident as Resident
from cotopic.models._responses import Family, bernoulli, categorical, gaussian, observe, poisson
from cotopic.models._topics import lda, slda
from cotopic.models._words import PoissonWords, ProductWords, WordLikelihood as WordLikelihood, Words

__all__ = [
    "Batch",
    "Family",
    "PoissonWords",
    "ProductWords",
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
