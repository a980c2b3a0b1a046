"""The Matplotlib figures show the numbers that they were given."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from cotopic import report
from cotopic.analysis import Count
from cotopic.analysis._layout import layout
from tests.report import pages

EFFECTS = pd.DataFrame(
    {"topic": [0, 0, 1, 1], "term": ["a", "b"] * 2, "effect": [-0.1, 0.01, 0.2, 0.0]}
).assign(low=lambda table: table.effect - 0.05, high=lambda table: table.effect + 0.05)


def written(texts):
    return [text.get_text() for text in texts]


def test_shares_are_sorted_with_their_names_and_words():
    [axes] = report.plot_shares(["tea", "post"], [0.25, 0.75], [["green", "cup"], ["parcel"]]).axes
    assert [bar.get_width() for bar in axes.patches] == [0.75, 0.25] and axes.yaxis_inverted()
    assert written([*axes.get_yticklabels(), *axes.texts]) == ["post", "tea", "parcel", "green, cup"]


def test_of_many_groups_the_largest_have_their_words_and_the_figure_says_so():
    words = [{f"w{group}": 4, "other": 1} for group in range(150)]
    [axes] = report.plot_words(range(150), np.arange(150) / 11_175, words, most=2).axes
    assert written(axes.texts) == ["149 (1.3%)", "w149", "other", "148 (1.3%)", "w148", "other"]
    long, short = (path.get_extents().width for path in axes.collections[0].get_paths())
    assert long == pytest.approx(4 * short) and axes.get_xlabel() == "The 2 largest of 150"


@pytest.mark.filterwarnings("error")  # as for a missing glyph
def test_users_text_is_drawn_as_written_and_a_notebook_shows_it():
    odd = [r"$\oops{$", "_の"]  # Matplotlib has that letter, but not in its default font.
    axes = (figure := report.plot_shares(odd, [0.5, 0.5], [odd, odd])).subplots(5)
    report.plot_words(odd, [0.5, 0.5], [dict.fromkeys(odd, 1)] * 2, ax=axes[0])
    report.plot_structure(np.eye(2), odd, pd.Series(odd, name=odd[0]), ax=axes[1])
    report.plot_effects(EFFECTS[::2].assign(term=odd[0], name=odd), ax=axes[2])
    report.plot_counts([{"n_components": 2, "init": name, "score": 1} for name in odd], ax=axes[3])
    figure.set_layout_engine("none")
    assert report.plot_map(np.eye(2), [0, 1], odd, ax=axes[4]) is figure
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


def test_a_map_labels_each_group_where_it_lies_and_no_label_covers_another():
    points, members = np.array([[0, 0], [0, 0.01], [9, 9], [np.nan] * 2, [5, 5]]), [0, 1, 2, 2, -1]
    figure = report.plot_map(points, members, ["0: tea", "1: coffee", "2: post"])
    figure.savefig(io.BytesIO(), format="raw")
    [axes] = figure.axes
    assert {text.get_text(): text.xy for text in axes.texts}["2: post"] == (9, 9)
    boxes = [text.get_window_extent() for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]
    assert len(axes.collections[0].get_offsets()) == 4


def test_the_layout_keeps_like_documents_together_and_leaves_out_blank_ones(monkeypatch):
    monkeypatch.setattr("cotopic.analysis._layout._LANDMARKS", 60)
    members = np.arange(300) % 4
    vectors = np.eye(4)[members] + np.random.default_rng(0).normal(0, 0.1, (300, 4))
    *points, blank = layout(np.vstack([vectors, np.zeros(4)]))
    assert np.mean(members[KDTree(points).query(points, 2)[1][:, 1]] == members) > 0.95
    assert np.isnan(blank).all() and np.isfinite(layout(np.ones((3, 1)))).all()


@pytest.mark.parametrize(
    ("by", "ticks", "first"),
    [
        (["b", "a", None, "a"], ["a", "b", "(empty)"], [0.8, 0.4, 0.9, 0.3]),
        ([2.5, 1, 30, 4], ["1", "2.5", "4", "30"], [0.4, 0.9, 0.8, 0.3]),
    ],
)
def test_a_structure_plot_sorts_the_documents_by_the_column(by, ticks, first):
    shares = np.array([0.9, 0.4, 0.3, 0.8])
    [axes] = report.plot_structure(np.c_[shares, 1 - shares], ["x", "y"], by).axes
    area = axes.collections[0].get_paths()[0]
    for place, share in enumerate(first):
        assert area.contains_points([(place + 0.5, share + gap) for gap in (-0.01, 0.01)]).tolist() == [1, 0]
    assert written(axes.get_xticklabels()) == ticks


def test_effects_have_a_panel_for_each_term_and_clear_ones_are_filled():
    first, second = report.plot_effects(EFFECTS, names={1: "post"}).axes
    assert written(first.get_yticklabels()) == ["1: post", "topic 0"]
    np.testing.assert_allclose(first.collections[0].get_segments(), [[[-15, 1], [-5, 1]], [[15, 0], [25, 0]]])
    assert [(axes.collections[1].get_facecolors() == 1).all() for axes in (first, second)] == [False, True]
    with pytest.raises(ValueError, match="2 panel"):
        report.plot_effects(EFFECTS, ax=Figure().subplots())
    with pytest.raises(ValueError, match="trend=True"):
        report.plot_trends(EFFECTS)


@pytest.mark.parametrize(("periods", "kind"), [(["2024-01", "2024-03"], "M"), (["1790", "1800"], "f")])
def test_trends_run_over_dates_or_numbers_the_largest_first(periods, kind):
    table = {"period": periods * 2, "name": list("aabb"), "count": [1, 1, 5, 9]}
    table |= {name: [0.1, 0.1, 0.5, 0.9] for name in ("share", "trend", "low", "high")}
    [axes] = report.plot_trends(table, most=1).axes
    x, y = axes.lines[0].get_data()
    assert (axes.get_title("left"), x.dtype.kind, y.tolist()) == ("b", kind, [0.5, 0.9])


def test_counts_are_compared_from_a_sweep_a_search_or_scores():
    sweep = [{"prior": p, "n_components": k, "perplexity": k * p, "model": 0} for p in (1, 2) for k in (9, 3)]
    [axes] = report.plot_counts(pd.DataFrame(sweep)).axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[3, 3], [9, 9]], [[3, 6], [9, 18]]]
    assert written(axes.get_legend().get_texts()) == ["prior=1", "prior=2"]
    assert report.plot_counts([Count(4, 100, 2, 0, 1, 0.5)]).axes[-1].lines[0].get_ydata() == 0.5
    assert report.plot_counts({2: 0.5}).axes[0].lines[0].get_xydata().tolist() == [[2, 0.5]]


def test_a_grouping_is_drawn_under_its_titles_or_suggested_names():
    groups = pages.of_texts(["not tea", "teas, tea", "parcel"], [0, 0, 1]).groupings[0]
    [axes] = replace(groups, titles=["", "Post"]).plot_shares().axes
    assert written(axes.get_yticklabels()) == ["0: tea", "1: Post"]
    legend = groups.plot_structure(["a", "b", "b"]).axes[0].get_legend()
    assert written(legend.get_texts()) == ["1: parcel", "0: tea"]


@pytest.mark.exhaustive
def test_matplotlib_loads_with_the_first_figure_and_pyplot_never():
    program = """import sys, cotopic, cotopic.report
cotopic.LDA
assert "matplotlib" not in sys.modules
cotopic.report.plot_trace([1, 2])._repr_png_()
assert "matplotlib.pyplot" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)
