"""Results as tables that print well, and that pandas can take."""

from collections.abc import Mapping
from typing import Any, TypeVar

from tabulate import tabulate

SHOWN_ROWS = 24
Row = TypeVar("Row", bound=Mapping[str, Any])
Class = TypeVar("Class", bound=type)


class Table(list[Row]):
    """A list of rows, each a dictionary of plain values. `pandas.DataFrame(table)` takes it as it is.

    >>> Table.of(name=["cat"], coverage=[0.91234])
    name      coverage
    ------  ----------
    cat         0.9123
    """

    @staticmethod
    def of(**columns: Any) -> "Table[Any]":
        plain = (column.tolist() if hasattr(column, "tolist") else column for column in columns.values())
        return Table(dict(zip(columns, row, strict=True)) for row in zip(*plain, strict=True))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)

    def __repr__(self) -> str:
        rest = f"\n… and {len(self) - SHOWN_ROWS:,} more rows" if self[SHOWN_ROWS:] else ""
        return tabulate(self[:SHOWN_ROWS], "keys", floatfmt=".4g") + rest


def shown_as_table(cls: Class) -> Class:
    """Decorate a named tuple that has `table()`, so that it prints as that table and has `to_pandas()`."""
    changed: Any = cls
    changed.__repr__ = lambda self: repr(self.table())
    changed.to_pandas = lambda self: self.table().to_pandas()
    return cls
