"""The migrations of what `MDC` kept in format 2: its centroids, and its two trees."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse, special

from cotopic.mdc import Features, MutualInformation, Profiles
from cotopic.runtime import SAVED, saved

State = dict[str, Any]
_TINY = np.float32(1e-30)


@saved("EarlierProfiles")
class EarlierProfiles(Profiles):
    """Every cluster has the same pseudo-counts. Where there are none, a row is scored as if it had joined."""

    def scores(self, features: Features, assignments: Any = None, part: Any = None) -> np.ndarray:
        rows = features.rows
        weighted = features.with_values(rows.data * features.weights[rows.indices]).rows
        if self.prior.any():
            return weighted @ np.log(self.table + self.prior[:, None] + _TINY, dtype=np.float64)
        logs = (np.log(column[rows.indices] + rows.data + _TINY, dtype=np.float64) for column in self.table.T)
        return np.stack(
            [np.bincount(features.owners, weighted.data * each, rows.shape[0]) for each in logs], 1
        )


def centroids(old: State) -> State:
    """Return centroids with one table for all neighbours, where each held its own."""
    edges, sizes = old["neighbours"], old["sizes"]
    totals = [float(edge["table"].sum(dtype=np.float64)) for edge in edges.values()]
    weights = [edge["weight"] * bool(total) for edge, total in zip(edges.values(), totals, strict=True)]
    clusters = Features.of([sparse.csr_array(edge["table"].T) for edge in edges.values()], weights)
    priors = [
        0 * edge["table"][:, 0] if edge.get("prior") is None else edge["prior"] for edge in edges.values()
    ]
    prior = Features.of([sparse.csr_array(each[None]) for each in priors], weights, totals).rows.toarray()[0]
    table, no_vectors = clusters.rows.toarray().T, clusters.vectors.T
    profiles = EarlierProfiles(
        table, no_vectors, clusters.mass(), prior, 1 / int(sizes.sum()), MutualInformation()
    )
    stability = np.ones(len(sizes)) if old.get("firmness") is None else old["firmness"]
    neighbours = zip(edges.items(), totals, weights, strict=True)
    return {
        "neighbours": {
            name: SAVED["Neighbour"](edge["scaling"], *rest) for (name, edge), *rest in neighbours
        },
        "profiles": profiles,
        "sizes": sizes,
        "confidence": SAVED["Confidence"](old["sharpness"], stability),
        "landmarks": old.get("landmarks"),
    }


def tree(centroids: Any, labels: np.ndarray, pieces: State | None = None) -> Any:
    """Return one tree: the merges of the subclusters, and above them the cheapest merge each time."""
    leaves, merges = (labels, []) if pieces is None else (pieces["labels"], pieces["merges"].tolist())
    is_root = ~np.isin(leaves, [absorbed for _, absorbed in merges])
    roots = dict(zip(labels[is_root].tolist(), leaves[is_root].tolist(), strict=True))
    losses = [0.0] * len(merges)
    edges = centroids.neighbours.values()
    weights = np.concatenate(
        [[-e.weight for e in edges], *([e.weight] * len(e.scaling.specificity) for e in edges)]
    )
    rows = centroids.profiles.table.T.astype(np.float64)

    def loss(pair: tuple[int, ...]) -> float:
        both = rows[[*pair]]
        return float(weights @ (special.entr(both.sum(axis=0)) - special.entr(both).sum(axis=0)))

    costs = {pair: loss(pair) for pair in combinations(range(len(rows)), 2)}
    while costs:
        kept, absorbed = cheapest = min(costs, key=costs.__getitem__)
        merges.append([roots[kept], roots[absorbed]])
        losses.append(max(costs[cheapest], 0))
        rows[kept] += rows[absorbed]
        costs = {
            pair: loss(pair) if kept in pair else cost for pair, cost in costs.items() if absorbed not in pair
        }
    return SAVED["Tree"](leaves, np.array(merges, int).reshape(-1, 2), np.array(losses))


def solution(old: State) -> State:
    labels = old["labels"][old["graph"].variables[0]]
    unknown: State = {"scores": {}, "n_parents": None, "typicality": np.full(len(labels), np.nan)}
    return old | {"tree": tree(old["centroids"], labels), **unknown}


def estimator(old: State) -> State:
    """Return an `MDC` of today. The old one kept no identities, and had a second name for "bekkerman"."""
    new = old | {"_documents": None, "algorithm": old["algorithm"].replace("slides", "bekkerman")}
    if old["schedule"] is not None:
        given = (step(dict(zip(_STEP_FIELDS, each, strict=False))) for each in old["schedule"])
        new["schedule"] = [SAVED["Step"](**each) for each in given if each["move"] != "revert"]
    if "labels_" in old:
        whole = tree(old["_centroids"], old["labels_"], new.pop("_pieces", None))
        new |= {"_tree": whole, "scores_": {}, "parents_": None}
    return new


_STEP_FIELDS = "variable", "move", "n_clusters", "tries", "passes", "doubt"


def step(old: State) -> State:
    """Return a `Step` of today. "restart" had a second name, and "link" always kept uneven sizes."""
    new = {name: old[name] for name in _STEP_FIELDS if name in old}
    changes: dict[str, State] = {"deal": {"move": "restart"}, "link": {"balance": 0.05}}
    return new | changes.get(old["move"], {})
