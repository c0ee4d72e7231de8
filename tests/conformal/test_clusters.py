"""The clustered predictor's groups."""

import numpy as np

import jaxcore
from jaxcore.conformal.clusters import clustering_part


def test_clusters_are_fitted_on_their_own_part_and_find_the_hard_classes():
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.repeat(np.arange(100), 40), [100] * 8])
    logits = rng.standard_normal((len(labels), 102))
    logits[np.arange(len(labels)), labels] += np.where(labels % 2, 2, 8)
    fitted = jaxcore.conformalize(logits, labels, "negprob", "clustered")
    cluster, sizes = np.asarray(fitted.groups.of_class), np.asarray(fitted.group_sizes)
    taken = 40 * 100 // 175
    assert len(set(cluster[:100])) == taken // 2
    assert not set(cluster[:100:2]) & set(cluster[1:100:2])
    np.testing.assert_array_equal(sizes[:100], np.bincount(cluster[:100])[cluster[:100]] * (40 - taken))
    kept = ~clustering_part(labels, 102, np.random.default_rng([0, 0]))
    rare = kept & (labels >= 100)
    assert sizes[100] == sizes[101] == rare.sum() > 0
    marginal = jaxcore.conformalize(logits[rare], labels[rare], "negprob", "marginal")
    np.testing.assert_array_equal(
        fitted.p_values(logits[:9])[:, 100:], marginal.p_values(logits[:9])[:, 100:]
    )
    members = kept & (cluster[labels] == cluster[0])
    alone = jaxcore.conformalize(logits[members], labels[members], "negprob", "marginal")
    np.testing.assert_array_equal(fitted.p_values(logits[:9])[:, 0], alone.p_values(logits[:9])[:, 0])
