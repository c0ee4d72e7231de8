"""Which columns of a table are embeddings, and whether outputs that were read as logits may be those."""

import re
from collections import defaultdict

import numpy as np

from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from jaxcore.data.schema.outputs import numbering
from jaxcore.data.schema.roles import Choice
from jaxcore.data.tables.table import Frame
from jaxcore.errors import InputError, first_few

FEATURE_WORDS = re.compile(r"(?i)feat|embed")
MAY_BE_FEATURES = " If they are embeddings, pass --kind features."
# With fewer columns, outputs are not taken for embeddings.
FEWEST_FEATURES = 8
# ImageNet's classes, with or without a background. Labels often use few of them.
IMAGENET_WIDTHS = (1000, 1001)


def feature_columns(table: Frame, candidates: list[int]) -> Choice:
    """The column with a list in each cell; or else the columns that count, as f0 to f383 do."""
    packed = [column for column in candidates if table.sorts[column] == "packed"]
    packed = [column for column in packed if FEATURE_WORDS.search(table.titles[column])] or packed
    if len(packed) == 1:
        return Choice(packed, "it holds a list of numbers in each row")
    numbers = [column for column in candidates if table.sorts[column] in ("whole", "fraction")]
    families = defaultdict(list)
    for column in numbers:
        families[re.sub(r"\d+", "", table.titles[column])].append(column)
    family = max(families.values(), key=len, default=[])
    if not packed and len(family) > 1 and (numbering(table.titles_of(family)) or not table.headed):
        return Choice(family, "its heading numbers it among the features")
    # A further column, such as the model's own answer, could give the label away to the head.
    raise InputError(
        f"{table.origin}: cannot tell which columns are the features. Pass --outputs with those among "
        f"{first_few(table.titles_of(packed or numbers or table.filled), 8)}, as FIRST:LAST."
    )


def refuse_embeddings(run: Run, origin: object) -> None:
    """Refuse columns without names, of which the labels use only some, and whose largest says little."""
    width = run.logits.shape[1]
    if width < FEWEST_FEATURES or width in IMAGENET_WIDTHS or run.classes != numbered(width):
        return
    labelled = np.bincount(run.labels, minlength=width)
    used = np.count_nonzero(labelled)
    luck = np.bincount(run.guesses, minlength=width) @ labelled / run.count**2
    leaves_many = run.count >= 3 * used and (2 * used < width or run.labels.max() < 0.9 * width - 1)
    if leaves_many and run.top1 - luck < 0.2 * (1 - luck):
        raise InputError(
            f"{origin} has {width:,} columns without names for {used:,} labels, and the largest in a row "
            f"says little of its label.{MAY_BE_FEATURES} If they are logits, pass --kind logits."
        )
