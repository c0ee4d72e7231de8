"""A comparison's table as text, Markdown or LaTeX. Names stay text in each."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from jaxcore.conformal import PREDICTORS
from jaxcore.display import Table

Row = Mapping[str, Any]  # a `MethodRow`, or its means over re-splits
# Classes are unequal if the commonest third has this many times the examples of the rarest.
UNEQUAL = 3
# A figure's heading, what it is multiplied by, and its decimals.
FIGURES = {
    "top1": ("Accuracy %", 100, 1),
    "ece": ("ECE %", 100, 1),
    "coverage": ("Coverage %", 100, 1),
    "macro_coverage": ("Class mean %", 100, 1),
    "common_coverage": ("Common %", 100, 1),
    "rare_coverage": ("Rare %", 100, 1),
    "under_half": ("≤ half %", 100, 1),
    "mean_size": ("Size", 1, 2),
    "empty": ("Empty %", 100, 1),
    "covgap": ("CovGap", 1, 1),
    "sscv": ("SSCV", 1, 3),
}
TAILS = ("macro_coverage", "common_coverage", "rare_coverage", "under_half")
TAILS_MEAN = (
    "Class mean, Common and Rare are mean coverages of all classes, of the commonest third and of the "
    "rarest. ≤ half is the share of classes covered at most half the time."
)
LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    # Brackets and a star would be read as arguments of the line break before them.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': "''", "’": "'"},
    **{"ε": r"$\varepsilon$", "δ": r"$\delta$", "Δ": r"$\Delta$", "±": r"$\pm$", "−": "$-$"},
    "≤": r"$\le$",
}


def one_line(text: str) -> str:
    return " ".join(text.split())


def in_latex(text: str) -> str:
    r"""Escape text for LaTeX.

    >>> print(in_latex("res_50 & 5%--"))
    res\_50 \& 5\%-{}-
    """
    return re.sub("-(?=-)", "-{}", one_line(text).translate(str.maketrans(LATEX)))


def in_markdown(text: str) -> str:
    r"""Escape text for Markdown.

    >>> print(in_markdown("<b>a|b_c"))
    \<b\>a\|b\_c
    """
    return re.sub(r"([\\`*_\[\]<>|&~$#@])", r"\\\1", one_line(text))


def signed(value: float, exact_sign: bool = False) -> str:
    """Format a value with its sign and two decimals, or with `exact_sign` enough to tell it from 0."""
    decimals = next((d for d in range(2, 7) if not exact_sign or abs(value) < 1e-7 or round(value, d)), 7)
    return f"{value:+z,.{decimals}f}".replace("-", "−")


def _figure(row: Row, field: str) -> str:
    _, scale, decimals = FIGURES[field]
    keys = [field] if field == "top1" else [field, f"{field}_sd"]  # Accuracy does not depend on the split.
    values = [row[key] for key in keys if key in row]
    return " ± ".join(f"{scale * value:,.{decimals}f}" for value in values)


def _difference(row: Row) -> str:
    """The cell of a row's set size against the first model's, or with one model the first method's."""
    field = prefix = "method_difference"
    if "size_difference" in row:
        field = "size_difference"
        prefix = "difference"
    if row[field] is None:
        return ""
    spread = f" ± {row[f'{field}_sd']:,.2f}" if f"{field}_sd" in row else ""
    ends = f" ({signed(row[f'{prefix}_low'], True)} to {signed(row[f'{prefix}_high'], True)})"
    return signed(row[field]) + spread + ends


def promised_figure(row: Row) -> str:
    """The field of a row that its predictor promises. The model's own sets aim at coverage."""
    return PREDICTORS[row["predictor"]].figure if row["predictor"] else "coverage"


def shows_tails(rows: Table[Any]) -> bool:
    """Whether the classes are unequal, or a promise is about their mean."""
    return rows[0]["imbalance"] >= UNEQUAL or any(promised_figure(row) in TAILS for row in rows)


def _has_differences(rows: Table[Any]) -> bool:
    return "size_difference" in rows[0] or any(row["method_difference"] is not None for row in rows)


def layout(
    rows: Table[Any], escape: Callable[[str], str], left_out: tuple[str, ...] = ()
) -> tuple[list[str], list[str], list[list[list[str]]]]:
    """The headings, their alignments, and the cells in blocks between which a rule belongs."""
    several = "size_difference" in rows[0]
    names = {"Method": "method"} | ({"Model": "model"} if several else {})
    if len({row["epsilon"] for row in rows}) > 1:
        names = {"ε": "epsilon"} | names
    left_out += ("empty", "sscv") if several else ("top1", "ece")
    left_out += () if shows_tails(rows) else TAILS
    paired = _has_differences(rows)
    fields = [field for field in FIGURES if field not in left_out]
    headings = [*names, *(FIGURES[field][0] for field in fields), *(["Δ size (95%)"] if paired else [])]

    def cells(row: Row) -> list[str]:
        figures = [_figure(row, field) for field in fields] + ([_difference(row)] if paired else [])
        return [escape(text) for text in (*(str(row[field]) for field in names.values()), *figures)]

    blocks = groupby(rows, lambda row: (row["epsilon"], several and row["score"]))
    sides = ["left"] * len(names) + ["right"] * (len(headings) - len(names))
    return list(map(escape, headings)), sides, [list(map(cells, block)) for _, block in blocks]


def caption(rows: Table[Any], splits: int) -> str:
    """Say what a table shows: its ε, its splits, and what its less usual columns mean."""
    first = rows[0]
    several = "size_difference" in first
    epsilons = dict.fromkeys(str(row["epsilon"]) for row in rows)
    over = f"mean ± standard deviation over {splits:,} splits"
    over = {0: "the predictor as it was saved", 1: "one split"}.get(splits, over)
    sentences = [f"ε = {', '.join(epsilons)}; {over}."]
    if not several:
        sentences.append(f"Accuracy {_figure(first, 'top1')}%, ECE {_figure(first, 'ece')}%.")
    if _has_differences(rows):
        ends = "the range of 95% of the splits" if splits > 1 else "its paired 95% interval"
        baseline = first["model" if several else "method"]
        sentences.append(f"Δ size is the mean size less that of {baseline}, with {ends}.")
    return " ".join([*sentences, TAILS_MEAN] if shows_tails(rows) else sentences)


def text(rows: Table[Any], splits: int, left_out: tuple[str, ...] = ()) -> str:
    headings, sides, blocks = layout(rows, one_line, left_out)
    lines = [line for block in blocks for line in [SEPARATING_LINE, *block]][1:]
    table = tabulate(lines, headings, disable_numparse=True, colalign=sides)
    return f"{one_line(caption(rows, splits))}\n\n{table}"


def markdown(rows: Table[Any], splits: int) -> str:
    headings, sides, blocks = layout(rows, in_markdown)
    lines = [line for block in blocks for line in block]
    table = tabulate(lines, headings, "pipe", disable_numparse=True, colalign=sides)
    return f"{in_markdown(caption(rows, splits))}\n\n{table}"


def latex(rows: Table[Any], splits: int) -> str:
    # Papers know NegProb as LAC.
    rows = Table(
        row | {"method": row["method"].replace(",", " (LAC),")} if row["score"] == "negprob" else row
        for row in rows
    )
    headings, sides, blocks = layout(rows, in_latex)
    body = (" \\\\\n".join(map(" & ".join, block)) + " \\\\" for block in [[headings], *blocks])
    return "\n".join(
        [
            f"% {one_line(caption(rows, splits))} Needs \\usepackage{{booktabs}}.",
            f"\\begin{{tabular}}{{{''.join(side[0] for side in sides)}}}",
            "\\toprule",
            "\n\\midrule\n".join(body),
            "\\bottomrule",
            "\\end{tabular}",
        ]
    )
