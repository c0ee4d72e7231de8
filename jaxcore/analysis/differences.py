"""How much larger one model's sets are than another's, on the same test examples."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from jaxcore.analysis.study import Study

LEVEL = 0.95


class Difference(NamedTuple):
    """In mean set size, at each ε."""

    mean: Float[np.ndarray, " e"]
    low: Float[np.ndarray, " e"]
    high: Float[np.ndarray, " e"]


def size_differences(study: Study, first: Study) -> dict[str, Difference]:
    found = {}
    for name, result in study.results.items():
        paired = np.asarray(result.outcomes.sizes, float) - first.results[name].outcomes.sizes
        count, mean = len(paired), paired.mean(axis=0)
        variance = paired.var(axis=0, ddof=1) / count
        reach = special.stdtrit(count - 1, (1 + LEVEL) / 2) * np.sqrt(variance)
        found[name] = Difference(mean, mean - reach, mean + reach)
    return found
