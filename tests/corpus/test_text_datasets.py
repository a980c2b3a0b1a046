import pytest

from cotopic import datasets
from cotopic.datasets import _files


@pytest.fixture(autouse=True)
def never_download(monkeypatch):
    monkeypatch.setattr(_files, "download", lambda name: pytest.skip(f"COTOPIC_DATA has no {name}"))


@pytest.mark.parametrize(
    ("name", "size", "classes"),
    [
        ("agnews", 8000, 4),
        ("banking77", 13083, 77),
        ("clinc150", 22500, 150),
        ("gnad", 1028, 9),
        ("r8", 7674, 8),
        ("stackoverflow", 20000, 20),
        ("thucnews", 10000, 10),
        ("tweets", 2472, 89),
    ],
)
def test_texts_have_their_published_sizes(name, size, classes):
    corpus = datasets.load_texts(name)
    assert (len(corpus), len(set(corpus.labels))) == (size, classes)


def test_freebase():
    films = datasets.load_freebase()
    assert (len(films), len(set(films.labels)), [*films.views]) == (3492, 3, ["directors", "writers"])


def test_gadarian():
    answers, columns = datasets.load_gadarian()
    assert len(answers) == len(columns["pid_rep"]) == 341 and set(columns["treatment"]) == {0, 1}


@pytest.mark.exhaustive
def test_state_of_the_union():
    paragraphs, columns = datasets.load_state_of_the_union()
    assert len(paragraphs) == len(columns["party"]) == 23606
    assert (columns["year"].min(), columns["year"].max()) == (1790, 2020)
