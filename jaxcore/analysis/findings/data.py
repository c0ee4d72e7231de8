"""Checks of a labelled run that depend on no method: whether the model and the data can be audited at all."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.options import Options
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.data.run import Run
from jaxcore.errors import counted, first_few

# With fewer examples, a good model may well make no mistake.
FEWEST_FOR_A_MISTAKE = 50


class Reason(NamedTuple):
    kind: str
    why: str
    remedy: str


SET_ASIDE = {
    "training": Reason(
        "leakage", "that trained the model, or are like one that did", "Audit on held-out data alone."
    ),
    "calibration": Reason("leakage", "that the calibration has seen already", "Test on new examples alone."),
    "conflict": Reason(
        "labels", "whose copies have another label", "Correct or remove one label of each pair."
    ),
    "copy": Reason(
        "copies", "as copies of others", "Remove them from the data, or pass --keep-copies for a benchmark."
    ),
    "dropped": Reason("labels", "that the corrections drop", ""),
}


def never_wrong(run: Run, options: Options) -> Iterator[Finding]:
    if run.count >= FEWEST_FOR_A_MISTAKE and run.top1 == 1:
        text = (
            f"The model is right on all {run.count:,} examples, "
            "so nothing shows what the sets do when it errs."
        )
        remedy = "Check that it was not trained on them, and that the labels are not its own answers."
        yield Finding(
            "model",
            Level.UNPROVEN,
            text,
            remedy,
            "Not shown: the model is never wrong here, which is suspect.",
        )


def zero_probabilities(run: Run, options: Options) -> Iterator[Finding]:
    if zeros := np.count_nonzero(ruled_out(Sample(run.logits, run.labels, np.arange(run.count)))):
        text = (
            f"{zeros:,} examples give their true label a probability of exactly 0. No temperature changes "
            "that, so it is fitted without them. They stay in every other figure, and dominate NLL, "
            f"where each counts as a logit of {ZERO_LOGIT:g}."
        )
        yield Finding("input", Level.NOTE, text, "Give logits, or probabilities that are not rounded.")


def set_aside(run: Run, options: Options) -> Iterator[Finding]:
    """What screening took out of the run, and out of its shifted sets."""
    for part, (reason, (kind, why, remedy)) in product((run, *run.shifted), SET_ASIDE.items()):
        if not part.corruption and (some := [one for one in part.set_aside if one.reason == reason]):
            names = [
                one.name + (f" (like {one.original})" if one.original != one.name else "") for one in some
            ]
            where = f" of {part.condition}" if part.condition else ""
            text = f"Set aside {counted(len(some), 'example')}{where} {why}: {first_few(names, 3)}."
            yield Finding(kind, Level.NOTE, text, remedy)


def relabelled(run: Run, options: Options) -> Iterator[Finding]:
    if run.relabelled:
        text = f"The corrections changed {counted(len(run.relabelled), 'label')}."
        remedy = "Labels that were checked only where the model objects flatter that model a little."
        yield Finding("labels", Level.NOTE, text, remedy)


def notes(run: Run, options: Options) -> Iterator[Finding]:
    """What was assumed, skipped or ignored while the run was read."""
    return (Finding("input", Level.NOTE, text, "") for text in run.notes)
