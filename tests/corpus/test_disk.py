"""Corpora on the disk. The thresholds are lowered, so that a small corpus takes the path of a large one."""

import errno
import mmap
import resource
import signal
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import io, sparse

from cotopic.corpus import (
    Corpus,
    Tokeniser,
    View,
    _rows,
    _spool,
    _store,
    read_corpus,
    write_corpus,
)
from cotopic.corpus._text import AlphanumericTokeniser
from cotopic.corpus.readers import _matrices

RNG = np.random.default_rng(0)
COUNTS = sparse.csr_array(RNG.poisson(RNG.choice([0.0, 0.3, 2], (300, 1)), (300, 99)).astype(np.float32))
WORDS = [f"wörd{column:02}" for column in range(99)]
TEXTS = [" ".join(np.repeat(WORDS, row.astype(int))) or "?" for row in COUNTS.toarray()]
FILES = sorted(Path(__file__).parents[1].glob("saving/format-*/tea.corpus"))


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(_spool, "IN_MEMORY", 2**10)
    monkeypatch.setattr(_rows, "BLOCK", 2**9)
    monkeypatch.setattr(_spool, "_ZEROS", 2**8)
    monkeypatch.setattr(_matrices, "_BLOCK", 2**6)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


def same(a, b):
    return a.shape == b.shape and (a != b).nnz == 0 and a.has_canonical_format


def save_as(kind, folder, copies=1):
    path, texts = folder / f"corpus{copies}.{kind}", TEXTS * copies
    counts, frame = sparse.vstack([COUNTS] * copies, format="csr"), pd.DataFrame({"text": texts})
    if kind == "ldac":
        rows = ([f"{word}:{n:g}" for word, n in zip(row.indices, row.data, strict=True)] for row in counts)
        path.write_text("".join(f"{len(row)} {' '.join(row)}\n" for row in rows))
    elif kind == "mtx":
        io.mmwrite(path, counts.tocsc().tocoo())  # by column, so that the reader must sort
    elif kind == "mbox":
        head = "From a@example.org Mon Jan 1 10:00:00 2001\nContent-Type: text/plain; charset=utf-8\n\n"
        path.write_text("".join(f"{head}{text}\n" for text in texts), "utf-8")
    elif kind == "txt":
        path.write_text("\n".join(texts), "utf-8")
    elif kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{kind}")(path)
    return path


KINDS = ["csv", "jsonl", "parquet", "txt", "mbox", "ldac", "mtx"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_reader_streams_to_the_disk(kind, tmp_path, little_memory):
    def read(copies):
        path = save_as(kind, tmp_path, copies)
        tracemalloc.start()
        corpus = read_corpus(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return corpus, peak

    (corpus, _), (_, smaller), (_, larger) = read(1), read(2), read(6)
    assert same(corpus.counts, COUNTS) and is_mapped(corpus.counts.data) and is_mapped(corpus.counts.indices)
    if corpus.texts is not None:
        assert [text.strip() for text in corpus.texts] == TEXTS and is_mapped(corpus.texts.utf8)
    assert larger - smaller < 4 * 200 * len(TEXTS) < 4 * 8 * COUNTS.nnz  # a name for each, and no counts


def test_what_is_made_from_a_large_corpus_is_on_the_disk_too(little_memory):
    corpus, rows = Corpus.from_texts(TEXTS), RNG.integers(300, size=400)
    totals, backwards = COUNTS.sum(axis=0), Corpus(COUNTS[:, ::-1], WORDS[::-1])
    for made, expected in [
        (corpus[rows], COUNTS[rows]),
        (corpus.prune(min_count=np.median(totals)), COUNTS[:, totals >= np.median(totals)]),
        (corpus.like(backwards), backwards.counts),
    ]:
        assert same(made.counts, expected) and is_mapped(made.counts.data)
    assert list(corpus[rows].texts) == [TEXTS[row] for row in rows]
    assert np.shares_memory(Corpus(corpus.counts).counts.data, corpus.counts.data)


def test_a_read_only_matrix_is_still_checked():
    bad = COUNTS.copy()
    bad.data[-1], bad.data.flags.writeable = -1, False
    with pytest.raises(ValueError, match="Negative values"):
        Corpus(bad)


def test_sums_go_on_past_the_precision_of_float32():
    counts = sparse.csr_array(np.array([[2**24, 1], [1, 0]], np.float32))
    assert _rows.row_sums(counts).tolist() == _rows.column_sums(counts).tolist() == [2**24 + 1, 1]


def test_more_non_zeros_than_an_int32_can_count(tmp_path, monkeypatch, little_memory):
    monkeypatch.setattr(_rows, "LARGEST_INDEX", 1000)
    write_corpus(Corpus.from_texts(TEXTS), tmp_path / "a.corpus")
    counts = read_corpus(tmp_path / "a.corpus").counts
    assert counts.indices.dtype == np.int64 and is_mapped(counts.indices) and same(counts, COUNTS)


def whole(labels=("a", None, "007")):
    texts = ["Green tea", "", "tea \ud800 and jam"]
    desks = View.from_texts(["one", "two", "one"], tokeniser=AlphanumericTokeniser())
    about = {"ids": ["x", "é", "007"], "labels": labels, "views": {"desk": desks}}
    return Corpus.from_texts(texts, tokeniser=Tokeniser(r"\w+", ("and",)), min_count=1, **about)


def contents(corpus):
    views = [corpus._words, *corpus.views.values()]
    parts = [(v.counts.toarray(), v.vocabulary, v.texts and list(v.texts), v.tokeniser) for v in views]
    return parts, corpus.ids, corpus.labels, list(corpus.views)


@pytest.mark.parametrize("labels", [("a", None, "007"), (1, -1, 1), (0.5, np.nan, 2), (1, None, 2), None])
def test_a_corpus_file_gives_back_everything(labels, tmp_path):
    write_corpus(whole(labels), tmp_path / "a.corpus")
    again = read_corpus(tmp_path / "a.corpus")
    np.testing.assert_equal(contents(again), contents(whole(labels)))
    assert is_mapped(again.counts.data)
    assert safetensors.numpy.load_file(tmp_path / "a.corpus")["0.data"].tolist() == [1, 1, 1, 1]


def test_the_files_of_every_released_format_open():
    assert len(FILES) >= max(1, _store.FILE.format - 1)  # The newest gets its folder when it is released.
    for file in FILES:
        np.testing.assert_equal(contents(read_corpus(file)), contents(whole()))


def test_a_tokeniser_of_your_own_is_asked_for(tmp_path):
    write_corpus(Corpus.from_texts(TEXTS, tokeniser=str.split), file := tmp_path / "a.corpus")
    with pytest.raises(ValueError, match="tokeniser of your own"):
        read_corpus(file)
    assert read_corpus(file, tokeniser=str.split).tokeniser is str.split


def test_any_damage_to_the_file_is_an_error_that_names_it(tmp_path):
    write_corpus(whole(), file := tmp_path / "a.corpus")
    raw = file.read_bytes()
    flipped = (raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :] for at in range(0, len(raw), 7))
    for damaged in [*flipped, b"", raw[:5], raw[:-1], raw + b"x", safetensors.numpy.save({"a": np.ones(1)})]:
        file.write_bytes(damaged)
        with pytest.raises(
            ValueError, match=r"Cannot read '.*a\.corpus': it is (damaged|cut short|not a corpus|in format)"
        ):
            read_corpus(file)


def test_a_newer_file_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_store, "FILE", _store.FILE._replace(format=99))
        write_corpus(whole(), tmp_path / "a.corpus")
    with pytest.raises(ValueError, match="upgrade cotopic"):
        read_corpus(tmp_path / "a.corpus")


@contextmanager
def full_disk():
    """No file can grow past 4 KB."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**12, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path):
    write_corpus(whole(), file := tmp_path / "a.corpus")
    with pytest.raises(OSError, match=r"a\.corpus") as caught, full_disk():
        write_corpus(Corpus(COUNTS), file)
    assert caught.value.errno == errno.EFBIG and list(tmp_path.iterdir()) == [file]
    np.testing.assert_equal(contents(read_corpus(file)), contents(whole()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_disk_while_reading_says_where_the_files_go(kind, tmp_path, little_memory):
    path = save_as(kind, tmp_path)
    with pytest.raises(OSError, match="TMPDIR"), full_disk():
        read_corpus(path)
