"""What a study and a comparison both offer: the gate, and every format."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any

from jaxcore.analysis import gate
from jaxcore.data.tables.text import csv_text
from jaxcore.display import Table
from jaxcore.errors import check_choice
from jaxcore.reports import documents, notebook, paper, text
from jaxcore.reports.audits import Audits, Check
from jaxcore.settings.commands import REPORT_FORMATS
from jaxcore.settings.keywords import method_takes
from jaxcore.settings.table import Limits


class Results(ABC):
    """A subclass gives its `table` and its `audits`, from which the rest is made."""

    @abstractmethod
    def table(self) -> Table[Any]: ...

    @abstractmethod
    def audits(self) -> Audits: ...

    @property
    @abstractmethod
    def limits(self) -> Limits:
        """The limits that the audit was given."""

    @abstractmethod
    def held_to(self, limits: Limits) -> "Results":
        """The same results, with headlines that speak of other limits."""

    @method_takes(Limits)
    def check(self, limits: Limits) -> Check:
        """The gate for CI, which fails on any broken finding. Its answer has `passed` and `failures`.

        Limits that the audit was given hold too, unless they are given again here.
        """
        again = {name: getattr(limits, name) for name in limits.given}
        return gate.check_audits(self.audits(), Limits(**self.limits.values() | again))

    def report(self, format: str = "text", check: Check | None = None) -> str:
        """What the `evaluate` command prints.

        Args:
            format: "text", "json", "csv", "markdown" or "latex".
            check: An answer of the gate, to include.
        """
        check_choice("format", format, REPORT_FORMATS)
        if format in ("csv", "latex"):
            return self.to_csv() if format == "csv" else self.to_latex()
        has_new_limits = check is not None and check.limits != self.limits
        audits = (self.held_to(check.limits) if check is not None and has_new_limits else self).audits()
        if format == "markdown":
            return documents.markdown(audits, check, audits.date or f"{datetime.now():%Y-%m-%d}")
        return (documents.as_json if format == "json" else text.report)(audits, check)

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
        return text.report(self.audits(), None, in_python=True)

    def _repr_html_(self) -> str:
        return notebook.html(self.audits())
