"""The function that makes a fitted topic model or clustering editable."""

from typing import Any

from cotopic._curated import Curated
from cotopic._curated_clusters import CuratedClusters
from cotopic._curated_topics import CuratedTopics
from cotopic._mdc import MDC
from cotopic._topic_model import TopicModel


def curate(model: Any) -> Any:
    """Return an editable view of a fitted topic model or `MDC`, to `rename`, `merge`, `drop` and `split`.

    The result is a `CuratedTopics` or a `CuratedClusters`, which `save` and `effects` take. Its methods edit
    it in place and return it; `model` does not change. One that is curated already is returned as it is.
    """
    if isinstance(model, Curated):
        return model
    if isinstance(model, TopicModel):
        return CuratedTopics(model)
    if isinstance(model, MDC):
        return CuratedClusters(model)
    raise TypeError(f"model must be a fitted topic model or an MDC, got a {type(model).__name__}.")
