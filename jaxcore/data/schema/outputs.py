"""Which of a table's columns of numbers are a model's outputs.

A set of columns is taken only on evidence: its rows add up as probabilities do, its headings call it
outputs, or it has one sort of number and a column for each class. Without evidence, the user is asked.
"""

import math
import re

import numpy as np
from jaxtyping import Float

from jaxcore.data.classes import Classes, class_finder, loose
from jaxcore.data.schema.headings import kind_named, output_families, plain
from jaxcore.data.schema.roles import BY_HEADING, Choice
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few

# With fewer rows, a column may lie between 0 and 1, or above 0, by accident.
TELLING_ROWS = 20
# prob_true and logit_max repeat another column.
SUMMARIES = re.compile(r"true|target|label|gt|correct|pred(icted)?|max|top1?|(true|pred).*class")
SEVERAL = "holds the outputs of several models, or of several kinds. Name those of one, as in --outputs"


def numbering(titles: list[str]) -> list[int] | None:
    """The numbers in headings that only count from 0 or 1, in any order; or None for other headings.

    >>> numbering(["z2", "z0", "z1"]), numbering(["z0", "z2"])
    ([2, 0, 1], None)
    """
    matches = [match for title in titles if (match := re.fullmatch(r"(\D*)(\d+)\D*", title))]
    numbers = [int(match[2]) for match in matches]
    alike = len(matches) == len(titles) and len({plain(match[1]) for match in matches}) == 1
    counted = alike and sorted(numbers) in (list(range(len(titles))), list(range(1, len(titles) + 1)))
    return numbers if counted else None


def _headed_as_outputs(origin: object, titles: list[str], sample: Float[np.ndarray, "n k"]) -> list[int]:
    """The largest family of columns that are headed as outputs. Logits go before their probabilities."""
    families = output_families(titles)
    widest = max(map(len, families.values()), default=0)
    patterns = [pattern for pattern, members in families.items() if len(members) == widest]
    if sorted(map(kind_named, patterns)) == ["logits", "probabilities"]:
        patterns = [min(patterns, key=kind_named)]
    if len(patterns) > 1 and widest > 1:
        raise InputError(f"{origin} {SEVERAL} '{patterns[0]}' or --outputs '{patterns[1]}'.")
    members = families[patterns[0]] if len(patterns) == 1 else {}

    def repeats_another(column: int) -> bool:
        if len(members) <= 2 or not SUMMARIES.fullmatch(plain(members[column])):
            return False
        return bool(((sample[:, list(members)] == sample[:, [column]]).sum(axis=1) > 1).all())

    return [column for column in members if not repeats_another(column)]


def _check_one_model(
    origin: object, titles: list[str], sample: Float[np.ndarray, "n k"], classes: int
) -> None:
    """Refuse several models side by side: runs of numbered headings, or rows that sum to 2 or more."""
    by_pattern: dict[str, list[str]] = {}
    for title in titles:
        by_pattern.setdefault(re.sub(r"\d+(?=\D*$)", "*", title), []).append(title)
    numbered = [pattern for pattern, members in by_pattern.items() if members[1:] and numbering(members)]
    sums = sample.sum(axis=1)
    are_shares = len(sample) > 1 and 0 <= sample.min() <= sample.max() <= 1
    several_sums = are_shares and np.ptp(sums) < 0.06 and sums[0] > 1.9
    if several_sums or (numbered[1:] and len(titles) == len(numbered) * classes):
        raise InputError(f"{origin} {SEVERAL} " + (f"'{numbered[0]}'." if numbered[1:] else "FIRST:LAST."))


def _adds_up(values: Float[np.ndarray, "n k"]) -> bool:
    """Whether the rows have one sum, as probabilities, percentages and votes do."""
    if min(values.shape) < 2:
        return False
    sums = values.sum(axis=1)
    lowest = values.min(axis=0)
    # A column that never comes near 0, such as a seed, adds the same to every row.
    are_shares = lowest.min() > -1e-6 and lowest.max() < 0.5 * sums.min()
    return bool(are_shares and np.ptp(sums) < 0.06 * np.ptp(values, axis=0).max())


def _least_classes(titles: list[str], known: Classes | list[str]) -> tuple[int, list[int]]:
    """How many classes there are at least, or 0 if that is in doubt; and the columns that a label heads."""
    if isinstance(known, Classes):
        return len(known.names), []
    numbers = {text: whole_number(text) for text in set(known) if text}
    # Single letters keep their case: "a" and "A" are two classes of an alphabet.
    words = {loose(text) if text[1:] else text for text, number in numbers.items() if number is None}
    count = len(words) + len(set(numbers.values()) - {None})
    named = [column for column, title in enumerate(titles) if title in words or loose(title) in words]
    # Where the labels are headings, one that is not is a fault of its row, which is named later.
    return 0 if len(named) < count < 2 * len(named) else count, named


class _Numbers:
    """Columns of numbers, and the evidence that some of them are the outputs."""

    def __init__(
        self, origin: object, titles: list[str], values: Float[np.ndarray, "n k"], known: Classes | list[str]
    ) -> None:
        classes, self.named = _least_classes(titles, known)
        if len(titles) < 2 < classes:
            raise InputError(f"{origin} needs a column of numbers for each of its {classes:,} classes.")
        # With more labels than columns, the label that is no class is named later.
        self.classes = classes if classes <= max(len(titles), 2) else 0
        self.titles = titles
        self.rows = len(values)
        self.low = np.fmin.reduce(values)
        self.high = np.fmax.reduce(values)
        blocks = np.array_split(values, 64)
        fractional = np.any([(np.floor(block) < block).any(axis=0) for block in blocks], axis=0)
        up_to_one = (self.low >= 0) & ((self.high <= 1) | np.isinf(self.high))
        # A class that is never predicted, or that the others are measured from; or the number of a fold.
        constant = (self.low == self.high) & (fractional | (self.low <= 0))
        self.sorts = np.select([constant, ~fractional, up_to_one], ["constant", "whole", "share"], "real")
        sample = values[:: max(self.rows // 1000, 1)]
        self.sample = sample[(sample[:, fractional] < np.inf).all(axis=1)]
        self.every = list(range(len(titles)))
        self.not_whole = self._of_sorts("constant", "share", "real")
        self.fractions = self._of_sorts("share", "real")
        self.headed = _headed_as_outputs(origin, titles, self.sample)

    def _of_sorts(self, *sorts: str) -> list[int]:
        return np.flatnonzero(np.isin(self.sorts, sorts)).tolist()

    def _are_numbered(self, columns: list[int]) -> bool:
        """Whether their headings count from 0 or 1, as those of a table without a header do."""
        titles = [self.titles[column] for column in columns]
        return bool(numbering(titles)) or titles[0].startswith("column ")

    def _are_possible(self, columns: list[int]) -> bool:
        """Whether they are enough for the classes, and leave out no column that must be among them."""
        # prob_0 to prob_9 stand or fall together.
        splits_family = {*columns} < {*self.headed} and self._are_numbered(self.headed)
        enough = bool(columns) and max(len(columns), 2) >= self.classes
        return enough and {*self.named} <= {*columns} and not splits_family

    def _are_alike(self, columns: list[int]) -> bool:
        """Whether they hold one sort of number, and none lies wholly above the rest, as an age would."""
        sorts = {*self.sorts[columns]} - {"constant"}
        if self.rows < TELLING_ROWS:
            return self.rows < 8 or "whole" not in sorts or len(sorts) == 1
        floor = self.low[columns].max()
        one_above = columns[1:] and floor > 10 and np.sort(self.high[columns])[-2] < floor
        return len(sorts) <= 1 and not one_above

    def _can_all_be_classes(self, columns: list[int]) -> bool:
        """Whether there is one for each class, or so few rows that some classes may have no example."""
        count = len(columns)
        signed = self.low[columns] < 0
        mixed_signs = self.rows >= TELLING_ROWS and signed.any() and (self.high[columns][~signed] > 0).any()
        may_lack_examples = not self.classes or count * math.exp(-self.rows / count) > 0.05
        return count == self.classes or (may_lack_examples and not mixed_signs)

    def adding_up(self) -> list[int]:
        """The first likely set of columns whose rows have one sum."""
        likely = (
            self.headed,
            self.every,
            self.not_whole,
            self.fractions,
            self._of_sorts("share"),
            self.named,
        )
        for columns in filter(self._are_possible, likely):
            # A constant column adds up with anything, so it needs other evidence.
            has_constant = "constant" in self.sorts[sorted({*columns} - {*self.named})]
            in_doubt = has_constant and columns != self.headed and not self._are_numbered(columns)
            if _adds_up(self.sample[:, columns]) and (not in_doubt or self._can_all_be_classes(columns)):
                return columns
        return []

    def called_outputs(self) -> list[int]:
        """The columns whose headings call them outputs, if their values agree."""
        if not self._are_possible(self.headed):
            return []
        if len(self.headed) > 1:
            return self.headed if self._are_alike(self.headed) or self._are_numbered(self.headed) else []
        # A lone "score" beside two other columns of fractions may be about them.
        return self.headed if len({*self.fractions} - {*self.headed}) < 2 else []

    def one_for_each_class(self) -> list[int]:
        """The first likely set of columns that are alike, and as many as the classes can be."""
        # Headings that count belong together, and what stands outside them is in doubt.
        numbered = [column for column in self.every if re.search(r"\d", self.titles[column])]
        numbered = numbered if len(numbered) > 1 and self._are_numbered(numbered) else []
        for columns in filter(self._are_possible, (self.every, self.not_whole, self.fractions, numbered)):
            # Beside prob_0 and prob_1, an age is no third class just because one label is a 2.
            if self.headed[1:] and {*self.headed} < {*columns} and columns != self.named:
                continue
            are_all = columns == self.every
            if len(columns) == 1:
                fits = self.sorts[columns[0]] == "share" or (are_all and self.low[0] < 0)
            else:
                fits = len(columns) == self.classes
                fits |= columns in (numbered, self.named) and {*self.fractions} <= {*columns}
                fits |= are_all and 2 * len(numbered) <= len(columns) and self._can_all_be_classes(columns)
            if fits and self._are_alike(columns):
                return columns
        return []


def choose_outputs(
    origin: object, titles: list[str], values: Float[np.ndarray, "n k"], known: Classes | list[str]
) -> Choice:
    """The outputs among these columns of numbers. `known` is the classes, the rows' labels, or empty."""
    if isinstance(known, Classes):
        find = class_finder(known)
        of_classes = [column for column, title in enumerate(titles) if find(title)]
        if len(of_classes) == len(known.names) and not numbering(titles):
            return Choice(of_classes, BY_HEADING)
    numbers = _Numbers(origin, titles, values, known)
    classes = numbers.classes
    likely = numbers.headed if numbers.headed[1:] else numbers.fractions or numbers.every
    _check_one_model(origin, [titles[column] for column in likely], numbers.sample[:, likely], classes)
    if columns := numbers.adding_up():
        return Choice(columns, "it adds up with the other outputs, as probabilities do")
    if columns := numbers.called_outputs():
        return Choice(columns, BY_HEADING)
    if columns := numbers.one_for_each_class():
        return Choice(columns, "no other columns of numbers fit the classes")
    raise InputError(
        f"{origin}: cannot tell which of {first_few(titles, 12)} are the model's outputs"
        + (f", for the {classes:,} classes that the labels name" if classes else "")
        + ". Name them with --outputs: a list such as a,b,c, a pattern such as 'prob_*', or FIRST:LAST."
    )
