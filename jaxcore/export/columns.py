"""What a site says of the examples' columns, and of the promise that follows them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cohort import Cohort
from jaxcore.analysis.exam import Exam
from jaxcore.analysis.parts import named_columns
from jaxcore.analysis.study import Study
from jaxcore.columns import Column, find_heading
from jaxcore.data.run import Removal, Run, Why
from jaxcore.screening.leaving import MARKED


def public_name(name: str) -> str:
    """Cut an absolute path to its last part, so that a site tells nothing of its maker's machine."""
    is_absolute = re.match(r"[/\\~]|[A-Za-z]:[/\\]|file:", name)
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_absolute else name


def public_names(names: Sequence[str]) -> dict[str, str]:
    """Examples' names, where an absolute path keeps only as many last parts as tell it from the others.

    >>> list(public_names(["/home/ann/cat/1.jpg", "/home/ann/dog/1.jpg", "/mnt/2.jpg", "a/b.jpg"]).values())
    ['cat/1.jpg', 'dog/1.jpg', '2.jpg', 'a/b.jpg']
    """
    public = {name: public_name(name) for name in names}
    paths = {name: re.split(r"[/\\]", name) for name, short in public.items() if short != name}
    for depth in range(2, max(map(len, paths.values()), default=0)):
        counts = Counter(public.values())
        public |= {name: "/".join(path[-depth:]) for name, path in paths.items() if counts[public[name]] > 1}
    return public


def public_example_names(run: Run) -> dict[str, str]:
    """`public_names` of a run's rows, of the examples that were set aside, and of their originals."""
    set_aside = (name for example in run.set_aside for name in (example.name, example.original))
    return public_names([*run.row_names, *set_aside])


def _public_values(values: Sequence[str]) -> dict[str, str]:
    """The `public_name` of each of a column's values. Paths that end alike are numbered to stay apart."""
    taken = {value.casefold(): 1 for value in values}
    public = {}
    for value in values:
        name = last = public_name(value)
        while name != value and name.casefold() in taken:
            taken[last.casefold()] += 1
            name = f"{last} ({taken[last.casefold()]})"
        taken.setdefault(name.casefold(), 1)
        public[value] = name
    return public


def without_paths(text: str) -> str:
    """A sentence with each absolute path cut to its last part.

    >>> without_paths("Left out 2 images that /home/ann/labels.csv does not name, and/or 1/255.")
    'Left out 2 images that labels.csv does not name, and/or 1/255.'
    """
    # A folder's name may hold spaces, but none just before or after a separator.
    return re.sub(
        r"(?<![^\s'\"(])(?:file:/*|[A-Za-z]:|~)?[/\\]+(?:[^\s/\\](?:[^/\\\n,;]*[^\s/\\])?[/\\])*(?=\S)",
        "",
        text,
    )


def _renamed(exam: Exam, public: dict[str, dict[str, str]], within: str) -> Exam:
    """The exam with `public` names for its columns' values, and for the values calibrated `within`."""

    def spelt(column: str, values: Sequence[str]) -> tuple[str, ...]:
        return tuple(public[column].get(value, public_name(value)) for value in values)

    def renamed(cohort: Cohort) -> Cohort:
        columns = {
            name: Column(spelt(name, values), codes) for name, (values, codes) in cohort.columns.items()
        }
        return replace(
            cohort, columns=columns, with_unknown=cohort.with_unknown and renamed(cohort.with_unknown)
        )

    cohort = renamed(exam.cohort)
    trials = {}
    for name, trial in exam.trials.items():
        strata = spelt(within, trial.fitted.strata) if within else ()
        rule = trial.fitted.automation
        fitted = replace(trial.fitted, strata=strata, automation=rule and replace(rule, strata=strata))
        trials[name] = replace(trial, cohort=cohort, fitted=fitted)
    return replace(exam, cohort=cohort, trials=trials)


def _public_removal(removal: Removal, names: dict[str, str]) -> Removal:
    """With the public `names`, and with no name or picture of the training data."""
    examples, whys = removal
    if removal.why == MARKED:
        unnamed = [f"training row {row}" for row in range(examples.count)]
        return Removal(replace(examples, names=unnamed, images=None), whys)
    if removal.why.reason == "training":
        whys = [Why(why.reason, why.match) for why in whys]
    whys = [why._replace(original=names.get(why.original, "")) for why in whys]
    return Removal(replace(examples, names=[names[name] for name in examples.row_names]), whys)


def _public_run(run: Run) -> Run:
    """The run without absolute paths in its notes, in what it set aside, or in those of its shifted sets."""
    names = public_example_names(run) if run.removals else {}
    removals = tuple(_public_removal(removal, names) for removal in run.removals)
    notes = tuple(replace(note, message=without_paths(note.message)) for note in run.notes)
    return replace(run, notes=notes, removals=removals, shifted=tuple(map(_public_run, run.shifted)))


def published(study: Study) -> Study:
    """The same study, without absolute paths or the values of unnamed columns. Pages are made from it."""
    columns = named_columns(study.run, study.options)
    public = {name: _public_values(column.values) for name, column in columns.items()}
    run = _public_run(study.run)
    study = replace(study, fitting=replace(study.fitting, run=run), shown_columns=list(columns))
    if all(old == new for names in public.values() for old, new in names.items()):
        return study
    meta = {
        find_heading(run.meta, name) or name: [public[name][values[code]] for code in codes]
        for name, (values, codes) in columns.items()
    }
    test, *shifted = (_renamed(exam, public, study.options.within) for exam in (study.test, *study.shifted))
    predictors = {name: trial.fitted for name, trial in test.trials.items()}
    fitting = replace(study.fitting, run=replace(run, meta=run.meta | meta), predictors=predictors)
    return replace(study, fitting=fitting, test=test, shifted=tuple(shifted))


def _shown_columns(study: Study, shown: Int[np.ndarray, " shown"]) -> list[dict[str, Any]]:
    """The shown examples' values in the columns that the options name. Any other column may be private."""
    columns = []
    for name, (values, codes) in named_columns(study.run, study.options).items():
        audited = name in study.test.cohort.columns
        tested = codes[study.parts.test]
        # The table of subgroups lists every value of an audited column.
        used = np.unique(codes if audited else tested[shown])
        listed = {"values": [values[code] for code in used], "codes": np.searchsorted(used, tested[shown])}
        columns.append({"name": name, "audited": audited, **listed})
    return columns


def promise_settings(study: Study, shown: Int[np.ndarray, " shown"]) -> dict[str, Any]:
    """What scripts/promise.js needs to know of units, groups and targets."""
    target = study.lead.target
    strata = study.test.cohort.cases.strata
    return {
        "unit": study.options.unit,
        "testedUnits": len(study.test.cohort.cases.one_a_unit()),
        "within": study.options.within,
        "strata": study.lead.fitted.strata,
        "stratumOf": None if strata is None else strata[shown],
        "delta": target.delta,
        "needed": [epsilon and target.needed(epsilon) for epsilon in map(float, study.epsilons)],
        "classEpsilon": {
            label: {"rate": float(rate), "needed": target.needed(rate) if rate else 0}
            for label, rate in target.class_epsilon
        },
        "columns": _shown_columns(study, shown),
    }
