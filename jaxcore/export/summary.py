"""The Summary page's data, and the headlines that every page links to it with."""

from typing import Any

from jaxcore.analysis.findings.finding import Level
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import cannot_show, sets_at
from jaxcore.export.page import Build, Page, Shards
from jaxcore.reports.audits import DIAGNOSTICS, with_interval

# What the page shows at each ε.
FIELDS = ("findings", "promise", "coverage", "mean_size", "empty", "hardest_classes")


def _headline(at: dict[str, Any]) -> dict[str, str]:
    return {"text": at["headline"], "level": at["findings"][0]["level"] if at["findings"] else Level.NOTE}


def _shards(study: Study) -> Shards:
    for name, trial in study.trials.items():
        steps = [sets_at(trial, step, study.findings_of(trial, step)) for step in range(len(study.epsilons))]
        yield f"headlines-{name}", list(map(_headline, steps))
        sheet = [{field: at[field] for field in FIELDS} for at in steps]
        yield f"summary-{name}", {"method": trial.title, "steps": sheet, "cannotShow": cannot_show(trial)}


def page(build: Build) -> Page:
    return Page(
        "Summary", _shards(build.study), context={"diagnostics": DIAGNOSTICS, "with_interval": with_interval}
    )
