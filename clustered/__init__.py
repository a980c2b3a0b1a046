"""Clustered prediction: pay for one prediction in each cluster, and copy it to the rest.

This is Algorithm 1 of Lubell-Doughtie, "Supervised and Unsupervised Clustering for Instance Response
Variable Prediction", on arrays. `cotopic.ClusteredPredictor` runs it on two estimators.

    clusters = choose_representatives(counts, proportions)
    responses = predict_by_cluster(clusters, lambda rows: expensive_model(counts[rows]))
"""

from cotopic.clustered._centrality import centrality
from cotopic.clustered._representatives import Clusters, choose_representatives, predict_by_cluster

__all__ = ["Clusters", "centrality", "choose_representatives", "predict_by_cluster"]
