"""The report, in a real browser."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from cotopic.corpus import Corpus, View
from cotopic.report import _report
from cotopic.report._groups import Grouping
from cotopic.report._panels import Axis, Bars, Figure, Findings, HeatMap, Plot
from cotopic.report._report import Report

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='run'\">{{ 1 + 1 }}"
TEXTS = ["green tea, more tea and a shop"] * 30 + ["late parcel: shop, shop, shop"] * 9
TEXTS += [f"late parcel {'and so on ' * 60}refund (now) {MARKUP}"]
MEMBERS = np.array([1] * 30 + [0] * 10)


def corpus():
    tags = View.from_texts([MARKUP] * 40, tokeniser=lambda text: [text])
    return Corpus.from_texts(TEXTS, ids=[*range(39), MARKUP], views={MARKUP: tags}, min_count=2)


def report():
    clusters = Grouping.of_partition(corpus(), "cluster", range(3), MEMBERS, None)
    classes = Grouping.of_labels(
        corpus(), "classification", np.array([MARKUP] * 40, dtype=object), np.ones(40)
    )
    panels = [
        HeatMap(MARKUP, MARKUP, [MARKUP], [MARKUP], np.ones((1, 1)), [[MARKUP]]),
        Bars("Effects", "", [MARKUP, "tea"], np.array([2.0, -1.0])),
        Plot("Convergence", "", "epoch", "objective", np.arange(3), np.zeros(3)),
    ]
    findings = Findings([Figure(MARKUP, MARKUP, MARKUP)], panels)
    groupings = [clusters, replace(classes, remarks=[MARKUP])]
    return Report(MARKUP, findings, groupings, [MARKUP] * 40, [MARKUP], {"input": MARKUP})


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (executable := next(found, None)) is None:
        pytest.skip("there is no Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, tmp_path):
    """The report, opened offline. It may fetch nothing and may log no error."""
    (file := tmp_path / "report.html").write_bytes(report().html(corpus()))
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert faults == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_it_opens_on_the_largest_group_and_follows_clicks(page):
    assert texts(page, ".group b") == ["1", "0", "2"]
    assert texts(page, "#group-size") == ["75% of the collection: 30 documents"]
    assert page.locator(".document").count() == 25
    page.click(".more")
    assert page.locator(".document").count() == 30

    page.locator("#map g").nth(1).click()
    assert texts(page, "#group-name, #documents-name") == ["Cluster 0", "10 documents"]
    page.locator(".group").nth(2).click()
    assert texts(page, "#documents-name, .word") == ["0 documents"]


def test_the_slider_ranks_words_by_frequency_or_by_how_much_they_tell(page):
    page.locator(".group").nth(1).click()
    page.fill("#relevance", "1")
    assert texts(page, ".word") == ["shop", "late", "parcel", "script"]
    page.fill("#relevance", "0")
    assert texts(page, ".word") == ["late", "parcel", "script", "shop"]


def test_search_finds_documents_and_their_groups(page):
    page.fill("#search", "(NOW) refund")
    assert texts(page, "#found") == ["1 document, in 1 of 3 clusters"]
    assert (texts(page, ".group b"), texts(page, ".document mark")) == (["0"], ["refund", "(now)"])
    page.fill("#search", "zebra")
    assert texts(page, "#found, .group") == ["0 documents, in 0 of 3 clusters"]
    page.fill("#search", "")
    page.locator(".word").first.click()
    assert (page.input_value("#search"), texts(page, "#documents-name")) == ("tea", ["30 matching documents"])


def test_users_text_stays_text_everywhere(page):
    page.get_by_role("button", name="classes").click()
    page.fill("#search", "refund")
    page.click(".document p")
    assert page.title() == MARKUP and page.locator("img").count() == 0 and page.locator("script").count() == 2
    for place in (
        "h1",
        ".note",
        ".value",
        "th",
        "footer",
        ".group b",
        "#views",
        "#group-remark",
        ".document b",
    ):
        assert MARKUP in texts(page, place)[0], place
    assert texts(page, ".document p") == [TEXTS[-1]]


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.locator("html").evaluate("html => html.scrollWidth") == 380


def test_a_large_collection_is_shown_by_the_firmest_members_of_every_group(monkeypatch):
    monkeypatch.setattr(_report, "MOST_DOCUMENTS", 4)
    html = report().html(corpus()).decode()
    data = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
    assert data["ids"] == ["0", "1", "30", "31"] and "documents.csv has them all" in html


@pytest.mark.parametrize("values", [[0, 0], [-7.31, -6.02], [1e6, 1e6 + 3], [1e-5, 4e-5]])
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = Axis.over(np.array(values))
    assert 1 <= len(axis.ticks) <= 8 and all(0 <= axis.share(value) <= 1 for value in (*values, *axis.ticks))
