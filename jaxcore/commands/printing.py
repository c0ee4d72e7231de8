"""What `calibrate`, `predict` and `monitor` print."""

import re
from pathlib import Path
from typing import Any

from jaxcore.calibration.bins import READINGS
from jaxcore.calibration.report import Report
from jaxcore.conformal import Predictor
from jaxcore.data.tables.text import csv_text
from jaxcore.errors import counted
from jaxcore.reports import text
from jaxcore.shift import Monitor
from jaxcore.shift.levels import pooled

LISTED_LABELS = 10


def calibration_table(report: Report) -> str:
    def column(at: Any) -> dict[str, str]:
        cells = {
            "Temperature": f"{at.temperature:.4f}",
            "NLL": f"{at.nll:.4f}",
            "Brier score": f"{at.brier:.4f}",
        }
        for reading in READINGS:
            found, (low, high) = at.readings[reading], at.ece_intervals[reading]
            cells[f"{reading.capitalize()} ECE"] = (
                f"{100 * found.ece:.3g}% ({100 * low:.3g}–{100 * high:.3g})"
            )
            perfect = at.if_perfect[reading]
            verdict = "lower" if perfect.distinct else "no different"
            cells[f"{reading.capitalize()} ECE if perfect"] = f"{100 * perfect.mean:.3g}% ({verdict})"
            cells[f"{reading.capitalize()} MCE"] = f"{100 * found.mce:.3g}%"
        return cells

    before, after = column(report.before), column(report.after)
    table = text.table([["", "Before", "After"], *([name, before[name], after[name]] for name in before)])
    failure = "" if report.fit.success else f"\n{report.fit.message}"
    parts = (
        f"Temperature fitted on {report.fitted_on:,} examples; "
        f"figures on {len(report.before.sample.rows):,} others"
    )
    return f"{parts}, with 95% intervals.\n\n{table}{failure}"


def predictions_text(answer: dict[str, Any]) -> str:
    aims = [
        f"ε = {answer['epsilon']:g}",
        *(f"{one:g} for {name}" for name, one in answer["class_epsilon"].items()),
    ]
    aims += [f"δ = {answer['delta']:g}"] if answer["delta"] else []
    lines = [", ".join([answer["score"], answer["predictor"], *aims])]
    for one in answer["predictions"]:
        lines.append(
            f"\n{one['name']}: credibility {one['credibility']:.3f}, confidence {one['confidence']:.3f}"
        )
        if "accepted" in one:
            lines.append(f"  accepted as {one['top']}" if one["accepted"] else "  for review")
        lines += [f"  p = {label['p_value']:.4f}  {label['name']}" for label in one["set"][:LISTED_LABELS]]
        if not one["set"]:
            lines.append("  empty set: no label has a p-value above ε")
        if rest := one["set"][LISTED_LABELS:]:
            lines.append(f"  and {len(rest):,} more, which --format csv or json lists")
    return "\n".join(lines)


def predictions_csv(answer: dict[str, Any]) -> str:
    def row(one: dict[str, Any]) -> dict[str, Any]:
        members = {
            "set": "|".join(re.sub(r"([|\\])", r"\\\1", label["name"]) for label in one["set"]),
            "set_classes": " ".join(str(label["class"]) for label in one["set"]),
        }
        p_values = {f"p {title}": p for title, p in zip(answer["classes"], one["p_values"], strict=True)}
        figures = {"epsilon": answer["epsilon"]} | {key: one[key] for key in ("credibility", "confidence")}
        rule: dict[str, Any] = {key: one[key] for key in ("accepted", "top") if key in one}
        return {"name": one["name"], "size": len(one["set"]), **members, **figures, **p_values, **rule}

    return csv_text([row(one) for one in answer["predictions"]]).removesuffix("\n")


def batch_text(summary: dict[str, Any]) -> str:
    return (
        f"{counted(summary['examples'], 'example')}: {summary['mean_size']:,.2f} labels a set on average, "
        f"{summary['singletons']:.1%} with one and {summary['empty']:.1%} empty.\n"
        f"{summary['exchangeability']['message']}"
    )


def monitor_text(watcher: Monitor, fitted: Predictor, state: Path) -> str:
    size = f"{watcher.evidence:,.3g}" if watcher.log10_evidence < 3 else f"10^{watcher.log10_evidence:.0f}"
    figures = (
        f"{watcher.examples:,} examples so far, {watcher.added:,} of them in this run. "
        "The evidence of a shift is "
        f"{size}; an alarm takes {1 / watcher.false_alarm:,.4g}."
    )
    if watcher.alarm is None:
        return f"No alarm. {figures}\nThe monitor sees no labels, so it can miss a shift that costs coverage."
    return (
        f"ALARM, raised at example {watcher.alarm:,}. {figures}\n"
        "The model's confidence is not what it was in calibration, so the sets' promise may not hold. Label "
        f"some new examples to see whether it does. The alarm stays until you delete {state}.{pooled(fitted)}"
    )
