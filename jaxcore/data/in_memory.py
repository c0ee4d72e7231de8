"""A run from arrays that the caller holds."""

from dataclasses import replace
from typing import Any

from jaxcore.arrays import as_matrix
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Run
from jaxcore.data.tables.array_files import Outputs, as_texts
from jaxcore.data.tables.outputs import dataset_of, join_parts
from jaxcore.errors import InputError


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
    titles = None if class_names is None else as_texts("class_names", class_names)

    def part(values: Any, truth: Any, prefix: str) -> Run:
        outputs = Outputs(
            as_matrix(values, f"{prefix}logits"), as_texts(f"{prefix}labels", truth), class_names=titles
        )
        return dataset_of(outputs, f"{prefix}logits", kind, label_base, label_origin=f"{prefix}labels")

    run = part(logits, labels, "")
    if (test_logits is None) != (test_labels is None):
        raise InputError("test_logits and test_labels go together.")
    if test_logits is not None:
        run = join_parts(run, part(test_logits, test_labels, "test_"))
    for what, values in (("names", names), ("images", images)):
        if values is not None and not len(values) == len(set(map(str, values))) == len(run.labels):
            raise InputError(f"{what} must hold a distinct entry for each of the {len(run.labels):,} rows.")
    return replace(
        run,
        names=None if names is None else as_texts("names", names),
        images=None if images is None else [ImageFile(str(path)) for path in images],
    )
