"""The functions `topics`, `cluster`, `predict` and `label`, which do all the work of the commands.

`perform` and the results' classes load on first use, so that `cotopic --help` waits for no library.
"""

from typing import TYPE_CHECKING

from cotopic.runtime import lazy_imports
from cotopic.workflows._functions import (
    cluster as cluster,
    label as label,
    predict as predict,
    topics as topics,
)
from cotopic.workflows._interface import Interface as Interface, printable as printable, using as using
from cotopic.workflows._options import Flag as Flag, Options as Options, flags_of as flags_of

if TYPE_CHECKING:
    from cotopic.workflows._groups import GroupsResult
    from cotopic.workflows._label import LabelResult
    from cotopic.workflows._perform import perform as perform
    from cotopic.workflows._predict import PredictResult
    from cotopic.workflows._result import Result

__all__ = ["GroupsResult", "LabelResult", "PredictResult", "Result"]

__getattr__ = lazy_imports(__name__)
