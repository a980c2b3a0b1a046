"""Topics to start from.

From noise, a fit tends to merge small topics and split large ones, and never recovers.

The leading singular vectors of the counts span the topics, and the rotation that makes them sparsest
(varimax) comes close to the topics themselves (Rohe and Zeng 2023). It costs about as much as one epoch.
"""

from functools import cache
from typing import Any

import jax
import numpy as np
from scipy import sparse

from cotopic.models import as_batch
from cotopic.runtime import jit

# A bound on the start's cost where the singular values are too close for the iteration to converge.
_MOST_POWER_STEPS = 24
# The iteration stops when a step captures less than this share more. A start need not be exact.
_LEAST_GAIN = 0.01
# Multiplications in a power step. Below tens of millions, SciPy finishes before JAX would have compiled.
_WORTH_COMPILING = 2**25
# Iterations of varimax, each of which is one small SVD. The fit refines whatever they leave.
_ROTATIONS = 20
# The rotation sees only this many heavy words for each topic, since they dominate its fourth powers.
_WORDS_A_TOPIC = 100


def spectral_topics(
    rng: np.random.Generator, counts: sparse.csr_array, n_topics: int, *, on_host: bool = True
) -> np.ndarray:
    """Return at most `n_topics` distributions over the words.

    The products of a large table run on JAX's device, unless they must be `on_host`.
    """
    if counts.nnz == 0:
        return np.zeros((0, counts.shape[1]), np.float32)
    # Damping repeats and adding the mean to each margin keep a few odd documents from taking the vectors.
    damped = counts.log1p()
    by_document, by_word = (np.sqrt(sums + sums.mean()) for sums in (damped.sum(axis=1), damped.sum(axis=0)))
    table = sparse.diags_array(1 / by_document) @ damped @ sparse.diags_array(1 / by_word)

    # That a token occurs with itself says nothing, and in short documents it would drown the topics. This
    # is the part of each squared cell that its tokens give one by one.
    repeats, alone = np.maximum(counts.data, 1), damped.copy()
    alone.data = repeats * (damped.data - np.log(repeats)) ** 2
    with_itself = (alone.T @ by_document**-2 / by_word**2)[:, None].astype(np.float32)
    # Ten spare vectors are the usual oversampling of a randomised SVD (Halko, Martinsson and Tropp 2011).
    image = rng.standard_normal((counts.shape[1], n_topics + 10), np.float32)
    step, operands = _power_step, (table, table.T, with_itself)
    if table.nnz * image.shape[1] > _WORTH_COMPILING and not on_host:
        step = _compiled_power_step()
        operands = as_batch(table).counts, as_batch(table.T.tocsr()).counts, jax.device_put(with_itself)
    gram, captured = image.T @ image, -np.inf
    for _ in range(_MOST_POWER_STEPS):
        basis, image, *small = step(*operands, image, _orthonormaliser(gram))
        projected, gram = jax.device_get(small)
        values, directions = np.linalg.eigh(projected)
        before, captured = captured, values[-n_topics:].sum()
        if captured - before <= _LEAST_GAIN * abs(captured) or not gram.any():
            break
    vectors = _varimax(np.asarray(basis) @ directions[:, -n_topics:])
    topics = np.maximum(vectors * np.copysign(1, (vectors**3).sum(axis=0)), 0).T * by_word
    return topics / topics.sum(axis=1, keepdims=True)


def _power_step(table: Any, transposed: Any, with_itself: Any, last: Any, orthonormaliser: Any) -> Any:
    """Return a basis of the `last` image, its own image, and the two small products of those."""
    basis = last @ orthonormaliser
    image = transposed @ (table @ basis) - with_itself * basis
    return basis, image, basis.T @ image, image.T @ image


@cache
def _compiled_power_step() -> Any:
    return jit(_power_step)


def _orthonormaliser(gram: np.ndarray) -> np.ndarray:
    """Return the matrix that makes columns with this Gram matrix orthonormal, dropping dependent ones."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = values > 1e-6 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)


def _varimax(vectors: np.ndarray) -> np.ndarray:
    """Return the orthonormal columns `vectors`, rotated to be as sparse as possible."""
    n_words, n_vectors = vectors.shape
    heaviest = vectors[np.argsort(-(vectors**2).sum(axis=1), kind="stable")[: _WORDS_A_TOPIC * n_vectors]]
    rotation = np.eye(n_vectors, dtype=np.float32)
    for _ in range(_ROTATIONS):
        rotated = heaviest @ rotation
        left, _, right = np.linalg.svd(heaviest.T @ (rotated * (rotated * rotated - 1 / n_words)))
        rotation = left @ right
    return vectors @ rotation
