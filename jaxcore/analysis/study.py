"""The audit of every method on one dataset."""

import logging
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis import advice
from jaxcore.analysis.methods import Block, Method, fit_methods, map_tests, slabs
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts, sample
from jaxcore.calibration.report import Report, before_and_after
from jaxcore.calibration.temperature import fit_sample
from jaxcore.conformal.audit import Audit, audit_outcomes
from jaxcore.conformal.blocks import join_rows
from jaxcore.conformal.catalogue import PREDICTORS, SCORES
from jaxcore.conformal.chance import Chance, class_tails
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.model_set import model_outcomes, true_ranks
from jaxcore.conformal.outcomes import Outcomes, outcomes_of
from jaxcore.data.run import Run

log = logging.getLogger(__name__)
# How unlikely a class's errors must be: alone, and among all classes (Bonferroni).
CLASS_LEVEL, FAMILY_LEVEL = 0.025, 0.05
MODEL_SETS = {"model": "Model’s set", "scaled": "Model’s set, scaled"}


class Result(NamedTuple):
    outcomes: Outcomes
    audit: Audit
    chance: Chance | None  # the model's own sets promise nothing


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Run
    options: Options
    parts: Parts
    epsilons: list[Fraction]
    methods: dict[str, Method]  # the first leads
    results: dict[str, Result]  # of the methods, and of `MODEL_SETS`
    calibration: Report
    true_ranks: Int[np.ndarray, " test"]
    warnings: list[str]

    @property
    def lead(self) -> str:
        return next(iter(self.methods))

    @property
    def step(self) -> int:
        """The place of the chosen ε among `epsilons`."""
        return self.epsilons.index(exact(self.options.epsilon))

    @property
    def class_counts(self) -> Int[np.ndarray, " k"]:
        return _class_counts(self.dataset, self.parts)

    def title(self, name: str) -> str:
        score, _, predictor = name.partition(".")
        return MODEL_SETS.get(name) or f"{SCORES[score].title}, {PREDICTORS[predictor].lower()}"

    def verdicts(self, name: str) -> Int[np.ndarray, "k e"]:
        """Each class's coverage: 0 within chance, 1 low for one class, 2 low even among this many."""
        fitted, audit = self.methods[name].fitted, self.results[name].audit
        cutoffs = np.asarray(fitted.cutoffs(self.epsilons))
        tails = class_tails(np.asarray(fitted.group_sizes), audit.class_tested, cutoffs, audit.class_covered)
        return np.where(tails * np.count_nonzero(audit.class_tested) < FAMILY_LEVEL, 2, tails < CLASS_LEVEL)

    def figures(self, name: str, step: int) -> dict[str, Any]:
        """One method's audit at one ε, as plain values."""
        _, audit, chance = self.results[name]
        score, _, predictor = name.partition(".")
        fields = ("epsilon", "coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")
        measured = {field: float(getattr(audit, field)[step]) for field in fields}
        expected = (chance.error, chance.low, chance.high, chance.covgap) if chance else (None,) * 4
        by_chance = ("expected_error", "error_low", "error_high", "covgap_by_chance")
        allowed = {
            key: None if values is None else float(values[step])
            for key, values in zip(by_chance, expected, strict=True)
        }
        return {"score": score, "predictor": predictor or None, **measured, **allowed}

    def summary(self, steps: list[int]) -> dict[str, Any]:
        """The data's outline and every method's figures at these places of the grid, ready for JSON."""
        tested = self.results[self.lead].audit.class_tested
        return {
            "calibration_examples": len(self.parts.calibration),
            "test_examples": len(self.parts.test),
            "top1": float(np.mean(self.true_ranks == 1)),
            "top5": float(np.mean(self.true_ranks <= 5)),
            "temperature": self.calibration.fit.temperature,
            "warnings": self.warnings,
            "methods": [self.figures(name, step) for name in self.results for step in steps],
            "classes": [
                {"name": title, "calibration": n, "test": m, "smallest_epsilon": 1 / (n + 1)}
                for title, n, m in zip(
                    self.dataset.classes.titles, self.class_counts.tolist(), tested.tolist(), strict=True
                )
            ],
        }


def _class_counts(dataset: Run, parts: Parts) -> Int[np.ndarray, " k"]:
    return np.bincount(dataset.labels[parts.calibration], minlength=dataset.logits.shape[1])


def calibrate(dataset: Run, parts: Parts, options: Options) -> Report:
    """The temperature is fitted on the calibration part, and judged on the test part."""
    return before_and_after(
        sample(dataset, parts.calibration), sample(dataset, parts.test), options.num_bins, options.seed
    )


def _conformal_outcomes(
    dataset: Run, parts: Parts, methods: dict[str, Method], epsilons: list[Fraction], never_empty: bool
) -> dict[str, Outcomes]:
    cutoffs = {name: method.fitted.cutoffs(epsilons) for name, method in methods.items()}

    def outcomes(block: Block) -> dict[str, Outcomes]:
        found, logits = {}, block.logits if never_empty else None
        for name, (fitted, *_) in methods.items():
            keys, tau = block.keys[fitted.scoring.score], block.tau if fitted.smoothed else None
            found[name] = outcomes_of(fitted.groups, cutoffs[name], keys, block.labels, tau, logits)
        return found

    blocks = list(map_tests(outcomes, dataset, parts.test, methods))
    return {name: join_rows([block.pop(name) for block in blocks]) for name in methods}


def run_study(dataset: Run, parts: Parts, options: Options, epsilons: list[Fraction]) -> Study:
    """Fit every method, and audit each on the test part at `epsilons`."""
    classes = dataset.logits.shape[1]
    counts, labels = _class_counts(dataset, parts), dataset.labels[parts.test]
    small, odd = (
        advice.too_small(counts, dataset.classes.titles, options),
        advice.suspicious(dataset.logits, dataset.labels),
    )
    for warning in filter(None, ["\n".join(small), *odd]):
        log.warning("%s", warning)
    temperature = options.temperature
    if temperature == "fit":
        fit = fit_sample(sample(dataset, parts.tuning))
        log.info(
            "Conformal scores use T = %.4f, from %d examples. %s",
            fit.temperature,
            len(parts.tuning),
            fit.message,
        )
        temperature = fit.temperature
    predictors = list(
        dict.fromkeys([advice.lead_predictor(counts, options), *(options.predictors or PREDICTORS)])
    )
    methods = fit_methods(dataset, parts, predictors, float(temperature), options)
    outcomes = _conformal_outcomes(dataset, parts, methods, epsilons, options.never_empty)
    report = calibrate(dataset, parts, options)
    runs = list(slabs(dataset, parts.test))
    for name, scale in zip(MODEL_SETS, (1.0, report.fit.temperature), strict=True):
        outcomes[name] = join_rows(
            [model_outcomes(dataset.logits[run], dataset.labels[run], epsilons, scale) for run in runs]
        )
    # Chance depends on the groups alone, which most methods share.
    by_grouping = {method.grouping: method.fitted for method in methods.values()}
    shared = {grouping: fitted.chance(labels, epsilons) for grouping, fitted in by_grouping.items()}
    chances = {name: shared[method.grouping] for name, method in methods.items()}
    results = {
        name: Result(found, audit_outcomes(found, labels, classes, epsilons), chances.get(name))
        for name, found in outcomes.items()
    }
    ranks = np.concatenate([true_ranks(dataset.logits[run], dataset.labels[run]) for run in runs])
    return Study(dataset, options, parts, epsilons, methods, results, report, ranks, small[:1] + odd)
