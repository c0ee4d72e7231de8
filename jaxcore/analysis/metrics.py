"""An audit's main figures as flat numbers, for a tracker of training runs."""

import re
from collections import Counter
from collections.abc import Sequence

from jaxcore.findings import Level
from jaxcore.reports.fields import Summary

FIGURES = ("epsilon", "top1", "top5", "ece", "ece_scaled", "temperature")
SET_FIGURES = ("coverage", "macro_coverage", "mean_size", "empty", "singletons")


def metric_names(names: Sequence[str]) -> list[str]:
    """Users' names in the few characters that every tracker takes. Those that end up alike are numbered.

    >>> metric_names(["../ViT (new)", "a+b", "a&b"])
    ['ViT_new', 'a_b_2', 'a_b_3']
    """
    plain = [re.sub(r"(?:[^\w.-]|\.\.+)+", "_", name)[:100].strip("._") for name in names]
    counts = Counter(plain)
    return [f"{name}_{number}" if counts[name] > 1 else name for number, name in enumerate(plain, 1)]


def metrics_of(summary: Summary) -> dict[str, float]:
    """Every figure that the audit has. One that it lacks is left out, as a tracker takes no None."""
    figures: dict[str, float | None] = {name: summary[name] for name in (*FIGURES, *SET_FIGURES)}  # type: ignore[literal-required]
    for row in summary["hardest_classes"][:1]:
        figures["weakest_class_accuracy"] = row["accuracy"]
    for diagnostics in summary["diagnostics"][:1]:
        figures["sensitivity"] = diagnostics["sensitivity"]["value"]
        figures["specificity"] = diagnostics["specificity"]["value"]
    if (rule := summary["automation"]) and rule["ships"]:
        figures["accepted"] = rule["accepted"]
        figures["accepted_error"] = rule["error"]
    if unknown := summary["unknown"]:
        figures |= {"unknown_empty": unknown["empty"], "unknown_accepted": unknown["accepted"]}
    levels = Counter(finding["level"] for finding in summary["findings"])
    figures |= {f"findings_{level}": levels[level] for level in Level if level != Level.NOTE}
    shifted = summary.get("shifted", [])[1:]  # The first row is the test part.
    for name, shift in zip(metric_names([row["title"] for row in shifted]), shifted, strict=True):
        figures |= {f"shifted/{name}/{key}": shift[key] for key in ("top1", "coverage", "mean_size")}
    return {name: float(value) for name, value in figures.items() if value is not None}
