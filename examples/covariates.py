"""Topic proportions that depend on a document's covariates (Mimno and McCallum 2008).

python -m examples.covariates
"""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from cotopic import LDA, Corpus
from cotopic.datasets import load_poliblog
from cotopic.models import Batch, lda


def covariate_lda(batch: Batch, n_topics: int) -> None:
    """Each document has its own prior on the proportions, log-linear in its row of "covariates"."""
    covariates = batch["covariates"]
    baseline = numpyro.sample("baseline", dist.Normal(-2.0, 2.0).expand([n_topics]).to_event())
    effects = numpyro.sample("effects", dist.Normal().expand([covariates.shape[1], n_topics]).to_event())
    lda(batch, n_topics, doc_topic_prior=jnp.exp(baseline + covariates @ effects))


def fit(posts: Corpus, covariates: np.ndarray) -> LDA:
    return LDA(10, model=covariate_lda, random_state=0).fit(posts, columns={"covariates": covariates})


if __name__ == "__main__":
    posts = load_poliblog()
    model = fit(posts, np.asarray(posts.labels)[:, None])
    [effects], [deviations] = model.posterior_.means["effects"], model.posterior_.deviations["effects"]
    print("effect of being conservative")
    for topic in np.argsort(effects):
        print(f"{effects[topic]:+.2f} ± {deviations[topic]:.2f}", *model.top_words(8)[topic])
