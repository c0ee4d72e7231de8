"""The Summary page's data: one sheet for whoever decides."""

from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import accuracy, cannot_show, confused_pairs, sets_at, trial_of
from jaxcore.export.page import Build, Page, Shards


def _shards(study: Study) -> Shards:
    for name in study.panel.fitted:
        trial = trial_of(study, name)
        steps = [sets_at(trial, step) for step in range(len(study.epsilons))]
        yield (
            f"summary-{name}",
            {"method": study.title(name), "steps": steps, "cannotShow": cannot_show(trial)},
        )


def page(build: Build) -> Page:
    study = build.study
    sheet = accuracy(study.true_ranks, study.cases) | {
        "confused": confused_pairs(study.run, study.parts.test)
    }
    return Page("Summary", _shards(study), context={"sheet": sheet})
