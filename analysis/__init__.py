"""What one does with a fit: judge it, and describe what it found."""

from cotopic.analysis._calibration import (
    central_intervals as central_intervals,
    conformal_margin as conformal_margin,
    fit_temperature as fit_temperature,
    prediction_sets as prediction_sets,
    tempered as tempered,
)
from cotopic.analysis._comparison import Comparison as Comparison
from cotopic.analysis._contributions import Contributions as Contributions, idf as idf, tf_idf as tf_idf
from cotopic.analysis._count import Count as Count, weigh_counts as weigh_counts
from cotopic.analysis._curation import (
    NOWHERE as NOWHERE,
    Curation as Curation,
    counts_due_to as counts_due_to,
    find_part as find_part,
    partners as partners,
)
from cotopic.analysis._effects import Regression as Regression, effects_table as effects_table
from cotopic.analysis._factors import Factor as Factor
from cotopic.analysis._formulas import Design as Design, with_types as with_types
from cotopic.analysis._groups import (
    lifts as lifts,
    matched_cosines as matched_cosines,
    token_shares as token_shares,
    totals as totals,
    typicality as typicality,
    unused_topics as unused_topics,
)
from cotopic.analysis._layout import densest as densest, latent_vectors as latent_vectors, layout as layout
from cotopic.analysis._names import suggested_names as suggested_names
from cotopic.analysis._perplexity import (
    WordModel as WordModel,
    completion_perplexity as completion_perplexity,
    held_out_perplexity as held_out_perplexity,
    known_words as known_words,
    mixture as mixture,
)
from cotopic.analysis._shares import Shares as Shares, topic_sizes as topic_sizes
from cotopic.analysis._trends import Trend as Trend
from cotopic.analysis._words import coherence as coherence, relevant_words as relevant_words

__all__: list[str] = []
