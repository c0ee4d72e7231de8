"""What a site says of the examples' columns, and of the promise that follows them."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.parts import named_columns
from jaxcore.analysis.study import Study


def public_name(name: str) -> str:
    """An absolute path would tell of its maker's machine."""
    is_absolute = re.match(r"[/\\~]|[A-Za-z]:[/\\]|file:", name)
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_absolute else name


def _public_values(values: Sequence[str]) -> dict[str, str]:
    """Paths that end alike are numbered, so that they stay apart."""
    taken, found = {value.casefold(): 1 for value in values}, {}
    for value in values:
        name = last = public_name(value)
        while name != value and name.casefold() in taken:
            taken[last.casefold()] += 1
            name = f"{last} ({taken[last.casefold()]})"
        taken.setdefault(name.casefold(), 1)
        found[value] = name
    return found


def published(study: Study) -> Study:
    """The same study, with no absolute path among its columns' values. Every page is made from this."""
    columns = named_columns(study.run, study.options)
    public = {name: _public_values(one.values) for name, one in columns.items()}
    if all(old == new for names in public.values() for old, new in names.items()):
        return study
    meta = {name: [public[name][values[code]] for code in codes] for name, (values, codes) in columns.items()}
    panel = copy(study.panel)
    panel.strata = tuple(public[study.options.within][value] for value in panel.strata)
    panel.fitted = {name: replace(one, strata=panel.strata) for name, one in panel.fitted.items()}
    return replace(study, run=replace(study.run, meta=meta), panel=panel)


def _shown_columns(study: Study, shown: Int[np.ndarray, " shown"]) -> list[dict[str, Any]]:
    """Only the columns that the options name, as any other may be private."""
    found = []
    for name, (values, codes) in named_columns(study.run, study.options).items():
        # The table of subgroups lists every tested value of an audited column.
        audited, tested = name in study.columns, codes[study.parts.test]
        used = np.unique(tested if audited else tested[shown])
        listed = {"values": [values[code] for code in used], "codes": np.searchsorted(used, tested[shown])}
        found.append({"name": name, "audited": audited, **listed})
    return found


def promise_settings(study: Study, shown: Int[np.ndarray, " shown"]) -> dict[str, Any]:
    """For scripts/promise.js."""
    target, strata = study.panel.fitted[study.lead].method.target, study.cases.strata
    return {
        "unit": study.options.unit,
        "testedUnits": len(study.cases.one_a_unit()),
        "within": study.options.within,
        "strata": study.panel.strata,
        "stratumOf": None if strata is None else strata[shown],
        "delta": target.delta,
        "needed": [epsilon and target.needed(epsilon) for epsilon in map(float, study.epsilons)],
        "classEpsilon": {
            label: {"rate": float(rate), "needed": target.needed(rate) if rate else 0}
            for label, rate in target.class_epsilon
        },
        "columns": _shown_columns(study, shown),
    }
