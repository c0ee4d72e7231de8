"""What file names suggest of which pictures are versions of one."""

import re
from collections.abc import Sequence

from jaxcore.columns import folded

ROBOFLOW = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.[0-9a-z]{16,}$")
VERSION = re.compile(
    r"(?<=[^\W_])([\W_]+(aug(mented)?|copy|[hv]?flip(ped|lr|tb)?|mirror(ed)?|rotated?|rot[\W_]?(90|180|270))"
    r"([\W_]*\d+)?\)?+)+$"
)


def sources_of(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """For each file, its class and its name without what marks a version. Each class has its own names.

    >>> sources_of(["a_jpg.rf.0123456789abcdef.jpg", "train/b.png", "val/b_flip.png", "leaf_1.png"], "xxxx")
    ['x/a', 'x/b', 'x/b', 'x/leaf_1']
    """
    files = (folded(name).replace("\\", "/").rpartition("/")[2] for name in names)
    stems = (VERSION.sub("", ROBOFLOW.sub("", re.sub(r"\.[a-z]{3,4}$", "", file))) for file in files)
    return [f"{folded(label)}/{stem}" for label, stem in zip(labels, stems, strict=True)]
