"""A run from arrays that the caller holds."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.arrays import as_numbers
from jaxcore.columns import as_column
from jaxcore.data.classes import Classes
from jaxcore.data.examples import Some
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Run
from jaxcore.data.schema.roles import Role
from jaxcore.data.schema.tables import table_outputs
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.contents import Labels, Outputs, as_texts
from jaxcore.data.tables.dataset import classes_to_test, column_order, dataset_of, join_parts
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.values import as_logits
from jaxcore.errors import InputError


def _outputs(what: str, values: Any, source: Source, known: Classes | list[str]) -> Outputs:
    """An array as it is, or a data frame's outputs and further columns, which are found as a file's are."""
    if not hasattr(values, "columns"):
        return Outputs(what, as_numbers(what, values))
    cells = getattr(values, "iloc", values)  # pandas, or Polars
    titles = list(values.columns)
    table = Frame(what, titles, [np.asarray(cells[:, column]) for column in range(len(titles))])
    plain = Source(Path(what), column=source.column, kind=source.kind)
    outputs = table_outputs(table, plain, lambda _: known, labelled=False)
    # Labels and names are arguments of their own.
    schema = tuple(column for column in outputs.schema if column.role == Role.OUTPUT)
    return outputs._replace(names=None, schema=schema)


def run_of_arrays(source: Source, held: Held, classes: Classes | None, called: str = "logits") -> Run:
    """The labelled outputs that are `held`, followed by any test set. Messages say `called` for them."""

    def part(values: Any, labels: Any, prefix: str, calibrated: Classes | None = None) -> Run:
        given = Labels(f"{prefix}labels", as_texts(f"{prefix}labels", labels))
        try:
            outputs = _outputs(f"{prefix}{called}", values, source, classes or calibrated or given.labels)
            outputs = outputs._replace(labels=given.labels, label_file=given)
            listed = classes or (calibrated and classes_to_test(outputs, calibrated))
            return dataset_of(outputs, source, listed)
        except InputError as error:
            instead = " Pass the outputs' columns alone, as an array."
            raise InputError(re.sub(r"[^.]*--outputs.*", instead, str(error))) from error

    run = part(held.outputs, held.labels, "")
    if (held.test_outputs is None) != (held.test_labels is None):
        raise InputError("test_logits and test_labels go together.")
    if held.test_outputs is not None:
        run = join_parts(run, part(held.test_outputs, held.test_labels, "test_", run.classes))
    for what, values in (("names", held.names), ("images", held.images)):
        if values is not None and not len(values) == len(set(map(str, values))) == run.count:
            raise InputError(f"{what} must hold a distinct entry for each of the {run.count:,} rows.")
    return replace(
        run,
        names=None if held.names is None else as_texts("names", held.names),
        images=None if held.images is None else [ImageFile(str(path)) for path in held.images],
    )


def unlabelled_run(source: Source, held: Held, classes: Classes) -> Run:
    """New outputs for these classes, or for a model of which they are some."""
    outputs = _outputs(str(source.path), held.outputs, source, classes)
    logits, _ = as_logits(outputs, source.kind)
    order = column_order(outputs, classes)
    logits = logits.take(order, axis=1) if order else logits
    return Run(logits=logits, labels=None, classes=classes, names=held.names, meta=dict(outputs.meta))


def with_meta(examples: Some, meta: Any) -> Some:
    """With further columns, from a data frame or a map from heading to values, the test rows last."""
    if meta is not None and not (isinstance(meta, Mapping) or hasattr(meta, "columns")):
        raise InputError('meta must be a data frame, or a dictionary of columns, as in {"site": values}.')
    columns = {
        str(name): as_column(str(name), meta[name], examples.count) for name in ([] if meta is None else meta)
    }
    cells = {name: [values[code] for code in codes] for name, (values, codes) in columns.items()}
    return replace(examples, meta=examples.meta | cells)
