"""The Summary page's data, and the headlines that every page links to it with."""

from typing import Any

from jaxcore.analysis.findings.classes import HardClasses
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import cannot_show, promise_in_words
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.uses import uses
from jaxcore.export.page import Build, Page, Shards
from jaxcore.findings import Finding
from jaxcore.reports.audits import DIAGNOSTICS, with_interval

# The page and the section that hold the evidence for each kind of finding. Any other is on Fix.
EVIDENCE = {
    "promise": ("validity", None),
    "related": ("validity", None),
    "class": ("validity", "validity-classes"),
    "subgroup": ("validity", "validity-subgroups"),
    "slice": ("validity", "validity-slices"),
    "automation": ("validity", "validity-automation"),
    "unknown": ("validity", "validity-automation"),
    "shift": ("shift", None),
    "model": ("fix", "fix-classes"),
    "leakage": ("fix", "fix-copies"),
    "labels": ("fix", "fix-labels"),
}


def _evidence(finding: Finding, study: Study) -> dict[str, str | None]:
    """The view that shows a finding's evidence, as fields of the address."""
    if finding.condition:
        return {"page": "shift", "shift": finding.condition}
    if isinstance(finding, HardClasses):
        return {"page": "fix", "section": "fix-classes"}
    page, section = EVIDENCE.get(finding.kind, ("fix", None))
    return {"page": "validity" if page == "shift" and not study.shifted else page, "section": section}


def _sheet(study: Study, trial: Trial, step: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """One method's headline and sheet, at one step of ε."""
    findings = study.findings_of(trial, step)
    headline = study.headline_of(trial, step, findings)
    breakdown = study.breakdown(trial)
    limits = study.limits_of(trial, step, findings)
    sheet = {
        # A subject may list a thousand classes, which the sheet does not show.
        "findings": [
            {**finding.as_fields(), "subject": [], "evidence": _evidence(finding, study)}
            for finding in findings
            if not finding.repeats
        ],
        "uses": uses(breakdown, step, findings, headline, study.summary["diagnostics"]),
        "limits": [limit._asdict() for limit in limits if limit.on_merit],
        "promise": promise_in_words(trial, step),
        "coverage": float(trial.audit.coverage[step]),
        "mean_size": float(trial.audit.mean_size[step]),
        "empty": float(trial.audit.empty[step]),
        "hardest_classes": [breakdown.class_row(label, step) for label in study.population.hardest_classes],
    }
    return headline._asdict(), sheet


def _shards(study: Study) -> Shards:
    for name, trial in study.trials.items():
        headlines, sheets = zip(
            *(_sheet(study, trial, step) for step in range(len(study.epsilons))), strict=True
        )
        yield f"headlines-{name}", headlines
        unknown = list(map(list, cannot_show(trial).items()))
        yield f"summary-{name}", {"method": trial.title, "steps": sheets, "cannotShow": unknown}


def page(build: Build) -> Page:
    context = {"diagnostics": DIAGNOSTICS, "with_interval": with_interval}
    settings = {"automates": bool(build.study.lead.automation)}
    return Page("Summary", _shards(build.study), context=context, settings=settings)
