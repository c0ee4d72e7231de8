"""Which of a source's files are examples: those that --include names, and no masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from jaxcore.columns import folded
from jaxcore.data.images.sources import without_suffix
from jaxcore.errors import InputError
from jaxcore.findings import note

# The end of a mask's name, or the folder that holds it in place of one of pictures.
MASK_ENDING = re.compile(r"[ _.-]+(mask|seg|segmentation|gt|label|annotation)s?([\W_]*\d+)?$")
PARALLEL_FOLDER = re.compile(r"(?<=/)(image|img|mask|segmentation|gt|label|annotation)s?/")
MANY_MASKS = 0.1


def _matches(name: str, glob: str) -> bool:
    """Whether the name fits the pattern, from its start or from one of its folders on, in any letter case."""
    name, glob = (folded(text).replace("\\", "/").removeprefix("./") for text in (name, glob))
    return fnmatchcase(f"/{name}", f"*/{glob.lstrip('/')}")


def included(names: Sequence[str], globs: str | Sequence[str], place: object) -> list[int]:
    """The places of the `names` that fit any of the `globs`; or of all, if there are none."""
    globs = [globs] if isinstance(globs, str) else list(map(str, globs))
    hits = {glob: [row for row, name in enumerate(names) if _matches(name, glob)] for glob in globs}
    rows = sorted(set().union(*hits.values())) if globs else list(range(len(names)))
    idle = " or ".join(glob for glob in globs if not hits[glob])
    if not rows:
        raise InputError(f"--include {idle} matches nothing in {place}, which has names such as {names[0]}.")
    if idle:
        note(f"--include {idle} matches nothing in {place}.", "--include")
    return rows


def refuse_masks(names: Sequence[str], place: object) -> None:
    """Ask for --include if many files are named as the masks of others are, such as 7.png beside 7.jpg."""
    namesakes = defaultdict(list)
    for name in names:
        namesakes[MASK_ENDING.sub("", PARALLEL_FOLDER.sub("", without_suffix(name)))].append(name)
    pairs = [files for files in namesakes.values() if files[1:]]
    if len(pairs) > 1 and 2 * len(pairs) >= MANY_MASKS * len(names):
        raise InputError(
            f"In {place}, {len(pairs):,} pictures have a file beside them that may be a mask, as with "
            f"{pairs[0][0]} and {pairs[0][1]}. Choose the pictures with --include, as in '*.jpg' or "
            "'*[0-9].png'; '*' takes them all."
        )
