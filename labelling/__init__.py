"""A label for every document, from the answers to a few questions."""

from cotopic.labelling._answers import check_size as check_size
from cotopic.labelling._arrivals import (
    themes_by_vocabulary as themes_by_vocabulary,
    themes_of_arrivals as themes_of_arrivals,
    unknown_words as unknown_words,
)
from cotopic.labelling._assessment import Assessment as Assessment
from cotopic.labelling._doubts import doubts as doubts
from cotopic.labelling._embedding import mdc_ensemble as mdc_ensemble
from cotopic.labelling._features import VIEW_LENGTH as VIEW_LENGTH
from cotopic.labelling._learner import ActiveLearner as ActiveLearner
from cotopic.labelling._process import SCALES as SCALES
from cotopic.labelling._round import Round as Round, answers_of as answers_of
from cotopic.labelling._sentences import has_informative_vectors as has_informative_vectors
from cotopic.labelling._themes import Themes as Themes

__all__: list[str] = []
