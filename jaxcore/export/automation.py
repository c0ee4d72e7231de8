"""The data of Validity's risk–coverage curve."""

from typing import Any

import numpy as np
from scipy import special

from jaxcore.analysis.automation import by_rule, by_value, fitted_rule, risk_curve
from jaxcore.analysis.study import Study
from jaxcore.data.tables.text import csv_text
from jaxcore.display import Table

LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2)


def limits(study: Study) -> list[float]:
    """The errors that a reader may choose from. One family of tests serves them all."""
    return sorted({*LIMITS, study.automation.max_error})


def _log_doubt(log_odds: float) -> float | None:
    """log(1 − threshold), which tells thresholds near 1 apart; None where nothing is accepted."""
    return None if log_odds == np.inf else float(special.log_expit(-log_odds))


def _rule(study: Study, limit: float) -> dict[str, Any]:
    rule = fitted_rule(study, limit)
    (whole,) = by_value(study, rule, np.zeros(len(study.parts.test), int))
    found = whole | by_rule(study, rule)._asdict() | {"limit": limit, "values": []}
    if study.columns:
        values, codes = next(iter(study.columns.values()))
        found["values"] = [row | {"value": values[row["code"]]} for row in by_value(study, rule, codes)]
    return found | {"logDoubts": list(map(_log_doubt, rule.log_odds))}


def automation_shard(study: Study) -> dict[str, Any]:
    _, share, error = risk_curve(study)
    rules = [_rule(study, limit) for limit in limits(study)]
    return {"share": share, "error": error, "delta": study.automation.delta, "rules": rules}


def curve_csv(study: Study) -> bytes:
    log_odds, share, error = risk_curve(study)
    lowest = special.expit(log_odds.astype(float))
    return csv_text(Table.of(lowest_probability=lowest, accepted=share, error=error)).encode()
