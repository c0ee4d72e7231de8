"""What can be said of a batch of new examples without their labels."""

from typing import Any

from jaxcore.analysis.study import Study
from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.shift import exchangeability_test
from jaxcore.shift.exchangeability import LEVEL, Exchangeability
from jaxcore.shift.levels import pooled, related


def _words(test: Exchangeability) -> str:
    """The result, with what it does not show."""
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    tops = f"mean top probability {test.new_top:.1%}, against {test.calibration_top:.1%}"
    if test.differs:
        return (
            f"Exchangeability test: these examples differ from the calibration examples ({p}; {tops}). "
            "The promise may not hold for them. The test uses no labels, "
            "so it can flag a shift that costs no coverage."
        )
    few = ", and will miss most in so small a batch" * (test.new_examples < 50)
    return (
        f"Exchangeability test: no difference from the calibration examples found at {LEVEL:.0%} "
        f"({p}; {tops}). The test uses no labels, so it can miss a shift that costs coverage{few}."
    )


def _untested(reason: object) -> dict[str, Any]:
    figures = dict.fromkeys((*Exchangeability._fields, "differs"))
    return figures | {"message": f"No exchangeability test. {reason}"}


def try_test(fitted: Predictor, logits: Any, unit: str | None = None) -> dict[str, Any]:
    """The test's figures and words, ready for JSON; or why there is no test. `unit` is that of the batch."""
    if unit:
        return _untested(related(unit))
    try:
        test = exchangeability_test(fitted, logits)
    except InputError as error:
        return _untested(error)
    return test._asdict() | {"differs": test.differs, "message": _words(test) + pooled(fitted) * test.differs}


def batch_summary(fitted: Predictor, logits: Any, sizes: list[int]) -> dict[str, Any]:
    return {
        "examples": len(sizes),
        "mean_size": sum(sizes) / len(sizes),
        "empty": sizes.count(0) / len(sizes),
        "singletons": sizes.count(1) / len(sizes),
        "exchangeability": try_test(fitted, logits),
    }


def given_test_fields(study: Study) -> dict[str, Any]:
    """A test set that was split off at random is exchangeable, so only the user's own is tested."""
    if study.run.is_test is None:
        return {}
    return {"exchangeability": try_test(study.panel.fitted[study.lead], study.run.logits[study.parts.test])}


def shift_fields(study: Study) -> dict[str, Any]:
    return given_test_fields(study) | ({"shifted": study.shift_table()} if study.run.shifted else {})
