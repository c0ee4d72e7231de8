"""How much of the test part could go without review, and how much of that would be wrong."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.calibration.bins import binomial_interval
from jaxcore.conformal import Automation, fit_automation, tally

if TYPE_CHECKING:
    from jaxcore.analysis.study import Study

# Unless the options say otherwise.
MAX_ERROR, DELTA = 0.05, 0.05
CURVE_POINTS = 400


class Taken(NamedTuple):
    """What a rule accepts. Units weigh equally."""

    share: float
    error: float | None  # among the accepted, if there are any


class RiskCurve(NamedTuple):
    """Accepting ever more of the test part, the surest first. Tied examples enter together."""

    log_odds: Float[np.ndarray, " points"]  # of the lowest top probability that is accepted
    share: Float[np.ndarray, " points"]
    error: Float[np.ndarray, " points"]


def fitted_rule(study: "Study", max_error: float | None = None) -> Automation:
    """From the calibration part alone."""
    rows, options, panel = study.parts.calibration, study.options, study.panel
    wrong = study.run.logits.argmax(axis=1)[rows] != study.run.labels[rows]
    known = panel.log_odds[rows], wrong, panel.cases.take(rows), study.run.logits.shape[1], panel.strata
    return fit_automation(*known, max_error or options.max_error or MAX_ERROR, options.delta or DELTA)


def share_of(chosen: Bool[np.ndarray, " n"], weights: Any) -> float:
    return float(
        np.count_nonzero(chosen) / len(chosen) if weights is None else np.average(chosen, weights=weights)
    )


def _taken(accepted: Bool[np.ndarray, " n"], wrong: Bool[np.ndarray, " n"], weights: Any) -> Taken:
    share, both = share_of(accepted, weights), share_of(accepted & wrong, weights)
    return Taken(share, both / share if share else None)


def _accepted(study: "Study", rule: Automation) -> Bool[np.ndarray, " test"]:
    return rule.accepts_at(study.panel.log_odds[study.parts.test], study.cases.strata)


def by_rule(study: "Study", rule: Automation) -> Taken:
    return _taken(_accepted(study, rule), study.true_ranks > 1, study.cases.weights())


def by_singletons(study: "Study", name: str, steps: list[int]) -> list[Taken]:
    """The tempting rule, which has no guarantee: take each set of one label."""
    sets, weights = map(study.results[name].outcomes.at, steps), study.cases.weights()
    return [_taken(sizes == 1, ~covered, weights) for sizes, covered in sets]


def by_value(study: "Study", rule: Automation, codes: np.ndarray) -> list[dict[str, Any]]:
    """The rule's figures for each of the `codes` that occur, and whether luck can explain its errors."""
    accepted = _accepted(study, rule)
    both = np.column_stack([accepted, accepted & (study.true_ranks > 1)])
    tested, counts = tally(both, study.cases, codes, int(codes.max()) + 1)
    taken, wrong = np.rint(counts).astype(int).T
    # One-sided, and at 5% over all the values.
    least, _ = binomial_interval(wrong, taken, 1 - 0.1 / np.count_nonzero(tested))
    return [
        {
            "code": code,
            "share": counts[code, 0] / tested[code],
            "error": counts[code, 1] / counts[code, 0] if counts[code, 0] else None,
            "exceeded": bool(least[code] > rule.max_error),
        }
        for code in np.flatnonzero(tested).tolist()
    ]


def risk_curve(study: "Study") -> RiskCurve:
    log_odds, weights = study.panel.log_odds[study.parts.test], study.cases.weights()
    order = np.argsort(-log_odds, kind="stable")
    weights = np.ones(len(order)) if weights is None else weights[order]
    accepted, wrong = weights.cumsum(), (weights * (study.true_ranks[order] > 1)).cumsum()
    ends = np.flatnonzero(np.append(log_odds[order][1:] != log_odds[order][:-1], True))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, CURVE_POINTS).round().astype(int))]
    return RiskCurve(log_odds[order][ends], accepted[ends] / accepted[-1], wrong[ends] / accepted[ends])


def automated(study: "Study") -> dict[str, Any]:
    """Both rules at the study's own settings, as plain values."""
    rule = study.automation
    figures = *by_rule(study, rule), *by_singletons(study, study.lead, [study.step])[0]
    named = zip(("accepted", "error", "singletons", "singleton_error"), figures, strict=True)
    return {"max_error": rule.max_error, "delta": rule.delta, "threshold": rule.threshold, **dict(named)}
