import pytest

from cotopic import datasets


@pytest.mark.parametrize(
    ("name", "shape", "classes", "opening"),
    [
        ("agnews", (8000, 7283), 4, "bhp billiton approves"),
        ("banking77", (13083, 967), 77, "I am still waiting on my card?"),
        ("clinc150", (22500, 1968), 150, "what expression would i use"),
        ("gnad", (1028, pytest.approx(9676, rel=0.02)), 9, "Die Gewerkschaft"),  # ICU cuts its words,
        ("r8", (7674, 8814), 8, "champion products"),
        ("stackoverflow", (20000, 3060), 20, "How do I fill a DataSet"),
        ("thucnews", (10000, pytest.approx(4596, rel=0.02)), 10, "体验2D巅峰"),  # and its versions differ.
        ("tweets", (2472, 1109), 89, "brain fluid buildup"),
    ],
)
def test_texts_are_those_that_were_published(name, shape, classes, opening):
    corpus = datasets.load_texts(name)
    assert (corpus.shape, len(set(corpus.labels))) == (shape, classes)
    assert corpus.texts[0].startswith(opening)


def test_gadarian():
    answers, columns = datasets.load_gadarian()
    assert len(answers) == len(columns["pid_rep"]) == 341 and set(columns["treatment"]) == {0, 1}
    assert answers.shape[1] == 193 and answers.texts[0].startswith("problems caused by the influx")


@pytest.mark.exhaustive
def test_state_of_the_union():
    paragraphs, columns = datasets.load_state_of_the_union()
    assert len(paragraphs) == len(columns["party"]) == 23606
    assert paragraphs.shape[1] == 12431 and paragraphs.texts[0].startswith("Fellow-Citizens of the Senate")
    assert (columns["year"].min(), columns["year"].max()) == (1790, 2020)
