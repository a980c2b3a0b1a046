"""A report of each kind, from planted groups and no fit."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression

from cotopic import report
from cotopic.analysis import Comparison, Shares
from cotopic.corpus import Column, Corpus, Reader, View
from cotopic.report import Figure, Findings, Grouping, Report, Share, Table
from cotopic.report._panels import Bars, HeatMap, Plot, Scale

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='run'\">{{ 1 + 1 }}"
LONG_NAME = "balance_not_updated_after_cheque_or_cash_deposit in a branch that is abroad"
LONG_TEXT = f"late parcel {'and so on ' * 60}refund (now) {MARKUP}"
SUBJECTS = ["card fee charge abroad", "transfer pending account sent", "pin blocked reset code"]


def clusters_of(corpus, members, n=None):
    return Grouping.of_partition(corpus, "cluster", range(n or max(members) + 1), np.array(members), None)


def of_texts(texts, members, **options):
    corpus = Corpus.from_texts(texts, **{"min_count": 1} | options)
    return Report("Clusters", Findings(), [clusters_of(corpus, members)])


def shop():
    """Two clusters and an empty one, with markup wherever a user's text can stand."""
    texts = ["green tea, more tea and a shop"] * 30 + ["late parcel: shop, shop, shop"] * 9 + [LONG_TEXT]
    views = {MARKUP: View.from_texts([MARKUP] * 40, tokeniser=lambda text: [text])}
    corpus = Corpus.from_texts(texts, ids=[*range(39), MARKUP], views=views, tokeniser=_long_words)
    classes = Grouping.of_labels(corpus, "classification", np.full(40, MARKUP, object), np.ones(40))
    panels = [
        HeatMap(MARKUP, MARKUP, [MARKUP], [MARKUP], np.ones((1, 1)), [[MARKUP]], Scale(*[MARKUP] * 3)),
        Table(MARKUP, MARKUP, [MARKUP] * 2, [[MARKUP] * 2]),
        Bars("Effects", "", [MARKUP, "tea"], np.array([2.0, -1.0])),
        Plot("Convergence", "", "epoch", "objective", np.arange(3), np.zeros(3)),
    ]
    return Report(
        MARKUP,
        Findings([Figure(MARKUP, MARKUP, MARKUP)], panels),
        [clusters_of(corpus, [1] * 30 + [0] * 10, 3), replace(classes, remarks=[MARKUP], titles=[MARKUP])],
        [MARKUP] * 40,
        [MARKUP],
        {"input": MARKUP},
        next_step=f"`{MARKUP}`",
        headers={MARKUP: [MARKUP] * 40},
    )


def _long_words(text):
    return [
        word for word in (piece.strip(",:") for piece in text.split()) if word[2:] and word not in "and more"
    ]


MAILBOX = """\
From ann Mon Jan  1 09:30:00 2024
From: =?utf-8?q?Ann_M=C3=BCller?= <Ann@example.org>
To: bob@example.org,
 cy@example.org
Date: Mon, 1 Jan 2024 09:30:00 +0100
Subject: Budget

The budget is late.

From bob Tue Jan  2 10:00:00 2024
From: bob@example.org
Cc: ann@example.org
Subject: Lunch

Soup, and then the budget.

From dee Tue Jan  2 11:00:00 2024
From: dee@example.org
Subject: Lunch

Ask ann@example.org about soup.
"""


def mail(file):
    file.write_text(MAILBOX)
    source = Reader().read(file)
    return Report("Mail", Findings(), [clusters_of(source.corpus, [0, 1, 1])], headers=source.headers)


def _tickets(n=90):
    members, rng = np.arange(n) % 3, np.random.default_rng(0)
    texts = [" ".join(rng.choice([*SUBJECTS[member].split(), "bank"], 8)) for member in members]
    return Corpus.from_texts(texts, ids=[f"T{row}" for row in range(n)]), members


def labelled():
    """After answers and an audit, with two new rows that are unlike the rest."""
    corpus, members = _tickets()
    labels = np.array(["card fees", LONG_NAME, "pin"], object)[members]
    confidence = np.linspace(0.3, 1, 90)
    shares = [
        ["card fees", Share(0.4, 0.3, 0.5), Share(0.9, 0.7, 1.0)],
        [LONG_NAME, Share(0.05, 0.01, 0.125), Share(np.nan, np.nan, np.nan)],
    ]
    audit = report.audit(
        SimpleNamespace(
            task="classification", multilabel=False, skipped_audit_=[], estimate=lambda: (0.8, 0.7, 0.9, 30)
        )
    )
    many = np.array([f"{LONG_NAME[: 3 * (row % 30)]} {row % 30}" for row in range(90)], object)
    findings = report.prediction_quality(many, many, many)
    findings += Findings(
        [audit], [Table("Shares of the classes", "", ["class", "share", "accuracy"], shares)]
    )
    themes = np.where(np.isin(np.arange(90), [86, 89]), 0, -1)
    groupings = [
        Grouping.of_labels(corpus, "classification", labels, confidence),
        Grouping.of_partition(corpus, "candidate theme", [0], themes, None),
    ]
    return Report(
        "Classification: tickets.csv labelled from 60 answers",
        findings,
        groupings,
        [f"predicted {label}" for label in labels],
        next_step="Fill in the column `answer` of questions.csv.",
        shortlists={"question": np.array([89, 4, 1]), "novel document": []},
    )


def _topics():
    corpus, members = _tickets()
    clusters = clusters_of(corpus, members)
    return replace(clusters, noun="topic", titles=["Fees abroad", LONG_NAME, ""]), members


def regression():
    topics, members = _topics()
    given = 2.0 * members + np.random.default_rng(0).normal(size=90)
    model = LinearRegression(fit_intercept=False).fit(np.eye(3)[members], 2.0 * members)
    topics, effects = report.with_effects(topics, model)
    findings = Findings(panels=[effects]) + report.prediction_quality(given, 2.0 * members, given)
    ranges = Grouping.of_labels(topics.corpus, "regression", given, np.ones(90))
    return Report("Regression", findings, [topics, ranges])


def effects():
    """Topic 0 is all of one branch's documents, and none of the other's."""
    topics, members = _topics()
    cells = {"branch": np.where(members == 0, LONG_NAME, "web"), "year": 2000 + np.arange(90) // 6}
    columns = {name: Column.from_cells(name, column) for name, column in cells.items()}
    comparison = Comparison.of(["branch"], "year", columns, False, np.ones(90, bool))
    shares = Shares.of_labels(members)
    return Report(
        "Effects", report.differences(comparison, comparison.table(shares), shares, topics), [topics]
    )


def large(n=21_000):
    """Counts alone. Every document has "all", and every seventh "seventh". The last is the least typical."""
    rows = np.arange(n)
    counts = np.column_stack([np.ones(n), rows % 7 == 0, rows % 2, 1 - rows % 2, 9 * (rows == n - 1)])
    corpus = Corpus(sparse.csr_array(counts), ["all", "seventh", "odd", "even", "last"])
    return Report("Large", Findings(), [clusters_of(corpus, rows % 2)], shortlists={"question": [n - 1]})
