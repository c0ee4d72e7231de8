"""An audit as HTML for a notebook: the headline, the findings and the weakest classes."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from tabulate import tabulate

from jaxcore.reports import paper
from jaxcore.reports.audits import (
    MANY_MODELS,
    Audits,
    Colour,
    automation_lines,
    class_rows,
    fresh_change_lines,
    model_rows,
    outline,
    verdict_lines,
)

COLOURS = {Colour.RED: "#c0392b", Colour.AMBER: "#b35806", Colour.NEUTRAL: "#888", Colour.GREEN: "#1b7837"}


class Mistake(NamedTuple):
    picture: bytes  # in WebP
    taken_for: str


def _table(rows: list[list[str]], last_cells: Sequence[str] = ()) -> str:
    """The first of the `rows` is the header. `last_cells` add a column that is HTML already."""
    if not rows[1:]:
        return ""
    cells = [[escape(paper.one_line(cell)) for cell in row] for row in rows]
    for row, cell in zip(cells, last_cells, strict=False):
        row.append(cell)
    return tabulate(cells[1:], cells[0], "unsafehtml", disable_numparse=True)


def _pictures(mistakes: list[Mistake]) -> str:
    return " ".join(
        f'<img src="data:image/webp;base64,{b64encode(picture).decode()}" '
        f'style="display: inline; height: 56px" '
        f'alt="Taken for {escape(taken_for)}" title="Taken for {escape(taken_for)}">'
        for picture, taken_for in mistakes
    )


def _answer(audits: Audits, place: int) -> str:
    summary = audits.summaries[place]
    headline = audits.headlines[place]
    # The findings take the place of the headline's warning.
    opening = ": ".join(filter(None, [audits.where(summary), str(headline._replace(warning=""))]))
    listed = "".join(
        f"<li><b>{one.level.capitalize()}:</b> {escape(one.told(in_python=True))}</li>"
        for one in audits.findings[place]
        if not one.repeats
    )
    return (
        f'<div style="border-left: 4px solid {COLOURS[headline.colour]}; padding-left: 0.8em">'
        f"<p><b>{escape(opening)}</b></p><ul>{listed}</ul>"
        f"<p>{escape(' '.join(automation_lines(summary)))}</p></div>"
    )


def html(audits: Audits, mistakes: Sequence[list[Mistake]] = ()) -> str:
    """`mistakes` are those of each of the hardest classes, where there is one audit and it has pictures."""
    many = len(audits.models) >= MANY_MODELS
    places = [audits.best] if many else range(len(audits.summaries))
    parts = [_table(model_rows(audits))] if many else []
    for place in places:
        pictures = ["Its surest mistakes", *map(_pictures, mistakes)] if any(mistakes) else []
        parts += [_answer(audits, place), _table(class_rows(audits.summaries[place]), pictures)]
    parts += [] if many else [f"<p>{escape(line)}</p>" for line in fresh_change_lines(audits)]
    verdicts = [
        ": ".join(filter(None, [audits.where(audits.summaries[place]), line]))
        for place in places
        for line in verdict_lines(audits.summaries[place], audits.findings[place])
    ]
    header, _, blocks = paper.layout(audits.table, paper.one_line)
    folded = [f"<p>{escape(line)}</p>" for line in (f"{outline(audits.summaries[0])}.", *verdicts)]
    folded.append(_table([header, *(row for block in blocks for row in block)]))
    parts.append(f"<details><summary>The promise, and every method</summary>{''.join(folded)}</details>")
    # Jupyter would read a name between dollar signs as TeX.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
