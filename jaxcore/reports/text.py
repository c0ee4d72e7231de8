"""An audit as text for a terminal: the headline and the findings first, and then the figures."""

from tabulate import tabulate

from jaxcore.display import Table
from jaxcore.findings import Finding
from jaxcore.reports import paper
from jaxcore.reports.audits import (
    Audits,
    Check,
    automation_lines,
    change_lines,
    merits,
    outline,
    shift_rows,
    subgroup_rows,
    verdict_lines,
)
from jaxcore.reports.fields import MethodRow, Summary
from jaxcore.reports.paper import one_line


def table(rows: list[list[str]]) -> str:
    """The first row is the header, and the first column is aligned left."""
    if not rows:
        return ""
    header, *body = ([one_line(cell) for cell in row] for row in rows)
    return tabulate(body, header, disable_numparse=True, colalign=["left"] + ["right"] * (len(header) - 1))


def findings(headline: str, found: list[Finding], in_python: bool = False) -> list[str]:
    """The headline, and a line for each finding. Its settings are flags, or `in_python` keywords."""
    listed = (f"{finding.level.capitalize()}: {finding.told(in_python)}" for finding in found)
    return [one_line(line) for line in (headline, *listed)]


def _answer(summary: Summary, found: list[Finding], where: str, in_python: bool) -> str:
    title = summary["method"]
    if where.startswith(summary["model"]):
        title = f"{summary['model']}, with {title}"
    headline, *listed = findings(summary["headline"], found, in_python)
    rest = map(one_line, [*verdict_lines(summary, found), summary["verdict"]["worst"], merits(summary)])
    return "\n".join(
        [one_line(f"Does the promise hold for {title}?"), headline, *(f"  {line}" for line in listed), *rest]
    )


def _method_row(row: MethodRow) -> list[str]:
    coverage = f"{row['coverage']:.1%}"
    band = by_chance = ""
    if row["error_low"] is not None and row["error_high"] is not None:
        band = f"{1 - row['error_high']:.1%}–{1 - row['error_low']:.1%}"
        by_chance = f"{row['covgap_by_chance']:.1f}"
        if (figure := paper.promised_figure(row)) != "coverage":
            band = f"{paper.FIGURES[figure][0].removesuffix(' %').lower()} {band}"
        elif not row["error_low"] <= row["error"] <= row["error_high"]:
            coverage = f"{'low' if row['error'] > row['error_high'] else 'high'} {coverage}"
    sizes = f"{row['mean_size']:,.2f}", f"{row['empty']:.1%}"
    return [row["method"], coverage, band, *sizes, f"{row['covgap']:.1f}", by_chance, f"{row['sscv']:.3f}"]


def _methods(audits: Audits) -> str:
    """The leading score under each predictor, or all that were named."""
    first = audits.summaries[0]
    lead_score = audits.methods[0]["score"]
    rows = Table(row for row in audits.table if audits.scores_named or row["score"] == lead_score)
    if audits.summaries[1:] or audits.resplits:
        return paper.text(rows, audits.splits)
    headings = ["Coverage", "Chance allows", "Mean size", "Empty", "CovGap", "by chance", "SSCV"]
    text = table([[f"ε = {first['epsilon']:g}", *headings], *map(_method_row, rows)])
    scores = {row["score"] for row in rows if row["predictor"]}
    if paper.shows_tails(rows) or (audits.scores_named and len(scores) > 1):
        text += f"\n\n{paper.text(rows, audits.splits, ('coverage', 'empty', 'covgap', 'sscv'))}"
    return text


def _details(summary: Summary, where: str) -> list[str]:
    parts = [table(subgroup_rows(summary)), "\n  ".join(map(one_line, automation_lines(summary)))]
    if shifts := table(shift_rows(summary)):
        parts.append(f"Under shift, for {summary['method']}, ε = {summary['epsilon']:g}:\n{shifts}")
    parts += [summary["exchangeability"]["message"]] if "exchangeability" in summary else []
    return [f"{one_line(where)}:\n{part}" if where else part for part in parts if part]


def report(audits: Audits, check: Check | None, in_python: bool = False) -> str:
    pairs = zip(audits.summaries, audits.findings, strict=True)
    parts = [_answer(summary, found, audits.where(summary), in_python) for summary, found in pairs]
    if audits.resplits:
        parts[0] = f"On the first split, that of --seed {audits.resplits.seeds[0]}:\n{parts[0]}"
    parts += ["\n".join(map(one_line, change_lines(audits)))] if audits.changes else []
    parts.append(f"{outline(audits.summaries[0])}.\n{_methods(audits)}")
    parts += [part for summary in audits.summaries for part in _details(summary, audits.where(summary))]
    if check is not None:
        parts.append("\n  ".join(map(one_line, audits.check_lines(check))))
    return "\n\n".join(parts)
