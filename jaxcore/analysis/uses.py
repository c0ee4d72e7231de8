"""Where a model may be used, in words for someone who has never heard of conformal prediction."""

from collections.abc import Sequence

import numpy as np

from jaxcore.analysis.breakdown import Breakdown
from jaxcore.analysis.findings.view import LISTED
from jaxcore.analysis.subgroups import WITHIN_CHANCE
from jaxcore.analysis.verdicts import SERIOUS_SHORTFALL, Answer
from jaxcore.conformal import Share
from jaxcore.errors import first_few, percent
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import Colour, Headline
from jaxcore.reports.fields import Diagnostics

LONG_LIST = 0.4  # a list with this share of the labels is of little help


def _as_shortlist(breakdown: Breakdown, step: int) -> str:
    trial = breakdown.trial
    if trial.verdicts[step].answer != Answer.YES or trial.evidence[step].is_trivial:
        return ""
    classes = len(trial.fitted.classes)
    size = float(trial.audit.mean_size[step])
    if classes == 2:
        share, error = trial.singletons(step)
        if error is None:
            return ""
        return (
            f"To sort cases for a person: it gives one answer for {percent(share)} of them, wrongly in "
            f"{percent(error)} of those, and leaves the rest open."
        )
    if size > max(LONG_LIST * classes, 2):
        return f"Hardly to suggest answers: its lists hold {percent(size / classes)} of all the labels."
    return "To suggest a short list of answers, from which a person chooses."


def _alone(breakdown: Breakdown, diagnostics: Sequence[Diagnostics]) -> str:
    """What it costs to act on the first guess. Beside a class that must be found, accuracy would mislead."""
    wrong = 1 - breakdown.population.run.top1
    if not wrong:
        return ""
    cost = f"a wrong answer in {percent(wrong)} of the cases"
    worst = ""
    population = breakdown.population
    for label in population.hardest_classes[:1]:
        right = population.class_accuracy[label]
        if right.interval()[1] < 1 - wrong - SERIOUS_SHORTFALL:
            name = breakdown.trial.fitted.classes[label]
            worst = f" For {name}, it is wrong {percent(right.misses / right.trials)} of the time."
    for row in diagnostics[:1]:
        if (found := row["sensitivity"]["value"]) is not None and found < 1:
            cost = f"missing {percent(1 - found)} of the {row['name']} cases"
            worst = ""
    return f"By itself, only where {cost} is acceptable.{worst}"


def _in_subgroups(breakdown: Breakdown, step: int, findings: Sequence[Finding]) -> str:
    """Name the values in which a serious failure is ruled out, and of which no finding speaks."""
    if not (subgroups := breakdown.subgroups):
        return ""
    least = 1 - breakdown.trial.evidence[step].promised - SERIOUS_SHORTFALL
    low = np.flatnonzero(subgroups.readings[:, step] != WITHIN_CHANCE).tolist()
    doubted = {subgroups.key(place)[:2] for place in low}
    named = {name for finding in findings if finding.level != Level.NOTE for name in finding.subject}
    names = []
    for place in np.flatnonzero(subgroups.is_whole).tolist():
        name = subgroups.name(place, ())
        covered = Share(float(subgroups.covered[place, step]), int(subgroups.tested[place]))
        is_clear = subgroups.key(place)[:2] not in doubted and not named & {name, subgroups.value[place]}
        if is_clear and covered.interval()[0] >= least:
            names.append(name)
    return f"Its lists hold up in {first_few(names, LISTED)}." if names else ""


def uses(
    breakdown: Breakdown,
    step: int,
    findings: Sequence[Finding],
    headline: Headline,
    diagnostics: Sequence[Diagnostics],
) -> list[str]:
    """A sentence for each use that the audit supports, with its price."""
    if headline.colour == Colour.RED:
        return ["Nowhere yet. Mend what fails, and audit it again."]
    as_shortlist = _as_shortlist(breakdown, step)
    in_subgroups = as_shortlist and _in_subgroups(breakdown, step, findings)
    supported = list(filter(None, [as_shortlist, in_subgroups, _alone(breakdown, diagnostics)]))
    return supported or ["This audit is too small to support any use."]
