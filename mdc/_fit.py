"""The driver: run a schedule on a graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from scipy import sparse

from cotopic.mdc._correct import correct
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._merge import merge
from cotopic.mdc._objective import indicator, objective
from cotopic.mdc._profiles import ABSENT, bucket, build_profiles, padded, score
from cotopic.mdc._schedule import Step
from cotopic.mdc._split import split

RULES = {"merge": "random", "absorb": "smallest", "agglomerate": "cheapest"}


class Clustering(NamedTuple):
    labels: dict[str, np.ndarray]
    objective: float


_split = jax.jit(split)
_merge = jax.jit(merge, static_argnames=["capacity", "rule"])
_correct = jax.jit(correct, static_argnames=["capacity", "rivals"])
_score = jax.jit(score)


def fit(key: PRNGKeyArray, graph: InteractionGraph, schedule: Sequence[Step]) -> Clustering:
    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    labels = {}
    for v in graph.variables:
        absent = graph.uninformed(v)
        first = next((s.move for s in schedule if s.variable == v), None)
        labels[v] = np.where(absent, ABSENT, 0 if first == "split" else np.cumsum(~absent) - 1).astype(
            np.int32
        )
    for step in schedule:
        v = step.variable
        joints = [
            e.table @ indicator(labels[e.columns]) * (e.weight / e.table.sum())
            for e in graph.edges_of(v)
            if e.weight * e.table.sum() > 0
        ]
        profiles = build_profiles(joints, rng)
        start = padded(labels[v], ABSENT)
        pinned = np.zeros(len(start), bool)
        best = -np.inf
        for _ in range(step.tries):
            key, a, b = jax.random.split(key, 3)
            if step.move == "deal":
                new = _split(a, np.where(start == ABSENT, start, 0), pinned, step.n_clusters)
            elif step.move == "split":
                new = _split(a, start, pinned, step.n_clusters)
            elif step.move in RULES:
                cap = bucket(max(16, start[start != ABSENT].max() + 1))
                new, _ = _merge(a, profiles, start, step.n_clusters, capacity=cap, rule=RULES[step.move])
            else:
                new = start
            new, table = _correct(
                b, profiles, new, pinned, step.passes, capacity=bucket(max(16, step.n_clusters)), rivals=3
            )
            if (value := float(_score(profiles, table))) > best:
                best, labels[v] = value, np.asarray(new)[: graph.sizes[v]]
    for v, l in labels.items():
        labels[v] = np.where(l == ABSENT, np.bincount(l[l != ABSENT], minlength=1).argmax(), l)
    return Clustering(labels, objective(graph, labels))
