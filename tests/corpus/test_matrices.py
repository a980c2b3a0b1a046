import io

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from cotopic.corpus import Tokeniser, read_corpus

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)

COUNTS = np.array([[2, 0, 1], [0, 0, 0], [0, 5, 0], [0, 0, 0]])
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def ldac(counts):
    rows = ([f"{word}:{count}" for word, count in enumerate(row) if count] for row in counts)
    return "".join(" ".join([str(len(row)), *row]) + "\n" for row in rows)


def uci(counts):
    cells = [f"{row + 1} {word + 1} {counts[row, word]}" for row, word in np.argwhere(counts)]
    return "".join(f"{line}\n" for line in (*counts.shape, len(cells), *cells))


def mtx(counts, **options):
    scipy.io.mmwrite(file := io.BytesIO(), sparse.coo_array(counts), **options)
    return file.getvalue().decode()


def npz(counts):
    sparse.save_npz(file := io.BytesIO(), sparse.csc_array(counts))
    return file.getvalue()


SAVED = {
    "a.ldac": ldac(COUNTS),
    "a.lda-c.gz": "\ufeff" + ldac(COUNTS).replace("\n", " \r\n\r\n").replace("0:2", "0:2.0"),
    "ap.dat": ldac(COUNTS),
    "docword.kos.txt.gz": uci(COUNTS),
    "bag.txt": uci(COUNTS).replace(" ", "\t"),
    "a.mtx": mtx(COUNTS, comment="by hand"),
    "matrix.txt": mtx(COUNTS.astype(float)),
    "dense.mm": "%%MatrixMarket matrix array real general\n4 3\n" + "\n".join(map(str, COUNTS.T.flat)),
    "a.npz": npz(COUNTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_counts_come_as_they_are_with_or_without_a_vocabulary(write, name):
    path = write(name, SAVED[name])
    bare, named = read_corpus(path), read_corpus(path, vocabulary=write("words", "NA\r\ntea\r\ncafé\r\n\r\n"))
    assert bare.counts.toarray().tolist() == named.counts.toarray().tolist() == COUNTS.tolist()
    assert (list(bare.vocabulary), list(named.vocabulary)) == (["0", "1", "2"], ["NA", "tea", "café"])
    assert list(bare.ids) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("name", "beside"),
    [("a.ldac", "a.ldac.vocab"), ("a.mtx", "a.vocab"), ("docword.kos.txt.gz", "vocab.kos.txt")],
)
def test_a_vocabulary_named_after_the_counts_is_found(read_file, write, name, beside):
    write(beside, "the\ntea\njam\n")
    assert list(read_file(name, SAVED[name]).vocabulary) == ["the", "tea", "jam"]
    assert list(read_file(name, SAVED[name], tokeniser=Tokeniser(), min_count=2).vocabulary) == ["tea"]


@pytest.mark.parametrize("count", ["", "4\n"])
def test_gensims_dictionary_is_put_in_the_order_of_its_ids(read_file, write, count):
    words = write("ids.txt", f"{count}1\tclay\t1\n2\tnew york\t7\n0\tpear\t1\n")
    assert list(read_file("a.mm", mtx(COUNTS), vocabulary=words).vocabulary) == ["pear", "clay", "new york"]


def test_gensim_leaves_the_unused_last_words_out_of_the_width(read_file, write):
    write("a.uci.vocab", "a\nb\nc\nd\n")
    with pytest.warns(UserWarning, match=r"3 columns, but .* has 4 words"):
        corpus = read_file("a.uci", uci(COUNTS))
    assert corpus.counts.toarray().tolist() == np.pad(COUNTS, [(0, 0), (0, 1)]).tolist()
    with pytest.raises(ValueError, match=r"3 columns, but .* has 4 words"):
        read_file("a.uci", uci(COUNTS * [1, 1, 0]))


def test_labels_come_from_a_file(read_file, write):
    labels = read_file("a.ldac", ldac(COUNTS), label=write("y.txt", "1\n\n0,5\n\n")).labels
    np.testing.assert_array_equal(labels, [1, np.nan, 0.5, np.nan])
    with pytest.raises(ValueError, match=r"y\.txt.*2 lines, where the documents need 4"):
        read_file("a.ldac", ldac(COUNTS), label=write("y.txt", "1\n2\n"))


def test_symmetric_and_pattern_matrices(read_file):
    square = np.array([[1, 2], [2, 0]])
    assert read_file("a.mtx", mtx(square, symmetry="symmetric")).counts.toarray().tolist() == square.tolist()
    assert read_file("a.mtx", mtx(square, field="pattern")).counts.toarray().tolist() == [[1, 1], [1, 0]]


def saved_arrays(**members):
    np.savez(file := io.BytesIO(), **members)
    return file.getvalue()


BAD = [
    ("a.ldac", "1 0:1\n2 0:1\n", "line 2 announces 2 entries, but has 1"),
    ("a.ldac", "1 0:-1\n", "line 1 is not of the form"),
    ("a.ldac", "1 0:1e99\n", "line 1 has a count that is too large"),
    ("a.ldac", "1 99999999999:1\n", "line 1 has word 99999999999, but the limit"),
    ("a.ldac", "", "no documents"),
    ("a.uci", "2\n2\n", "ends before its header gives the number of entries"),
    ("a.uci", "2\n2\n3\n1 1 1\n", "announces 3 entries, but it has 1"),
    ("a.uci", "2\n2\n2\n1 1 1\n0 1 1\n", "line 5 is '0 1 1'.*a document from 1 to 2"),
    ("a.uci", "2\n2\n1\n1.5 1 1\n", "line 4"),
    ("a.uci", "2000000000\n2\n0\n", "over the limit"),
    ("a.mtx", BANNER + "2 2 1\n1 1 1,5\n", "line 3 is '1 1 1,5'"),
    ("a.mtx", BANNER + "2 2 1\n1 1 nan\n", "line 3.*a count of 0 or more"),
    ("a.mtx", BANNER.replace("real", "complex"), "not the banner"),
    ("a.npz", saved_arrays(counts=COUNTS), "not a matrix from scipy"),
    ("a.npz", saved_arrays(format="csr", shape=[1, 2], data=[1], indices=[9], indptr=[0, 1]), "indices must"),
    ("a.npz", saved_arrays(format=np.array(len, object)), "Object arrays cannot be loaded"),
    ("a.npz", npz(-COUNTS), "-2 at row 0, column 0"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[cause for *_, cause in BAD])
def test_bad_counts_are_named_with_their_line_and_cause(read_file, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_file(name, content)


@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        ("a.ldac", "a\nb\n", "line 1 has word 2, but the vocabulary has 2 words"),
        ("a.mtx", "a\nb\nc\nd\n", "3 columns, but .* has 4 words.*transpose"),
        ("a.mtx", "a\n\nb\n", "words.*line 2 is empty"),
    ],
)
def test_a_vocabulary_that_does_not_fit_is_refused(read_file, write, name, words, cause):
    with pytest.raises(ValueError, match=cause):
        read_file(name, SAVED[name], vocabulary=write("words", words))


@seeded
@given(arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)), st.data())
def test_any_matrix_is_read_back(read_file, write, counts, data):
    writer = data.draw(st.sampled_from([ldac, uci, mtx, npz]))
    words = write("words", "\n".join(f"w{column}" for column in range(counts.shape[1])))
    corpus = read_file(f"a.{writer.__name__}", writer(counts), vocabulary=words)
    assert corpus.counts.toarray().tolist() == counts.tolist()


@seeded
@pytest.mark.parametrize("name", ["a.ldac", "bag.txt", "a.mtx", "a.npz"])
@given(st.data())
def test_damaged_counts_are_read_or_refused_by_name(read_file, name, data):
    raw = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    start = data.draw(st.integers(0, len(raw)))
    typed = data.draw(st.text("019 :.-e\n%", max_size=3)).encode()
    try:
        counts = read_file(name, raw[:start] + typed + raw[start + data.draw(st.integers(0, 3)) :]).counts
    except ValueError as error:
        assert name in str(error)
    else:
        assert (counts.data > 0).all() and np.isfinite(counts.data).all()


def test_a_name_that_recurs_keeps_its_own_column(tmp_path):
    (tmp_path / "a.ldac").write_text("5 0:1 1:2 2:3 3:4 4:5\n")
    (tmp_path / "a.vocab").write_text("a\na-1\na\nb\na\n")
    with pytest.warns(UserWarning, match="2 column.*first 'a' as 'a-2'"):
        corpus = read_corpus(tmp_path / "a.ldac")
    assert corpus.vocabulary.tolist() == ["a", "a-1", "a-2", "b", "a-3"]
    assert corpus.counts.toarray().tolist() == [[1, 2, 3, 4, 5]]
