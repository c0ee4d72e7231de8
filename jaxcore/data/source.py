"""What the user pointed at, and how to read it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class Held(NamedTuple):
    """Outputs that the caller holds, in place of a file: an array, a data frame or a `Run`."""

    outputs: Any
    labels: Any = None
    test_outputs: Any = None
    test_labels: Any = None
    names: Any = None
    images: Any = None


@dataclass(frozen=True)
class Source:
    """Images, a logit store, a file of outputs or arrays; and how to read them.

    Args:
        path: The folder, archive, store or file. For `held` outputs, what to call them in messages.
        labels: The true classes: a table of file and label, a list, class folders, or an array.
        test: Your own test set, of the same kind as the source, in place of a split.
        test_labels: Like `labels`, for `test`.
        class_names: The classes' names in the order of the outputs, as a list or a file.
        classes: "imagenet" to use the model's ImageNet outputs, or "own" to fit a head.
        label_base: Whether integer labels count from 0 or from 1.
        kind: "logits" or "probabilities", where that cannot be told from the values.
        images: A folder of the pictures that the rows name; or with arrays, a path for each row.
        skip_unreadable: Whether to list unreadable images and go on without them.
        store: A folder that keeps the logits of images, so that they are computed once.
        only_present_classes: Whether to drop the outputs of classes with no example.
        outputs: The outputs' columns or array in a file, as in "a,b,c", "prob_*" or "a:c".
        label_column: The true labels' column, by heading or position.
        name_column: The column that names each row, or "none".
        encoding: The encoding of text files that are not UTF-8.
        meta: Further columns such as patient or hospital: a data frame, or values by name, test rows last.
        held: Outputs in memory.
        more: Further images or folders of the same unlabelled batch.
    """

    path: Path
    labels: Path | None = None
    test: Path | None = None
    test_labels: Path | None = None
    class_names: Any = None
    classes: str = "auto"
    label_base: int | None = None
    kind: str = "auto"
    images: Path | None = None
    skip_unreadable: bool = False
    store: Path | None = None
    only_present_classes: bool = False
    outputs: str | None = None
    label_column: str | None = None
    name_column: str | None = None
    encoding: str | None = None
    meta: Any = None
    held: Held | None = None
    more: tuple[Path, ...] = ()
