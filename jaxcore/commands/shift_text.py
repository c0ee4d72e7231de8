"""Shifted sets, and a batch's summary, as text for a terminal."""

from typing import Any

from tabulate import tabulate

from jaxcore.analysis.paper import in_markdown, one_line
from jaxcore.display import Table

HEADERS = ["Examples", "Top-1", "Coverage", "Chance allows", "Holds", "Mean size", "Empty", "Test’s p"]


def _cells(row: dict[str, Any]) -> list[str]:
    labelled = ["–"] * 4
    if row["coverage"] is not None:
        band = f"{row['coverage_low']:.1%}–{row['coverage_high']:.1%}"
        labelled = [f"{row['top1']:.1%}", f"{row['coverage']:.1%}", band, row["answer"]]
    p = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    sizes = [f"{row['mean_size']:,.2f}", f"{row['empty']:.1%}"]
    return [row["title"], f"{row['examples']:,}", *labelled, *sizes, "differs " * row["differs"] + p]


def _table(rows: Table, method: str, markdown: bool) -> str:
    align = ["left"] + ["right"] * len(HEADERS)
    cells = [list(map(in_markdown if markdown else one_line, _cells(row))) for row in rows]
    table = tabulate(
        cells, ["Set", *HEADERS], "pipe" if markdown else "simple", disable_numparse=True, colalign=align
    )
    return (
        f"Under shift, for {method}:\n\n{table}\n\n"
        "The exchangeability test uses no labels: it can miss a shift that costs coverage, "
        "and flag one that costs none."
    )


def shift_notes(summaries: list[dict[str, Any]], markdown: bool, said: str) -> str:
    """Each audit's table of shifted sets, and its test unless that was `said`."""
    parts, several = [], len({one["model"] for one in summaries}) > 1
    escape = in_markdown if markdown else one_line
    for one in summaries:
        model = f"{one['model']}: " * several
        if "exchangeability" in one and one["exchangeability"]["message"] not in said:
            parts.append(escape(model + one["exchangeability"]["message"]))
        if "shifted" in one:
            method = escape(f"{model}{one['method']}, ε = {one['epsilon']:g}")
            parts.append(_table(one["shifted"], method, markdown))
    return "\n\n".join(dict.fromkeys(parts))


def summary_text(summary: dict[str, Any]) -> str:
    count = summary["examples"]
    return (
        f"{count:,} example{'s' * (count != 1)}: {summary['mean_size']:,.2f} labels a set on average, "
        f"{summary['singletons']:.1%} with one and {summary['empty']:.1%} empty.\n"
        f"{summary['exchangeability']['message']}"
    )
