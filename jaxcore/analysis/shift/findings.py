"""Each shifted set's audit, and what can be said of it without labels."""

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import draw_names
from jaxcore.analysis.verdicts import method_verdicts
from jaxcore.conformal import Outcomes, Predictor, audit_cases, model_outcomes
from jaxcore.data.shifted import CLEAN, Shifted
from jaxcore.display import Table
from jaxcore.errors import InputError
from jaxcore.shift import exchangeability_test

if TYPE_CHECKING:
    from jaxcore.analysis.study import Study


def check_shift_options(options: Options) -> None:
    if options.unit:
        raise InputError(
            f"Shifted sets cannot be audited by {options.unit}: the test, the monitor and the repairs count "
            "examples one by one, and have no guarantee for related ones. Audit a labelled set with --test."
        )
    if options.within:
        raise InputError(
            f"Shifted sets cannot be audited within each {options.within}, as they are read without further "
            f"columns. Audit a labelled set that has its {options.within} with --test."
        )


def with_clean(study: "Study") -> list[Shifted]:
    """The test part as it is, and then the run's shifted sets. Corrupted images keep their draws."""
    check_shift_options(study.options)
    test, keys = study.run.take(study.parts.test.tolist()), draw_names(study.run, study.parts)
    keys = keys and [keys[row] for row in study.parts.test]
    columns = {name: getattr(test, name) for name in ("logits", "labels", "images", "digests")}
    names = study.run.row_names
    clean = Shifted(name=CLEAN, names=[names[row] for row in study.parts.test], keys=keys, **columns)
    return [clean] + [
        replace(clean, name=one.name, logits=one.logits, corruption=one.corruption) if one.corruption else one
        for one in study.run.shifted
    ]


def outcomes_on(one: Shifted, fitted: Predictor | None, epsilons: list[Fraction]) -> Outcomes:
    """Of a predictor's sets, or the model's own. Without labels, only the sizes mean anything."""
    labels = np.zeros(len(one.logits), np.int32) if one.labels is None else one.labels
    if fitted is None:
        return model_outcomes(one.logits, labels, epsilons)
    return fitted.outcomes(one.logits, labels, epsilons, names=one.keys)


def curves(one: Shifted, outcomes: Outcomes) -> dict[str, Any]:
    """An entry for each ε."""
    return {
        "coverage": None if one.labels is None else outcomes.covered.mean(axis=0),
        "mean_size": outcomes.sizes.mean(axis=0),
        "empty": (outcomes.sizes == 0).mean(axis=0),
    }


def judged(one: Shifted, fitted: Predictor, outcomes: Outcomes, epsilons: list[Fraction]) -> dict[str, Any]:
    """At each ε, the coverage that chance allows these labels, and whether the promise holds."""
    if one.labels is None:
        return dict.fromkeys(("coverage_low", "coverage_high", "answer"))
    chance = fitted.chance(one.labels, epsilons)
    rates = fitted.method.target.by_class(epsilons, len(fitted.classes))
    audit = audit_cases(outcomes, fitted.cases(one.labels, len(one.labels)), epsilons, rates)
    answers = [verdict.answer.value for verdict in method_verdicts(fitted, audit, chance, epsilons)]
    return {"coverage_low": 1 - chance.high, "coverage_high": 1 - chance.low, "answer": answers}


def outline(one: Shifted, fitted: Predictor) -> dict[str, Any]:
    """What does not depend on the method."""
    test = exchangeability_test(fitted, one.logits)
    return {
        "name": one.name,
        "severity": one.corruption and one.corruption.severity,
        "title": one.title,
        "examples": len(one.logits),
        "top1": None if one.labels is None else float(np.mean(one.logits.argmax(axis=1) == one.labels)),
        "mean_top_probability": test.new_top,
        "p_value": test.p_value,
        "differs": test.differs,
    }


def shift_table(study: "Study", name: str) -> Table:
    """A row for the test part and one for each shifted set, under one method."""
    fitted, epsilons, rows = study.panel.fitted[name], [study.epsilons[study.step]], Table()
    for one in with_clean(study) if study.run.shifted else ():
        outcomes = outcomes_on(one, fitted, epsilons)
        figures = curves(one, outcomes) | judged(one, fitted, outcomes, epsilons)
        figures["model_coverage"] = curves(one, outcomes_on(one, None, epsilons))["coverage"]
        plain = {
            key: None if values is None else np.asarray(values).item() for key, values in figures.items()
        }
        rows.append(outline(one, fitted) | plain)
    return rows
