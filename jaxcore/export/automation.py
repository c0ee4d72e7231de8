"""The data of Validity's risk–coverage curve."""

from typing import Any

import numpy as np
from scipy import special

from jaxcore.analysis.automation import risk_curve
from jaxcore.analysis.study import Study
from jaxcore.analysis.trial import Trial
from jaxcore.conformal import Automation
from jaxcore.data.tables.text import csv_text
from jaxcore.display import Table

LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2)


def rules_of(study: Study, trial: Trial) -> list[Automation]:
    """The rules that a reader may choose from: one for each limit, or else a saved predictor's own."""
    if not (usual := study.automation):
        return []
    rules = (study.fitting.rule_at(limit, trial.name) for limit in sorted({*LIMITS, usual.max_error}))
    return list(filter(None, rules)) or [usual]


def _log_doubt(log_odds: float) -> float | None:
    """log(1 − threshold), which tells thresholds near 1 apart; None where nothing is accepted."""
    return None if log_odds == np.inf else float(special.log_expit(-log_odds))


def _rule(trial: Trial, rule: Automation) -> dict[str, Any]:
    automated = trial.under(rule)
    return {
        "limit": rule.max_error,
        "delta": rule.delta,
        "logDoubts": list(map(_log_doubt, rule.log_odds)),
        **automated.overall,
        "values": automated.by_value,
        "classes": automated.told_classes,
        "lostClasses": automated.lost_classes[:1],
        "guards": automated.guard_steps(),
    }


def automation_shard(study: Study, trial: Trial) -> dict[str, Any]:
    _, share, error = risk_curve(study.test.cohort.everyone.sureness(), study.test.cohort.everyone.cases)
    return {"share": share, "error": error, "rules": [_rule(trial, rule) for rule in rules_of(study, trial)]}


def curve_csv(study: Study) -> bytes:
    log_odds, share, error = risk_curve(
        study.test.cohort.everyone.sureness(), study.test.cohort.everyone.cases
    )
    lowest = special.expit(log_odds.astype(float))
    rows = Table.of(lowest_probability=lowest, accepted=share, error=error, model=[study.model] * len(share))
    return csv_text(rows).encode()
