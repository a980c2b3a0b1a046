import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.cluster import contingency_matrix
from sklearn.pipeline import make_pipeline

from cotopic import MDC, Corpus, curate
from cotopic.corpus import View
from cotopic.datasets import load_enron
from cotopic.mdc import InteractionGraph, objective
from cotopic.mdc._scaling import Scaling, relevance
from tests.mdc.planted import ALGORITHMS, blocks, document_labels, matrix, same_partition

WORDS, PEOPLE, NOISE = (("documents", name) for name in ("words", "people", "noise"))


def mailbox(n_rows=240, seed=0, **options):
    """A corpus whose words and people each say something about four blocks, and the true blocks."""
    sizes = {"documents": n_rows, "words": 80, "people": 24}
    graph, truth = blocks(4, sizes, [WORDS, PEOPLE], seed=seed, **{"inside": 0.5, "outside": 0.03} | options)
    words, people = ([f"{name}{b}-{i}" for i, b in enumerate(truth[name])] for name in ("words", "people"))
    views = {"people": View(graph.tables[PEOPLE], people)}
    return Corpus(graph.tables[WORDS], words, views=views), truth["documents"]


@pytest.fixture(scope="module")
def fitted():
    corpus, truth = mailbox()
    return MDC(4, random_state=0).fit(corpus[:200]), corpus, truth


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_finds_blocks_and_places_new_rows(algorithm):
    X, truth = matrix(n_rows=90)
    model = MDC(3, algorithm=algorithm, random_state=0).fit(X[:60])
    assert same_partition(np.concatenate([model.labels_, model.predict(X[60:])]), truth)


def test_the_objective_of_bekkermans_is_that_of_the_raw_counts():
    X, _ = matrix()
    model = MDC(3, algorithm="bekkerman", random_state=0).fit(X)
    assert model.objective_ == pytest.approx(objective(InteractionGraph({WORDS: X}), model.clusters_))


def test_y_is_ignored():
    X, truth = matrix(inside=0.3)
    model = MDC(3, random_state=0)
    assert np.array_equal(make_pipeline(clone(model)).fit_predict(X, truth), model.fit(X).labels_)


@pytest.mark.parametrize("vectoriser", [CountVectorizer, TfidfVectorizer])
def test_it_is_a_middle_or_the_last_step_of_a_pipeline(vectoriser):
    X, truth = matrix(n_rows=90)
    words = np.array([f"w{column:03}" for column in range(X.shape[1])])
    texts = [" ".join(words.repeat(row.astype(int))) for row in sparse.csr_array(X).toarray()]
    pipeline = make_pipeline(vectoriser(), MDC(3, random_state=0), LogisticRegression())
    pipeline["mdc"].set_output(transform="pandas")
    assert list(pipeline.fit(texts[:60], truth[:60]).predict(texts[60:])) == list(truth[60:])
    clusterer, names = pipeline[:2], ["mdc0", "mdc1", "mdc2"]
    assert list(clusterer.get_feature_names_out()) == list(pipeline[-1].feature_names_in_) == names
    np.testing.assert_array_equal(clusterer.transform(texts)[names], clusterer.predict_proba(texts))
    assert same_partition(clusterer.predict(texts), truth)


def test_the_scaling_has_its_closed_form():
    table = sparse.csr_array([[1.0, 1, 0], [1, 0, 1], [1, 0, 1], [1, 0, 1]])
    np.testing.assert_allclose(Scaling.fit(table).specificity ** 2, np.log([1, 4, 4 / 3]), atol=1e-5)
    counts = sparse.csr_array([[2.0, 6], [0, 2]])
    scaled = Scaling.equal_rows(counts)._replace(unit=2.0).apply(counts)
    np.testing.assert_allclose(scaled.toarray(), [[1 / 3, 2 / 3], [0, 1]], rtol=1e-6)


def test_a_column_is_as_relevant_as_it_is_common_and_confined_to_a_cluster():
    labels = np.arange(200) % 2
    table = np.stack([labels, np.ones(200), np.arange(200) == 1, 1 - labels, np.arange(200) == 0], axis=1)
    confined, spread, rare = relevance(sparse.csr_array(table), labels)[:3]
    assert confined == pytest.approx(np.log(2) ** 0.5, abs=0.06) and spread < 0.01 < rare < 0.2


def test_what_was_chosen_repeats_the_fit(fitted):
    model, corpus, _ = fitted
    assert 0 < model.weights_[PEOPLE] <= model.weights_[WORDS] == 1
    assert model.n_clusters_ == {"documents": 4, "words": 4, "people": 4}
    again = MDC(schedule=model.schedule_, weights=model.weights_, random_state=0).fit(corpus[:200])
    assert all(np.array_equal(again.clusters_[name], model.clusters_[name]) for name in model.clusters_)


def test_counts_and_weights_can_be_set():
    model = MDC({"documents": 3, "people": 5}, weights={PEOPLE: 2}, random_state=0).fit(mailbox()[0])
    assert model.weights_ == {WORDS: 1, PEOPLE: 2}
    assert [len(set(model.clusters_[name])) for name in ("documents", "people")] == [3, 5]


@pytest.mark.parametrize("kind", ["category", "shuffled"])
def test_a_view_of_noise_changes_nothing(fitted, kind):
    model, corpus, _ = fitted
    corpus, rng = corpus[:200], np.random.default_rng(1)
    noise = (
        np.eye(4)[rng.integers(4, size=200)] if kind == "category" else corpus.counts[rng.permutation(200)]
    )
    noisy = clone(model).fit(Corpus(corpus.counts, views=corpus.views | {"noise": View(noise)}))
    assert noisy.weights_[NOISE] == 0 and np.array_equal(noisy.labels_, model.labels_)
    assert noisy.tables_[NOISE].sum() == noise.sum()


def test_a_view_places_the_documents_that_have_no_words():
    corpus, truth = mailbox(inside=1.5)
    words = corpus.counts.toarray() * (np.arange(240) >= 40)[:, None]
    assert same_partition(document_labels(Corpus(words, views=corpus.views), 4), truth)


def test_an_edge_two_steps_away_informs_the_first_variable():
    """Each user has one item of their own, so only the items' tags can link two users."""
    tags, truth = matrix()
    graph = InteractionGraph({("users", "items"): np.eye(60), ("items", "tags"): tags})
    assert same_partition(MDC(3, random_state=0).fit(graph).labels_, truth)


@pytest.mark.parametrize(
    ("n_blocks", "options"),
    [
        (1, {}),
        (2, {}),
        (5, {}),
        (12, {}),
        (4, {"inside": 0.2, "outside": 0.01}),
        (7, {"inside": 200, "outside": 100}),
    ],
)
def test_auto_finds_the_planted_count(n_blocks, options):
    X, _ = matrix(n_blocks, 240, 200, **options)
    assert MDC("auto", random_state=0).fit(X).n_clusters_["documents"] == n_blocks


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_known_labels_name_the_clusters(algorithm):
    X, truth = matrix()
    names = np.array(["c", "a", "b"], dtype=object)[truth]
    model = MDC(3, algorithm=algorithm, random_state=0)
    model.fit(X, known_labels=np.where(np.arange(60) < 12, names, None))
    assert model.classes_[model.labels_].tolist() == names.tolist()


def test_known_labels_choose_between_two_structures_and_are_never_overruled():
    (strong, _), (weak, truth) = matrix(2, 120, inside=0.6, outside=0.3), matrix(2, 120, seed=1, inside=0.6)
    known = np.where(np.arange(120) < 30, 2.0 * truth - 1, np.nan)
    known[0] *= -1
    model = MDC(2, random_state=0).fit(np.hstack([strong, strong, weak]), known_labels=known)
    assert np.array_equal(model.classes_[model.labels_[:30]], known[:30])
    assert np.mean(model.labels_[30:] == truth[30:]) > 0.9


@pytest.mark.parametrize("n_clusters", [3, "auto"])
def test_a_class_with_no_known_member_gets_a_cluster(n_clusters):
    X, truth = matrix()
    known = np.where((np.arange(60) < 20) & (truth < 2), truth, np.nan)
    assert np.array_equal(MDC(n_clusters, random_state=0).fit(X, known_labels=known).labels_, truth)


def test_a_mixed_document_is_less_sure_and_an_empty_one_follows_the_sizes(fitted):
    model, corpus, truth = fitted
    pure = [corpus.counts[truth == block].sum(axis=0) for block in (0, 1)]
    chances = model.predict_proba([pure[0], pure[0] + pure[1], 0 * pure[0]])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[0].max() > max(0.95, chances[1].max())
    np.testing.assert_allclose(chances[2], np.bincount(model.labels_) / 200)


def test_new_documents_are_placed_by_their_views_too(fitted):
    model, corpus, truth = fitted
    new = corpus[200:]
    speechless = Corpus(0 * new.counts, new.vocabulary, views=new.views)
    assert contingency_matrix(truth, [*model.labels_, *model.predict(new)]).max(axis=0).sum() >= 239
    assert np.mean(model.predict(speechless) == model.predict(new)) > 0.8


def test_a_new_graph_is_matched_by_name():
    pairs = [(f"u{user}", f"{user % 2}-{item}") for user in range(20) for item in range(4)]
    model = MDC(2, random_state=0).fit(InteractionGraph.from_edge_lists({("user", "item"): pairs}))
    new = InteractionGraph.from_edge_lists({("user", "item"): [("x", "1-3"), ("y", "unseen"), ("y", "0-0")]})
    assert model.predict(new).tolist() == [model.labels_[1], model.labels_[0]]
    with pytest.raises(ValueError, match=r"none of \['item'\]"):
        model.predict(InteractionGraph({("user", "shop"): np.eye(2)}))


def test_a_description_has_the_blocks_own_words_people_and_documents(fitted):
    model, _, truth = fitted
    for cluster, about in enumerate(model.describe(5)):
        block = np.bincount(truth[:200][model.labels_ == cluster]).argmax()
        assert [model.labels_[int(row)] for row in about["documents"]] == [cluster] * 5
        for name in ("words", "people"):
            assert [item.split("-")[0] for item in about[name]] == [f"{name}{block}"] * 5


def test_the_linkage_joins_siblings_first_and_ends_with_all_information_lost():
    rng, truth = np.random.default_rng(0), np.arange(60) % 4
    X = rng.poisson(np.repeat(np.hstack([np.eye(4)[truth], 3 * np.eye(2)[truth // 2]]), 8, axis=1))
    model = MDC(4, algorithm="bekkerman", random_state=0).fit(X)
    tree = model.linkage()
    assert hierarchy.is_valid_linkage(tree) and hierarchy.is_monotonic(tree)
    assert same_partition(hierarchy.fcluster(tree, 2, "maxclust")[model.labels_], truth // 2)
    information = objective(InteractionGraph({WORDS: X}), {"documents": model.labels_})
    assert tree[-1, 2] == pytest.approx(information, rel=1e-4)


def test_each_edge_has_its_clustered_table_and_its_heat_map(fitted):
    model, corpus, _ = fitted
    expected = np.zeros((4, 4))
    np.add.at(expected, np.ix_(model.labels_, model.clusters_["words"]), corpus.counts[:200].toarray())
    assert np.array_equal(model.tables_[WORDS].toarray(), expected)

    words, people, _ = model.plot_tables().axes
    assert (words.get_xlabel(), people.get_xlabel()) == ("clusters of words", "clusters of people")
    assert np.array_equal(words.images[0].get_array() > 0, np.eye(4))


def test_the_plots_show_the_clusters_of_the_fit_and_follow_their_edits(fitted):
    model, corpus, _ = fitted
    sizes, edited = (
        np.bincount(model.labels_) / 200,
        curate(model).merge(1, into=3).drop(0).rename({3: "Both"}),
    )
    [axes] = edited.plot(corpus[:200]).axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([sizes[1] + sizes[3], sizes[2]])
    assert axes.get_yticklabels()[0].get_text() == "3: Both"
    counts, kept = model.plot_counts().axes[0].lines[0].get_data()
    assert (list(counts), kept[0], kept[-1]) == ([1, 2, 3, 4], 0, model.linkage()[-1, 2])


@pytest.mark.parametrize(
    ("options", "known_labels", "message"),
    [
        ({"algorithm": "best"}, None, "algorithm must be one of adaptive, annealed, .*; got 'best'"),
        ({"n_clusters": 0}, None, "n_clusters .* got 0"),
        ({"n_clusters": 2.5}, None, "n_clusters .* got 2.5"),
        ({"n_clusters": "many"}, None, "n_clusters .* got 'many'"),
        ({"n_clusters": {"documents": 2, "tags": 2}}, None, "no variable 'tags'"),
        ({"n_clusters": (3, 3)}, None, "two different counts"),
        ({"tries": 0}, None, "tries .* got 0"),
        ({"weights": {WORDS: -1}}, None, r"edge \('documents', 'words'\)"),
        ({"weights": {WORDS: 0}}, None, "Every edge of 'documents' has the weight 0"),
        ({"schedule": [("words", "split", 2)]}, None, "no step for the first variable, 'documents'"),
        ({}, [0, 1], "known_labels needs one entry for each of 60"),
        ({}, ["a", -1] * 30, "mixes text and numbers"),
        ({"n_clusters": 2}, [0, 1, 2] * 20, "n_clusters is 2 .* 3 classes are known"),
    ],
)
def test_a_bad_argument_is_named(options, known_labels, message):
    with pytest.raises(ValueError, match=message):
        MDC(**options).fit(matrix()[0], known_labels=known_labels)


@pytest.mark.exhaustive
def test_many_small_clusters_are_no_less_pure_than_a_few(dataset):
    mail = dataset(load_enron, "sanders-r")
    table = contingency_matrix(mail.labels, document_labels(mail, 90))
    assert 0.73 < table.max(axis=0).sum() / len(mail) < 0.93
