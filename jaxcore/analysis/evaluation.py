"""The `evaluate` command as one call."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxcore.analysis.comparison import Comparison, compare
from jaxcore.analysis.matching import matched
from jaxcore.analysis.options import Options
from jaxcore.analysis.study import Study
from jaxcore.data.in_memory import run_of_arrays, with_meta
from jaxcore.data.run import Run
from jaxcore.data.shifted_sources import with_shifted_arrays
from jaxcore.errors import InputError


def runs_of_arrays(logits: Any, labels: Any, test_logits: Any, *rest: Any, **more: Any) -> dict[str, Run]:
    """`logits`, and then `test_logits` too, may be a dictionary of models by name."""
    if not isinstance(logits, Mapping):
        return {"Model": run_of_arrays(logits, labels, test_logits, *rest, **more)}
    if not logits or len({str(name).strip() for name in logits} - {""}) < len(logits):
        raise InputError("A dictionary of logits needs one or more models, each with a name of its own.")
    if test_logits is not None and not (isinstance(test_logits, Mapping) and set(test_logits) == set(logits)):
        raise InputError("test_logits must be a dictionary with the same models as logits.")
    runs = {}
    for name, values in logits.items():
        try:
            run = run_of_arrays(values, labels, test_logits and test_logits[name], *rest, **more)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        run.about["model"] = str(name)
        runs[str(name)] = run
    return matched(runs)


def evaluate(
    logits: Any,
    labels: Any,
    *,
    test_logits: Any = None,
    test_labels: Any = None,
    class_names: Any = None,
    names: Any = None,
    kind: str = "auto",
    label_base: int | None = None,
    resplits: int | None = None,
    meta: Any = None,
    shifted: Any = None,
    **options: Any,
) -> Study | Comparison:
    """What the `evaluate` command finds: see `table()`. Arguments as in `build_site`.

    With a dictionary of logits by model, a list of ε, or `resplits`, the result is a `Comparison`.
    """
    key = "alpha" if "alpha" in options else "epsilon"
    epsilons = list(options[key]) if np.ndim(options.get(key, 0)) else None
    if epsilons == []:
        raise InputError(f"{key} holds no error rate.")
    settings = Options.of(options | {key: epsilons[0]} if epsilons else options)
    runs = runs_of_arrays(
        logits, labels, test_logits, test_labels, class_names, names, None, kind, label_base
    )
    runs = with_shifted_arrays(runs, shifted, kind, label_base)
    found = compare(
        {name: with_meta(run, meta) for name, run in runs.items()}, settings, epsilons or (), resplits
    )
    alone = not isinstance(logits, Mapping) and epsilons is None and resplits is None
    return found.studies["Model"][0] if alone else found
