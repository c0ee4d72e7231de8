"""Several models at several ε, on one shared split or on many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxcore.analysis import paper
from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts, split_dataset
from jaxcore.analysis.study import Study, run_study
from jaxcore.conformal import exact
from jaxcore.data.run import Run
from jaxcore.display import Table, as_data_frame
from jaxcore.errors import InputError, checked_count
from jaxcore.threads import Progress, map_ahead, quietly

MAX_RESPLITS = 2000
AVERAGED = (
    *("top1", "top5", "ece", "ece_scaled", "temperature", "lam"),
    *("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv", "size_difference"),
)
Studies = dict[str, list[Study]]  # by model, and then for each ε as they were given


def model_figures(study: Study) -> dict[str, float]:
    """What does not depend on the method. ECE is the top label's."""
    fit, before, after = study.calibration
    return {
        "top1": float(np.mean(study.true_ranks == 1)),
        "top5": float(np.mean(study.true_ranks <= 5)),
        "ece": before.readings["top-label"].ece,
        "ece_scaled": after.readings["top-label"].ece,
        "temperature": fit.temperature,
    }


def _studies(run: Run, parts: Parts, by_epsilon: list[Options], earlier: Study | None) -> list[Study]:
    if earlier and not by_epsilon[0].tuned_scores:
        # One pass serves every ε, unless λ depends on it.
        whole = run_study(
            run, parts, by_epsilon[0], sorted(exact(one.epsilon) for one in by_epsilon), earlier
        )
        return [replace(whole, options=one) for one in by_epsilon]
    return [run_study(run, parts, one, [exact(one.epsilon)], earlier) for one in by_epsilon]


def _on_one_split(runs: dict[str, Run], by_epsilon: list[Options], earlier: Studies | None = None) -> Studies:
    parts = split_dataset(next(iter(runs.values())), by_epsilon[0])
    return {
        model: _studies(run, parts, by_epsilon, earlier[model][0] if earlier else None)
        for model, run in runs.items()
    }


def _rows(studies: Studies, brief: bool = False) -> Table:
    """By ε, then method, then model, so that the rows to compare are neighbours."""
    rows = Table()
    for first, *others in zip(*studies.values(), strict=True):
        differences = [{}] * len(others) if brief else size_differences(first, others)
        for name in first.results:
            baseline = first.figures(name, first.step)["mean_size"]
            for model, study, difference in zip(studies, [first, *others], [{}, *differences], strict=True):
                fitted, figures = study.panel.fitted.get(name), study.figures(name, study.step)
                row = {"model": model, "method": study.title(name)} | figures | model_figures(study)
                row["lam"] = fitted.scoring.lam if fitted and fitted.scoring.settings else None
                if not brief:
                    row["verdict"] = str(study.judged(name)[study.step].answer) if fitted else None
                if others:
                    ends = [float(end[study.step]) for end in difference[name][1:]] if difference else []
                    row["size_difference"] = None if study is first else figures["mean_size"] - baseline
                    row["difference_low"], row["difference_high"] = ends or (None, None)
                rows.append(row)
    return rows


def _key(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["epsilon"], row["method"], row["model"]


def _averaged(splits: list[Table]) -> Table:
    keyed, rows = [{_key(row): row for row in split} for split in splits], Table()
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
        rows.append(row)
    return rows


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    studies: Studies  # of the first split
    splits: list[Table]  # every figure on each split
    seeds: list[int]  # each gives its split again

    def table(self) -> Table:
        """A row for each ε, method and model. With re-splits, means, and their deviations as `FIGURE_sd`."""
        return _averaged(self.splits) if self.splits[1:] else self.splits[0]

    def to_text(self) -> str:
        return paper.text(self.table(), len(self.splits))

    def to_markdown(self) -> str:
        return paper.markdown(self.table(), len(self.splits))

    def to_latex(self) -> str:
        """A table for the booktabs package."""
        return paper.latex(self.table(), len(self.splits))

    def to_csv(self) -> str:
        return paper.csv(self.table())

    __repr__, to_pandas = to_text, as_data_frame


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
) -> Comparison:
    """`runs` are matched. Each re-split is a whole study, with its own draws, clusters, T and λ."""
    check_resplits(resplits, next(iter(runs.values())).is_test is not None)
    distinct = {exact(one): one for one in epsilons or [options.epsilon]}
    by_epsilon = [replace(options, epsilon=one) for one in distinct.values()]
    studies = _on_one_split(runs, by_epsilon)
    seeds = np.random.default_rng(options.seed).integers(2**32, size=(resplits or 1) - 1).tolist()

    def again(seed: int) -> Table:
        return _rows(_on_one_split(runs, [replace(one, seed=seed) for one in by_epsilon], studies), True)

    others = progress(map_ahead(again, seeds, 2, workers=2), len(seeds), "Re-splitting") if seeds else ()
    return Comparison(studies, [_rows(studies), *others], [options.seed, *seeds])
