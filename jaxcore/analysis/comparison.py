"""Several models at several ε, on one shared split or on many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxcore.analysis.differences import METHOD_FIELDS, size_differences
from jaxcore.analysis.findings.checks import worst_first
from jaxcore.analysis.findings.finding import Finding, severity
from jaxcore.analysis.fitting import run_study, try_saved
from jaxcore.analysis.fixes.changes import changes, telling
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.analysis.options import Options
from jaxcore.analysis.results import Results
from jaxcore.analysis.study import Study
from jaxcore.conformal import Predictor, exact
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.errors import InputError, check_choice, checked_count
from jaxcore.reports.audits import Audits
from jaxcore.threads import Progress, map_ahead, quietly

MAX_RESPLITS = 2000
AVERAGED = (
    *("top1", "top5", "ece", "ece_scaled", "temperature", "lam"),
    *("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv", "size_difference"),
    *("macro_coverage", "common_coverage", "rare_coverage", "under_half", "imbalance"),
)
Studies = dict[str, list[Study]]  # by model, and then for each ε as they were given


def _resplit(earlier: Study, by_epsilon: list[Options]) -> list[Study]:
    model, run = earlier.model, earlier.run
    if by_epsilon[0].tuned_scores:
        return [run_study(model, run, one, [exact(one.epsilon)], earlier) for one in by_epsilon]
    # One pass serves every ε, unless λ depends on it.
    whole = run_study(model, run, by_epsilon[0], sorted(exact(one.epsilon) for one in by_epsilon), earlier)
    return [replace(whole, options=one) for one in by_epsilon]


def _rows(studies: Studies, judged: bool = True) -> Table:
    """A row for each ε, then method, then model, so that the rows to compare are neighbours."""
    rows = Table()
    for first, *others in zip(*studies.values(), strict=True):
        if not others and judged:
            rows += first.table()
            continue
        differences = size_differences([first, *others]) if judged else None
        for name in first.sets:
            baseline = first.sets[name].audit.mean_size[first.step]
            for place, study in enumerate([first, *others]):
                row = study.row(study.sets[name], study.step, judged)
                if others:
                    ends = differences[place][0][name][1:] if differences and place else ()
                    row["size_difference"] = float(row["mean_size"] - baseline) if place else None
                    row["difference_low"], row["difference_high"] = [
                        float(end[study.step]) for end in ends
                    ] or (None, None)
                rows.append(row)
    return rows


def _key(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["epsilon"], row["method"], row["model"]


def _averaged(splits: list[Table]) -> Table:
    keyed, rows = [{_key(row): row for row in split} for split in splits], Table()
    leads: dict[Any, Any] = {}
    for key, first in keyed[0].items():
        # Which predictor leads can change with the split, and with it the order of the rows.
        same = [split[key] for split in keyed]
        row = {field: first[field] for field in ("model", "method", "score", "predictor", "epsilon")}
        for field in filter(first.__contains__, AVERAGED):
            values = None if first[field] is None else [one[field] for one in same]
            row[field] = values and float(np.mean(values))
            row[f"{field}_sd"] = values and float(np.std(values, ddof=1))
        if "size_difference" in row:
            ends = np.quantile(values, [0.025, 0.975]).tolist() if values else (None, None)
            row["difference_low"], row["difference_high"] = ends
        lead = leads.setdefault((first["epsilon"], first["model"]), key)
        larger = [split[key]["mean_size"] - split[lead]["mean_size"] for split in keyed]
        figures = np.mean(larger), *np.quantile(larger, [0.025, 0.975]), np.std(larger, ddof=1)
        for field, value in zip((*METHOD_FIELDS, "method_difference_sd"), figures, strict=True):
            row[field] = None if first["method_difference"] is None else float(value)
        rows.append(row)
    return rows


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Results):
    """Studies of several models, at several ε, or on several splits."""

    studies: Studies  # of the first split
    splits: list[Table]  # every figure on each split
    seeds: list[int]  # each gives its split again

    @property
    def _all(self) -> list[Study]:
        return [study for studies in self.studies.values() for study in studies]

    def _named(self, study: Study, text: str) -> str:
        """A text, after what tells its study from the others."""
        parts = [study.model] if len(self.studies) > 1 else []
        if len(self.studies[study.model]) > 1:
            parts.append(f"ε = {study.options.epsilon}")
        return f"{', '.join(parts)}: {text}" if parts else text

    @property
    def findings(self) -> list[Finding]:
        """The findings of every model at every ε on the first split, the worst first."""
        return worst_first(
            one._replace(
                text=self._named(study, one.text), headline=one.headline and self._named(study, one.headline)
            )
            for study in self._all
            for one in study.findings
        )

    @property
    def headline(self) -> str:
        """The headline of the model and ε that have the worst finding."""
        worst = min(
            self._all,
            key=lambda study: min([severity(one.level) for one in study.findings] + [severity("note")]),
        )
        return self._named(worst, worst.headline)

    def _first_study(self, model: str) -> Study:
        check_choice("model", model, self.studies)
        return self.studies[model][0]

    def changes(self, before: str | None = None, after: str | None = None) -> Table:
        """The examples that a model fixes and breaks, overall and in each subgroup, slice and class.

        Args:
            before: The earlier model's name, by default the first.
            after: The later model's name, by default the last.
        """
        if len(names := list(self.studies)) < 2:
            raise InputError("Changes are between two models, and there is only one.")
        earlier, later = self._first_study(before or names[0]), self._first_study(after or names[-1])
        return changes(earlier.review, later.review, len(names) - 1)

    def slices(self, model: str | None = None) -> Table:
        """The weak slices of a `model`, by default the last, at the first ε."""
        return self._first_study(model or list(self.studies)[-1]).slices()

    def confusions(self, model: str | None = None) -> Table:
        """The classes that a `model`, by default the last, takes for each other."""
        return self._first_study(model or list(self.studies)[-1]).confusions()

    def suspects(self) -> Table:
        """Labels to check, the most suspect first, by all the models' mean probabilities."""
        reviews = [first.review for first, *_ in self.studies.values()]
        return Suspects.of([(one.whole, one.temperature) for one in reviews]).table(reviews[0].whole)

    @cached_property
    def _changes(self) -> Table:
        first, *later = self.studies
        return Table(
            {"model": name, "against": first} | row
            for name in later
            for row in telling(self.changes(first, name))
        )

    def table(self) -> Table:
        """A row for each ε, method and model. With re-splits, means, and their deviations as `FIGURE_sd`."""
        return _averaged(self.splits) if self.splits[1:] else self.splits[0]

    def audits(self) -> Audits:
        """All that the formats read."""
        first = (
            self._all[0]
            .audits()
            ._replace(
                summaries=[study.summary for study in self._all],
                methods=self.splits[0],
                changes=self._changes,
            )
        )
        if not self.splits[1:]:
            return first
        return first._replace(
            splits=len(self.splits), resplits={"seeds": self.seeds, "methods": self.table()}
        )


def check_resplits(count: int | None, own_test: bool) -> None:
    if count is not None:
        checked_count("resplits", count, 2, MAX_RESPLITS)
        if own_test:
            raise InputError(
                "Re-splits would mix your own test set with the calibration examples, and hide any shift "
                "between them. Leave out the re-splits, or give all the examples as one source."
            )


def compare(
    runs: dict[str, Run],
    options: Options,
    epsilons: Sequence[Any] = (),
    resplits: int | None = None,
    progress: Progress = quietly,
    saved: Predictor | None = None,
) -> Comparison:
    """Audit matched runs, or a `saved` predictor on one. Each re-split fits everything anew."""
    check_resplits(resplits, next(iter(runs.values())).is_test is not None)
    distinct = {exact(one): one for one in epsilons or [options.epsilon]}
    by_epsilon = [replace(options, epsilon=one) for one in distinct.values()]

    def study(model: str, one: Options) -> Study:
        given = model, runs[model], one, [exact(one.epsilon)]
        return try_saved(*given, saved) if saved else run_study(*given)

    def again(seed: int) -> Table:
        seeded = [replace(one, seed=seed) for one in by_epsilon]
        return _rows({model: _resplit(found[0], seeded) for model, found in studies.items()}, judged=False)

    studies = {model: [study(model, one) for one in by_epsilon] for model in runs}
    seeds = np.random.default_rng(options.seed).integers(2**32, size=(resplits or 1) - 1).tolist()
    others = progress(map_ahead(again, seeds, 2, workers=2), len(seeds), "Re-splitting") if seeds else ()
    return Comparison(studies, [_rows(studies), *others], [options.seed, *seeds])
