"""An audit as text for a terminal: the headline and the findings first, and then the figures."""

import logging

from tabulate import tabulate

from jaxcore.display import Table
from jaxcore.findings import Finding
from jaxcore.reports import paper
from jaxcore.reports.audits import (
    MANY_MODELS,
    Audits,
    Check,
    Headline,
    accuracy_line,
    automation_lines,
    fresh_change_lines,
    model_rows,
    outline,
    shift_rows,
    subgroup_rows,
    verdict_lines,
)
from jaxcore.reports.fields import MethodRow, Summary
from jaxcore.reports.paper import one_line

log = logging.getLogger(__name__)

TERMS = "A set lists the labels that the model cannot rule out, and ε is how often it may miss the truth."


def table(rows: list[list[str]]) -> str:
    """The first row is the header, and the first column is aligned left."""
    if not rows:
        return ""
    header, *body = ([one_line(cell) for cell in row] for row in rows)
    return tabulate(body, header, disable_numparse=True, colalign=["left"] + ["right"] * (len(header) - 1))


def answer(headline: Headline, findings: list[Finding], in_python: bool = False, name: str = "") -> list[str]:
    """The headline, led by any `name`, and a line for each finding.

    The findings take the place of the headline's warning. Their settings are flags, or `in_python` keywords.
    """
    first, *opening = map(one_line, filter(None, [headline.decision, headline.figures]))
    fresh = [finding for finding in findings if not finding.repeats]
    listed = [one_line(f"{finding.level.capitalize()}: {finding.told(in_python)}") for finding in fresh]
    return [f"{one_line(name)}: {first}" if name else first, *opening, *(f"  {line}" for line in listed)]


def log_answers(audits: Audits) -> None:
    """Log each audit's answer, where the output is a table or a site. A training run gets a row each."""
    if len(audits.models) >= MANY_MODELS:
        log.info("%s", table(model_rows(audits)))
        return
    fresh = audits.without_logged().findings
    for summary, findings, headline in zip(audits.summaries, fresh, audits.headlines, strict=True):
        log.info("%s", "\n".join(answer(headline, findings, name=audits.where(summary))))


def _audit(audits: Audits, place: int, in_python: bool, name: str) -> str:
    summary = audits.summaries[place]
    findings = audits.findings[place]
    lines = answer(audits.headlines[place], findings, in_python, name)
    lines.append(one_line(accuracy_line(summary, findings)))
    question = f"Does the promise hold for {summary['method']}?"
    lines += [one_line(f"{question} {verdict}") for verdict in verdict_lines(summary, findings)]
    return "\n".join(lines)


def _training_run(audits: Audits, in_python: bool) -> list[str]:
    """A row for each model, and the answer for the best alone."""
    name = f"The most accurate is {audits.where(audits.summaries[audits.best])}"
    return [table(model_rows(audits)), _audit(audits, audits.best, in_python, name)]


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
    """The methods that were named. With none, only several models or re-splits bring a table."""
    first = audits.summaries[0]
    if not audits.methods_named and not audits.resplits:
        if not 1 < len(audits.models) < MANY_MODELS:
            return ""
        leading = {summary["method"] for summary in audits.summaries}
        return paper.text(
            Table(row for row in audits.table if row["method"] in leading), audits.splits, ("covgap",)
        )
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
    many = len(audits.models) >= MANY_MODELS
    places = [audits.best] if many else range(len(audits.summaries))
    names = [audits.where(summary) for summary in audits.summaries]
    if many:
        parts = _training_run(audits, in_python)
    else:
        parts = [_audit(audits, place, in_python, names[place]) for place in places]
        parts.append("\n".join(map(one_line, fresh_change_lines(audits))))
    if audits.resplits:
        parts[0] = f"On the first split, that of --seed {audits.resplits.seeds[0]}:\n{parts[0]}"
    parts.append(f"{outline(audits.summaries[0])}.\n{_methods(audits) or TERMS}")
    parts += [part for place in places for part in _details(audits.summaries[place], names[place])]
    if check is not None:
        parts.append("\n  ".join(map(one_line, audits.check_lines(check))))
    return "\n\n".join(filter(None, parts))
