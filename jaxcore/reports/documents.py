"""An audit as Markdown for a pull request, or as JSON."""

import json

from jaxcore.findings import Finding
from jaxcore.reports import paper
from jaxcore.reports.audits import (
    DIAGNOSTICS,
    MANY_MODELS,
    Audits,
    Check,
    Colour,
    accuracy_line,
    automation_lines,
    change_lines,
    class_rows,
    fresh_change_lines,
    model_rows,
    outline,
    shift_rows,
    subgroup_rows,
    verdict_lines,
    with_interval,
)
from jaxcore.reports.fields import Summary
from jaxcore.reports.paper import in_markdown

OPENING_LINES = 15
CHECK_KEYS = ("passed", "message", "failures", "remarks")
MARKS = {Colour.RED: "🔴", Colour.AMBER: "🟠", Colour.NEUTRAL: "⚪", Colour.GREEN: "🟢"}


def _section(title: str, rows: list[list[str]]) -> list[str]:
    """A heading and a table whose first row is its header; or nothing, if it has no other."""
    if not rows[1:]:
        return []
    header, *body = ([in_markdown(cell) for cell in row] for row in rows)
    lines = [header, [":---"] + ["---:"] * (len(header) - 1), *body]
    return [f"### {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]


def _summary(summary: Summary, findings: list[Finding], date: str) -> list[str]:
    """The Summary page, but for what the audit cannot show."""
    text = in_markdown
    data = f"{summary['data']}: " if summary["data"] not in (None, summary["model"]) else ""
    facts = {
        "Model": summary["model"],
        "Data": data + outline(summary),
        "Date": date,
        "Method": f"{summary['method']}, ε = {summary['epsilon']:g}",
    }
    confused = [
        [row["name"], row["taken_for"], f"{row['count']:,} of {row['test']:,}"] for row in summary["confused"]
    ]
    diagnostics = [
        [row["name"], *(with_interval(**row[key]) for key in DIAGNOSTICS)] for row in summary["diagnostics"]
    ]
    test = summary["exchangeability"]["message"] if "exchangeability" in summary else ""
    return [
        f"## {text(summary['model'])}",
        f"**{text(summary['headline'])}**",
        "\n".join(f"- **{one.level.capitalize()}:** {text(one.told())}" for one in findings),
        text(" ".join([summary["promise"], *verdict_lines(summary, findings), summary["verdict"]["worst"]])),
        text(accuracy_line(summary, findings)),
        text(" ".join(automation_lines(summary))),
        "\n".join(f"- **{name}:** {text(value)}" for name, value in facts.items()),
        *_section("Subgroups", subgroup_rows(summary)),
        *_section("Hardest classes", class_rows(summary)),
        *_section("The first guess as a test", [["For", *DIAGNOSTICS.values()], *diagnostics]),
        *_section("Most confused pairs", [["True class", "Taken for", "Examples"], *confused]),
        *_section("Shift", shift_rows(summary)),
        text(test),
    ]


def _opening(audits: Audits, check: Check | None) -> list[str]:
    """The decision, each model's headline and what changed, in `OPENING_LINES` lines at most."""
    many = len(audits.models) >= MANY_MODELS
    headlines = [
        f"{MARKS[headline.colour]} **{in_markdown(audits.where(summary) or summary['model'])}:** "
        + in_markdown(str(headline))
        for place, (summary, headline) in enumerate(zip(audits.summaries, audits.headlines, strict=True))
        if place == audits.best or not many
    ]
    changes = [] if many else fresh_change_lines(audits, 3)
    failures = [] if check is None else check.failures
    others = [
        ": ".join(filter(None, [audits.where(row), row["message"]]))
        for row in failures
        if many or not (audits.has_said(row["message"]) or row["message"] in changes)
    ]
    items = headlines + list(map(in_markdown, changes + others))
    room = OPENING_LINES - 3
    if len(items) > room:
        items[room - 1 :] = [f"and {len(items) - room + 1:,} more, below"]
    title = "Audit" if check is None else check.message
    return [f"**{in_markdown(title)}**", "\n".join(f"- {item}" for item in items)]


def markdown(audits: Audits, check: Check | None, date: str) -> str:
    """The decision and what changed, with all the rest folded away."""
    parts = _section("Models", model_rows(audits)) if len(audits.models) >= MANY_MODELS else []
    if check is not None and (listed := audits.check_lines(check)[1:]):
        parts += ["## The check", "\n".join(f"- {in_markdown(line)}" for line in listed)]
    for summary, findings in zip(audits.summaries, audits.findings, strict=True):
        parts += _summary(summary, findings, date)
    if audits.changes:
        parts += ["## Before and after", "\n".join(f"- {in_markdown(line)}" for line in change_lines(audits))]
    unknown = dict.fromkeys(line for summary in audits.summaries for line in summary["cannot_show"])
    parts += ["## What this audit cannot show", "\n".join(f"- {in_markdown(line)}" for line in unknown)]
    parts += ["## Every figure", paper.markdown(audits.table, audits.splits)]
    folded = ["<details><summary>All the findings and figures</summary>", *parts, "</details>"]
    return "\n\n".join(filter(None, [*_opening(audits, check), *folded]))


def as_json(audits: Audits, check: Check | None) -> str:
    """The first audit's fields stand at the top level, which is all there is for one model at one ε."""
    fields = {
        **audits.summaries[0],
        "methods": audits.methods,
        "check": None if check is None else {name: getattr(check, name) for name in CHECK_KEYS},
    }
    optional = {
        "resplits": audits.resplits and audits.resplits._asdict(),
        "audits": audits.summaries if audits.summaries[1:] else None,
        "changes": audits.changes,
    }
    return json.dumps(fields | {name: value for name, value in optional.items() if value}, indent=1)
