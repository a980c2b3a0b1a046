"""A label for every document, from a codebook and from the answers to a few questions."""

from cotopic.labelling._answers import (
    check_size as check_size,
    warn_of_missing_classes as warn_of_missing_classes,
)
from cotopic.labelling._arrivals import (
    themes_by_vocabulary as themes_by_vocabulary,
    themes_of_arrivals as themes_of_arrivals,
    unknown_words as unknown_words,
)
from cotopic.labelling._assessment import Assessment as Assessment
from cotopic.labelling._codebook import (
    class_corpus as class_corpus,
    class_entries as class_entries,
    class_texts as class_texts,
)
from cotopic.labelling._embedding import Embedding as Embedding, mdc_ensemble as mdc_ensemble
from cotopic.labelling._evidence import Prediction as Prediction
from cotopic.labelling._features import VIEW_LENGTH as VIEW_LENGTH
from cotopic.labelling._learner import ActiveLearner as ActiveLearner
from cotopic.labelling._linear import LinearClassifier as LinearClassifier
from cotopic.labelling._novelty import Themes as Themes
from cotopic.labelling._process import SCALES as SCALES, Process as Process
from cotopic.labelling._round import Round as Round, answers_of as answers_of
from cotopic.labelling._selection import Pool as Pool
from cotopic.labelling._sentences import has_informative_vectors as has_informative_vectors
from cotopic.labelling._typos import likely_mistakes as likely_mistakes

__all__: list[str] = []
