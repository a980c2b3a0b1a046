"""A result as a notebook displays it."""

from html import escape

from cotopic.workflows._interface import printable
from cotopic.workflows._outcome import Outcome

_MOST_ROWS, _WORDS = 20, 8  # groups, and words of each: about a screenful
_LEFT = 'style="text-align: left"'


def as_html(outcome: Outcome) -> str:
    """Return a table of the groups, and the headline figures. Its CSS classes switch off MathJax."""
    report, grouping = outcome.report, outcome.grouping
    rows = []
    for group in grouping.by_size[:_MOST_ROWS]:
        size, words = grouping.sizes[group], " ".join(grouping.words(group, _WORDS))
        width = 4 * size / (grouping.sizes.max() or 1)
        bar = f'<span style="display: inline-block; width: {width:.2f}em; height: .7em; background: #4c78a8">'
        name = f"<b>{_escaped(grouping.names[group])}</b> {_escaped(grouping.title(group))}"
        rows.append(_row(name, f"{bar}</span> {size:.0%}", _escaped(words)))
    if n_more := len(grouping.names) - len(rows):
        rows.append(_row(f"and {n_more:,} smaller ones", "", ""))
    lines = [
        f"{'&#9888; ' * bool(figure.is_warning)}<b>{_escaped(figure.name)}: {_escaped(figure.value)}</b> "
        f"({_escaped(figure.meaning)})"
        for figure in report.findings.figures
    ]
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_escaped(report.title)}</b></p>'
        f"<table><thead>{_row(grouping.noun, 'share', 'words', tag='th')}</thead>"
        f"<tbody>{''.join(rows)}</tbody></table>"
        f"<p><small>{'<br>'.join([*lines, *map(_escaped, report.notes)])}</small></p></div>"
    )


def _row(*cells: str, tag: str = "td") -> str:
    return f"<tr>{''.join(f'<{tag} {_LEFT}>{cell}</{tag}>' for cell in cells)}</tr>"


def _escaped(text: str) -> str:
    return escape(printable(text))
