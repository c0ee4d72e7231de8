"""What columns and file names say: which rows trained the model, and which are versions of one picture."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import folded
from jaxcore.data.examples import Examples
from jaxcore.data.listing import PART_NAME

PART_COLUMN = re.compile(
    r"(.*[\W_])?(data)?(split|(sub)?set|part(ition)?|phase|stage|usage|fold|mode)([\W_].*)?"
)
TRAINING = re.compile(r"(.*[\W_])?(train(ing)?([\W_]?val)?|trn)[\W_]?(set|data|images|split)?[\W_]?\d*")
# A column of yes and no, such as is_training_image, or fastai's is_valid.
SAYS_TRAINING = re.compile(
    r"((is|in|used[\W_]?(in|for))[\W_]?)?train(ed|ing)?([\W_]?(image|img|set|on|data))?"
)
SAYS_HELD_OUT = re.compile(r"is[\W_]?(validation|val|test|hold_?out)")
YES, NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n"}
ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-z]{16,}(\.\w+)?")
VERSION = re.compile(
    r"(.+?)([\W_]+(aug(mented)?|copy|[hv]?flip(ped|lr|tb)?|mirror(ed)?|rotated?|rot[\W_]?(90|180|270))"
    r"([\W_]*\d+\)?)?)+"
)


def training_rows(examples: Examples) -> tuple[str, Bool[np.ndarray, " n"]]:
    """The first column that marks some rows as the model's training data, and those rows."""
    for name, cells in examples.meta.items():
        heading, values = folded(name), {cell: folded(cell) for cell in set(cells)}
        told = set(values.values()) - {"", "(blank)"}
        if told <= YES | NO:
            # The name is_valid may as well mean that an image is sound, so it must hold out the fewer rows.
            fastai = (
                heading == "is_valid" and 0 < sum(values[cell] in YES for cell in cells) <= len(cells) / 2
            )
            held_out = fastai or SAYS_HELD_OUT.fullmatch(heading)
            marks = YES if SAYS_TRAINING.fullmatch(heading) else NO if held_out else set()
        elif PART_COLUMN.fullmatch(heading) or (len(told) > 1 and all(map(PART_NAME.fullmatch, told))):
            marks = {one for one in told if TRAINING.fullmatch(one) and not re.match(r"no[nt]?\W?_?|un", one)}
        else:
            continue
        if marks & told:
            return name, np.array([values[cell] in marks for cell in cells])
    return "", np.zeros(examples.count, bool)


def sources_of(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """For each file, the picture that its name says it is a version of, or "". Each class has its own names.

    >>> sources_of(["a_jpg.rf.0123456789abcdef.jpg", "b.png", "b_flip.png", "leaf_aug_1.png"], "xxxx")
    ['x/a_jpg', 'x/b', 'x/b', '']
    """
    files = [folded(name).replace("\\", "/").rpartition("/")[2] for name in names]
    stems = [re.sub(r"\.[a-z]{3,4}$", "", file) for file in files]
    own = [f"{folded(label)}/{stem}" for label, stem in zip(labels, stems, strict=True)]
    versions = [found[1] if (found := VERSION.fullmatch(one)) else "" for one in own]
    # One such name alone may be a month or a disease, unless its original is there.
    originals, marked = set(own), set(versions) - {""}
    trusted = marked if len(marked) > 5 * len(set(labels)) else {one for one in marked if one in originals}
    return [
        f"{folded(label)}/{found[1]}"
        if (found := ROBOFLOW.fullmatch(file))
        else source
        if source in trusted
        else one
        if one in trusted
        else ""
        for label, file, one, source in zip(labels, files, own, versions, strict=True)
    ]
