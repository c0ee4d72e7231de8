"""Weighted k-means on a few points. Importing scikit-learn's would take longer than a whole small audit."""

import numpy as np
from jaxtyping import Float, Int

STARTS, MAX_STEPS = 4, 300
# Centres have settled when their squared moves add up to this share of the points' variance.
SETTLED = 1e-4

Points = Float[np.ndarray, "n d"]
Weights = Float[np.ndarray, " n"]


def _spread_out(
    points: Points, weights: Weights, count: int, rng: np.random.RandomState
) -> Float[np.ndarray, "c d"]:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): each next centre is the best of a few draws."""
    squares = np.einsum("nd,nd->n", points, points)

    def distances(rows: Int[np.ndarray, " some"]) -> Float[np.ndarray, "some n"]:
        return np.maximum(-2 * (points[rows] @ points.T) + squares[rows, None] + squares, 0)

    chosen = [rng.choice(len(points), p=weights / weights.sum())]
    nearest = distances(np.array(chosen))[0]
    while len(chosen) < count:
        shares = (weights * nearest).cumsum()
        drawn = np.searchsorted(shares[:-1], rng.uniform(size=2 + int(np.log(count))) * shares[-1])
        if_added = np.minimum(nearest, distances(drawn))
        best = (if_added @ weights[:, None]).argmin()
        chosen, nearest = [*chosen, drawn[best]], if_added[best]
    return points[chosen]


def _settle(
    points: Points, weights: Weights, centres: Float[np.ndarray, "c d"]
) -> tuple[float, Int[np.ndarray, " n"]]:
    """Lloyd's steps. Returns the weighted sum of squared distances, and each point's cluster."""

    def closest(centres: Float[np.ndarray, "c d"]) -> Int[np.ndarray, " n"]:
        return (points @ (-2 * centres.T) + np.einsum("cd,cd->c", centres, centres)).argmin(axis=1)

    weighted, small = weights * points.T, SETTLED * points.var(axis=0).mean()
    for _ in range(MAX_STEPS):
        cluster, before = closest(centres), centres
        totals = np.bincount(cluster, weights, len(centres))[:, None]
        sums = np.column_stack([np.bincount(cluster, values, len(centres)) for values in weighted])
        centres = np.divide(sums, totals, out=before.copy(), where=totals > 0)
        if ((centres - before) ** 2).sum() <= small:
            break
    cluster = closest(centres)
    return float(weights @ ((points - centres[cluster]) ** 2).sum(axis=1)), cluster


def kmeans(points: Points, weights: Weights, count: int, seed: int) -> Int[np.ndarray, " n"]:
    """Each point's cluster, from the best of a few starts. A seed draws as it does in scikit-learn."""
    rng, points = np.random.RandomState(seed), points - points.mean(axis=0)
    tries = [_settle(points, weights, _spread_out(points, weights, count, rng)) for _ in range(STARTS)]
    return min(tries, key=lambda found: found[0])[1]
