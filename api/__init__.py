"""Find the structure of a collection, and label it from few labels.

Names load on first use: every `import cotopic.x` runs this file, and should not pay for JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotopic.runtime import lazy_imports

if TYPE_CHECKING:
    from cotopic._clustered import ClusteredPredictor
    from cotopic._curate import curate
    from cotopic._curated_clusters import CuratedClusters
    from cotopic._curated_topics import CuratedTopics
    from cotopic._effects import effects, shares_of as shares_of
    from cotopic._inputs import fitted_columns as fitted_columns, new_input as new_input
    from cotopic._labeller import ClusterLabeller
    from cotopic._lda import LDA
    from cotopic._mdc import MDC
    from cotopic._migrations import reidentify as reidentify
    from cotopic._saving import load, model_file as model_file, notes_in as notes_in, save
    from cotopic._slda import Intervals, SLDAClassifier, SLDARegressor
    from cotopic._stm import STM, covariate_names as covariate_names
    from cotopic._topic_svm import TopicSVM
    from cotopic.analysis import Contributions
    from cotopic.corpus import Corpus, read_corpus, write_corpus
    from cotopic.labelling import Themes
    from cotopic.workflows import cluster, label, predict, topics

__all__ = [
    "LDA",
    "MDC",
    "STM",
    "ClusterLabeller",
    "ClusteredPredictor",
    "Contributions",
    "Corpus",
    "CuratedClusters",
    "CuratedTopics",
    "Intervals",
    "SLDAClassifier",
    "SLDARegressor",
    "Themes",
    "TopicSVM",
    "cluster",
    "curate",
    "effects",
    "label",
    "load",
    "predict",
    "read_corpus",
    "save",
    "topics",
    "write_corpus",
]

_SUBPACKAGES = (
    "clustered",
    "corpus",
    "datasets",
    "inference",
    "mdc",
    "models",
    "report",
    "selection",
    "workflows",
)
_imported = lazy_imports(__name__)


def __getattr__(name: str) -> Any:
    return import_module(f"cotopic.{name}") if name in _SUBPACKAGES else _imported(name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])
