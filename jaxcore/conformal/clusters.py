"""Clustered conformal prediction (Ding et al. 2023): classes that score alike share a group."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.conformal.groups import EVERYONE
from jaxcore.conformal.kmeans import kmeans
from jaxcore.split import first_of_each

QUANTILES = np.array([0.5, 0.6, 0.7, 0.8, 0.9])
# The fewest examples that have a 0.9 quantile in the conformal sense.
FEWEST_TO_EMBED = 9


def plan(counts: Int[np.ndarray, " k"]) -> tuple[int, int, int]:
    """The paper's rule: c of every m examples go to clustering. Returns c, m and the number of clusters.

    >>> plan(np.full(1000, 48))
    (44, 48, 22)
    """
    embeddable = counts[counts >= FEWEST_TO_EMBED]
    if not len(embeddable):
        return 0, 1, 0
    smallest = int(embeddable.min())
    classes = len(embeddable)
    taken = smallest * classes // (75 + classes)
    clusters = min(taken // 2, classes)
    return (taken if clusters else 0), smallest, clusters


def clustering_part(
    labels: Int[np.ndarray, " n"], classes: int, rng: np.random.Generator
) -> Bool[np.ndarray, " n"]:
    """Mark the examples that fit the clusters: one share of every class, so the rest keeps the class mix."""
    counts = np.bincount(labels, minlength=classes)
    taken, out_of, _ = plan(counts)
    quota = (counts * taken + rng.integers(out_of, size=classes)) // out_of
    return first_of_each(labels, quota, rng.random(len(labels)))


def cluster_classes(
    scores: Float[np.ndarray, " n"],
    labels: Int[np.ndarray, " n"],
    part: Bool[np.ndarray, " n"],
    classes: int,
    rng: np.random.Generator,
) -> Int[np.ndarray, " k"]:
    """Each class's cluster, by k-means on its score quantiles in `part`; those too rare share a last one.

    The paper compares rare classes with all examples instead, but that would void the overall promise.
    """
    all_counts = np.bincount(labels, minlength=classes)
    clusters = plan(all_counts)[2]
    if not clusters:
        return np.full(classes, EVERYONE)
    embedded = all_counts >= FEWEST_TO_EMBED
    counts = np.bincount(labels[part], minlength=classes)
    ordered = scores[part][np.lexsort([scores[part], labels[part]])]
    places = (counts.cumsum() - counts)[embedded, None] + QUANTILES * (counts[embedded, None] - 1)
    points = np.interp(places, np.arange(len(ordered)), ordered)
    # Points that differ only by rounding would leave clusters empty.
    points = points.round(6)
    clusters = min(clusters, len(set(map(tuple, points.tolist()))))
    of_class = np.full(classes, clusters)
    of_class[embedded] = kmeans(points, np.sqrt(counts[embedded]), clusters, int(rng.integers(2**31)))
    return of_class
