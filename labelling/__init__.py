"""A label for every document, from the answers to a few questions."""

from cotopic.labelling._answers import Round as Round
from cotopic.labelling._embedding import mdc_ensemble as mdc_ensemble
from cotopic.labelling._features import VIEW_LENGTH as VIEW_LENGTH
from cotopic.labelling._learner import ActiveLearner as ActiveLearner
from cotopic.labelling._process import SCALES as SCALES

__all__: list[str] = []
