"""The exact sampler against NumPyro's NUTS: effective draws a second, for LDA on poliblog with ten topics.

Both run one chain of the same program from the same fit, each in a new process. The time includes
compilation and warm-up. Effective sizes are those of the topics' words and of the documents' proportions.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS, init_to_value

from cotopic import models
from cotopic.datasets import load_poliblog
from cotopic.inference import Draws, fit, mcmc
from experiments._harness import Row, Run, grid, measure

MODEL = partial(models.lda, n_topics=10, doc_topic_prior=0.1, topic_word_prior=0.1)
_JUDGED = 1000  # entries of each site


def some(draws: Any) -> Draws:
    flat = {name: np.reshape(rows, (*rows.shape[:2], -1)) for name, rows in draws.items()}
    return Draws({name: rows[..., :: rows.shape[2] // _JUDGED] for name, rows in flat.items()})


def gibbs(counts: Any, start: Any, seed: int, length: float) -> Draws:
    lengths: dict[str, Any] = {"n_warmup": int(500 * length), "n_draws": int(2000 * length)}
    return some(mcmc(jax.random.key(seed), MODEL, counts, n_chains=1, thinning=2, start=start, **lengths))


def nuts(counts: Any, start: Any, seed: int, length: float) -> Draws:
    """It gets 64 bits: with 32, the smallest shares of a sparse Dirichlet are lost, and it hardly moves."""
    values = {name: np.float64(rows) for name, rows in (start.means | start.infer(counts)).items()}
    values = {name: rows / rows.sum(axis=1, keepdims=True) for name, rows in values.items()}
    jax.config.update("jax_enable_x64", True)
    kernel, n = NUTS(MODEL, init_strategy=init_to_value(values=values)), int(50 * length)
    chain = MCMC(kernel, num_warmup=n, num_samples=n, progress_bar=False)
    chain.run(jax.random.key(seed), models.as_batch(counts), extra_fields=["num_steps"])
    steps, diverged = (chain.get_extra_fields()[name].mean() for name in ("num_steps", "diverging"))
    print(f"NUTS took {steps:.0f} steps a draw, and {diverged:.0%} of its trajectories diverged.")
    return some(chain.get_samples(group_by_chain=True))


def speed(sampler: str, seed: int, length: float) -> list[Row]:
    counts = load_poliblog().counts
    start = fit(jax.random.key(seed), MODEL, counts)
    draws, seconds, _ = measure({"cotopic": gibbs, "NUTS": nuts}[sampler], counts, start, seed, length)
    return [
        {
            "site": name,
            "seconds": seconds,
            "median effective size": np.nanmedian(sizes),
            "median a second": np.nanmedian(sizes) / seconds,
            "lowest tenth a second": np.nanquantile(sizes, 0.1) / seconds,
        }
        for name, sizes in draws.effective_size.items()
    ]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("sampler_benchmark", __doc__, argv)
    jobs = grid(sampler=["cotopic", "NUTS"], seed=[0], length=[0.1 if run.quick else 1])
    run.table("effective draws", run.jobs(speed, jobs).drop(columns=["seed", "length"]))


if __name__ == "__main__":
    main()
