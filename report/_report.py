"""report.html: one file that works offline."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources
from itertools import chain
from typing import Any

import jinja2
import numpy as np

from cotopic.corpus import Corpus
from cotopic.report._documents import Columns, documents, index, shown_rows
from cotopic.report._groups import RELEVANCE, Grouping
from cotopic.report._panels import Findings, number, percent
from cotopic.report._wording import counted, plural

# The parts of the page's script, each of which needs only those before it to load.
_SCRIPT = ("page", "search", "state", "toolbar", "map", "groups", "words", "documents", "keyboard", "main")
_MOST_PRINTED, _MOST_CHILDREN = 30, 3  # groups, and those beneath each


@dataclass(frozen=True)
class Report:
    """What a command found.

    Attributes:
        findings: The headline numbers, the tables and the plots.
        groupings: Each way in which the documents were sorted.
        tags: A few words on each document, such as its predicted label.
        next_step: What the reader should do now. Words in backticks are shown as code.
        shortlists: Rows to list on request, in order, by a noun for one of them, such as "question".
        headers: Lines to show above each document's text, by name, such as a message's "From".
        columns: Returns the name and the cells of each column of the input, which are shown likewise.
    """

    title: str
    findings: Findings
    groupings: Sequence[Grouping]
    tags: Sequence[str] = ()
    notes: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    next_step: str = ""
    shortlists: Mapping[str, Sequence[int] | np.ndarray] = field(default_factory=dict)
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    columns: Callable[[], Columns] = tuple

    def summary(self) -> Iterator[str]:
        """Yield the lines that a terminal shows."""
        yield self.title
        first = self.groupings[0]
        for group in first.by_size[:_MOST_PRINTED]:
            yield f"  {_line(first, group)}"
            children = first.children[group] if first.children else []
            yield from (f"    {_line(self.groupings[1], child)}" for child in children[:_MOST_CHILDREN])
            if len(children) > _MOST_CHILDREN:
                yield f"    and {len(children) - _MOST_CHILDREN:,} more"
        if len(first.names) > _MOST_PRINTED:
            yield f"  and {len(first.names) - _MOST_PRINTED:,} smaller ones"
        for figure in self.findings.figures:
            yield f"{figure.name}: {figure.value} ({figure.meaning})"
        yield from self.notes

    def html(self, corpus: Corpus) -> bytes:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("cotopic.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.globals.update(zip=zip, number=number, percent=percent, plural=plural, counted=counted)
        templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
        parts = resources.files("cotopic.report") / "script"
        script = "\n".join((parts / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPT)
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
        """Return what the script reads. It knows a document by its place among the rows that are shown."""
        groupings = [grouping for grouping in self.groupings if len(grouping.names)]
        rows = shown_rows(corpus, groupings, chain(*self.shortlists.values()))
        points = _framed(groupings[0].places(rows))
        return documents(corpus, rows, self.headers, self.columns()) | {
            "points": [None if np.isnan(x) else [x, y] for x, y in points.tolist()],
            "relevance": RELEVANCE,
            "tags": [self.tags[row] for row in rows] if len(self.tags) else [],
            "indexes": [index("words", corpus, rows), *(index(*view, rows) for view in corpus.views.items())],
            "shortlists": [
                {"noun": noun, "name": counted(len(listed), noun), "docs": rows.searchsorted(listed).tolist()}
                for noun, listed in self.shortlists.items()
                if len(listed)
            ],
            "groupings": [
                {
                    "noun": grouping.noun,
                    "measure": grouping.measure,
                    "groups": grouping.as_json(rows, points),
                    "members": grouping.members[rows].tolist(),
                    "memberships": None
                    if grouping.memberships is None
                    else [np.flatnonzero(row).tolist() for row in grouping.memberships[rows]],
                    "strengths": np.round(100 * grouping.strengths[rows]).astype(int).tolist(),
                }
                for grouping in groupings
            ],
        }


def _line(grouping: Grouping, group: int) -> str:
    width = max(len(name[:30]) for name in grouping.names)
    words = ": ".join(filter(None, [grouping.title(group), " ".join(grouping.words(group, 8))]))
    return f"{grouping.noun} {grouping.names[group][:30]:<{width}} {grouping.sizes[group]:>4.0%}  {words}"


def _framed(points: np.ndarray) -> np.ndarray:
    """Return the points in the map's frame of 100 x 62."""
    if not len(placed := points[~np.isnan(points[:, 0])]):
        return points
    centre, span = (placed.min(axis=0) + placed.max(axis=0)) / 2, np.maximum(np.ptp(placed, axis=0), 1e-9)
    return ((points - centre) / span * [92, 54] + [50, 32]).round(1)
