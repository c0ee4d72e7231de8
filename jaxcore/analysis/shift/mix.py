"""Coverage when some classes become more or less common. It only reweighs the test examples."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.study import Study
from jaxcore.conformal import CLASS_CONDITIONAL, MARGINAL

COMPARED = (MARGINAL.name, CLASS_CONDITIONAL.name)
# A class is offered by itself if it has this many test examples, and is among this many of the hardest.
FEWEST_TESTED = 10
MOST_OFFERED = 40
# With fewer calibration examples, a class that seems hard is merely unlucky.
FEWEST_TO_RANK = 10


def _calibration_counts(study: Study) -> tuple[Float[np.ndarray, " k"], Int[np.ndarray, " k"]]:
    """How many calibration examples of each class the model gets right, and how many there are."""
    labels = study.run.labels[study.parts.calibration]
    classes = len(study.run.classes.titles)
    right = np.bincount(labels, study.run.guesses[study.parts.calibration] == labels, classes)
    return right.astype(float), np.bincount(labels, minlength=classes)


def class_choices(study: Study) -> dict[str, Bool[np.ndarray, " k"]]:
    """The classes that a reader may make commoner: the hardest fifth, and single ones, by their label.

    Hardness is judged on the calibration part, so that the test labels have no say in the choice.
    """
    tested = study.lead.audit.class_tested
    right, counts = _calibration_counts(study)
    order = np.argsort((right + 1) / (counts + 2), kind="stable")
    order = order[tested[order] > 0]
    classes = np.arange(len(tested))
    ranked = order[counts[order] >= FEWEST_TO_RANK]
    hardest = {"hardest": np.isin(classes, ranked[: len(ranked) // 5])} if len(ranked) >= 10 else {}
    singles = order[tested[order] >= FEWEST_TESTED][:MOST_OFFERED] if len(order) > 1 else order[:0]
    return hardest | {str(label): classes == label for label in singles}


def most_telling(study: Study, choices: dict[str, Bool[np.ndarray, " k"]]) -> str:
    """The choice likeliest to show the marginal predictor fail: hard in calibration, and often tested.

    The test labels have no say, as the worst of many classes would seem to fail by luck alone.
    """
    tested = study.lead.audit.class_tested
    right, counts = _calibration_counts(study)
    accuracy = right.sum() / max(counts.sum(), 1)  # A saved predictor has no calibration part here.

    def clarity(name: str) -> float:
        chosen = choices[name]
        mistakes_beyond_usual = counts[chosen].sum() * accuracy - right[chosen].sum()
        return float(mistakes_beyond_usual / (counts[chosen].sum() + 1) * np.sqrt(tested[chosen].sum()))

    return max(choices, key=clarity, default="")


def mix_sides(study: Study, score: str, chosen: Bool[np.ndarray, " k"]) -> dict[str, Any]:
    """Each ε's coverage in the chosen classes and in the rest, from which any mix of the two follows.

    `mean` and `variance` are those of a valid class-conditional predictor's coverage.
    """
    trial = study.trials[f"{score}.{CLASS_CONDITIONAL.name}"]
    cases = study.test.cohort.cases
    tested = trial.audit.class_tested
    sides = chosen, ~chosen
    # Each class has a group in each stratum, whose errors are beta-binomial.
    n = np.asarray(trial.law.cells.size)[:, None]
    error = np.asarray(trial.law.cutoffs, np.float64) / (n + 1)
    in_cell = np.bincount(cases.cells(len(tested)), cases.weights(cases.labels), len(n))[:, None]

    def per_example(by_cell: np.ndarray, power: int = 1) -> Float[np.ndarray, "2 e"]:
        by_class = by_cell.reshape(-1, len(tested), by_cell.shape[1]).sum(axis=0)
        return np.stack([by_class[side].sum(axis=0) / tested[side].sum() ** power for side in sides])

    return {
        **{name: per_example(study.trials[f"{score}.{name}"].audit.class_covered) for name in COMPARED},
        "tested": [float(tested[side].sum()) for side in sides],
        "calibrated": int(np.max(study.trials[f"{score}.{MARGINAL.name}"].law.cells.size)),
        "mean": per_example(in_cell * (1 - error)),
        "variance": per_example(in_cell * error * (1 - error) * (n + 1 + in_cell) / (n + 2), 2),
    }
