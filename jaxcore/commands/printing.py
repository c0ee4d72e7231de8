"""Results as text for a terminal."""

import re
from typing import Any

import numpy as np
from tabulate import tabulate

from jaxcore.analysis.shift.batch import given_test_fields
from jaxcore.analysis.study import Study
from jaxcore.analysis.verdicts import Answer
from jaxcore.calibration.bins import READINGS
from jaxcore.calibration.report import Report
from jaxcore.data.tables.text import csv_text
from jaxcore.errors import first_few

LISTED_LABELS, LISTED_SUBGROUPS = 10, 20


def _table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))


def outline(study: Study) -> str:
    parts, units = study.parts, study.panel.cases.units
    sides = (
        [] if units is None else [f"{len(set(units[rows])):,}" for rows in (parts.calibration, parts.test)]
    )
    return (
        f"{len(study.run.classes.names):,} classes; {len(parts.calibration):,} calibration and "
        f"{len(parts.test):,} test examples{(sides and f', of {sides[0]} and {sides[1]} units') or ''}; "
        f"top-1 accuracy {np.mean(study.true_ranks == 1):.1%} on the test part."
    )


def _outside_chance(f: dict[str, Any]) -> str:
    return "low" if f["error"] > f["error_high"] else "high" if f["error"] < f["error_low"] else ""


def _method_findings(study: Study, figures: dict[str, dict[str, Any]]) -> list[str]:
    verdicts = {name: study.judged(name)[study.step] for name in study.panel.fitted}
    valid = {name: figures[name]["mean_size"] for name, one in verdicts.items() if one.answer != Answer.NO}
    lines = [
        f"Does the promise hold for {study.title(study.lead)}?",
        verdicts[study.lead].text(study.run.classes.titles),
        *(test["message"] for test in given_test_fields(study).values()),
    ]
    if len(study.panel.fitted) > 1 and valid:
        best = min(valid, key=valid.__getitem__)
        lines.append(
            f"\nSmallest sets of a method that did not fail: {study.title(best)}, {valid[best]:,.2f} labels "
            f"(--score {figures[best]['score']} --predictor {figures[best]['predictor']})."
        )
    return lines


def _class_finding(study: Study) -> str:
    audit, verdicts = study.results[study.lead].audit, study.verdicts(study.lead)[:, study.step]
    covered, tested = audit.class_covered[:, study.step], audit.class_tested

    def listed(verdict: int) -> str:
        labels = sorted(np.flatnonzero(verdicts == verdict), key=lambda y: covered[y] / tested[y])
        names = [f"{study.run.classes.titles[y]} ({covered[y]}/{tested[y]})" for y in labels]
        return first_few(names, LISTED_LABELS) or "none"

    return (
        f"\nClasses under {study.title(study.lead)}, with a median of "
        f"{np.median(tested[tested > 0]):,.0f} test {'units' if study.options.unit else 'examples'} each:\n"
        f"  covered less than luck can explain: {listed(2)}\n"
        f"  low, but luck can explain it: {listed(1)}"
    )


def _subgroup_findings(study: Study) -> list[str]:
    """Every value, and those classes within a value that are low."""
    found = [row for row in study.subgroup_table() if not row["label"] or row["verdict"] != "within chance"]
    rows = [
        [
            f"{row['column']} {row['value']}" + (f", {row['label']}" if row["label"] else ""),
            f"{row['test']:,}",
            f"{row['coverage']:.1%}",
            f"{row['low']:.1%}–{row['high']:.1%}",
            row["verdict"],
        ]
        for row in found[:LISTED_SUBGROUPS]
    ]
    headers = [
        study.title(study.lead),
        "Units" if study.options.unit else "Tested",
        "Coverage",
        "95% interval",
        "Verdict",
    ]
    rest = [f"and {len(found) - len(rows):,} more, which --json lists"] * (len(found) > len(rows))
    return ["", _table(rows, headers), *rest] if rows else []


def _automation_findings(study: Study) -> list[str]:
    if not study.options.max_error:
        return []
    f, each = study.automated(), f" in each {study.options.within}" if study.options.within else ""
    aim = f"an error of at most {100 * f['max_error']:g}%{each}, with {100 * (1 - f['delta']):g}% confidence"
    limits = f["threshold"] if each else {"": f["threshold"]}
    usable = [
        f"{limit:.6g}{value and f' ({value})'}"
        for (value, limit), odds in zip(limits.items(), study.automation.log_odds, strict=True)
        if odds < np.inf
    ]
    lines = [f"\nAutomation at {aim}:"]
    if usable:
        error = "" if f["error"] is None else f", and {f['error']:.1%} of those are wrong"
        lines.append(
            f"  Accept the top label where its probability is above {first_few(usable, LISTED_LABELS)}."
        )
        if len(usable) < len(limits):
            lines.append(f"  Accept nothing from any other {study.options.within}.")
        lines.append(f"  That accepts {f['accepted']:.1%} of the test cases{error}.")
    else:
        lines.append(
            "  Accept nothing: no threshold passes. More calibration data, or a better model, may help."
        )
    if f["singletons"]:
        lines.append(
            f"  The sets of one label at ε = {study.options.epsilon} are {f['singletons']:.1%} of the cases, "
            f"and {f['singleton_error']:.1%} of those are wrong. Nothing bounds that by ε."
        )
    return lines


def further_findings(study: Study) -> str:
    """Of subgroups and automation, if they were asked for."""
    return "\n".join([*_subgroup_findings(study), *_automation_findings(study)])


def audit_table(study: Study) -> str:
    rows, figures = [], {name: study.figures(name, study.step) for name in study.results}
    for name, f in figures.items():
        band, by_chance, mark = "", "", ""
        if f["error_low"] is not None:
            band, by_chance = (
                f"{1 - f['error_high']:.1%}–{1 - f['error_low']:.1%}",
                f"{f['covgap_by_chance']:.1f}",
            )
            mark = _outside_chance(f)
        cells = [
            f"{f['mean_size']:,.2f}",
            f"{f['empty']:.1%}",
            f"{f['covgap']:.1f}",
            by_chance,
            f"{f['sscv']:.3f}",
        ]
        rows.append([study.title(name), f"{mark} {f['coverage']:.1%}".strip(), band, *cells])
    headers = [
        f"ε = {study.options.epsilon}",
        "Coverage",
        "Chance allows",
        "Mean size",
        "Empty",
        "CovGap",
        "by chance",
        "SSCV",
    ]
    parts = [*_method_findings(study, figures), *_subgroup_findings(study), _class_finding(study)]
    findings = "\n".join([*parts, *_automation_findings(study)])
    return f"{outline(study)}\n\n{_table(rows, headers)}\n\n{findings}"


def calibration_table(report: Report, fitted_on: int, tested_on: int) -> str:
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
    table = _table([[name, before[name], after[name]] for name in before], ["", "Before", "After"])
    failure = "" if report.fit.success else f"\n{report.fit.message}"
    parts = f"Temperature fitted on {fitted_on:,} examples; figures on {tested_on:,} others"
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
