"""A two-sample test of whether new examples are like the calibration examples. It needs no labels."""

from dataclasses import replace
from typing import Any, NamedTuple, TypedDict, cast

from jaxcore.columns import as_units
from jaxcore.conformal import Cases, Predictor
from jaxcore.errors import InputError
from jaxcore.shift.bursts import batch_stride, bursts_text
from jaxcore.shift.changes import Moved, NamedMove, class_test, confidence_test, moves_text
from jaxcore.shift.levels import (
    CUT,
    ONE_WATCH,
    Reference,
    Ties,
    caveats,
    mean_top,
    rounding_text,
    why_units_are_needed,
)

LEVEL = 0.05


class Exchangeability(NamedTuple):
    p_value: float  # of both watches together
    distance: float  # the largest gap between the two distribution functions of the top probability
    calibration_top: float  # the mean top probability
    new_top: float
    calibration_examples: int
    new_examples: int
    confidence_p_value: float
    classes_p_value: float | None  # None for a predictor of format 2, which has one watch
    classes: list[NamedMove]  # those whose share of the top labels has changed
    allowances: str = ""  # sentences on any rounding or bursts that the test allowed for

    @property
    def differs(self) -> bool:
        """Whether the p-value is at most `LEVEL`."""
        return self.p_value <= LEVEL


def exchangeability_test(calibration_logits: Any, new_logits: Any, *, units: Any = None) -> Exchangeability:
    """Test whether the top probability or the predicted class is distributed as it was in calibration.

    The p-value is twice the smaller of two: Kolmogorov and Smirnov's for the top probability, and
    Fisher's for the classes. If all the examples are exchangeable, P(p_value ≤ α) ≤ α, and ties only
    make the test more cautious. Without labels it can miss a shift that costs coverage, and flag one
    that costs none. Rounded outputs are compared as far as they go, and of bursts of nearly equal
    outputs one row in so many counts.

    Args:
        calibration_logits: An (n, k) array of unrelated examples, or a `Predictor` that stands for its own.
        new_logits: An (m, k) array.
        units: Each new row's patient or the like. One seeded example then stands for each.

    >>> import numpy as np
    >>> logits = np.random.default_rng(0).normal(size=(400, 5))
    >>> exchangeability_test(logits[:200], logits[200:]).p_value > 0.05
    True
    >>> exchangeability_test(logits[:200], 0.5 * logits[200:]).p_value < 1e-9
    True
    """
    old = Reference.of(calibration_logits)
    if old.unit and units is None:
        raise InputError(f"{why_units_are_needed(old.unit)}, in a column called {old.unit} or with units=.")
    if isinstance(calibration_logits, Predictor):
        new_logits = calibration_logits.own_columns(new_logits)
    new, step, _, is_cut = old.read(new_logits)
    if not len(new.levels):
        raise InputError("There are no new examples to test.")
    allowances = CUT if is_cut else rounding_text(step)
    if units is not None:
        codes = as_units("units", units, len(new.levels)).codes
        new = new.take(Cases.of(new.levels, None, codes, None, 0).one_a_unit())
    elif (stride := batch_stride(new)) > 1:
        new = new.take(slice(None, None, stride))
        allowances += f" {bursts_text(stride)}"
    confidence, distance = confidence_test(old.levels, new, Ties.of(old, step))
    classes, moved = class_test(old, new.guesses, LEVEL / 2)
    p_value = confidence if classes is None else min(2 * confidence, 2 * classes, 1.0)
    figures = mean_top(old.levels), mean_top(new.levels), len(old.levels), len(new.levels)
    return Exchangeability(p_value, distance, *figures, confidence, classes, moved, allowances)


class BatchResult(TypedDict):
    """`Exchangeability`, ready for JSON. Without a test, the message says why and the rest is None."""

    p_value: float | None
    distance: float | None
    calibration_top: float | None
    new_top: float | None
    calibration_examples: int | None
    new_examples: int | None
    confidence_p_value: float | None
    classes_p_value: float | None
    classes: list[NamedMove] | None
    differs: bool | None
    message: str


def difference(test: BatchResult) -> str:
    """What moved in a batch that differs, from its `batch_result`."""
    moved = test["classes_p_value"] is None or (test["confidence_p_value"] or 0) <= LEVEL / 2
    confidence = Moved(before=test["calibration_top"] or 0, after=test["new_top"] or 0)
    return moves_text(confidence if moved else None, test["classes"] or [])


def batch_result(fitted: Predictor, logits: Any, units: Any = None) -> BatchResult:
    """The test's figures, ready for JSON, with a message that gives the result or says why there is none."""
    try:
        test = exchangeability_test(replace(fitted, columns=None), logits, units=units)
    except InputError as error:
        nothing = dict.fromkeys(BatchResult.__annotations__)
        return cast(BatchResult, nothing | {"message": f"No exchangeability test. {error}"})
    figures = {name: value for name, value in test._asdict().items() if name in BatchResult.__annotations__}
    result = cast(BatchResult, figures | {"differs": test.differs, "message": ""})
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    if test.differs:
        message = (
            f"these examples differ from the calibration examples ({p}): {difference(result)}. "
            "The promise may not hold for them. The test uses no labels, so it can flag a shift that costs "
            f"no coverage.{caveats(fitted, test.calibration_examples)}"
        )
    else:
        tops = f"mean top probability {test.new_top:.1%}, against {test.calibration_top:.1%}"
        few = ", and will miss most in so small a batch" if test.new_examples < 50 else ""
        message = (
            f"no difference from the calibration examples found at {LEVEL:.0%} ({p}; {tops}). "
            f"The test uses no labels, so it can miss a shift that costs coverage{few}."
        )
    if test.classes_p_value is None:
        message += f" {ONE_WATCH}"
    return {**result, "message": f"Exchangeability test: {message}{test.allowances}"}
