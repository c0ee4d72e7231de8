"""Which of a file's named arrays are the outputs, the labels, the names, the classes and further columns."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from jaxcore.data.schema import headings
from jaxcore.data.schema.features import FEATURE_WORDS, MAY_BE_FEATURES
from jaxcore.data.schema.headings import LABEL_HEADINGS, NAME_HEADINGS, NO_NAMES, find_column, flagged
from jaxcore.data.schema.roles import BY_HEADING, BY_THE_USER, MAIN_ROLES, ColumnRole, Role, Schema, set_apart
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import Outputs
from jaxcore.errors import InputError, first_few

# Under the first keys an array of any shape is the outputs, and under the second a matrix is.
OUTPUT_KEYS = ("logits", "probabilities", "probs", "proba", "softmax")
MATRIX_KEYS = (*OUTPUT_KEYS, "scores", "outputs", "predictions")
BINARY_KEYS = ("logit", "probability", "prob", "score", "yprob", "yproba", "yscore")
CLASS_KEYS = ("classnames", "classes", "targetnames", "labelnames")
# By key. In HDF5 a key is a path, such as val/logits.
Shapes = dict[str, tuple[int, ...]]


class ArrayKeys(NamedTuple):
    """The keys of the arrays that are to be read."""

    values: str  # the outputs, or in a file of labels those
    labels: str | None
    names: str | None
    class_names: str | None
    further: list[str]
    schema: Schema


def last_part(key: str) -> str:
    return key.rpartition("/")[2]


class _Chooser:
    """Chooses an array for each role. `main` is what the file is read for: its outputs, or its labels."""

    def __init__(self, shapes: Shapes, source: Source, main: Role) -> None:
        self.shapes = shapes
        self.source = source
        self.main = main

    def headed(self, usual: Sequence[str], keys: list[str], flag: str = "") -> str | None:
        """The one of `keys` with a `usual` name. If several groups have it, that of --outputs decides."""
        place = find_column([last_part(key) for key in keys], usual)
        if place is None:
            return None
        namesakes = [key for key in keys if last_part(key) == last_part(keys[place])]
        group = self.source.outputs and PurePosixPath(self.source.outputs).parent
        namesakes = [key for key in namesakes if PurePosixPath(key).parent == group] or namesakes
        if len(namesakes) > 1:
            advice = f"Pass {flag} {namesakes[0]}, or another." if flag else "Keep one set a file."
            raise InputError(f"More than one group holds {last_part(keys[place])!r}. {advice}")
        return namesakes[0]

    def choose(
        self, role: Role, asked: str | None, usual: Sequence[str], keys: list[str]
    ) -> ColumnRole | None:
        """The array that the user `asked` for, or else the one of `keys` with a `usual` name."""
        # With --labels, a flag may be about the other file alone.
        if asked and (not self.source.labels or role == self.main or asked in self.shapes):
            every = list(self.shapes)
            return ColumnRole(every[flagged("it", every, MAIN_ROLES[role], asked)[0]], role, BY_THE_USER)
        key = self.headed(usual, keys, MAIN_ROLES[role])
        return ColumnRole(key, role, BY_HEADING) if key else None

    def outputs(self, keys: list[str]) -> ColumnRole | None:
        """The outputs: by --outputs, by a usual name, or as the only array that can be them."""
        matrices = [key for key in keys if len(self.shapes[key]) == 2 and self.shapes[key][1] > 1]
        if self.source.kind == "features" and not self.source.outputs:
            found = list(filter(FEATURE_WORDS.search, matrices)) or matrices
            return (
                ColumnRole(found[0], Role.OUTPUT, "no other array can be features")
                if len(found) == 1
                else None
            )
        chosen = self.choose(Role.OUTPUT, self.source.outputs, MATRIX_KEYS, matrices)
        if chosen := chosen or self.choose(Role.OUTPUT, None, OUTPUT_KEYS, keys):
            return chosen
        matrices_left = [key for key in matrices if not FEATURE_WORDS.search(key)]
        # One number for each example may be a binary model's output, or the confidence of another.
        binary = self.choose(Role.OUTPUT, None, BINARY_KEYS, [key for key in keys if key not in matrices])
        if not matrices_left:
            return binary or self.choose(Role.OUTPUT, None, (*MATRIX_KEYS, "ypred", "preds"), keys)
        only = ColumnRole(matrices_left[0], Role.OUTPUT, "no other array can hold the outputs")
        return None if matrices_left[1:] or binary else only


def _cannot_tell(shapes: Shapes, keys: list[str], main: Role) -> InputError:
    dimensions = {len(shapes[key]) for key in keys if shapes[key][1:] != (1,)}
    pictures = main == Role.OUTPUT and 2 not in dimensions and max(dimensions, default=0) > 2
    advice = "Save images as files, in class folders." if pictures else f"Pass {MAIN_ROLES[main]} NAME."
    advice += MAY_BE_FEATURES if main == Role.OUTPUT and any(map(FEATURE_WORDS.search, keys)) else ""
    return InputError(f"Cannot tell which of {first_few(keys, 12)} to read. {advice}")


def array_keys(shapes: Shapes, source: Source, labels_only: bool) -> ArrayKeys:
    """Give each array of a file of outputs its role; or with `labels_only`, each of a file of --labels."""
    chooser = _Chooser(shapes, source, Role.LABEL if labels_only else Role.OUTPUT)
    apart = set_apart([last_part(key) for key in shapes], source.roles)
    keys = [key for place, key in enumerate(shapes) if place not in apart]
    keys = [key for key in keys if labels_only or key != source.outputs]
    label = chooser.choose(Role.LABEL, source.label_column, LABEL_HEADINGS, keys)
    if labels_only and not label and len(keys) == 1:
        label = ColumnRole(keys[0], Role.LABEL, "it is the only array")
    others = [key for key in keys if not label or key != label.heading]
    main = label if labels_only else chooser.outputs(others)
    if not main:
        raise _cannot_tell(shapes, keys, chooser.main)
    named = source.name_column != NO_NAMES
    name = chooser.choose(Role.NAME, source.name_column, NAME_HEADINGS, keys) if named else None
    rows = shapes[main.heading][:1]
    classes = chooser.headed(CLASS_KEYS, keys)
    # Keras calls the labels "classes".
    if classes and shapes[classes][:1] == rows != shapes[main.heading][-1:]:
        label = label or ColumnRole(classes, Role.LABEL, "it holds a class for each row")
        classes = None
    schema = tuple(dict.fromkeys(filter(None, (main, label, name))))
    taken = {classes, *(column.heading for column in schema)}
    further = [key for key, shape in shapes.items() if shape in (rows, (*rows, 1)) and key not in taken]
    return ArrayKeys(main.heading, label and label.heading, name and name.heading, classes, further, schema)


def check_labels(outputs: Outputs, source: Source) -> None:
    """Refuse labels that were chosen by their name, if a further array claims to be the truth and differs."""
    apart = set_apart(list(outputs.meta), source.roles)
    others = [pair for place, pair in enumerate(outputs.meta.items()) if place not in apart]
    for key, role, why in outputs.schema:
        if role == Role.LABEL and why == BY_HEADING and not source.labels:
            headings.check_one_truth(outputs.origin, key, outputs.labels or [], others)
