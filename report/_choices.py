"""What a report says of how the number of topics or clusters was chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from cotopic.analysis import Count
from cotopic.report._panels import Figure, Findings, HeatMap, Scale, Share, Table, number

_RUNGS = 10  # counts whose scores are shown


def level_choice(scores: Mapping[int, float], count: int, others: Sequence[int]) -> Findings:
    """Return why MDC chose `count` clusters: the scores of a ladder of counts, and `others` worth a look."""
    if not (top := max(scores.values())):
        meaning = "these documents share no more words than they would with their words shuffled"
        return Findings(
            [Figure("Clusters", str(count), f"{meaning}; to divide them anyway, name a count")], []
        )
    counts = np.array([each for each, score in scores.items() if score > 0])
    rungs = np.geomspace(min(2, counts.max()), counts.max(), _RUNGS)
    ladder = {
        *counts[np.abs(counts[:, None] - rungs).argmin(axis=0)].tolist(),
        *others,
        max(scores, key=scores.__getitem__),
    }
    shares = {each: scores.get(each, 0) / top for each in sorted(ladder | {count})}
    meaning = "the most informative of the counts that score about as well as any"
    meaning += f"; also worth a look: {' and '.join(map(str, others))}" if others else ""
    few = sorted({min(shares), *others, count, max(shares)})
    meaning += f"; scores: {', '.join(f'{shares[each]:.0%} at {each}' for each in few)}"
    reading = (
        "A count scores by how much better a document fits its cluster than it fits the whole collection, "
        "and than it fits the next best cluster. The score falls once clusters are only slices of a theme. "
        "Counts that do little better than on shuffled words are left out."
    )
    remarks = dict.fromkeys(others, "worth a look") | {count: "chosen"}
    rows: list[list[str | Share]] = [
        [str(each), Share(share, np.nan, np.nan), remarks.get(each, "")] for each, share in shares.items()
    ]
    table = Table("How many clusters", reading, ["clusters", "score, of the best", ""], rows)
    return Findings([Figure("Clusters", str(count), meaning)], [table])


def count_choice(tried: Sequence[Count]) -> Findings:
    """Return the scores of the numbers of topics that were `tried`, of which the first was chosen."""
    best, rows = tried[0], sorted(tried)
    meaning = f"the best of {len(tried)} counts by held-out fit, coherence, exclusivity and stability"
    reading = (
        "Each count was fitted twice, on different parts of the documents. Exclusivity is how far a topic's "
        "top words are its own, and stability how alike the two fits are. The score weighs all four."
    )
    names = ["held-out perplexity", "coherence", "exclusivity", "stability", "score"]
    merits = np.array([[row.gain, row.coherence, row.exclusivity, row.stability, row.merit] for row in rows])
    shades = (merits - merits.min(axis=0)) / np.maximum(np.ptp(merits, axis=0), 1e-9)
    merits[:, -1] /= best.merit or 1
    cells = [
        [number(row.perplexity), *map("{:.2f}".format, line[1:])]
        for row, line in zip(rows, merits, strict=True)
    ]
    columns = [f"{row.n_components}{' (chosen)' if row is best else ''}" for row in rows]
    scale = Scale("Within each row", "worst", "best")
    panel = HeatMap(
        "How many topics", reading, names, columns, shades.T, list(zip(*cells, strict=True)), scale
    )
    return Findings([Figure("Topics", str(best.n_components), meaning, is_warning=best.merit <= 0)], [panel])
