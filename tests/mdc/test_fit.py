"""The driver and the schedules."""

import jax
import numpy as np
import pytest

from cotopic import MDC, mdc
from cotopic.mdc import InteractionGraph, Step, schedules
from tests.mdc.planted import blocks, same_partition, slow_objective

KEY = jax.random.key(0)
SIZES = {"a": 60, "b": 48, "c": 36, "d": 30}
GRAPHS = {
    "2-way": ["ab"],
    "3-way": ["ab", "ac", "bc"],
    "4-way": ["ab", "ac", "bc", "ad", "bd"],
    "chain": ["ab", "bc", "cd"],
}


def planted(shape, **options):
    edges = [tuple(edge) for edge in GRAPHS[shape]]
    return blocks(3, {name: SIZES[name] for edge in edges for name in edge}, edges, **options)


@pytest.mark.parametrize("preset", [schedules.annealed, schedules.bekkerman])
@pytest.mark.parametrize("shape", ["3-way", "chain", pytest.param("4-way", marks=pytest.mark.exhaustive)])
def test_planted_blocks_are_recovered_for_every_variable(shape, preset):
    graph, truth = planted(shape)
    result = mdc.fit(KEY, graph, preset(graph, dict.fromkeys(truth, 3)))
    assert all(same_partition(result.labels[name], truth[name]) for name in truth)
    assert result.objective == pytest.approx(slow_objective(graph, truth))


@pytest.mark.parametrize(
    "schedule",
    [
        lambda graph: schedules.sib(graph, 3),
        lambda graph: schedules.itcc(graph, {"a": 3, "b": 12}),
        lambda graph: schedules.bekkerman(graph, 3, directions={"b": "bottom-up"}),
        lambda graph: schedules.bekkerman(graph, 3, directions={"a": "top-down", "b": "bottom-up"}),
        lambda graph: schedules.bekkerman(graph, 3, directions={"a": "flat", "b": "flat"}),
        lambda graph: [("b", "split", 8, 5), ("a", "agglomerate", 6), ("a", "absorb", 3), ("a", "correct")],
    ],
    ids=["sib", "itcc", "bottom-up", "top-down", "flat", "by hand"],
)
@pytest.mark.exhaustive
def test_other_schedules_recover_the_blocks(schedule):
    graph, truth = planted("2-way")
    assert same_partition(mdc.fit(KEY, graph, schedule(graph)).labels["a"], truth["a"])


def test_bekkermans_schedule_is_four_splits_and_then_turn_by_turn():
    graph = InteractionGraph({("d", "w"): np.ones((100, 500))})
    assert [step[:3] for step in schedules.bekkerman(graph, 20)] == [
        *[("w", "split", count) for count in (2, 4, 8, 16)],
        ("d", "merge", 50),
        ("w", "split", 32),
        ("d", "merge", 25),
        ("w", "split", 64),
        ("d", "absorb", 20),
    ]
    moves = "".join(step.move[0] for step in schedules.bekkerman(graph, 20, head_start=2, ratio=2))
    assert moves == "ssmssmssa"


def test_a_variable_with_no_step_stays_unclustered():
    graph, _ = planted("2-way")
    assert mdc.fit(KEY, graph, schedules.sib(graph, 3)).labels["b"].tolist() == list(range(48))


@pytest.mark.exhaustive
def test_tries_under_vmap_give_what_they_give_one_at_a_time():
    graph, _ = planted("2-way", inside=0.4)
    steps = [Step("a", "restart", 4, 3, 4, 0.3), Step("a", "split", 8, 3), Step("a", "merge", 4, 3)]
    alone, together = (mdc.fit(KEY, graph, steps, parallel_tries=n) for n in (1, 3))
    assert np.array_equal(alone.labels["a"], together.labels["a"])


def test_the_default_algorithm_runs_without_the_estimator():
    graph, truth = planted("2-way")
    table, backwards = graph.tables["a", "b"], np.arange(48)[::-1]
    solution = mdc.cluster(KEY, InteractionGraph({("a", "b"): table[:45]}), 3)
    new = InteractionGraph({("a", "b"): table[45:, backwards]}, elements={"b": backwards})
    assert same_partition([*solution.labels["a"], *solution.probabilities(new).argmax(axis=1)], truth["a"])


@pytest.mark.parametrize("setting", ["64 bits", "ambient mesh", "ambient and given mesh"])
def test_the_callers_jax_settings_change_nothing(setting):
    graph, _ = planted("2-way", inside=0.4)
    mesh = jax.make_mesh((1,), ("devices",))
    given = mesh if "given" in setting else None

    def results():
        model = MDC(schedule=[Step("a", "restart", 3, doubt=0.3)], random_state=0).fit(graph, mesh=given)
        by_hand = mdc.fit(jax.random.key(0), graph, model.schedule_, mesh=given)
        return model.predict_proba(graph), model.linkage(), by_hand.labels["a"]

    with jax.enable_x64() if setting == "64 bits" else jax.set_mesh(mesh):
        inside = results()
        assert jax.config.jax_enable_x64 or jax.sharding.get_mesh() == mesh
    np.testing.assert_equal(inside, results())


def test_the_best_try_is_kept():
    graph, _ = planted("2-way", inside=0.4)
    values = [mdc.fit(KEY, graph, [Step("a", "restart", 5, tries)]).objective for tries in (1, 2, 4, 40)]
    assert np.all(np.diff(values) >= 0) and values[-1] > values[0]


def test_a_correction_of_any_variable_never_lowers_the_whole_objective():
    graph, _ = planted("3-way", inside=0.4)
    graph = graph.replace(weights={("a", "c"): 3, ("b", "c"): 0.2})
    steps = [Step(name, "restart", 4, passes=0) for name in "abc"] + [
        Step(n, "correct", passes=1) for n in "abcabc"
    ]
    values = [mdc.fit(KEY, graph, steps[:n]).objective for n in range(3, 10)]
    assert np.all(np.diff(values) > 0)


def test_a_weight_decides_between_two_tables_that_disagree():
    by_rows, by_columns = np.divmod(np.arange(40) % 4, 2)
    tables = {("a", "b"): np.eye(2)[by_rows], ("a", "c"): np.eye(2)[by_columns]}
    for pair, truth in zip(tables, (by_rows, by_columns), strict=True):
        graph = InteractionGraph(tables, weights={pair: 2})
        assert same_partition(mdc.fit(KEY, graph, schedules.sib(graph, 2)).labels["a"], truth)


def test_levels_hold_each_count_that_the_run_passed_through():
    graph, _ = planted("2-way")
    result = mdc.fit(KEY, graph, schedules.bekkerman(graph, 3))
    assert {count: len(set(labels)) for count, labels in result.levels["a"].items()} == {
        count: count for count in (30, 15, 8, 4, 3)
    }
    assert np.array_equal(result.levels["a"][3], result.labels["a"])


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ([], "no step"),
        ([("z", "split", 2)], r"schedule\[0\].*no variable 'z'"),
        ([("a", "shuffle", 2)], "move must be one of"),
        ([("a", "split", 61)], "61 for 'a', which has only 60"),
        ([("a", "split", "auto")], "must be an integer"),
        ([("a", "restart", 4), ("a", "split", 2)], r"schedule\[1\].*cannot turn 4 clusters into 2"),
        ([("a", "restart", 4), ("a", "merge", 8)], "cannot turn 4 clusters into 8"),
        ([("a", "restart", 4), ("a", "correct", 8)], "cannot change the count"),
        ([("a", "correct")], "no clusters to correct"),
        ([Step("a", "restart", 2, tries=0)], "tries"),
        ([Step("a", "restart", 2, doubt=1)], "doubt"),
        ([Step("a", "restart", 2, balance=2)], "balance"),
        ([("a", "link", "auto")], "needs the clusters of an earlier step"),
        ([("a", lambda rng, problem, labels, n: labels, 2)], "a label below 2 for each of 60"),
        ([3], r"schedule\[0\] is 3"),
    ],
)
def test_a_bad_step_is_named(schedule, message):
    with pytest.raises(ValueError, match=message):
        mdc.fit(KEY, planted("2-way")[0], schedule)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: schedules.bekkerman(graph, 3, directions={"b": "up"}), r"directions\['b'\]"),
        (lambda graph: schedules.bekkerman(graph, 3, directions={"z": "flat"}), "no variable 'z'"),
        (lambda graph: schedules.bekkerman(graph, 3, ratio=0), "ratio"),
        (lambda graph: schedules.sib(graph, {"a": 3, "b": 3}), "'a' alone"),
        (lambda graph: schedules.itcc(graph, {"b": 3}), "first variable, 'a'"),
        (lambda graph: mdc.fit(KEY, graph, [("a", "restart", 3)], known_labels={"a": [0, 1]}), "each of 60"),
        (lambda graph: mdc.fit(KEY, graph, [("a", "restart", 3)], known_labels={"a": [0, 2] * 30}), "no gap"),
        (
            lambda graph: mdc.fit(KEY, graph, [("a", "restart", 3)], known_labels={"b": [0] * 48}),
            "does not cluster",
        ),
        (lambda graph: mdc.fit(KEY, graph, [("a", "restart", 3)], parallel_tries=0), "parallel_tries"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(planted("2-way")[0])
