"""Several models at several ε, on one shared split or on many."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.findings.kinds import worst_first
from jaxcore.analysis.fixes.changes import changes, telling
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.analysis.metrics import metric_names
from jaxcore.analysis.options import Options
from jaxcore.analysis.results import Results
from jaxcore.analysis.study import Study, run_study
from jaxcore.conformal import exact
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.errors import InputError, check_choice
from jaxcore.findings import Finding
from jaxcore.reports.audits import MANY_MODELS, Audits, Resplits
from jaxcore.reports.fields import ChangeRow, ConfusionRow, MethodRow, SliceRow, SuspectRow
from jaxcore.settings.table import Limits
from jaxcore.threads import Progress, map_ahead, quietly

AVERAGED = (
    *("top1", "top5", "ece", "ece_scaled", "temperature", "lam"),
    *("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv", "size_difference"),
    *("macro_coverage", "common_coverage", "rare_coverage", "under_half", "imbalance"),
)
Studies = dict[str, list[Study]]  # by model, and then for each ε as they were given


def _resplit(earlier: Study, by_epsilon: list[Options]) -> list[Study]:
    """Study an `earlier` study's run again, once for each of the options, which have another seed."""
    again = partial(run_study, earlier.model, earlier.run, earlier=earlier)
    if by_epsilon[0].tuned_scores:
        return [again(options, [exact(options.epsilon)]) for options in by_epsilon]
    # One pass serves every ε, unless λ depends on it.
    study = again(by_epsilon[0], sorted(exact(options.epsilon) for options in by_epsilon))
    return [replace(study, options=options) for options in by_epsilon]


def _rows_of_rivals(rivals: Sequence[Study], judged: bool) -> Iterator[MethodRow]:
    """A row for each method and model at one ε, with each later model's set size against the first's."""
    first = rivals[0]
    differences = size_differences([study.test for study in rivals]) if judged else None
    for name, sets in first.sets.items():
        baseline = sets.audit.mean_size[first.step]
        for place, study in enumerate(rivals):
            row = study.row(study.sets[name], study.step, judged)
            row["size_difference"] = float(row["mean_size"] - baseline) if place else None
            row["difference_low"] = row["difference_high"] = None
            if differences and place:
                _, row["difference_low"], row["difference_high"] = differences[place][0][name].at(study.step)
            yield row


def _rows(studies: Studies, judged: bool = True) -> Table[MethodRow]:
    """A row for each ε, then method, then model, so that the rows to compare are neighbours."""
    rows: Table[MethodRow] = Table()
    for first, *others in zip(*studies.values(), strict=True):
        if others:
            rows += _rows_of_rivals([first, *others], judged)
        else:
            rows += (first.row(sets, first.step, judged) for sets in first.sets.values())
    return rows


def _mean_row(rows: list[Any], lead_rows: list[Any]) -> dict[str, Any]:
    """Average one method's `rows` over the splits. `lead_rows` are those of the leading method."""
    first = rows[0]
    mean = {field: first[field] for field in ("model", "method", "score", "predictor", "epsilon")}
    for field in filter(first.__contains__, AVERAGED):
        values = None if first[field] is None else [row[field] for row in rows]
        mean[field] = values and float(np.mean(values))
        mean[f"{field}_sd"] = values and float(np.std(values, ddof=1))
    if "size_difference" in first:
        differences = [row["size_difference"] for row in rows]
        ends = (None, None) if None in differences else np.quantile(differences, [0.025, 0.975]).tolist()
        mean["difference_low"], mean["difference_high"] = ends
    larger = [row["mean_size"] - lead["mean_size"] for row, lead in zip(rows, lead_rows, strict=True)]
    figures = np.mean(larger), *np.quantile(larger, [0.025, 0.975]), np.std(larger, ddof=1)
    for suffix, value in zip(("", "_low", "_high", "_sd"), figures, strict=True):
        mean[f"method_difference{suffix}"] = None if first["method_difference"] is None else float(value)
    return mean


def _averaged(splits: list[Table[MethodRow]]) -> Table[Any]:
    """A row for each method: each figure's mean over the splits, and its deviation as FIGURE_sd."""
    # Which predictor leads can change with the split, and with it the order of the rows.
    by_method = defaultdict(list)
    for row in chain(*splits):
        by_method[row["epsilon"], row["model"], row["method"]].append(row)
    leads: dict[tuple[float, str], list[MethodRow]] = {}  # the first method of each ε and model
    return Table(_mean_row(rows, leads.setdefault(key[:2], rows)) for key, rows in by_method.items())


def suspects_of(studies: Sequence[Study]) -> Suspects:
    """The labels to check, by the mean probabilities of several models on the same examples."""
    return Suspects.of([(study.run, study.fitting.best_temperature) for study in studies])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Results):
    """Studies of several models, at several ε, or on several splits."""

    studies: Studies  # of the first split
    splits: list[Table[MethodRow]]  # every figure on each split
    seeds: list[int]  # each gives its split again

    @property
    def _all(self) -> list[Study]:
        return [study for studies in self.studies.values() for study in studies]

    def _name_of(self, study: Study) -> str:
        """The model, the ε or both: whichever tells a study from the others."""
        names = [study.model] if len(self.studies) > 1 else []
        if len(self.studies[study.model]) > 1:
            names.append(f"ε = {study.options.epsilon}")
        return ", ".join(names)

    @property
    def findings(self) -> list[Finding]:
        """The findings of every model at every ε on the first split, the worst first."""
        return worst_first(
            replace(finding, audit=self._name_of(study)) for study in self._all for finding in study.findings
        )

    @property
    def headline(self) -> str:
        """The headline of the model and ε that fare worst; among equals, the last model's."""
        worst = min(reversed(self._all), key=lambda study: study.answer.colour.rank)
        return ": ".join(filter(None, [self._name_of(worst), worst.headline]))

    @property
    def limits(self) -> Limits:
        return self._all[0].limits

    def held_to(self, limits: Limits) -> "Comparison":
        studies = {model: [study.held_to(limits) for study in each] for model, each in self.studies.items()}
        return replace(self, studies=studies)

    def metrics(self) -> dict[str, float]:
        """Each study's `metrics`, with its model, its ε or both in front, as in "old/top1"."""
        prefixes = metric_names([self._name_of(study).replace("ε = ", "epsilon ") for study in self._all])
        return {
            f"{prefix}/{name}" if prefix else name: value
            for prefix, study in zip(prefixes, self._all, strict=True)
            for name, value in study.metrics().items()
        }

    def _first_study(self, model: str) -> Study:
        check_choice("model", model, self.studies)
        return self.studies[model][0]

    def changes(self, before: str | None = None, after: str | None = None) -> Table[ChangeRow]:
        """The examples that a model fixes and breaks, overall and in each subgroup, slice and class.

        Args:
            before: The earlier model's name, by default the first.
            after: The later model's name, by default the last.
        """
        if len(names := list(self.studies)) < 2:
            raise InputError("Changes are between two models, and there is only one.")
        earlier = self._first_study(before or names[0])
        later = self._first_study(after or names[-1])
        return changes(earlier.population, later.population, len(names) - 1)

    def slices(self, model: str | None = None) -> Table[SliceRow]:
        """The weak slices of a `model`, by default the last, at the first ε."""
        return self._first_study(model or list(self.studies)[-1]).slices()

    def confusions(self, model: str | None = None) -> Table[ConfusionRow]:
        """The classes that a `model`, by default the last, takes for each other."""
        return self._first_study(model or list(self.studies)[-1]).confusions()

    def suspects(self) -> Table[SuspectRow]:
        """Labels to check, the most suspect first, by all the models' mean probabilities."""
        studies = [first for first, *_ in self.studies.values()]
        return suspects_of(studies).table(studies[0].run)

    def table(self) -> Table[Any]:
        """A row for each ε, method and model. With re-splits, means, and their deviations as `FIGURE_sd`."""
        return _averaged(self.splits) if self.splits[1:] else self.splits[0]

    def audits(self) -> Audits:
        """All that the formats read."""
        audits = self._all[0].audits()
        if self.splits[1:]:
            audits = audits._replace(splits=len(self.splits), resplits=Resplits(self.seeds, self.table()))
        return audits._replace(
            summaries=[study.summary for study in self._all],
            findings=[study.findings for study in self._all],
            methods=self.splits[0],
            headlines=[study.answer for study in self._all],
            changes=[change for first, *_ in self.studies.values() for change in first.changes],
        )


def in_training_order(names: Sequence[str]) -> tuple[list[str], str]:
    """Put names that differ only in a number in its order, and say which the others are compared with.

    That is the first that was given, unless a shell seems to have listed them. Two stay as they are.

    >>> in_training_order(["epoch10", "epoch15", "epoch5"]), in_training_order(["v10", "v9"])
    ((['epoch5', 'epoch10', 'epoch15'], 'epoch5'), (['v10', 'v9'], 'v10'))
    """
    pieces = {name: re.split(r"(\d+(?:\.\d+)?)", name) for name in names}
    is_listed = list(names) == sorted(names)
    one_pattern = len({tuple(parts[::2]) for parts in pieces.values()}) == 1
    if not one_pattern or len(names) < (3 if is_listed else MANY_MODELS):
        return list(names), names[0]
    ordered = sorted(names, key=lambda name: list(map(float, pieces[name][1::2])))
    return ordered, ordered[0] if is_listed else names[0]


def with_changes(study: Study, baseline: Study, comparisons: int) -> Study:
    """The study, knowing what it fixes and breaks against the `baseline`, as one of so many `comparisons`."""
    if study.model == baseline.model:
        return study
    rows = telling(changes(baseline.population, study.population, comparisons))
    return replace(
        study, changes=tuple({"model": study.model, "against": baseline.model, **row} for row in rows)
    )


def check_resplits(count: int | None, own_test: bool) -> None:
    if count is not None and own_test:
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
) -> Comparison:
    """Audit matched runs. Each re-split fits everything anew."""
    check_resplits(resplits, next(iter(runs.values())).is_test is not None)
    distinct = {exact(epsilon): epsilon for epsilon in epsilons or [options.epsilon]}
    by_epsilon = [replace(options, epsilon=epsilon) for epsilon in distinct.values()]
    models, baseline = in_training_order(list(runs))
    alone = {
        model: [run_study(model, runs[model], one, [exact(one.epsilon)]) for one in by_epsilon]
        for model in models
    }
    studies = {
        model: [with_changes(study, alone[baseline][0], len(models) - 1) for study in each]
        for model, each in alone.items()
    }

    def again(seed: int) -> Table[MethodRow]:
        seeded = [replace(one, seed=seed) for one in by_epsilon]
        return _rows({model: _resplit(first, seeded) for model, (first, *_) in studies.items()}, judged=False)

    seeds = np.random.default_rng(options.seed).integers(2**32, size=(resplits or 1) - 1).tolist()
    others = progress(map_ahead(again, seeds, 2, workers=2), len(seeds), "Re-splitting") if seeds else ()
    return Comparison(studies, [_rows(studies), *others], [options.seed, *seeds])
