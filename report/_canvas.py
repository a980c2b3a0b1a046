"""What the Matplotlib figures share: axes, colours, and drawing users' text literally."""

import io
import math
import textwrap
from collections.abc import Sequence
from colorsys import hls_to_rgb
from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from cotopic.report._wording import shortened

BLUE, ORANGE, GREY, PALE = "#0072b2", "#d55e00", "0.4", "0.88"
FONT, LINE = 8, 0.17  # the size of text in points, and the height of a line of it in inches
MOST = 30  # groups that a figure shows by default, where each needs room of its own

_LONGEST_LABEL = 44  # characters, which fit in a margin of 2.4 inches


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(file := io.BytesIO(), format="png", dpi=192)
        return file.getvalue(), {"width": round(96 * self.get_figwidth())}


def panels(ax: Any, n: int, size: tuple[float, float], columns: int = 1, margin: float = 0) -> list[Axes]:
    """Return `n` axes: the caller's, or those of a new figure, in which each takes `size` inches."""
    if ax is None:
        columns, rows = across(n, columns), math.ceil(n / columns)
        figure = NotebookFigure(figsize=(margin + columns * size[0], rows * size[1]), layout="constrained")
        grid = figure.add_gridspec(rows, columns)
        ax = [figure.add_subplot(grid[place]) for place in range(n)]
    if len(given := np.ravel(ax).tolist()) != n:
        raise ValueError(f"This plot has {n} panel(s), so ax must be that many axes; got {len(given)}.")
    for axes in given:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=FONT)
        axes.set_axisbelow(True)
        for text in (axes.xaxis.label, axes.yaxis.label, axes.xaxis.offsetText, axes.yaxis.offsetText):
            text.set_fontsize(FONT)
    return given


def across(n: int, most: int) -> int:
    """Return how many of `n` charts to put in a row, so that the rows are evenly filled."""
    return math.ceil(n / math.ceil(n / most))


def figure_of(axes: Axes) -> Any:
    """Return the whole figure, also for axes in a subfigure."""
    return axes.figure.figure


def title(axes: Axes, text: str) -> None:
    literal(axes.set_title(wrapped(text, 30), loc="left", fontsize=FONT + 0.5))


def name_rows(axes: Axes, names: Sequence[Any]) -> None:
    """Give each name a row, from the top down."""
    axes.set_yticks(range(len(names)), list(map(label, names)))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    literal(*axes.get_yticklabels())


def label(name: Any) -> str:
    return shortened(" ".join(str(name).split()), _LONGEST_LABEL)


def wrapped(name: Any, width: int) -> str:
    return textwrap.fill(str(name), width, max_lines=2, placeholder="...")


def largest(sizes: Any, most: int | None) -> np.ndarray:
    """Return the indices of the `most` largest sizes, or of all for None, the largest first."""
    if most is not None and most < 1:
        raise ValueError(f"most must be at least 1, or None for all; got {most!r}.")
    return np.argsort(-np.asarray(sizes), kind="stable")[:most]


def colour(group: int) -> Any:
    """Return a group's colour, which is the same in every figure."""
    if group < 18:  # Tableau's, the strong ones first. Its greys are left for what is in no group.
        return colormaps["tab20"]([0, 2, 4, 6, 8, 10, 12, 16, 18][group % 9] + group // 9)[:3]
    return hls_to_rgb(group * 0.382 % 1, (0.35, 0.5, 0.65)[group % 3], 0.6)


def literal(*texts: Text) -> None:
    """Make these texts draw literally: never as mathematics, and in fonts that have their letters."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        lacking = set(text.get_text()) - _letters(font_manager.findfont(text.get_fontproperties()))
        if others := list(filter(None, map(_family_with, sorted(filter(str.isprintable, lacking))))):
            text.set(fontfamily=[*text.get_fontfamily(), *dict.fromkeys(others)], fontweight="normal")


@cache
def _family_with(letter: str) -> str | None:
    """Return an installed font that has the letter: a regular one without serifs, if there is one."""
    fonts = (font for font in font_manager.fontManager.ttflist if not font.name.startswith("Last Resort"))
    ranked = sorted(fonts, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name))
    return next((font.name for font in ranked if letter in _letters(font.fname)), None)


@cache
def _letters(file: str) -> frozenset[str]:
    return frozenset(map(chr, font_manager.get_font(file).get_charmap()))
