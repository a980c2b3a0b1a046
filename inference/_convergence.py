"""Tests of whether a site has converged. A *trace* has a row of the site's entries for each sweep."""

import numpy as np

# A site may still move by this times `tol` of its size in a window. A flat objective can hide a moving site.
_DRIFT = 3
# And a positive site may grow or shrink by this times `tol`. What is left of the variational bias fades by as
# much in each of several rounds: on the State of the Union, a prior that fell by 3% was still 20% too large.
_GROWTH = 2


def has_mixed(trace: np.ndarray, times: int) -> bool:
    """Return whether nine entries in ten have an autocorrelation below 2/3 at the lag `len(trace) // times`.

    An effective sample size would ask too much. On real text the topics never stop wandering among
    arrangements that are equally good, and every site that belongs to a topic wanders a little with them.
    """
    if not (lag := len(trace) // times):
        return False
    trace = trace[:, np.abs(trace).max(axis=0) > 1e-20].astype(float)  # A prior may forbid an entry.
    lost = np.square(trace[lag:] - trace[:-lag]).mean(axis=0) / (2 * trace.var(axis=0) + 1e-300)
    return bool(not lost.size or np.quantile(lost, 0.1) > 1 / 3)


def drifts(first: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, *, tol: float) -> bool:
    """Return whether a site that began at `first`, and whose last three means are `a`, `b` and `c`, drifts.

    Noise tends to reverse itself, so the drift is the inner product of the last two moves. It is compared
    with the site's size, or with a third of its first size if that is larger. Otherwise a prior on its way to
    zero would never converge.
    """
    return bool((c - b) @ (b - a) > (_DRIFT * tol) ** 2 * max(c @ c, first @ first / 9))


def trace_drifts(first: np.ndarray, trace: np.ndarray, tol: float) -> bool:
    """Return whether a site that began at `first` drifts along this trace, and not by chance."""
    if drifts(first, *_thirds(trace), tol=tol) and _has_trend(trace):
        return True
    if min(first.min(initial=0), trace.min(initial=0)) < 0 or not first.any():
        return False
    # The sum can grow while the geometric mean stands still, if the large entries rise and the small fall.
    of_sum = growth(first.sum(keepdims=True), trace.sum(axis=1, keepdims=True))
    return abs(growth(first, trace)) > _GROWTH * tol or abs(of_sum) > _DRIFT * tol


def growth(first: np.ndarray, trace: np.ndarray) -> float:
    """Return the share by which a positive site's entries grow along the trace, or 0 if that is chance.

    What is left of the variational bias moves many entries alike, while wandering topics move them at random.
    So their geometric mean shows a bias that `drifts` would miss, also if it is in the small entries
    alone. A tenth of the `first` mean is added to each, or one on its way to zero would never converge.
    """
    logs = np.log(trace + first.mean() / 10, dtype=float).mean(axis=1, keepdims=True)
    start, _, end = _thirds(logs)  # Their centres are two thirds of the trace apart.
    return 3 / 2 * (end - start).item() if _has_trend(logs) else 0.0


def _has_trend(trace: np.ndarray) -> bool:
    """Return whether a trace keeps its direction more than a random walk with its own small steps would."""
    (a, b, c), lag = _thirds(trace), max(len(trace) // 24, 1)
    walked = np.square(trace[lag:] - trace[:-lag]).sum(1).mean() * len(trace) / 3 / lag
    return bool((c - b) @ (b - a) > walked / 2)


def _thirds(trace: np.ndarray) -> list[np.ndarray]:
    return [third.mean(axis=0) for third in np.array_split(trace, 3)]
