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
    points: Points, weights: Weights, centres: Float[np.ndarray, "starts c d"]
) -> tuple[Float[np.ndarray, " starts"], Int[np.ndarray, "starts n"]]:
    """Lloyd's steps from every start. Returns each one's weighted squared distances, and its clusters."""

    def closest(centres: Float[np.ndarray, "starts c d"]) -> Int[np.ndarray, "starts n"]:
        return (points @ (-2 * centres.mT) + (centres**2).sum(axis=2)[:, None]).argmin(axis=2)

    terms = weights[:, None] * np.column_stack([points, np.ones(len(points))])
    places = np.arange(centres.size + centres[..., 0].size).reshape(*centres.shape[:2], -1)
    starts, terms = np.arange(STARTS)[:, None], np.tile(terms.ravel(), STARTS)
    moving, small = np.ones(STARTS, bool), SETTLED * points.var(axis=0).mean()
    for _ in range(MAX_STEPS):
        sums = np.bincount(places[starts, closest(centres)].ravel(), terms, places.size).reshape(places.shape)
        before, totals = centres, sums[..., -1:]
        centres = np.divide(
            sums[..., :-1], totals, out=before.copy(), where=(totals > 0) & moving[:, None, None]
        )
        if not (moving := ((centres - before) ** 2).sum(axis=(1, 2)) > small).any():
            break
    clusters = closest(centres)
    return ((points - centres[starts, clusters]) ** 2).sum(axis=2) @ weights, clusters


def kmeans(points: Points, weights: Weights, count: int, seed: int) -> Int[np.ndarray, " n"]:
    """Each point's cluster, from the best of a few starts. A seed draws as it does in scikit-learn."""
    rng, points = np.random.RandomState(seed), points - points.mean(axis=0)
    spreads, clusters = _settle(points, weights, _spread_out(points, weights, count, rng))
    return clusters[spreads.argmin()]
