"""A run from arrays that the caller holds."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxcore.arrays import as_numbers
from jaxcore.columns import as_column
from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Run
from jaxcore.data.schema.tables import table_outputs
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import Outputs, as_texts
from jaxcore.data.tables.class_names import classes_from
from jaxcore.data.tables.dataset import classes_to_test, column_order, dataset_of, join_parts
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.values import as_logits
from jaxcore.errors import InputError

Some = TypeVar("Some", bound=Examples)


def _outputs(what: str, values: Any, known: Classes | list[str]) -> Outputs:
    """The columns of a data frame are told apart as those of a file are."""
    if not hasattr(values, "columns"):
        return Outputs(as_numbers(what, values))
    table = getattr(values, "iloc", values)  # pandas, or Polars
    frame = Frame(what, list(values.columns), [np.asarray(table[:, c]) for c in range(len(values.columns))])
    return table_outputs(frame, Source(Path(what)), lambda _: known, labelled=False)


def run_of_arrays(
    logits: Any,
    labels: Any,
    test_logits: Any,
    test_labels: Any,
    class_names: Any,
    names: Any,
    images: Any,
    kind: str,
    label_base: int | None,
) -> Run:
    named = class_names is None or isinstance(class_names, Classes)
    given = class_names if named else classes_from("class_names", class_names)

    def part(values: Any, truth: Any, prefix: str, calibrated: Classes | None = None) -> Run:
        what, texts = f"{prefix}logits", as_texts(f"{prefix}labels", truth)
        try:
            outputs = _outputs(what, values, given or calibrated or texts)._replace(labels=texts, names=None)
            classes = given or (calibrated and classes_to_test(outputs, calibrated))
            return dataset_of(outputs, what, kind, label_base, classes, f"{prefix}labels")
        except InputError as error:
            instead = " Pass the outputs' columns alone, as an array."
            raise InputError(re.sub(r"[^.]*--outputs.*", instead, str(error))) from error

    run = part(logits, labels, "")
    if (test_logits is None) != (test_labels is None):
        raise InputError("test_logits and test_labels go together.")
    if test_logits is not None:
        run = join_parts(run, part(test_logits, test_labels, "test_", run.classes))
    for what, values in (("names", names), ("images", images)):
        if values is not None and not len(values) == len(set(map(str, values))) == len(run.labels):
            raise InputError(f"{what} must hold a distinct entry for each of the {len(run.labels):,} rows.")
    return replace(
        run,
        names=None if names is None else as_texts("names", names),
        images=None if images is None else [ImageFile(str(path)) for path in images],
    )


def unlabelled_run(what: str, values: Any, kind: str, classes: Classes) -> Run:
    """New outputs for these classes, or for a model of which they are some."""
    outputs = _outputs(what, values, classes)
    logits, order = as_logits(outputs, what, kind)[0], column_order(outputs, classes, what)
    return Run(logits=logits.take(order, axis=1) if order else logits, labels=None, classes=classes)


def with_meta(run: Some, meta: Any) -> Some:
    """`meta` is a data frame, or maps a name to a value for each row, the test rows last."""
    columns = {
        str(name): as_column(str(name), meta[name], run.count) for name in ([] if meta is None else meta)
    }
    given = {name: [values[code] for code in codes] for name, (values, codes) in columns.items()}
    return replace(run, meta=run.meta | given)
