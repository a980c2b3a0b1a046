"""All that a labeller knows about a collection before the first answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from cotopic.labelling._features import Weighting, neighbours
from cotopic.labelling._places import Located, find_places, place_among
from cotopic.runtime import saved

MOST_ANCHORS = 30_000  # Their neighbours take quadratic time to find.


@saved("Atlas")
class Atlas(NamedTuple):
    """The documents' features, and their places under each of some candidate clusterers.

    Only the anchors are clustered. The rest of a large collection is placed among them, as new documents are.
    """

    weighting: Weighting
    features: sparse.csr_array
    anchors: Int[np.ndarray, " anchors"]
    places: list[Float[np.ndarray, "docs dimensions"]]

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        tables: Sequence[sparse.csr_array],
        cluster: Callable[[np.ndarray], Sequence[Sequence[np.ndarray]]],
    ) -> Self:
        """`cluster(rows)` gives, for each candidate, one or more rows x clusters memberships."""
        weighting = Weighting.fit(tables)
        features = weighting.apply(tables)
        order = rng.permutation(features.shape[0])
        anchors, others = np.sort(order[:MOST_ANCHORS]), order[MOST_ANCHORS:]
        places = find_places(rng, features[anchors], cluster(anchors))
        if len(others):
            links, back = neighbours(features[others], features[anchors]), np.argsort([*anchors, *others])
            places = [np.vstack([anchored, place_among(links, anchored)])[back] for anchored in places]
        return cls(weighting, features, anchors, places)

    def documents(self, candidate: int | None = None) -> Located:
        """The collection under one candidate, or under all of them at once."""
        if candidate is not None or len(self.places) == 1:
            return Located(self.features, self.places[candidate or 0])
        return Located(self.features, np.hstack(self.places) / np.float32(np.sqrt(len(self.places))))

    def take(self, rows: np.ndarray) -> Self:
        """The atlas of some of these documents."""
        return type(self)(self.weighting, self.features[rows], rows[:0], [each[rows] for each in self.places])

    def locate(self, tables: Sequence[sparse.csr_array]) -> Self:
        """The atlas of some new documents."""
        features = self.weighting.apply(tables)
        links = neighbours(features, self.features[self.anchors])
        places = [place_among(links, known[self.anchors]) for known in self.places]
        return type(self)(self.weighting, features, self.anchors[:0], places)
