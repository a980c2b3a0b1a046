"""The functions `topics`, `cluster`, `predict` and `label`, which do all the work of the commands.

The results' classes load on first use, so that `cotopic --help` waits for no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotopic.workflows._functions import (
    cluster as cluster,
    label as label,
    perform as perform,
    predict as predict,
    topics as topics,
)
from cotopic.workflows._interface import Interface as Interface, printable as printable, using as using
from cotopic.workflows._options import Flag as Flag, Options as Options, flags_of as flags_of

if TYPE_CHECKING:
    from cotopic.workflows._groups import GroupsResult
    from cotopic.workflows._label import LabelResult
    from cotopic.workflows._predict import PredictResult
    from cotopic.workflows._result import Result

__all__ = ["GroupsResult", "LabelResult", "PredictResult", "Result"]

_HOMES = {
    "GroupsResult": "_groups",
    "LabelResult": "_label",
    "PredictResult": "_predict",
    "Result": "_result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
