"""How many documents and sweeps the sampler gets at the end of a fit.

The variational bias takes about as many sweeps to fade on a large corpus as on a small one. It matters more
on a large one, whose posterior is narrower. So where the two compete, the documents give way to the sweeps.
Work is counted and not timed, so that a seed gives the same fit on any machine.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.inference._chains import Chains
from cotopic.inference._kernels import Kernel, Kernels
from cotopic.inference._program import Program
from cotopic.inference._tokens import n_tokens
from cotopic.models import Batches

# These bound the sampler's memory. The first two allow arrays of 32 MB, of which a sweep keeps many, and the
# last allows 256 MB.
MOST_TOKENS = 2**23
MOST_NUMBERS = 2**23  # entries of the local sites
MOST_DENSE = 2**26  # entries of any other array that the program makes from its documents

# The work of a random draw and of an entry of a gradient, in about nanoseconds on one core.
_DRAW, _ENTRY = 100, 5
# About how many gradients of the density each kernel takes in a sweep. A Hamiltonian move takes one for each
# leapfrog step, and one at its start.
_GRADIENTS = {Kernel.PROPOSED: 10, Kernel.HAMILTONIAN: 7, Kernel.MATCHED: 4}
# The work of a usual first round, and of the longest chain: about 4 and 70 seconds.
_SHORT_WORK, _LONG_WORK = 2**32, 2**36
# After 16 sweeps, an HDP's concentration on real text is only turning from its first rise, and looks settled.
FEWEST_SWEEPS = 32
# The fewest and the most sweeps of the first round, and of the whole chain, whatever their work. With 256 at
# first, an HDP on a planted corpus leaves 4% of the tokens in spare topics; with 512, none.
_SHORT_SWEEPS, _LONG_SWEEPS = (FEWEST_SWEEPS, 512), (2 * FEWEST_SWEEPS, 2**14)
# The sweeps in which the bias fades where topics overlap the most. A planted prior of 0.1 starts at 0.56,
# and is within 5% by then.
_FADING = 256
# The fewer tokens an entry of the global sites has, the more of the bias its posterior's width hides. So the
# first round has this many sweeps for each such token, up to `_FADING`. Planted corpora with 50 to 1,000
# tokens an entry then get priors within 10%, and topics whose 90% intervals hold 85 to 95% of the truth.
_SWEEPS_PER_TOKEN = 4


class Budget(NamedTuple):
    """How long a chain may run, and how much data it has."""

    first: int  # sweeps of the first round
    cheap: float  # sweeps that take no more work than a usual first round
    most: int  # sweeps in all
    tokens_per_entry: float  # of the global sites

    @classmethod
    def of(cls, chains: Chains, max_sweeps: int | None) -> Self:
        program, kernels = chains.sampler.program, chains.sampler.kernels
        tokens = sum(n_tokens(chains.batches.columns[each.column].data) for each in kernels.mixtures.values())
        work = _work(program, kernels, chains.batch.size, tokens)
        cheap, most = _SHORT_WORK / work, int(np.clip(_LONG_WORK / work, *_LONG_SWEEPS))
        # A sample's sweeps cost less than the corpus's would, so it can wait until the bias has faded.
        most = max(most, min(int(_LONG_SWEEPS[0] / chains.sampler.share), _FADING))
        per_entry = tokens / _entries(program)
        wanted = min(_SWEEPS_PER_TOKEN * per_entry, _FADING, most / 2)
        first, most = int(np.clip(max(cheap, wanted), *_SHORT_SWEEPS)), max_sweeps or most
        return cls(min(first, most), cheap, most, per_entry)


def sampled_rows(
    rng: np.random.Generator, program: Program, kernels: Kernels, batches: Batches
) -> np.ndarray | None:
    """Return a random choice of as many documents as the sampler can take, or None if it takes them all."""
    n_documents, size = batches.n_documents, batches.shape[0]
    some = rng.permutation(n_documents)
    pilot = np.sort(some[:10_000])  # enough to estimate the mean length
    matrices = [cells[pilot] for cells in batches.columns.values() if sparse.issparse(cells)]
    tokens = sum(max(n_tokens(matrix.data), matrix.nnz) for matrix in matrices) / len(pilot)
    numbers = sum(map(program.size, program.layouts.keys() - set(program.sites.shared))) / size
    shares = tokens / _most_tokens(program), numbers / MOST_NUMBERS, kernels.width / MOST_DENSE
    return None if n_documents * max(shares) <= 1 else np.sort(some[: int(1 / max(shares)) + 1])


def _most_tokens(program: Program) -> float:
    """Return the most tokens whose first round takes a quarter of the longest chain's work."""
    draws = _LONG_WORK / 4 / _DRAW
    return min(max(draws / _FADING, math.sqrt(draws * _entries(program) / _SWEEPS_PER_TOKEN)), MOST_TOKENS)


def _work(program: Program, kernels: Kernels, n_documents: int, tokens: int) -> float:
    """Return the rough cost of one sweep."""
    gradients = sum(_GRADIENTS.get(kernel, 0) for kernel in set(kernels.of.values())) + program.branches
    # NUTS takes more steps in more dimensions, as their fourth root.
    gradients += min(10 * sum(map(program.size, kernels.having(Kernel.NUTS))) ** 0.25, 128)
    draws = tokens + sum(map(program.size, program.layouts))
    return _DRAW * draws + _ENTRY * gradients * (kernels.width * n_documents + _entries(program))


def _entries(program: Program) -> int:
    """Return how many numbers the global sites hold."""
    return sum(map(program.size, program.sites.shared))
