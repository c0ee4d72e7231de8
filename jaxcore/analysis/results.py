"""What a study and a comparison both offer: the gate, and every format."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any

from jaxcore.analysis.gate import Check, Gate
from jaxcore.data.tables.text import csv_text
from jaxcore.display import Table
from jaxcore.errors import check_choice
from jaxcore.reports import documents, paper, text
from jaxcore.reports.audits import Audits

FORMATS = ("text", "json", "csv", "markdown", "latex")


class Results(ABC):
    @abstractmethod
    def table(self) -> Table: ...

    @abstractmethod
    def audits(self) -> Audits: ...

    def check(
        self,
        *,
        require_yes: bool = False,
        check_classes: bool = False,
        check_groups: bool = False,
        max_size: float | None = None,
        min_accuracy: float | None = None,
    ) -> Check:
        """The gate for CI, which fails on any broken finding. Its answer has `passed` and `failures`.

        Args:
            require_yes: Whether to fail on an unproven finding too.
            check_classes: Whether to fail on a weak class.
            check_groups: Whether to fail on a weak subgroup.
            max_size: The largest mean set size that passes.
            min_accuracy: The lowest top-1 accuracy that passes, as a share.
        """
        return Gate(require_yes, check_classes, check_groups, max_size, min_accuracy).judge(
            self.audits().summaries
        )

    def report(self, format: str = "text", check: Check | None = None) -> str:
        """What the `evaluate` command prints.

        Args:
            format: "text", "json", "csv", "markdown" or "latex".
            check: An answer of the gate, to include.
        """
        check_choice("format", format, FORMATS)
        if format in ("csv", "latex"):
            return self.to_csv() if format == "csv" else self.to_latex()
        audits, outcome = self.audits(), None if check is None else check._asdict()
        if format == "markdown":
            return documents.markdown(audits, outcome, audits.date or f"{datetime.now():%Y-%m-%d}")
        return (documents.as_json if format == "json" else text.report)(audits, outcome)

    def to_pandas(self) -> Any:
        """`table()` as a pandas DataFrame."""
        return self.table().to_pandas()

    def to_csv(self) -> str:
        """`table()` as CSV, unrounded."""
        return csv_text(self.table()).removesuffix("\n")

    def to_markdown(self) -> str:
        """The main columns of `table()` in Markdown."""
        return paper.markdown(self.table(), self.audits().splits)

    def to_latex(self) -> str:
        """The main columns of `table()`, for LaTeX's booktabs package."""
        return paper.latex(self.table(), self.audits().splits)

    def plot_methods(self, ax: Any = None) -> Any:
        """Draw each method's mean set size against its coverage of the rarest third of the classes.

        Args:
            ax: The Matplotlib axes to draw on and return. By default a new figure is made.
        """
        from jaxcore.reports.plots import draw_methods  # Matplotlib is slow to import

        return draw_methods(self.table(), ax)

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return documents.html(self.audits())
