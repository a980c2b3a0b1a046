"""report.html: one file that works offline."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import jinja2
import numpy as np

from cotopic.clustered import ranks
from cotopic.corpus import Corpus, row_sums
from cotopic.report._groups import RELEVANCE, Grouping
from cotopic.report._panels import MOST_SIDES, Findings, number
from cotopic.report._wording import excerpts, plural

MOST_DOCUMENTS = 20_000
_CHARACTERS = 8_000_000  # of text in all
_LONGEST_EXCERPT = 3_000
_MOST_PRINTED = 30  # groups


@dataclass(frozen=True)
class Report:
    """What a command found.

    Attributes:
        findings: The headline numbers, the tables and the plots.
        groupings: Each way in which the documents were sorted.
        tags: A few words on each document, such as its predicted label.
    """

    title: str
    findings: Findings
    groupings: Sequence[Grouping]
    tags: Sequence[str] = ()
    notes: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)

    def summary(self) -> Iterator[str]:
        """The lines for a terminal."""
        yield self.title
        first = self.groupings[0]
        width = max(len(name[:30]) for name in first.names)
        for group in first.by_size[:_MOST_PRINTED]:
            words = " ".join(first.words(group, 8))
            yield f"  {first.noun} {first.names[group][:30]:<{width}} {first.sizes[group]:>4.0%}  {words}"
        if len(first.names) > _MOST_PRINTED:
            yield f"  and {len(first.names) - _MOST_PRINTED:,} smaller ones"
        for figure in self.findings.figures:
            yield f"{figure.name}: {figure.value} ({figure.meaning})"

    def html(self, corpus: Corpus) -> bytes:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("cotopic.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.globals.update(zip=zip, number=number, plural=plural, MOST_SIDES=MOST_SIDES)
        templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
        script = templates.get_template("explore.js").render()
        page = templates.get_template("report.html").render(
            report=self,
            corpus=corpus,
            data=self._data(corpus),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=metadata.version("cotopic"),
        )
        return page.encode("utf-8", "replace")

    def _data(self, corpus: Corpus) -> dict[str, Any]:
        rows = self._shown_rows()
        length = min(_LONGEST_EXCERPT, _CHARACTERS // len(rows))
        lengths = row_sums(corpus.counts)
        return {
            "relevance": RELEVANCE,
            "excerptLength": length,
            "ids": corpus.ids[rows].tolist(),
            "texts": list(excerpts(corpus, rows, length)),
            "lengths": lengths[rows].round().astype(int).tolist(),
            "tags": [self.tags[row] for row in rows] if len(self.tags) else [],
            "groupings": [
                {
                    "noun": grouping.noun,
                    "plural": plural(grouping.noun),
                    "measure": grouping.measure,
                    "groups": grouping.as_json(),
                    "members": grouping.members[rows].tolist(),
                    "strengths": np.round(100 * grouping.strengths[rows]).astype(int).tolist(),
                }
                for grouping in self.groupings
            ],
        }

    def _shown_rows(self) -> list[int]:
        """Every document; or, past the limit, each group's firmest members in turn."""
        members, strengths = self.groupings[0].members, self.groupings[0].strengths
        return np.sort(np.lexsort((members, ranks(members, strengths)))[:MOST_DOCUMENTS]).tolist()
