"""Rows that are unlike those of a fit, in documents.csv and in the report."""

from dataclasses import replace
from typing import Any

import numpy as np

from cotopic.corpus import Corpus
from cotopic.labelling import Themes
from cotopic.report import Figure, Findings, Grouping, Report, counted


def with_themes(corpus: Corpus, themes: Themes, page: Report) -> tuple[dict[str, Any], Report]:
    """`corpus` should have the words that the model lacks, which say most about a new theme."""
    columns = {
        "novel": ["yes" if is_novel else None for is_novel in themes.novel.tolist()],
        "candidate_theme": [None if theme < 0 else theme for theme in themes.labels.tolist()],
    }
    if not themes.novel.any():
        return columns, page
    grouping = Grouping.of_partition(
        corpus, "candidate theme", range(themes.labels.max() + 1), themes.labels, None
    )
    words = "; ".join(" ".join(grouping.words(theme, 3)) for theme in grouping.by_size[:3])
    meaning = f"new rows unlike the earlier ones, in {counted(len(grouping.names), 'candidate theme')}"
    meaning += f": {words}" if words else ""
    figure = Figure("Novel", f"{themes.novel.sum():,}", meaning, is_warning=True)
    rows = np.argsort(-themes.strength, kind="stable")[: themes.novel.sum()]
    return columns, replace(
        page,
        findings=page.findings + Findings([figure]),
        groupings=[*page.groupings, grouping],
        shortlists={**page.shortlists, "novel document": rows},
    )
