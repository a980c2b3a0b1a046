"""Whether an accelerator gives the CPU's answers, and how much faster: what `make gpu` runs.

It first fits a small planted corpus with each engine, on the accelerator and on the CPU. It then times LDA,
STM, the exact sampler and MDC at two sizes, beside the CPU and any peer that is installed. Each fit is in a
new process, with compilation included. A fit that fails or overruns its share of the time is recorded as
such, and the rest go on.

It downloads nothing. It times real corpora if `--prepare` has written them to the folder `--data`, on a
machine with a network, and planted ones otherwise.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import cotopic
from cotopic import inference, models
from experiments._harness import Measured, Row, Run, grid, measure, purity, shuffled, varied
from experiments._planted import SEED, planted_topics, synthetic
from experiments.topics_benchmark import WORKERS, fit_tomotopy, quality, tokens

MINUTES = 7.5
TOLERANCE = 0.05  # between two devices' answers, and between an answer and the planted one
COPIES = 1, 10
_N_HELD = 2000
_LEAD = 4.0  # of a planted document's own topic, which is then its class


class Data(NamedTuple):
    """A corpus with `k` topics or classes, and one covariate."""

    counts: sparse.csr_array
    classes: np.ndarray
    covariate: np.ndarray
    k: int

    @classmethod
    def planted(cls, n_documents: int, k: int, n_words: int) -> Self:
        classes = np.arange(n_documents) % k
        covariate = classes / k + np.random.default_rng(SEED).normal(size=n_documents)
        return cls(synthetic(n_documents, planted_topics(k, n_words), 0, _LEAD), classes, covariate, k)

    def rows(self, rows: np.ndarray) -> "Data":
        return Data(self.counts[rows], self.classes[rows], self.covariate[rows], self.k)


def lda(data: Data) -> np.ndarray:
    return cotopic.LDA(data.k, random_state=SEED).fit(data.counts).components_


def stm(data: Data) -> np.ndarray:
    model = cotopic.STM(data.k, prevalence="x", random_state=SEED)
    return model.fit(data.counts, columns={"x": data.covariate}).components_


def sampler(data: Data) -> np.ndarray:
    """Return the topics' mean over 128 sweeps of each of two chains, from a fit of two epochs."""
    key, model = jax.random.key(SEED), partial(models.lda, n_topics=data.k)
    start = inference.fit(key, model, data.counts, max_epochs=2, tol=None)
    lengths: dict[str, Any] = {"n_chains": 2, "n_warmup": 64, "n_draws": 8, "thinning": 8}
    draws = inference.mcmc(key, model, data.counts, start=start, sites=["topic_words"], **lengths)
    return draws["topic_words"].mean(axis=(0, 1))


def mdc(data: Data) -> np.ndarray:
    return cotopic.MDC(data.k, random_state=SEED).fit(data.counts).labels_


def labeller(data: Data) -> np.ndarray:
    return cotopic.ClusterLabeller(5 * data.k, random_state=SEED).fit(data.counts, data.classes).labels_


def tomotopy(data: Data) -> np.ndarray:
    return fit_tomotopy(data.counts, data.k, SEED, sweeps=500)[0] + 1e-12


def topica(data: Data) -> np.ndarray:
    from topica import STM

    model: Any = STM(data.k, seed=SEED).fit(tokens(data.counts), data.covariate[:, None])
    topics = np.full((data.k, data.counts.shape[1]), 1e-12)
    topics[:, list(map(int, model.vocabulary))] = model.topic_word
    return topics


def sib(data: Data) -> np.ndarray:
    from sib import SIB

    return SIB(data.k, random_state=SEED).fit_predict(sparse.csr_matrix(data.counts, dtype=np.int64))


FITS = {fit.__name__: fit for fit in (lda, stm, sampler, mdc, labeller, tomotopy, topica, sib)}
PEERS = {"lda": "tomotopy", "stm": "topica", "mdc": "sib"}
# The prepared corpus and the count of each timed engine, and the shape of the planted corpus that stands in.
TIMED = {"lda": ("news", 50), "stm": ("speeches", 30), "sampler": ("speeches", 30), "mdc": ("news", 20)}
PLANTED_WORDS = {"news": 40_000, "speeches": 12_000}


def difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return, under the best matching, the share of labels that differ or the topics' total variation."""
    if ours.ndim == 1:
        return 1 - min(purity(ours, theirs), purity(theirs, ours))
    distances = np.abs(ours[:, None] - theirs).sum(axis=2) / 2
    return float(distances[linear_sum_assignment(distances)].max())


class Proof:
    """The jobs of one run, which share its time. In a `quick` one they are small, and share this process."""

    def __init__(self, folder: Path, seconds: float, *, quick: bool) -> None:
        self._folder, self._quick, self._deadline = folder, quick, time.monotonic() + seconds
        self._small = Data.planted(1500, 4, 200)
        self._devices = list(dict.fromkeys([jax.default_backend(), "cpu"]))
        self._loaded = cache(self._load)
        self.checks = grid(engine=[*TIMED, "labeller"])
        sizes = COPIES[:1] if quick else COPIES
        jobs = [
            {"engine": engine, "copies": copies, "on": place}
            for copies in sizes
            for engine in TIMED
            for place in [*self._devices, *filter(_is_installed, [PEERS.get(engine)])]
        ]
        self.timings: list[Row] = sorted(jobs, key=lambda job: job["on"] != self._devices[0])
        self._left = len(self.timings)

    def check(self, engine: str) -> Row:
        """Return how far the engine's answer is from the CPU's, and from the truth."""

        def distances() -> Row:
            ours, cpus = (self._answers[engine, on].result().result for on in (self._devices[0], "cpu"))
            truth = self._small.classes if ours.ndim == 1 else planted_topics(*ours.shape)
            row = {"from the CPU's": difference(ours, cpus), "from the truth": difference(ours, truth)}
            return row | {"outcome": "passed" if max(row.values()) < TOLERANCE else "failed: another answer"}

        return _guarded(distances)

    def timing(self, engine: str, copies: int, on: str) -> Row:
        """Return the time, memory and quality of one fit, `on` a kind of device or by a peer.

        It may take three even shares of the time that is left.
        """
        seconds = (self._deadline - time.monotonic()) * min(3 / self._left, 1)
        self._left -= 1

        def figures() -> Row:
            name, train, held = self._loaded(engine)
            train = train.rows(shuffled(np.tile(np.arange(len(train.classes)), copies), SEED))
            if engine == "mdc" and copies > 1:
                train = train._replace(counts=varied(train.counts, SEED))
            fit = self._fit(*((on, train, "cpu") if on in FITS else (engine, train, on)), seconds)
            row = {"corpus": name, "documents": len(train.classes), "seconds": fit.seconds, "GB": fit.peak_gb}
            if fit.result.ndim == 1:
                return row | {"purity": purity(train.classes, fit.result), "outcome": "passed"}
            return row | {"perplexity": quality(fit.result, held, held)["perplexity"], "outcome": "passed"}

        return _guarded(figures) if seconds > 1 else {"outcome": "no time was left"}

    @cached_property
    def _answers(self) -> dict[tuple[str, str], Future[Measured]]:
        """Each engine's fit of the small corpus on each device. Being untimed, they run at once."""
        threads, seconds = (
            ThreadPoolExecutor(1 if self._quick else WORKERS),
            self._deadline - time.monotonic(),
        )
        return {
            (job["engine"], on): threads.submit(self._fit, job["engine"], self._small, on, seconds / 2)
            for job in self.checks
            for on in self._devices
        }

    def _fit(self, name: str, data: Data, device: str, seconds: float) -> Measured:
        if not self._quick:
            return measure(FITS[name], data, on_cpu=device == "cpu", limit=seconds)
        start = time.perf_counter()
        with jax.default_device(jax.devices(device)[0]):
            return Measured(FITS[name](data), time.perf_counter() - start, np.nan)

    def _load(self, engine: str) -> tuple[str, Data, sparse.csr_array]:
        """Return the name of an engine's corpus, its training part, and the counts that are held out."""
        if self._quick:
            return "planted", self._small, synthetic(100, planted_topics(4, 200), 1, _LEAD)
        name, k = TIMED[engine]
        if (file := self._folder / f"{name}.npz").exists():
            with np.load(file.with_name(f"{name}-columns.npz")) as columns:
                data = Data(sparse.load_npz(file), columns["classes"], columns["covariate"], k)
        else:
            name, data = "planted", Data.planted(20_000 + _N_HELD, k, PLANTED_WORDS[name])
        held, train = np.split(shuffled(np.arange(len(data.classes)), SEED), [_N_HELD])
        return name, data.rows(train), data.counts[held]


def prepare(folder: Path) -> None:
    """Write 20 Newsgroups and the State of the Union as count matrices."""
    from cotopic.datasets import load_20newsgroups, load_state_of_the_union

    news, (speeches, about) = load_20newsgroups(), load_state_of_the_union()
    folder.mkdir(parents=True, exist_ok=True)
    for name, corpus, classes, covariate in (
        ("news", news, news.labels, np.zeros(len(news))),
        ("speeches", speeches, about["party"], about["year"].astype(float)),
    ):
        sparse.save_npz(folder / f"{name}.npz", corpus.counts)
        codes = np.unique(np.asarray(classes, str), return_inverse=True)[1]
        np.savez(folder / f"{name}-columns.npz", classes=codes, covariate=covariate)


def _guarded(job: Callable[[], Row]) -> Row:
    """Return the job's row, or why it has none."""
    try:
        return job()
    except TimeoutError as error:
        return {"outcome": f"stopped: {error}"}
    except Exception as error:
        return {"outcome": f"failed: {error!r:.200}"}


def _is_installed(peer: str | None) -> bool:
    return peer is not None and find_spec(peer) is not None


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--data", type=Path, default=Path("results", "gpu-data"), help="prepared corpora")
    parser.add_argument("--prepare", action="store_true", help="write the real corpora there, and stop")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="the most time for the whole run")
    chosen, rest = parser.parse_known_args(argv)
    if chosen.prepare:
        return prepare(chosen.data)
    run = Run.from_arguments("gpu", __doc__, rest, parents=[parser])
    proof = Proof(chosen.data, 60 * chosen.minutes, quick=run.quick)
    run.table("answers", checks := run.jobs(proof.check, proof.checks))
    run.table("times", timings := run.jobs(proof.timing, proof.timings), digits=2)
    if jax.default_backend() == "cpu":
        print("JAX found no accelerator, so every figure is the CPU's.")
    ours = timings[~timings["on"].isin(FITS)]
    if (checks.outcome != "passed").any() or ours.outcome.str.startswith("failed").any():
        raise SystemExit("Some rows did not pass. The column `outcome` says why.")


if __name__ == "__main__":
    main()
