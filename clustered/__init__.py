"""Clustered prediction: pay for one prediction in each cluster, and copy it to the rest.

This is Algorithm 1 of Lubell-Doughtie, "Supervised and Unsupervised Clustering for Instance Response
Variable Prediction", on arrays. `cotopic.ClusteredPredictor` runs it on two estimators, and
`cotopic.ClusterLabeller` carries the idea over to answers from a person.

    clusters = choose_representatives(counts, proportions, Representatives(n=3))
    responses = predict_by_cluster(clusters, lambda rows: expensive_model(counts[rows]))
"""

from cotopic.clustered._copying import Estimate, pool_answers as pool_answers, predict_by_cluster
from cotopic.clustered._representatives import (
    Clusters,
    Representatives,
    centrality,
    choose_representatives,
    ranks as ranks,
)

__all__ = [
    "Clusters",
    "Estimate",
    "Representatives",
    "centrality",
    "choose_representatives",
    "predict_by_cluster",
]
