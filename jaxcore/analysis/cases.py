"""Test examples worth a first look, picked from the build's own data."""

from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.calibration.softmax import leading


def telling_cases(study: Study, shown: Int[np.ndarray, " shown"]) -> tuple[int, list[dict[str, Any]]]:
    """The example to open on, and links to others. Examples are places among those shown.

    A case with a `step` holds only there, under the leading method.
    """
    step, conformal, model = study.step, study.results[study.lead].outcomes, study.results["model"].outcomes
    size, covered = np.asarray(conformal.sizes)[shown].astype(int), np.asarray(conformal.covered)[shown, step]
    own_size, own_covered = (
        np.asarray(model.sizes)[shown, step].astype(int),
        np.asarray(model.covered)[shown, step],
    )
    top = np.asarray(leading(sample(study.run, study.parts.test[shown]), 1.0, 2).probabilities)
    # Best: only the conformal set holds the truth. Next: it does, and the sets differ. Then: short sets.
    clutter = np.abs(size[:, step] - 3) + np.abs(own_size - 3)
    rescued = covered & ~own_covered & (size[:, step] <= 10)
    opening = np.lexsort([-top[:, 0], clutter, ~(covered & (size[:, step] != own_size)), ~rescued])[0]
    cases = []
    if (wrong := study.true_ranks[shown] > 1).any():
        cases.append({"title": "Confidently wrong", "image": np.where(wrong, top[:, 0], -1).argmax()})
    cases.append({"title": "Ambiguous", "image": (top[:, 1] + (size[:, step] > 1)).argmax()})
    # If no set is empty at this ε, go to the first ε where one is. At ε = 1 all are, which teaches nothing.
    if (empty := size[:, step:-1] == 0).any():
        later = empty.any(axis=0).argmax()
        cases.append({"title": "An empty set", "image": empty[:, later].argmax(), "step": step + later})
    cases.append({"title": "The largest set", "image": size[:, step].argmax(), "step": step})
    return int(opening), cases
