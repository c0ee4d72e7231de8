"""The audit of a predictor as it was saved, on a labelled batch that it has never seen."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcore.analysis import advice
from jaxcore.analysis.matching import in_class_order
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import audited_columns, sample, told_apart
from jaxcore.analysis.study import Result
from jaxcore.analysis.subgroups import subgroups
from jaxcore.analysis.summary import Trial
from jaxcore.analysis.verdicts import class_verdicts, method_verdicts
from jaxcore.blocks import map_blocks
from jaxcore.calibration.report import measure
from jaxcore.conformal import Nested, Predictor, audit_cases, exact, true_ranks
from jaxcore.data.classes import Classes
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.errors import InputError, TooFewExamples, first_few


def suited(run: Run, fitted: Predictor, batch: str) -> Run:
    """With the predictor's own classes, in its order."""
    if run.recipe and fitted.recipe and run.recipe.key != fitted.recipe.key:
        raise InputError(f"{batch} holds the logits of another model or preprocessing than the predictor's.")
    if fitted.columns and run.logits.shape[1] > max(len(fitted.columns), *fitted.columns):
        places = {column: place for place, column in enumerate(fitted.columns)}
        if others := [run.classes.titles[y] for y in np.unique(run.labels) if y not in places]:
            raise InputError(f"{batch} has classes that the predictor left out: {first_few(others, 3)}.")
        labels, columns = np.array([places[y] for y in run.labels]), list(fitted.columns)
        run = replace(run, logits=run.logits[:, columns], labels=labels, classes=run.classes.subset(columns))
    return in_class_order(run, batch, Classes(list(fitted.classes)), "the predictor")


def try_saved(fitted: Predictor, run: Run, epsilons: Sequence[Any], options: Options) -> Trial:
    """Every example of a `suited` run tests, and gets the very set that `predict` would give it.

    The batch's columns have the names that calibration's had, unless `options` give others.
    """
    steps, method = sorted({exact(one) for one in epsilons}), fitted.method
    names, fitted = told_apart(run.digests) if run.digests else run.names, replace(fitted, columns=None)
    within, unit = options.within or method.within, options.unit or method.unit
    groups, units = (run.column(name) if name else None for name in (within, unit))
    with warnings.catch_warnings(record=True, action="always") as caught:
        outcomes = fitted.outcomes(run.logits, run.labels, steps, names=names, groups=groups)
        cases = fitted.cases(run.labels, len(run.labels), groups, units, names)
    rates = method.target.by_class(steps, len(fitted.classes))
    audit, chance = audit_cases(outcomes, cases, steps, rates), fitted.law(steps).chance(cases, rates)
    columns = audited_columns(run, replace(options, within=within))
    columns = {method.within if name == within else name: one for name, one in columns.items()}
    looks = subgroups(fitted, np.asarray(outcomes.covered), cases, columns, steps) if columns else None
    numbers, firsts = np.unique(fitted.groups.of_class, return_index=True)
    sizes = np.atleast_2d(fitted.group_sizes)[:, firsts]
    unseen = dict.fromkeys(str(one.message) for one in caught if one.category is TooFewExamples)
    return Trial(
        run=run,
        test=np.arange(len(run.labels)),
        cases=cases,
        fitted=fitted,
        epsilons=steps,
        result=Result(Nested.of(outcomes), audit, chance),
        verdicts=method_verdicts(fitted, audit, chance, steps, True, cases, looks),
        readings=class_verdicts(fitted, audit, steps, cases),
        subgroups=looks,
        true_ranks=map_blocks(true_ranks, run.logits, run.labels),
        calibrated=int((sizes[:, 0] if numbers[0] < 0 else sizes).sum()),
        warnings=[*unseen, *advice.suspicious(run.logits, run.labels)],
    )


def saved_table(trial: Trial, model: str, num_bins: int) -> Table:
    """A row for each ε, with the fields of a comparison's."""
    (_, audit, chance), fitted = trial.result, trial.fitted
    assert chance is not None
    about = {
        "model": model,
        "method": fitted.method.title,
        "score": fitted.scoring.score,
        "predictor": fitted.predictor,
    }
    of_model = {
        "top1": float(np.mean(trial.true_ranks == 1)),
        "top5": float(np.mean(trial.true_ranks <= 5)),
        "ece": measure(sample(trial.run, trial.test), 1.0, num_bins).readings["top-label"].ece,
    }
    by_chance = Table.of(
        expected_error=chance.error,
        error_low=chance.low,
        error_high=chance.high,
        covgap_by_chance=chance.covgap,
    )
    return Table(
        about | figures | allowed | of_model | {"verdict": str(verdict.answer)}
        for figures, allowed, verdict in zip(audit.table(), by_chance, trial.verdicts, strict=True)
    )
