"""What `evaluate` found, as text, Markdown or JSON."""

import json
from collections.abc import Sequence
from typing import Any

from jaxcore.analysis.paper import in_markdown, one_line
from jaxcore.errors import first_few

Summary = dict[str, Any]
LISTED_CLASSES = 10


def _where(one: dict[str, Any], summaries: list[Summary]) -> str:
    """What tells one audit from the others, if there are others."""
    parts = {"model": one_line(one["model"]), "epsilon": f"ε = {one['epsilon']:g}"}
    return ", ".join(text for key, text in parts.items() if len({each[key] for each in summaries}) > 1)


def check_lines(check: dict[str, Any], summaries: list[Summary]) -> list[str]:
    failures = (
        ": ".join(filter(None, [_where(one, summaries), one["message"]])) for one in check["failures"]
    )
    return [check["message"], *failures]


def _data(summary: Summary) -> str:
    return (
        f"{len(summary['classes']):,} classes; {summary['calibration_examples']:,} calibration and "
        f"{summary['test_examples']:,} test examples"
    )


def verdict_text(summary: Summary, title: str) -> str:
    verdict = summary["verdict"]
    low = sorted(
        (one for one in summary["classes"] if one["verdict"] == "too low"), key=lambda one: one["coverage"]
    )
    names = [f"{one['name']} ({one['covered']}/{one['test']})" for one in low]
    lines = [
        f"Does the promise hold for {title}?",
        f"{verdict['answer']}. {verdict['reason']}",
        verdict["subgroups"],
        verdict["worst"],
        f"Covered less than luck can explain: {first_few(names, LISTED_CLASSES)}." if names[1:] else "",
        verdict["caution"],
    ]
    return "\n".join(filter(None, lines))


def comparison_text(table: str, summaries: list[Summary], note: str = "", more: Sequence[str] = ()) -> str:
    several = len({one["model"] for one in summaries}) > 1
    verdicts = (
        verdict_text(one, f"{one_line(one['model'])}, with {one['method']}" if several else one["method"])
        + (rest and f"\n{rest}")
        for one, rest in zip(summaries, more or [""] * len(summaries), strict=True)
    )
    return "\n\n".join(filter(None, [f"{_data(summaries[0])}.\n{table}", note, *verdicts]))


def _markdown_table(heading: str, rows: list[list[str]], right: int) -> str:
    columns = heading.split("|")
    rule = ["---:" if place == right else ":---" for place in range(len(columns))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, rule, *rows]) if rows else "None."


def summary_markdown(summary: Summary, date: str) -> str:
    """The Summary page, but for what the audit cannot show."""
    s, verdict, text = summary, summary["verdict"], in_markdown
    right = "" if s["singletons_right"] is None else f", of which {s['singletons_right']:.1%} are right"
    worst = [
        [
            text(one["name"]),
            f"{one['covered']:,} of {one['test']:,} ({one['covered'] / one['test']:.1%})",
            one["verdict"],
        ]
        for one in s["worst_classes"]
    ]
    confused = [
        [text(one["name"]), text(one["taken_for"]), f"{one['count']:,} of {one['test']:,}"]
        for one in s["confused"]
    ]
    facts = {
        "Model": text(s["model"]),
        "Data": (f"{text(s['data'])}: " if s["data"] not in (None, s["model"]) else "") + _data(s),
        "Date": date,
        "Method": f"{text(s['method'])}, ε = {s['epsilon']:g}",
        "Accuracy": "{:.1%} (95% interval {:.1%} to {:.1%})".format(s["top1"], *s["top1_interval"]),
        "Mean size": f"{s['mean_size']:,.2f} labels",
        "Single answers": f"{s['singletons']:.1%} of the sets{right}",
    }
    warnings = dict.fromkeys(filter(None, [verdict["caution"], *s["warnings"]]))
    return "\n\n".join(
        [
            f"## Does the promise hold for {text(s['model'])}?",
            f"**{verdict['answer']}.** "
            + text(" ".join(verdict[part] for part in ("reason", "subgroups", "worst"))),
            *(f"> {text(warning)}" for warning in warnings),
            "\n".join(f"- **{name}:** {value}" for name, value in facts.items()),
            "### Worst classes",
            _markdown_table("Class|Covered|Reading", worst, 1),
            "### Most confused pairs",
            _markdown_table("True class|Taken for|Examples", confused, 2),
        ]
    )


def markdown(table: str, summaries: list[Summary], check: dict[str, Any] | None, date: str) -> str:
    parts = [summary_markdown(one, date) for one in summaries]
    if check:
        headline, *failures = map(in_markdown, check_lines(check, summaries))
        parts.insert(0, "\n".join([f"**{headline}**", *(f"- {line}" for line in failures)]))
    unknown = dict.fromkeys(line for one in summaries for line in one["cannot_show"])
    parts += ["## What this audit cannot show", "\n".join(f"- {in_markdown(line)}" for line in unknown)]
    return "\n\n".join([*parts, "## Every figure", table])


def as_json(summaries: list[Summary], **rest: Any) -> str:
    """The first audit's fields, which is all there is for one model at one ε."""
    several = {"audits": summaries} if summaries[1:] else {}
    return json.dumps(summaries[0] | rest | several, indent=1)
