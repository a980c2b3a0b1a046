"""What an audit found."""

from typing import NamedTuple

from cotopic.runtime import saved


@saved("Estimate")
class Estimate(NamedTuple):
    """The accuracy of all the labels, or their mean absolute error, from `n` audited documents."""

    value: float
    low: float
    high: float
    n: int
