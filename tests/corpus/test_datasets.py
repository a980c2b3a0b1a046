import io
import tarfile

import numpy as np
import pooch
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from cotopic import datasets, read_corpus
from cotopic.datasets import _files
from cotopic.datasets._files import download


@pytest.mark.parametrize(
    ("loader", "args", "n_docs", "n_words", "n_labels", "views"),
    [
        pytest.param(
            datasets.load_20newsgroups,
            (),
            19994,
            42368,
            20,
            ["people", "subject"],
            marks=pytest.mark.exhaustive,
        ),
        (datasets.load_enron, ("sanders-r",), 1188, 7158, 30, ["people", "subject"]),
        (datasets.load_poliblog, (), 773, 1290, 2, []),
        (datasets.load_classic3, (), 3891, 4303, 3, []),
        (datasets.load_acm, (), 4019, 1902, 3, ["authors", "subjects"]),
    ],
)
def test_sizes(dataset, loader, args, n_docs, n_words, n_labels, views):
    corpus = dataset(loader, *args)
    assert (corpus.shape, len(set(corpus.labels)), list(corpus.views)) == ((n_docs, n_words), n_labels, views)
    assert len(set(corpus.ids)) == n_docs


def test_poliblog_is_in_file_order(dataset):
    corpus = dataset(datasets.load_poliblog)
    assert corpus.labels.tolist() == [1] * 309 + [-1] * 464
    assert corpus.counts.sum() == 105_225


@pytest.mark.exhaustive
def test_newsgroup_texts_hold_no_routing_header(dataset):
    texts = dataset(datasets.load_20newsgroups).texts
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
    assert len(corpus) == 5006 and (corpus.counts != expected).nnz == 0
    assert corpus.labels.min() == 0 and corpus.labels.max() == 1


def test_cited_papers_share_words_with_those_that_cite_them(dataset):
    corpus = dataset(datasets.load_cora)
    citing, cited = corpus.views["citations"].counts.nonzero()
    present = (corpus.counts > 0).astype(int)
    shared, off_by_one = ((present[citing] * present[rows]).sum() for rows in (cited, cited - 1))
    assert shared > 1.5 * off_by_one


def test_docstrings_need_no_files(dataset):
    corpus = dataset(datasets.load_scipy_docstrings)
    assert len(corpus) > 1000 and len(set(corpus.labels)) == 12
    assert corpus.labels[list(corpus.ids).index("linalg.cholesky")] == "linalg"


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
