"""Data sets that are published as files of labelled texts."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from cotopic.corpus import Corpus
from cotopic.datasets._files import WORDS, locate

Rows = Iterable[Sequence[str]]  # A label and a text in each.


_NOT_ENGLISH = ("gnad", "thucnews")  # The benchmarks' preparation is for English.


def load_texts(name: str) -> Corpus:
    """Return a benchmark of texts with one class each. It has every split, and may be sorted by class.

    `name` is "agnews", "banking77", "clinc150", "gnad" (German), "r8", "stackoverflow", "thucnews"
    (Chinese) or "tweets". The manual's page on data has their sizes and credits.
    """
    if name not in _READERS:
        raise ValueError(f"name must be one of {', '.join(_READERS)}; got {name!r}.")
    labels, texts = zip(*_READERS[name](), strict=True)
    return Corpus.from_texts(texts, labels=labels, tokeniser=None if name in _NOT_ENGLISH else WORDS)


def load_state_of_the_union() -> tuple[Corpus, dict[str, np.ndarray]]:
    """Return the paragraphs of the addresses of 1790 to 2020, and a dict of their columns.

    The columns are "address", "president", "year" and "party". From Taylor Arnold's R package `sotu`.
    """
    import rdata

    about = rdata.read_rda(locate("sotu/sotu_meta.rda"))["sotu_meta"]
    addresses = rdata.read_rda(locate("sotu/sotu_text.rda"))["sotu_text"]
    paragraphs = [[p.strip() for p in re.split(r"\n\s*\n", text) if p.strip()] for text in addresses]
    address = np.repeat(np.arange(len(addresses)), [len(some) for some in paragraphs])
    columns = {name: np.array(about[name].tolist())[address] for name in ("president", "year", "party")}
    texts = (paragraph for some in paragraphs for paragraph in some)
    return Corpus.from_texts(texts, tokeniser=WORDS), {"address": address, **columns}


def load_gadarian() -> tuple[Corpus, dict[str, np.ndarray]]:
    """Return 341 open survey answers on immigration, and a dict of their "treatment" and "pid_rep".

    From Gadarian and Albertson (2014), through the R package `stm`.
    """
    import rdata

    table = rdata.read_rda(locate("gadarian/gadarian.RData"), default_encoding="utf-8")["gadarian"]
    columns = {name: table[name].to_numpy(float) for name in ("treatment", "pid_rep")}
    return Corpus.from_texts(table["open.ended.response"].tolist(), tokeniser=WORDS), columns


def _lines(name: str) -> list[str]:
    return [line.decode() for line in locate(name).read_bytes().splitlines()]


def _tabbed(*names: str) -> Rows:
    return [line.split("\t", 1) for name in names for line in _lines(name)]


def _banking77() -> Rows:
    for split in ("train", "test"):
        with locate(f"banking77/{split}.csv").open(encoding="utf-8", newline="") as file:
            yield from ((row["category"], row["text"]) for row in csv.DictReader(file))


def _clinc150() -> Rows:
    splits = json.loads(locate("clinc150/data_full.json").read_bytes())
    return [(label, text) for split in ("train", "val", "test") for text, label in splits[split]]


def _gnad() -> Rows:
    with locate("gnad/test.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=";", quotechar="'"))


def _stackoverflow() -> Rows:
    return zip(
        *(_lines(f"stackoverflow/{part}_StackOverflow.txt") for part in ("label", "title")), strict=True
    )


def _thucnews() -> Rows:
    classes = _lines("thucnews/class.txt")
    return [(classes[int(number)], text) for text, number in _tabbed("thucnews/dev.txt")]


_READERS: dict[str, Callable[[], Rows]] = {
    "agnews": partial(_tabbed, "short/agnewsdataraw-8000"),
    "banking77": _banking77,
    "clinc150": _clinc150,
    "gnad": _gnad,
    "r8": partial(_tabbed, "r8/train.txt", "r8/test.txt"),
    "stackoverflow": _stackoverflow,
    "thucnews": _thucnews,
    "tweets": partial(_tabbed, "short/tweet-original-order.txt"),
}
