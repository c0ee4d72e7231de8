"""Weighted k-means on a few points. Importing scikit-learn's would add over a second to every audit."""

import numpy as np
from jaxtyping import Float, Int

STARTS = 4
MAX_STEPS = 300
# Centres have settled when their squared moves add up to this share of the points' variance.
SETTLED = 1e-4

Points = Float[np.ndarray, "n d"]
Weights = Float[np.ndarray, " n"]


def _spread_out(
    points: Points, weights: Weights, count: int, rng: np.random.RandomState
) -> Float[np.ndarray, "c d"]:
    """First centres, by greedy k-means++ (Arthur and Vassilvitskii 2007): each is the best of a few draws."""
    squares = np.einsum("nd,nd->n", points, points)
    nearest = np.full(len(points), np.inf)  # each point's squared distance from a centre
    chosen: list[int] = []
    for _ in range(count):
        mass = (weights * nearest if chosen else weights).cumsum()
        drawn = np.searchsorted(
            mass[:-1], rng.uniform(size=2 + int(np.log(count)) if chosen else 1) * mass[-1]
        )
        distances = np.maximum(points[drawn] @ (-2 * points.T) + squares[drawn, None] + squares, 0)
        if_added = np.minimum(nearest, distances)
        best = (if_added @ weights[:, None]).argmin()
        chosen.append(drawn[best])
        nearest = if_added[best]
    return points[chosen]


def _closest(points: Points, centres: Float[np.ndarray, "c d"]) -> Int[np.ndarray, " n"]:
    return (points @ (-2 * centres.T) + (centres**2).sum(axis=1)).argmin(axis=1)


def _settled(points: Points, weights: Weights, centres: Float[np.ndarray, "c d"]) -> Float[np.ndarray, "c d"]:
    """Lloyd's algorithm: move each centre to the weighted mean of its points, until they hardly move."""
    for _ in range(MAX_STEPS):
        clusters = _closest(points, centres)
        totals = np.bincount(clusters, weights, len(centres))[:, None]
        sums = np.column_stack([np.bincount(clusters, weights * axis, len(centres)) for axis in points.T])
        before = centres
        centres = np.divide(sums, totals, out=before.copy(), where=totals > 0)
        if ((centres - before) ** 2).sum() <= SETTLED * points.var(axis=0).mean():
            break
    return centres


def kmeans(points: Points, weights: Weights, count: int, seed: int) -> Int[np.ndarray, " n"]:
    """Each point's cluster, from the best of a few starts. A seed draws as it does in scikit-learn."""
    rng = np.random.RandomState(seed)
    points = points - points.mean(axis=0)
    starts = [_settled(points, weights, _spread_out(points, weights, count, rng)) for _ in range(STARTS)]
    distances = [((points - centres[_closest(points, centres)]) ** 2).sum(axis=1) for centres in starts]
    return _closest(points, starts[(distances @ weights).argmin()])
