"""The answer in a sentence or three: what the model does, and whether that is good enough."""

from collections.abc import Sequence

from jaxcore.analysis.gate import Limit
from jaxcore.analysis.trial import Trial
from jaxcore.errors import percent
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import Colour, Headline
from jaxcore.reports.fields import Diagnostics


def how_right(top1: float, classes: Sequence[str], diagnostics: Sequence[Diagnostics]) -> str:
    """Accuracy in words. Of two classes one may be rare, so each gets its own figure."""
    if len(classes) == 2:
        positive = diagnostics[0]
        negative = classes[classes[0] == positive["name"]]
        found = positive["sensitivity"]["value"]
        cleared = positive["specificity"]["value"]
        if found is not None and cleared is not None:
            return (
                f"Right on {percent(found)} of the {positive['name']} examples (sensitivity), and on "
                f"{percent(cleared)} of the {negative} ones (specificity)."
            )
    return f"Right {percent(top1)} of the time."


def price_of_promise(trial: Trial, step: int) -> str:
    """How many labels the sets need. Sets that fall short are not said to keep their promise."""
    evidence = trial.evidence[step]
    method = evidence.method
    classes = len(evidence.classes)
    size = float(trial.audit.mean_size[step])
    coverage = f"{100 * (1 - evidence.epsilon):g}%"
    if evidence.failed_overall:
        return f"Its sets have {size:,.1f} of the {classes:,} labels on average."
    if method.target.class_epsilon:
        coverage = percent(1 - evidence.error)
    if trial.outcomes.sizes[:, step].max() <= 1:
        needs = "one label at most"
    elif classes == 2:
        needs = f"both labels for {percent((size - float(trial.audit.singletons[step])) / 2)} of the cases"
    elif size < 1.05:
        needs = "about one label"
    else:
        needs = f"{size:,.{1 if size < 20 else 0}f} of the {classes:,} labels"
    return f"To hold the truth {coverage} of the time{method.promise.averaged}, it needs {needs}."


def _continuing(sentence: str) -> str:
    """A finding's sentence after a colon. Each begins with a plain word, never with a name."""
    return sentence[0].lower() + sentence[1:]


def headline(figures: str, findings: Sequence[Finding], limits: Sequence[Limit]) -> Headline:
    """Open with any failure; or else with the limits that were met, or with the model's `figures`.

    The `findings` come the worst first. Only the user's limits can make the answer green.
    """
    worst = {finding.level: finding.headline for finding in reversed(findings)}
    failures = [worst[Level.BROKEN]] if Level.BROKEN in worst else []
    if failed := [_continuing(limit.failure) for limit in limits if limit.failure]:
        failures.append(f"Fails its limits: {'; '.join(one.removesuffix('.') for one in failed)}.")
    if failures:
        return Headline(" ".join(failures), figures, "", Colour.RED)
    # A want of evidence must not hide a failure that the data does show.
    warnings = [worst[Level.UNPROVEN]] if Level.UNPROVEN in worst else []
    warnings += [f"Weak: {_continuing(worst[Level.WEAK])}"] if Level.WEAK in worst else []
    if warnings:
        return Headline("", figures, " ".join(warnings), Colour.AMBER)
    if any(limit.on_merit for limit in limits):
        met = "; ".join(limit.wanted for limit in limits)
        return Headline(f"Meets its limits: {met}.", figures, "", Colour.GREEN)
    return Headline("", figures, "", Colour.NEUTRAL)
