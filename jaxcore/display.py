"""Results as tables that print well, and that pandas can take."""

from collections.abc import Mapping
from typing import Any, TypeVar

from tabulate import tabulate

SHOWN_ROWS = 24
Row = TypeVar("Row", bound=Mapping[str, Any])


class Table(list[Row]):
    """A list of rows, each a dictionary of plain values. `pandas.DataFrame(table)` takes it as it is.

    >>> Table.of(name=["cat"], coverage=[0.91234])
    name      coverage
    ------  ----------
    cat         0.9123
    """

    @staticmethod
    def of(**columns: Any) -> "Table[Any]":
        plain = (one.tolist() if hasattr(one, "tolist") else one for one in columns.values())
        return Table(dict(zip(columns, row, strict=True)) for row in zip(*plain, strict=True))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)

    def __repr__(self) -> str:
        rest = f"\n… and {len(self) - SHOWN_ROWS:,} more rows" if self[SHOWN_ROWS:] else ""
        return tabulate(self[:SHOWN_ROWS], "keys", floatfmt=".4g") + rest


def as_text(result: Any) -> str:
    return repr(result.table())


def as_data_frame(result: Any) -> Any:
    """`table()` as a pandas DataFrame."""
    return result.table().to_pandas()
