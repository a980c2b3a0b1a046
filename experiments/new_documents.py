"""How near `infer` and the held-out scores are to their exact values, on short texts and on long ones.

The exact values are those of the documents' chain when it is made 16 times as long. A squared error is that
of all the documents' latent sites, as a share of their posterior variance.
"""

from dataclasses import replace
from functools import partial

import jax
import numpy as np

from cotopic import datasets, models
from cotopic.analysis import completion_perplexity, held_out_perplexity
from cotopic.inference import Posterior, fit
from experiments._harness import Row, Run, grid

N_TOPICS = {"tweets": 50, "stackoverflow": 20, "poliblog": 20}
SITES = {"lda": "proportions", "ctm": "logits"}
_HELD_OUT = 400


def errors(corpus: str, model: str, seed: int) -> Row:
    texts = (
        datasets.load_poliblog() if corpus == "poliblog" else datasets.load_texts(corpus).prune(min_count=4)
    )
    rows, key, site = np.random.default_rng(seed).permutation(len(texts)), jax.random.key(seed), SITES[model]
    held, program = texts.counts[rows[:_HELD_OUT]], partial(getattr(models, model), n_topics=N_TOPICS[corpus])
    default = fit(key, program, texts.counts[rows[_HELD_OUT:]])
    assert default.plan is not None
    guide = replace(default, plan=None)
    exact = replace(default, plan=replace(default.plan, biased=(site,), thinning=16 * default.plan.thinning))
    means, variance = exact.infer(held)[site], default.sample(key, 200, held, sites=site)[site].var(0).sum()

    def error(posterior: Posterior) -> float:
        return np.sum((posterior.infer(held)[site] - means) ** 2) / variance

    def own_perplexity(posterior: Posterior) -> float:
        return held_out_perplexity(
            np.random.default_rng(seed), held, lambda seen, new, _: posterior.log_likelihood(seen, new).sum()
        )

    at_guide = completion_perplexity(
        np.random.default_rng(seed),
        held,
        guide.means["topic_words"],
        lambda seen, _: guide.infer(seen)["proportions"],
    )
    return {
        "error of the guide": error(guide),
        "error of infer": error(default),
        "perplexity at the guide": at_guide,
        "perplexity": own_perplexity(default),
        "exact perplexity": own_perplexity(exact),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("new_documents", __doc__, argv)
    corpora, names = (["poliblog"], ["lda"]) if run.quick else (list(N_TOPICS), list(SITES))
    run.table("errors", run.jobs(errors, grid(corpus=corpora, model=names, seed=[1])).drop(columns="seed"))


if __name__ == "__main__":
    main()
