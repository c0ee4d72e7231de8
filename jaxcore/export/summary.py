"""The Summary page's data, and the headlines that every page links to it with."""

from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import at_epsilon, cannot_show
from jaxcore.export.page import Build, Page, Shards
from jaxcore.reports.audits import DIAGNOSTICS, with_interval


def _shards(study: Study) -> Shards:
    for name, trial in study.trials.items():
        headlines = []
        sheets = []
        for step in range(len(study.epsilons)):
            findings = study.findings_of(trial, step)
            headline = study.headline_of(trial, step, findings)
            fields = at_epsilon(study.breakdown(trial), step, findings, headline)
            headlines.append(headline._asdict())
            sheets.append(
                {
                    # A subject may list a thousand classes, which the sheet does not show.
                    "findings": [{**finding, "subject": []} for finding in fields["findings"]],
                    "promise": fields["promise"],
                    "coverage": fields["coverage"],
                    "mean_size": fields["mean_size"],
                    "empty": fields["empty"],
                    "hardest_classes": fields["hardest_classes"],
                }
            )
        yield f"headlines-{name}", headlines
        unknown = list(map(list, cannot_show(trial).items()))
        yield f"summary-{name}", {"method": trial.title, "steps": sheets, "cannotShow": unknown}


def page(build: Build) -> Page:
    context = {"diagnostics": DIAGNOSTICS, "with_interval": with_interval}
    return Page("Summary", _shards(build.study), context=context)
