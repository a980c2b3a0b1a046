import io
import re
import tarfile

import numpy as np
import pooch
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from cotopic import datasets, read_corpus
from cotopic.datasets import _files
from cotopic.datasets._files import download


def commonest_word(corpus):
    return corpus.vocabulary[corpus.counts.sum(axis=0).argmax()]


@pytest.mark.parametrize(
    ("loader", "args", "shape", "word", "n_labels", "views"),
    [
        (datasets.load_enron, ("sanders-r",), (1188, 7158), "com", 30, ["people", "subject"]),
        (datasets.load_poliblog, (), (773, 1290), "obama", 2, []),
        (datasets.load_classic3, (), (3891, 4303), "pressure", 3, []),
        (datasets.load_acm, (), (4019, 1902), "97", 3, ["authors", "subjects"]),
        (datasets.load_freebase, (), (3492, 33401), "546", 3, ["directors", "writers"]),
    ],
)
def test_sizes_and_words(dataset, loader, args, shape, word, n_labels, views):
    corpus = dataset(loader, *args)
    assert (corpus.shape, commonest_word(corpus)) == (shape, word)
    assert (len(set(corpus.labels)), list(corpus.views), len(set(corpus.ids))) == (n_labels, views, shape[0])


def test_poliblog_is_in_file_order(dataset):
    corpus = dataset(datasets.load_poliblog)
    assert corpus.labels.tolist() == [1] * 309 + [-1] * 464
    assert corpus.counts.sum() == 105_225


@pytest.mark.exhaustive
def test_newsgroups_hold_their_bodies_and_no_routing_header(dataset):
    corpus = dataset(datasets.load_20newsgroups)
    assert (corpus.shape, len(set(corpus.labels)), [*corpus.views]) == (
        (19994, 42368),
        20,
        ["people", "subject"],
    )
    texts = list(corpus.texts)
    assert sum("writes:" in text for text in texts) == 10_295  # as in the archive's own bodies
    assert np.mean(["Path: " in text or "Xref: " in text for text in texts]) < 0.01  # A few posts quote one.


def test_a_mailbox_is_what_read_corpus_makes_of_it(dataset, tmp_path):
    loaded = dataset(datasets.load_enron, "sanders-r")
    with tarfile.open(_files.locate("enron_flat.tar.gz")) as tar:
        tar.extractall(tmp_path, (member for member in tar if "sanders-r" in member.name), filter="data")
    read = read_corpus(next(tmp_path.rglob("sanders-r")), tokeniser=loaded.tokeniser)
    assert list(read.labels) == list(loaded.labels)
    for ours, theirs in [(loaded, read), *zip(loaded.views.values(), read.views.values(), strict=True)]:
        assert (ours.counts != theirs.counts).nnz == 0


def test_film_reviews_are_cut_as_count_vectorizer_cuts_them(dataset):
    corpus = dataset(datasets.load_film_reviews)
    expected = CountVectorizer(min_df=5, max_df=0.25).fit_transform(corpus.texts)
    assert corpus.shape == (5006, 15235) and (corpus.counts != expected).nnz == 0
    assert corpus.texts[0].startswith("in my opinion , a movie reviewer's")
    assert corpus.labels.min() == 0 and corpus.labels.max() == 1


def test_cited_papers_share_words_with_those_that_cite_them(dataset):
    corpus = dataset(datasets.load_cora)
    assert (corpus.shape, commonest_word(corpus)) == ((2410, 2961), "learning")
    citing, cited = corpus.views["citations"].counts.nonzero()
    present = (corpus.counts > 0).astype(int)
    shared, off_by_one = ((present[citing] * present[rows]).sum() for rows in (cited, cited - 1))
    assert shared > 1.5 * off_by_one


def test_docstrings_are_prose_that_needs_no_files(dataset):
    corpus = dataset(datasets.load_scipy_docstrings)
    assert 900 < len(corpus) < 1300 and 1900 < corpus.shape[1] < 2800  # They vary with SciPy's version.
    row = list(corpus.ids).index("linalg.cholesky")
    assert corpus.texts[row].startswith("Compute the Cholesky decomposition of a matrix.")
    assert corpus.labels[row] == "linalg" and len(set(corpus.labels)) == 12


def test_docstrings_do_not_give_their_labels_away(dataset):
    corpus = dataset(datasets.load_scipy_docstrings)
    for text, label in zip(corpus.texts, corpus.labels, strict=True):
        assert not re.search(rf"scipy\.{label}|\b{label}\.\w", text)
    assert not any("object inherits from it a" in text for text in corpus.texts)  # a template of stats


def test_an_unknown_mailbox_gets_the_list():
    with pytest.raises(ValueError, match=r"sanders-r.*'nobody'"):
        datasets.load_enron("nobody")


def test_a_wrong_or_cut_archive_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("COTOPIC_DATA", str(tmp_path))
    archive = tmp_path / "20news-19997.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("any_top_folder/sci.space/1"), io.BytesIO())
    with pytest.raises(ValueError, match=r"20news-19997.*number \(1, 1\)"):
        datasets.load_20newsgroups()
    archive.write_bytes(archive.read_bytes()[:40])
    with pytest.raises(ValueError, match=r"20news-19997.*damaged"):
        datasets.load_20newsgroups()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for the network, and answers every address with the same few bytes."""
    asked = []

    def fetch(url, output_file, _):
        asked.append(url)
        tmp_path.joinpath(output_file).write_bytes(b"bytes")

    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *args, **kwargs: fetch)
    return asked


def test_a_file_is_downloaded_once(server):
    assert download("scale_data.tar.gz") == download("scale_data.tar.gz")
    assert download("scale_data.tar.gz").read_bytes() == b"bytes" and len(server) == 1


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    with pytest.raises(ValueError, match="SHA256"):
        download("acm/pa.txt")
    assert server[0].endswith("/data/acm/pa.txt")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
