"""Where to stop merging."""

import numpy as np
from scipy import special

from cotopic.mdc._merge import Merges


def best_count(merges: Merges, sizes: np.ndarray, fewest: int, n_observations: float, n_columns: int) -> int:
    """The count of clusters, along a run of `merges` down to `fewest`, that describes the table most briefly.

    A merge loses its information for each observation. It saves the parameters of one cluster, at a nat each
    (Akaike's criterion), and the nats that said which of the two clusters each member was in.
    """
    sizes, n_merges = sizes.astype(float), len(sizes) - fewest
    savings = np.zeros(n_merges + 1)
    for done, (kept, absorbed, loss) in enumerate(zip(*(part[:n_merges] for part in merges), strict=True)):
        pair = sizes[[kept, absorbed]]
        sizes[kept] = pair.sum()
        naming = -special.xlogy(pair, pair / pair.sum()).sum()
        savings[done + 1] = savings[done] + n_columns + naming - n_observations * loss
    return len(sizes) - int(savings.argmax())
