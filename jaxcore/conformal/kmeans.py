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
) -> Float[np.ndarray, "starts c d"]:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): each next centre is the best of a few draws."""
    squares, across, starts = np.einsum("nd,nd->n", points, points), -2 * points.T, np.arange(STARTS)

    def draw(
        masses: Float[np.ndarray, "starts n"], lots: Float[np.ndarray, "starts tries"]
    ) -> Int[np.ndarray, "starts tries"]:
        shares = masses.cumsum(axis=1)
        return (shares[:, None, :-1] < (lots * shares[:, -1:])[..., None]).sum(axis=2)

    tries = 2 + int(np.log(count))
    lots = np.split(
        rng.uniform(size=(STARTS, 1 + (count - 1) * tries)), range(1, 1 + (count - 1) * tries, tries), axis=1
    )
    chosen: list[np.ndarray] = []
    nearest = np.full((STARTS, len(points)), np.inf)
    for some in lots:
        drawn = draw(weights * (nearest if chosen else np.ones_like(nearest)), some)
        distances = np.maximum(points[drawn] @ across + squares[drawn, None] + squares, 0)
        if_added = np.minimum(nearest[:, None], distances)
        best = (if_added @ weights[:, None])[..., 0].argmin(axis=1)
        chosen, nearest = [*chosen, drawn[starts, best]], if_added[starts, best]
    return points[np.transpose(chosen)]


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
    tries = [_settle(points, weights, centres) for centres in _spread_out(points, weights, count, rng)]
    return min(tries, key=lambda found: found[0])[1]
