"""The documents on which a command checks its fit."""

import numpy as np

from cotopic.report import Figure

HOLD_OUT = 0.2
_FEWEST_HELD, _MOST_HELD = 5, 1000
_PLENTY = 10  # With this many documents for each one held out, a second fit on all of them adds little.


def hold_out(rows: np.ndarray, share: float | None, seed: int) -> np.ndarray:
    """A random few of `rows`, or none if they would be too few to tell anything."""
    size = min(int((HOLD_OUT if share is None else share) * len(rows)), _MOST_HELD)
    return np.sort(np.random.default_rng(seed).permutation(rows)[: size if size >= _FEWEST_HELD else 0])


def is_worth_refitting(held: np.ndarray, n_rows: int) -> bool:
    return len(held) < _MOST_HELD or n_rows < _PLENTY * _MOST_HELD


def not_measured(name: str, share: float | None) -> Figure:
    why = "--hold-out is 0" if share == 0 else "too few documents to hold any out"
    return Figure(name, "not measured", why)
