"""An audit as Markdown for a pull request, as HTML for a notebook, or as JSON."""

import json
from html import escape

from tabulate import tabulate

from jaxcore.findings import Finding
from jaxcore.reports import paper
from jaxcore.reports.audits import (
    DIAGNOSTICS,
    Audits,
    Check,
    automation_lines,
    change_lines,
    merits,
    outline,
    shift_rows,
    subgroup_rows,
    verdict_lines,
    with_interval,
)
from jaxcore.reports.fields import Summary
from jaxcore.reports.paper import in_markdown

COLOURS = {"broken": "#c0392b", "unproven": "#b35806", "weak": "#b35806", "note": "#1b7837"}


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
    classes = [
        [
            row["name"],
            f"{row['test']:,}",
            f"{row['accuracy']:.1%}",
            f"{row['mean_size']:,.2f}",
            f"{row['coverage']:.1%}",
            row["verdict"],
        ]
        for row in summary["hardest_classes"]
    ]
    confused = [
        [row["name"], row["taken_for"], f"{row['count']:,} of {row['test']:,}"] for row in summary["confused"]
    ]
    diagnostics = [
        [row["name"], *(with_interval(**row[key]) for key in DIAGNOSTICS)] for row in summary["diagnostics"]
    ]
    test = summary["exchangeability"]["message"] if "exchangeability" in summary else ""
    return [
        f"## Does the promise hold for {text(summary['model'])}?",
        f"**{text(summary['headline'])}**",
        "\n".join(f"- **{one.level.capitalize()}:** {text(one.told())}" for one in findings),
        text(" ".join([summary["promise"], *verdict_lines(summary, findings), summary["verdict"]["worst"]])),
        text(merits(summary)),
        text(" ".join(automation_lines(summary))),
        "\n".join(f"- **{name}:** {text(value)}" for name, value in facts.items()),
        *_section("Subgroups", subgroup_rows(summary)),
        *_section(
            "Hardest classes", [["Class", "Tested", "Accuracy", "Set size", "Coverage", "Reading"], *classes]
        ),
        *_section("The first guess as a test", [["For", *DIAGNOSTICS.values()], *diagnostics]),
        *_section("Most confused pairs", [["True class", "Taken for", "Examples"], *confused]),
        *_section("Shift", shift_rows(summary)),
        text(test),
    ]


def markdown(audits: Audits, check: Check | None, date: str) -> str:
    parts = [
        part for pair in zip(audits.summaries, audits.findings, strict=True) for part in _summary(*pair, date)
    ]
    if check is not None:
        message, *listed = map(in_markdown, audits.check_lines(check))
        parts.insert(0, "\n".join([f"**{message}**", *(f"- {line}" for line in listed)]))
    if audits.changes:
        parts += ["## Before and after", "\n".join(f"- {in_markdown(line)}" for line in change_lines(audits))]
    unknown = dict.fromkeys(line for summary in audits.summaries for line in summary["cannot_show"])
    parts += ["## What this audit cannot show", "\n".join(f"- {in_markdown(line)}" for line in unknown)]
    return "\n\n".join(filter(None, [*parts, "## Every figure", paper.markdown(audits.table, audits.splits)]))


def html(audits: Audits) -> str:
    parts = []
    for summary, findings in zip(audits.summaries, audits.findings, strict=True):
        colour = COLOURS[findings[0].level if findings else "note"]
        headline = ": ".join(filter(None, [audits.where(summary), summary["headline"]]))
        figures = " ".join([*verdict_lines(summary, findings), merits(summary), *automation_lines(summary)])
        listed = "".join(
            f"<li><b>{one.level.capitalize()}:</b> {escape(one.told(in_python=True))}</li>"
            for one in findings
        )
        parts.append(
            f'<div style="border-left: 4px solid {colour}; padding-left: 0.8em">'
            f"<p><b>{escape(headline)}</b></p><ul>{listed}</ul><p>{escape(figures)}</p></div>"
        )
    parts += [f"<p>{escape(line)}</p>" for line in change_lines(audits)]
    header, _, blocks = paper.layout(audits.table, paper.one_line)
    table = tabulate([row for block in blocks for row in block], header, "html", disable_numparse=True)
    # Jupyter would read a name between dollar signs as TeX.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{table}</div>'


def as_json(audits: Audits, check: Check | None) -> str:
    """The first audit's fields stand at the top level, which is all there is for one model at one ε."""
    fields = {
        **audits.summaries[0],
        "methods": audits.methods,
        "check": None if check is None else check._asdict(),
    }
    optional = {
        "resplits": audits.resplits and audits.resplits._asdict(),
        "audits": audits.summaries if audits.summaries[1:] else None,
        "changes": audits.changes,
    }
    return json.dumps(fields | {name: value for name, value in optional.items() if value}, indent=1)
