"""The report, in a real browser."""

import shutil
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from cotopic.corpus import Corpus, Tokeniser
from cotopic.report import _documents
from cotopic.report._panels import Axis
from tests.cli.test_rounds import LATER, TICKETS, Desk, table, without_mdc as without_mdc
from tests.report import pages
from tests.report.pages import LONG_NAME, LONG_TEXT, MARKUP

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 380, "height": 700}


@pytest.fixture(scope="module")
def page():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (executable := next(found, None)) is None:
        pytest.skip("there is no Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.set_default_timeout(20_000)
        yield page


@cache
def html(kind):
    report = kind()
    return report.html(report.groupings[0].corpus)


@pytest.fixture
def show(page, tmp_path):
    """Opens a report, or one that a function makes, offline. It may fetch nothing and may log no error."""
    file, faults = tmp_path / "report.html", []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message),
        "request": lambda request: request.url == file.as_uri() or faults.append(request.url),
    }

    def show(kind, size=DESKTOP):
        file.write_bytes(kind.read_bytes() if isinstance(kind, Path) else html(kind))
        page.set_viewport_size(size)
        page.emulate_media(media="screen")
        page.goto("about:blank")  # The same address again would be a reload.
        page.goto(file.as_uri())

    for event, listener in listeners.items():
        page.on(event, listener)
    yield show
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert faults == []


def texts(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map((one) => one.textContent.trim())")


def found(page, query):
    """The ids of the first documents that a query finds."""
    page.fill("#search", query)
    return sorted(texts(page, ".document b"))


def counts_found(page, queries):
    script = """queries => queries.map((query) => {
        const box = document.getElementById("search");
        box.value = query;
        box.dispatchEvent(new Event("input"));
        return parseInt(document.getElementById("found").textContent.replace(",", ""));
    })"""
    return page.evaluate(script, list(queries))


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def is_on_screen(page, selector):
    """Whether its top is in the window, with nothing over it."""
    script = """one => {
        const { left, top } = one.getBoundingClientRect();
        return one.contains(document.elementFromPoint(left + 5, top + 5));
    }"""
    return page.eval_on_selector(selector, script)


def check_fits_a_phone(page):
    """With no name that is cut or tiny."""
    faults = """all => all.filter((one) => {
        const zoom = one.ownerSVGElement?.getScreenCTM().a ?? 1;
        const size = zoom * parseFloat(getComputedStyle(one).fontSize);
        return one instanceof SVGElement ? size < 8 : size < 11 || one.scrollWidth > one.clientWidth + 1;
    }).map((one) => one.textContent)"""
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.eval_on_selector_all(".panels :is(th, .name, h3), .group strong, text", faults) == []


def test_it_opens_on_the_largest_group_and_follows_clicks(page, show):
    show(pages.shop)
    assert texts(page, ".group b") == ["1", "0", "2"]
    assert texts(page, "#group-size") == ["75% of the collection: 30 documents"]
    assert page.locator(".document").count() == 25
    page.click(".more")
    assert page.locator(".document").count() == 30

    page.locator("#map g").nth(1).click()
    assert texts(page, "#group-name, #documents-name") == ["Cluster 0", "10 documents"]
    page.fill("#relevance", "1")
    assert texts(page, ".word") == ["shop", "late", "parcel"]
    page.fill("#relevance", "0")
    assert texts(page, ".word") == ["late", "parcel", "shop"]
    page.locator(".group").nth(2).click()
    assert texts(page, "#documents-name, .word") == ["0 documents"]


TEXTS = [
    "Using sin and cos, since the basin is round.",
    "SIN, twice: sin. The ﬁrst credit card isn't here.",
    "Using a single credit; a card, using none. Straße, İstanbul.",
    "我的信用卡丢了，请问信用额度是多少",  # noqa: RUF001
    "บัตรเครดิตหาย ขอบัตรใหม่",
    "using " * 1700 + "sin",
]


def pairs_of_words_and_of_letters(text):
    words = text.split()
    return [*map(" ".join, pairwise(words)), *(a + b for word in words[:4] for a, b in pairwise(word))]


@pytest.mark.parametrize("tokeniser", [Tokeniser(phrases=["credit card"]), pairs_of_words_and_of_letters])
def test_every_word_finds_the_documents_that_the_corpus_counted_it_in(page, show, tokeniser):
    report = pages.of_texts(TEXTS, [0, 0, 1, 1, 2, 2], tokeniser=tokeniser)
    corpus = report.groupings[0].corpus
    show(lambda: report)
    more = counts_found(page, corpus.vocabulary) - (corpus.counts > 0).sum(axis=0)
    assert more.min() == 0 and np.mean(more == 0) > 0.8  # "credit" also finds "credit card".


def test_search_is_for_whole_words_however_they_are_typed(page, show):
    show(lambda: pages.of_texts(TEXTS, [0, 0, 1, 1, 2, 2], ids=[*"abcde", "T-17"], min_count=2))
    assert found(page, "Sin") == [
        "T-17",
        "a",
        "b",
    ]  # One has it past the end of the text that the page holds.
    assert sorted(texts(page, ".document mark")) == ["SIN", "sin", "sin"]
    assert texts(page, ".document .quiet")[-1].endswith(
        "cut: the first 10,000 of 10,203 characters · the match is past this excerpt"
    )
    assert (found(page, "card credit"), found(page, '"credit card"')) == (["b", "c"], ["b"])
    assert (found(page, "cre"), texts(page, "#hints button")) == ([], ["credit"])
    page.click("#hints button")
    assert texts(page, "#documents-name") == ["2 matching documents"]

    uncounted = {"the": 2, "basin": 1, "bas": 0, "first": 1, "isn\u2019t": 1, "STRASSE": 1, "istanbul": 1}
    uncounted |= {"t-17": 1, "信用卡丢": 1, "เครดิตหา": 1}
    uncounted |= {"isn": 0, "card,": 2, "(round).": 1, "here?": 1, "(": 0}
    assert dict(zip(uncounted, counts_found(page, uncounted), strict=True)) == uncounted
    assert texts(page, "#caveats") == ["Looked for in the first 10,000 characters of each."]


def test_a_search_shows_only_the_groups_that_it_found_and_gives_the_chosen_one_back(page, show):
    show(pages.shop)
    page.locator(".group").nth(1).click()
    page.fill("#search", "tea")
    assert texts(page, "#found, .group b, #group-name") == [
        "30 documents, in 1 of 3 clusters",
        "1",
        "Cluster 1",
    ]
    page.fill("#search", "(NOW) refund")
    assert texts(page, "#found, .document mark") == ["1 document, in 1 of 3 clusters", "refund", "now"]
    page.fill("#search", "2")  # The name of the empty cluster, and the id of a document in another.
    assert texts(page, "#found") == ["1 document, in 1 of 3 clusters"]
    page.fill("#search", "zebra")
    assert texts(page, "#found, .group, .word, .document") == ["0 documents, in 0 of 3 clusters"]
    assert page.is_hidden("#group") and page.locator("#map .chosen").count() == 0
    page.fill("#search", "")
    assert texts(page, "#group-name, #documents-name") == ["Cluster 0", "10 documents"]

    page.click(".word:has-text('shop')")
    assert (page.input_value("#search"), texts(page, "#documents-name")) == (
        "shop",
        ["39 matching documents"],
    )
    page.click(".group")
    assert texts(page, "#documents-name") == ["30 matching documents in cluster 1"]
    page.click("#clear")
    assert texts(page, "#group-name, #documents-name") == ["Cluster 1", "30 documents"]


def test_the_map_opens_a_document_with_its_own_columns_and_a_reload_keeps_the_choices(page, show):
    report = pages.of_texts(["green tea", "tea, Ann's cup", "late parcel", "lost parcel"], [0, 0, 1, 1])
    columns = {"text": report.groupings[0].corpus.texts, "branch": ["north", None, "south", "south"]}
    show(lambda: replace(report, columns=columns.items))
    x, y = page.evaluate("""() => {
        const { x, y } = new DOMPoint(...data.points[3]).matrixTransform(byId("map").getScreenCTM());
        return [x, y];
    }""")
    page.mouse.click(x, y)
    assert texts(page, "#group-name, [aria-expanded=true]") == ["Cluster 1", "lost parcel"]
    assert texts(page, ".document :is(dt, dd)") == ["branch", "south"] * 2
    assert (found(page, "ann"), found(page, "south")) == (["1"], ["2", "3"])

    page.reload()
    assert (page.input_value("#search"), texts(page, "#documents-name")) == (
        "south",
        ["2 matching documents"],
    )
    page.click("#clear")
    assert texts(page, "#group-name") == ["Cluster 1"]


def test_the_keyboard_does_everything_and_never_loses_its_place(page, show):
    show(pages.shop)
    press = page.keyboard.press
    page.focus("#tabs button")
    press("Enter")
    assert focused(page) == "Clusters"
    page.focus(".group")
    press("ArrowDown"), press("Enter")
    assert focused(page).startswith("0") and texts(page, "#group-name") == ["Cluster 0"]
    press("ArrowRight"), press("End"), press("Enter")
    assert focused(page) == page.input_value("#search") != ""
    press("Escape"), press("ArrowLeft"), press("Home"), press("Space")
    assert texts(page, "#found, #group-name") == ["", "Cluster 1"]
    page.focus(".more")
    press("Enter")
    assert page.locator(".document:nth-of-type(26) p:focus").count() == 1

    press("/"), page.keyboard.type("refund"), press("Enter")
    top = page.evaluate("scrollY")
    for key, is_open in [("Space", True), ("Space", False), ("Enter", True)]:
        press(key)
        assert (focused(page) == LONG_TEXT) is is_open and page.evaluate("scrollY") == top


def test_on_a_phone_the_result_of_a_tap_is_on_screen(page, show):
    show(pages.labelled, PHONE)
    for tapped, result in [
        ("#next-step button", ".document"),
        ("#clear", "#tabs"),
        (".group >> nth=1", "#group-name"),
        (".word >> nth=-1", ".document"),
        (".group", ".document"),
        ("#clear", "#tabs"),
        ("#tabs button >> nth=1", "#map"),
        ("#map g", "#group-name"),
    ]:
        page.click(tapped)
        assert is_on_screen(page, result), tapped
    page.keyboard.press("Shift+Tab")
    assert is_on_screen(page, ":focus")
    assert page.is_visible(".heat_map .sideways") and page.is_hidden(".table .sideways")


def test_users_text_stays_text_everywhere(page, show):
    show(pages.shop)
    page.click("#tabs button >> nth=1")
    page.fill("#search", "refund")
    page.click(".document p")
    assert page.title() == MARKUP and page.locator("img").count() == 0 and page.locator("script").count() == 2
    places = "h1 .note .value code .table .scale .heat_map footer .group #views #group-remark"
    places += " .document>div .document>dl"
    assert [place for place in places.split() if MARKUP not in texts(page, place)[0]] == []
    assert texts(page, ".document p") == [LONG_TEXT]
    check_fits_a_phone(page)


def test_a_round_of_labelling_says_what_to_do_and_lists_its_questions(page, show):
    show(pages.labelled)
    assert texts(page, "#next-step p") == ["Next Fill in the column answer of questions.csv."]
    assert texts(page, "#next-step button, #shortlists button") == ["List the 3 questions", "3 questions"]
    page.click("#next-step button")
    assert texts(page, "#found, .document b") == ["3 questions, in 2 of 3 classes", "T89", "T4", "T1"]
    assert texts(page, ".document .quiet")[0] == "row 90 · 100% sure"
    assert texts(page, ".group strong") == [LONG_NAME, "pin"]

    page.click("#tabs button:text('Candidate themes')")
    assert texts(page, "#found") == ["3 questions, in 1 of 1 candidate theme, and 2 of them in none"]
    page.click("#clear")
    assert sorted(texts(page, ".document b")) == ["T86", "T89"] and texts(page, ".word")[-1] == "bank"

    assert texts(page, ".panels h2")[0] == "Shares of the classes"
    cells = ["40% (30% to 50%)", "90% (70% to 100%)", "5.0% (1.0% to 12%)", "–"]  # noqa: RUF001
    assert texts(page, ".table tbody td:not(.track)") == cells
    assert page.get_attribute(".interval", "style") == "--value:80.0%;--low:60.0%;--high:100.0%"
    assert texts(page, ".scale span") == ["Share of the row:", "0%", "100%"]
    assert texts(page, ".heat_map td[style]") == ["3"] * 30
    check_fits_a_phone(page)


def figures(page):
    return dict(zip(texts(page, ".figures dt"), texts(page, ".figures .value"), strict=True))


@pytest.mark.usefixtures("without_mdc")
def test_the_label_commands_report_through_a_month(page, show, tmp_path):
    def after(*arguments):
        desk.run(*arguments)
        show(desk.out / "report.html")
        return texts(page, "#next-step p")[0]

    def listed(button):
        page.click(button)
        return texts(page, ".document b")

    desk = Desk(tmp_path, TICKETS)
    assert "Fill in the column answer" in after(9)
    assert listed("#next-step button") == list(desk.answer().id)
    assert "--audit 30" in after(0) and figures(page)["Accuracy"] == "not measured"
    assert texts(page, ".table tbody td") == ["3", "30", "33.3%"] * 3

    desk.run(0, "--audit", 12), desk.answer()
    assert "good enough" in after(0) and float(figures(page)["Accuracy"].strip("%")) > 90
    assert texts(page, ".table thead th")[-2:] == ["true share", "accuracy"]
    assert page.locator(".table .interval").count() == 6
    check_fits_a_phone(page)

    desk.hand_in(pd.concat([TICKETS, LATER]))
    garden = set(LATER.id[LATER.kind == "garden"])
    assert "Fill in" in after(3) and listed("#next-step button") == list(table(desk.sheet).id[21:])
    assert set(listed("#shortlists button:text('12 novel documents')")) == garden
    page.click("#clear")
    assert set(listed("#tabs button:text('Candidate themes')")) == garden


@pytest.mark.usefixtures("without_mdc")
def test_the_label_commands_report_of_a_regression(page, show, tmp_path):
    days = TICKETS.kind.map({"billing": 1, "shipping": 10, "login": 20}) + np.linspace(0, 1, 90)
    (desk := Desk(tmp_path, TICKETS.assign(kind=days))).run(9, "--audit", 9)
    desk.answer(), desk.run(0)
    show(desk.out / "report.html")
    assert page.title().startswith("Regression") and 0.05 < float(figures(page)["Mean error"]) < 1
    assert texts(page, "#tabs button") == ["Ranges", "Clusters"] and page.locator(".table").count() == 0
    check_fits_a_phone(page)


def test_mail_shows_its_headers_and_is_found_by_its_people(page, show, tmp_path):
    show(lambda: pages.mail(tmp_path / "Inbox.mbox"))
    page.click("#views button:text('ann@example.org')")
    assert sorted(texts(page, ".document b")) == ["1", "2", "3"]  # The last has it in its text.
    assert found(page, "ann") == ["1", "2", "3"]
    assert (found(page, "BOB@example.org"), found(page, "müller")) == (["1", "2"], ["1"])
    assert dict(zip(texts(page, ".document dt"), texts(page, ".document dd"), strict=True)) == {
        "From": "Ann Müller <Ann@example.org>",
        "To": "bob@example.org, cy@example.org",
        "Date": "Mon, 1 Jan 2024 09:30:00 +0100",
    }
    check_fits_a_phone(page)


def test_a_regression_shows_effects_predictions_and_ranges_under_the_topics_names(page, show):
    show(pages.regression)
    assert texts(page, ".bars td:last-child")[::2] == ["+2", "-2"]
    assert texts(page, ".bars th")[1:] == [f"1: {LONG_NAME}", "0: Fees abroad"]
    assert texts(page, "#group-name, #group-remark") == [
        "Topic 0: Fees abroad",
        "Effect on the prediction: -2",
    ]
    assert page.locator(".plot circle").count() == 90
    page.fill("#search", "branch")
    page.click("#hints button")
    assert texts(page, "#found, #group-name") == ["", f"Topic 1: {LONG_NAME}"]
    page.click("#tabs button:text('Ranges')")
    assert texts(page, ".group .quiet") == ["20%"] * 5
    check_fits_a_phone(page)

    assert page.is_hidden("#overview")
    page.emulate_media(media="print")
    assert page.is_hidden("#explorer") and page.is_visible("#overview th:has-text('Fees abroad')")


def test_effects_are_drawn_over_time_and_by_category(page, show):
    show(pages.effects)
    assert texts(page, ".panels h2") == [
        *(f"What differs by {column}" for column in ("branch", "year")),
        *(f"Each topic by {column}" for column in ("year", "branch")),
    ]
    assert figures(page) == {"Differences by branch": "3 of 3", "Differences by year": "0 of 3"}
    assert texts(page, ".differences .clear > *")[:3] == [
        "0",
        f"web against {LONG_NAME}",
        "-100 (-100 to -100)",
    ]
    assert page.locator(".curves .band").count() == 3
    names, values = texts(page, ".ranges th")[:2], texts(page, ".ranges tr[title] td:last-child")[:2]
    assert dict(zip(names, values, strict=True)) == {LONG_NAME: "100%", "web": "0%"}
    check_fits_a_phone(page)


def test_past_the_limit_it_says_what_it_holds_and_still_counts_the_whole_corpus(page, show):
    show(pages.large)
    assert texts(page, "#documents-name") == ["10,000 of its 10,500 documents"]
    page.fill("#search", "seventh")
    assert texts(page, "#caveats") == [
        "Of the 20,000 documents on this page. Counted in 3,000 of all 21,000."
    ]
    assert counts_found(page, ["all", "last"]) == [20_000, 1]
    assert "documents.csv has them all" in texts(page, "footer")[0]


@pytest.mark.parametrize(("limit", "value"), [("MOST_DOCUMENTS", 5), ("MOST_ENTRIES", 7)])
def test_a_large_collection_is_shown_by_its_questions_and_each_groups_firmest_members(
    monkeypatch, limit, value
):
    monkeypatch.setattr(_documents, limit, value)
    corpus = Corpus(np.array([[1, 0]] * 4 + [[0, 1]] * 4 + [[1, 1]] * 2))
    clusters = pages.clusters_of(corpus, [0] * 4 + [1] * 4 + [0, 1])
    clusters = replace(clusters, strengths=np.array([1, 2, 3, 0, 3, 0, 1, 2, 0, 0]))
    rows = _documents.shown_rows(corpus, [clusters], [9]).tolist()
    assert rows == ([1, 2, 4, 7, 9] if limit == "MOST_DOCUMENTS" else [0, 1, 2, 4, 7, 9])


@pytest.mark.parametrize("values", [[0, 0], [-7.31, -6.02], [1e6, 1e6 + 3], [1e-5, 4e-5]])
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = Axis.over(np.array(values))
    assert 1 <= len(axis.ticks) <= 8 and all(0 <= axis.share(value) <= 1 for value in (*values, *axis.ticks))
