"""What file names say of which pictures are versions of one."""

import re
from collections.abc import Sequence

from jaxcore.columns import folded

ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-z]{16,}(\.\w+)?")
VERSION = re.compile(
    r"(.+?)([\W_]+(aug(mented)?|copy|[hv]?flip(ped|lr|tb)?|mirror(ed)?|rotated?|rot[\W_]?(90|180|270))"
    r"([\W_]*\d+\)?)?)+"
)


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
    originals = set(own)
    marked = set(versions) - {""}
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
