"""Coverage when some classes become more or less common. It only reweighs the test examples."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.analysis.study import Study

COMPARED = ("marginal", "class-conditional")
# A class is offered by itself if it has this many test examples, and is among this many of the hardest.
FEWEST_TESTED, MOST_OFFERED = 10, 40


def class_choices(study: Study) -> dict[str, Bool[np.ndarray, " k"]]:
    """The classes that may grow: the hardest fifth, and single ones. The test labels take no part in that."""
    run, rows = study.run, study.parts.calibration
    tested = study.results[study.lead].audit.class_tested
    right = np.bincount(run.labels[rows], run.logits.argmax(axis=1)[rows] == run.labels[rows], len(tested))
    order = np.argsort((right + 1) / (study.class_counts + 2), kind="stable")
    order, classes = order[tested[order] > 0], np.arange(len(tested))
    singles = order[tested[order] >= FEWEST_TESTED][:MOST_OFFERED] if len(order) > 1 else order[:0]
    choices = {str(label): classes == label for label in singles}
    return ({"hardest": np.isin(classes, order[: len(order) // 5])} if len(order) >= 10 else {}) | choices


def mix_sides(study: Study, score: str, chosen: Bool[np.ndarray, " k"]) -> dict[str, Any]:
    """Each ε's coverage in the chosen classes and in the rest, from which any mix of the two follows.

    `mean` and `variance` are those of a valid class-conditional predictor's coverage.
    """
    fitted = study.panel.fitted[f"{score}.class-conditional"]
    tested, n = study.results[study.lead].audit.class_tested[:, None], np.asarray(fitted.group_sizes)[:, None]
    error = np.asarray(fitted.cutoffs(study.epsilons), np.float64) / (n + 1)

    def per_example(by_class: np.ndarray, power: int = 1) -> Float[np.ndarray, "2 e"]:
        return np.stack(
            [by_class[side].sum(axis=0) / tested[side].sum() ** power for side in (chosen, ~chosen)]
        )

    return {
        **{name: per_example(study.results[f"{score}.{name}"].audit.class_covered) for name in COMPARED},
        "mean": per_example(tested * (1 - error)),
        # A class's errors are beta-binomial.
        "variance": per_example(tested * error * (1 - error) * (n + 1 + tested) / (n + 2), 2),
    }
