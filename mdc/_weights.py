"""The weights of the first variable's edges, which a short pilot fit chooses."""

import numpy as np
from scipy import stats

from cotopic.corpus import halves
from cotopic.mdc._confidence import calibrate
from cotopic.mdc._features import ABSENT, Features
from cotopic.mdc._fit import Search, Settings, run
from cotopic.mdc._graph import Edge, InteractionGraph, Pair
from cotopic.mdc._landmarks import VECTORS, like_noise, with_vectors
from cotopic.mdc._profiles import Profiles, sample
from cotopic.mdc._schedule import Step
from cotopic.mdc.schedules import WARM

MOST_PILOT_CLUSTERS = 64  # Half of the words cannot place the members of more.
LEAST_GAIN = 0.02  # nats a row, above what one fitted number can gain by chance
USUAL_SIZE = 100  # Small clusters teach few words, so vectors weigh most there, and less in larger ones.


def pilot_step(variable: str, n_clusters: int) -> Step:
    """Return a quick, rough clustering: one annealed step from a random start."""
    return Step(variable, "restart", n_clusters, passes=12, doubt=WARM)


def choose_weights(
    rng: np.random.Generator, graph: InteractionGraph, n_clusters: int, settings: Settings
) -> dict[Pair, float]:
    """Return a weight for each edge of the first variable that has no stated one, relative to its first edge.

    A sparse table can be fitted by chance, so its mutual information says little about its worth. The pilot
    clusters the variable by half of the non-zeros of its first edge. Every table that the pilot has not seen,
    the other half included, then predicts those clusters, each row from the other rows. The inverse
    temperature at which a table's scores are calibrated is how far it can be trusted. One that predicts no
    better than with its rows shuffled gets zero.

    Vectors are judged by their whole score, the cosines included. They cannot predict the part of the pilot's
    clusters that is the words' noise, so their weight is multiplied by the words' ratio of noise to signal:
    they count where words are thin, and yield where words are clear. What words say has to be learned from a
    cluster's members, with an error that falls as the root of their number, while vectors come with their
    meaning. So vectors count for less in clusters above `USUAL_SIZE`.
    """
    variable = graph.variables[0]
    edges = [edge for edge in graph.edges_of(variable) if edge.weight and edge.table.nnz]
    stated = [set(pair) for pair in graph.stated_weights]
    if not (open_edges := [edge for edge in edges[1:] if set(edge.pair) not in stated]):
        return {}

    seen, unseen = halves(rng, edges[0].table, whole_cells=True)
    step = pilot_step(variable, min(max(n_clusters, 2), MOST_PILOT_CLUSTERS, graph.sizes[variable]))
    pilot = Search(rng, InteractionGraph({edges[0].pair: seen}), [step], settings._replace(known={}))
    run([pilot])
    labels, seed = pilot.labels[variable], rng.integers(2**32)

    def predicts(features: Features, rows: np.ndarray) -> tuple[float, float]:
        scores = Profiles.of(features, labels, settings.objective).scores(features.take(rows), labels[rows])
        return calibrate(scores, labels[rows])

    def trust(edge: Edge) -> tuple[float, float]:
        """Return the inverse temperature of the edge's scores, and the nats that they gain on a row."""
        features = with_vectors(Features.of([edge.table], [1.0]), [edge.columns], settings.vectors)
        own_rng = np.random.default_rng(seed)
        if not len(rows := sample(own_rng, (labels != ABSENT) & (features.mass() > 0))):
            return 0.0, 0.0
        inverse_temperature, gain = predicts(features, rows)
        # Leaving a row out makes its own cluster smaller, which alone gives a tiny cluster away.
        gain = (gain - predicts(features.take(own_rng.permutation(len(labels))), rows)[1]) / len(rows)
        return (inverse_temperature, gain) if gain > np.log(len(rows)) / len(rows) + LEAST_GAIN else (0, 0)

    reference, gain = trust(edges[0]._replace(table=unseen))
    if not reference:  # The first edge is too thin to judge the others by.
        useless = settings.vectors is not None and like_noise(settings.vectors, n_clusters)
        return {edge.pair: 0.0 for edge in open_edges if useless and edge.columns == VECTORS}

    # The nats of the pilot's clusters that the other half misses, for each that it predicts. Some always are.
    noise = max(stats.entropy(np.bincount(labels[labels != ABSENT])) / gain - 1, 0.01)

    def weight(edge: Edge) -> float:
        ratio = trust(edge)[0] / reference
        if edge.columns != VECTORS:
            return min(ratio, 1.0)
        smallness = min(USUAL_SIZE * n_clusters / graph.sizes[variable], 1)
        return min(ratio * noise, 1.0) * smallness**0.5

    return {edge.pair: edges[0].weight * weight(edge) for edge in open_edges}
