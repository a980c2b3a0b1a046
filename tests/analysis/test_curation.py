import numpy as np
from scipy import sparse

from cotopic.analysis import (
    Curation,
    counts_due_to,
    partners,
    topic_sizes,
)


def test_merges_chain_and_a_drop_takes_them_along():
    edits = Curation("topic", tuple(range(6)), {}, {0: 1, 1: 2, 3: 4, 5: 2}, frozenset({4, 5}))
    assert edits.assignments.tolist() == [2, 2, 2, -1, -1, -1]
    assert edits.summed(np.array([[1.0, 2, 4, 8, 16, 32]])).tolist() == [[7]]
    assert edits.split(2, 2).assignments.tolist() == [-1] * 6 + [6, 7]


def test_edits_carry_only_to_parts_with_most_of_the_same_words():
    pairs = partners({0: "abcd", 1: "efgh", 2: "ijkl"}, {0: "efgx", 1: "ijxy", 2: "dcba"})
    edits = Curation("topic", (0, 1, 2), {0: "A", 2: "C"}, {1: 0, 2: 0})
    assert edits.carried(Curation("topic", (0, 1, 2)), pairs) == Curation(
        "topic", (0, 1, 2), {2: "A"}, {0: 2}
    )


def test_a_topics_tokens_are_those_of_bayes_rule():
    topics, proportions = np.array([[0.5, 0.5, 0], [0, 0.25, 0.75]]), np.array([[0.2, 0.8]])
    counts = sparse.csr_array(np.array([[1, 3, 2]], np.float32))
    np.testing.assert_allclose(
        counts_due_to([0], counts, proportions, topics).toarray(), [[1, 1, 0]], rtol=1e-6
    )
    assert counts.toarray().tolist() == [[1, 3, 2]]
    np.testing.assert_allclose(topic_sizes(topics, np.array([40, 400]) @ topics), [40, 400])
