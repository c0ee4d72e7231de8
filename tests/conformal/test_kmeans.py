"""The clustered predictor's k-means, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from jaxcore.conformal.kmeans import kmeans


@pytest.mark.parametrize(("classes", "count"), [(1, 1), (2, 2), (10, 2), (10, 10), (100, 13), (1000, 22)])
def test_the_clusters_are_those_of_scikit_learn(classes, count):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        points = np.sort(rng.beta(0.5, 2, (classes, 5))).round(6)
        weights = np.sqrt(rng.integers(9, 50, classes))
        with threadpool_limits(1):
            expected = KMeans(count, n_init=4, random_state=seed).fit_predict(points, sample_weight=weights)
        np.testing.assert_array_equal(kmeans(points, weights, count, seed), expected)
