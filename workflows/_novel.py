"""Rows that are unlike those of a fit, in documents.csv and in the report."""

from dataclasses import replace
from typing import Any

import numpy as np

from cotopic.corpus import Corpus, locate
from cotopic.labelling import Themes, themes_by_vocabulary, themes_of_arrivals
from cotopic.report import Figure, Findings, Grouping, Report, counted
from cotopic.workflows._interface import say, working
from cotopic.workflows._run import Run


def novel_themes(run: Run) -> Themes | None:
    """Return the new themes among the rows that the model was not fitted on, or None if there is no such row.

    They are compared with the fitted rows in the input, or else with the sample that the model came with.
    """
    if (saved := run.applied or run.earlier) is None or not (is_new := ~run.is_fitted).any():
        return None
    rng, corpus, whole = run.rng(), run.corpus, run.input.source.corpus
    with working(f"Looking for new themes in {counted(int(is_new.sum()), 'document')}"):
        if not is_new.all():
            return themes_of_arrivals(rng, corpus, whole, is_new)
        if sample := saved.sample_for(corpus):
            is_new = locate(run.input.documents, sample.fitted) < 0
            return themes_of_arrivals(rng, corpus, whole, is_new, sample.some)
        themes = themes_by_vocabulary(rng, corpus, whole, len(saved.notes.get("documents", corpus)))
    say(
        "The model has none of its documents beside it, so a row counts as novel only if it has words that "
        "are new. A model that is applied from the folder of its fit finds more."
    )
    return themes


def with_themes(
    corpus: Corpus, themes: Themes | None, page: Report, what: str = "new rows unlike the earlier ones"
) -> tuple[dict[str, Any], Report]:
    """Return the columns that flag novel rows, and the report with their themes.

    `corpus` should have the words that the model lacks, which say most about a new theme.
    """
    if themes is None:
        return {}, page
    columns = {
        "novel": themes.novel,
        "candidate_theme": [None if theme < 0 else theme for theme in themes.labels.tolist()],
    }
    if not themes.novel.any():
        return columns, page
    grouping = Grouping.of_partition(
        corpus, "candidate theme", range(themes.labels.max() + 1), themes.labels, None
    )
    words = "; ".join(" ".join(grouping.words(theme, 3)) for theme in grouping.by_size[:3])
    meaning = f"{what}, in {counted(len(grouping.names), 'candidate theme')}" if grouping.names else what
    meaning += f": {words}" if words else ""
    figure = Figure("Novel", f"{themes.novel.sum():,}", meaning, is_warning=True)
    rows = np.argsort(-themes.strength, kind="stable")[: themes.novel.sum()]
    return columns, replace(
        page,
        findings=page.findings + Findings([figure]),
        groupings=[*page.groupings, grouping],
        shortlists={**page.shortlists, "novel document": rows},
    )
