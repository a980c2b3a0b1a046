"""Documents as counts: `Corpus`, the tokeniser, sentence vectors, and the readers of files."""

from cotopic.corpus._alignment import (
    check_indexes as check_indexes,
    is_positional as is_positional,
    rows_in_step as rows_in_step,
)
from cotopic.corpus._copies import find_originals as find_originals
from cotopic.corpus._corpus import (
    MIN_COUNT as MIN_COUNT,
    Corpus,
    as_counts,
    embedded as embedded,
    is_blank as is_blank,
    like_vectors as like_vectors,
    why_empty as why_empty,
    with_vectors as with_vectors,
)
from cotopic.corpus._encoder import MINILM as MINILM, Encoder as Encoder
from cotopic.corpus._function_words import NEGATIONS as NEGATIONS, PARTICLES as PARTICLES
from cotopic.corpus._given import (
    checked_labels as checked_labels,
    holds_texts as holds_texts,
    is_missing as is_missing,
    labelled as labelled,
    unlabelled as unlabelled,
)
from cotopic.corpus._identity import (
    CONTENT as CONTENT,
    identities as identities,
    locate as locate,
)
from cotopic.corpus._label_sets import (
    NONE as NONE,
    as_cell as as_cell,
    as_indicators as as_indicators,
    as_label_sets as as_label_sets,
    classes_in as classes_in,
    fit_no_class as fit_no_class,
    has_many_lists as has_many_lists,
    is_none as is_none,
    label_set as label_set,
    label_sets as label_sets,
    written as written,
)
from cotopic.corpus._migrations import as_formerly_read as as_formerly_read
from cotopic.corpus._neighbours import closest as closest, neighbours as neighbours
from cotopic.corpus._rows import (
    blocks as blocks,
    column_sums as column_sums,
    halves as halves,
    indicator as indicator,
    overlaps as overlaps,
    row_sums as row_sums,
    spans as spans,
    stack as stack,
    unit as unit,
)
from cotopic.corpus._spool import Spool as Spool, Texts
from cotopic.corpus._store import write_corpus
from cotopic.corpus._text import (
    AlphanumericTokeniser as AlphanumericTokeniser,
    Tokeniser,
    function_words as function_words,
    word_runs as word_runs,
)
from cotopic.corpus._vectors import checked_vectors as checked_vectors
from cotopic.corpus._view import View, matching as matching
from cotopic.corpus.readers._categories import spelling as spelling
from cotopic.corpus.readers._cells import Column as Column, column_keys as column_keys
from cotopic.corpus.readers._columns import (
    Table as Table,
    Wanted as Wanted,
    as_text as as_text,
    is_filled as is_filled,
    listing as listing,
    name_key as name_key,
)
from cotopic.corpus.readers._dates import as_date as as_date, is_date_notation as is_date_notation
from cotopic.corpus.readers._delimited import read_delimited as read_delimited
from cotopic.corpus.readers._files import (
    entries as entries,
    naming_options as naming_options,
    option as option,
    reading as reading,
)
from cotopic.corpus.readers._labels import Labels as Labels, Task as Task
from cotopic.corpus.readers._matrices import distinct_words as distinct_words
from cotopic.corpus.readers._mbox import filed_mailboxes as filed_mailboxes, mbox_entries as mbox_entries
from cotopic.corpus.readers._numbers import as_number as as_number
from cotopic.corpus.readers._read import Reader as Reader, Source as Source, read_corpus
from cotopic.corpus.readers._types import Reading as Reading, checked_types as checked_types
from cotopic.corpus.readers._workbook import read_workbook as read_workbook

__all__ = ["Corpus", "Texts", "Tokeniser", "View", "as_counts", "read_corpus", "write_corpus"]
