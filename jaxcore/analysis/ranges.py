"""A numeric column such as age, as a few ranges to audit."""

from collections.abc import Iterable

import numpy as np

from jaxcore.columns import BLANK, FEW_NUMBERS, Column, as_column, find_heading, folded
from jaxcore.data.examples import Examples
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import Role

RANGES = 5


def edges_of(examples: Examples, names: Iterable[str]) -> dict[str, list[float]]:
    """For each of these columns that holds a measurement: the values that cut it into about equal parts."""
    edges = {}
    categories = columns_with(examples, Role.CATEGORY)
    for name in names:
        column = as_column(name, examples.column(name), examples.count)
        numbers = column.numbers()
        if numbers is not None and len(column.values) > FEW_NUMBERS and not find_heading(categories, name):
            numbers = numbers[np.isfinite(numbers)]
            cuts = np.quantile(numbers, np.arange(1, RANGES) / RANGES, method="inverted_cdf")
            cuts = np.where(cuts > numbers.min(), cuts, numbers[numbers > numbers.min()].min())
            # Rounded to a tenth of the least gap, so that they read well.
            gap = np.diff(np.unique([numbers.min(), *cuts])).min()
            decimals = 1 - int(np.floor(np.log10(gap)))
            edges[folded(name)] = sorted({round(float(cut), decimals) for cut in cuts})
    return edges


def in_ranges(name: str, column: Column, edges: list[float]) -> Column:
    """Replace each number by the name of its range. A range holds its lower edge.

    >>> in_ranges("age", as_column("age", [7, 30, 41.5, 60, ""], 5), [30, 60]).values
    ('(blank)', '30 to under 60', '60 or more', 'under 30')
    """
    if (numbers := column.numbers()) is None:
        return column
    ends = list(map(column.spelt, edges))
    texts = [f"under {ends[0]}", *map("{} to under {}".format, ends, ends[1:]), f"{ends[-1]} or more", BLANK]
    places = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))
    return as_column(name, [texts[place] for place in places], len(places))
