"""Checks of a labelled run that depend on no method: whether the model and the data can be audited at all."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.options import Options
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.data.run import Run

# With fewer examples, a good model may well make no mistake.
FEWEST_FOR_A_MISTAKE = 50
UNIT_WORDS = re.compile(
    r"patient|subject|person|participant|individual|user|speaker|animal|video|clip|track|scan|slide|study|"
    r"series|lesion|case|session|exam|id$"
)
OTHER_WORDS = re.compile(
    r"pred|class|label|categ|(\b|_)age|year|date|time|rank|top|width|height|size|count|score"
)


def _luck(guesses: np.ndarray, labels: np.ndarray, classes: int) -> float:
    """The accuracy of these guesses on shuffled labels. Labels that are nearly all one class cannot tell."""
    counts = np.bincount(labels, minlength=classes)
    shuffled = np.bincount(guesses, minlength=classes) @ counts / len(labels) ** 2
    return max(float(shuffled) if len(labels) - counts.max() >= 10 else 0, 1 / classes)


def at_chance(run: Run, options: Options) -> Iterator[Finding]:
    """Calibration keeps the promise for a coin too, so accuracy must be above chance on each side."""
    sides: dict[str, Any] = {"": ...}
    if run.is_test is not None and not run.is_test.all():
        sides = {" on the test examples": run.is_test, " on the calibration examples": ~run.is_test}
    for side, rows in sides.items():
        guesses, labels = run.guesses[rows], run.labels[rows]
        accuracy, luck = np.mean(guesses == labels), _luck(guesses, labels, len(run.classes.names))
        # Among very many classes, a few percent is well above chance.
        if accuracy - luck < min(0.05 * (1 - luck), 2 * luck + 3 * np.sqrt(luck / len(labels))):
            text = (
                f"Top-1 accuracy is {accuracy:.1%}{side}, where chance gives {luck:.1%}: "
                "the labels are probably mapped wrongly."
            )
            headline = (
                f"Do not trust this audit: the model is right {accuracy:.1%} of the time, "
                "which is no better than chance."
            )
            yield Finding(
                "model", Level.BROKEN, text, "Check their order, --label-base and --classes.", headline
            )
            return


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


def likely_units(run: Run, options: Options) -> Iterator[Finding]:
    """A column whose values repeat as patients' do, and that no option names."""
    for name, cells in () if options.unit else run.meta.items():
        distinct = set(cells)
        fewest = 10 if UNIT_WORDS.search(name.lower()) else max(30, len(cells) / 100)
        measured = any(re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", cell) for cell in distinct)
        if (
            fewest <= len(distinct) <= 0.95 * len(cells)
            and not measured
            and not OTHER_WORDS.search(name.lower())
        ):
            text = (
                f"The column {name} has {len(distinct):,} values for {len(cells):,} examples. If examples "
                "that share one are related, as a patient's images are, these figures cannot be trusted."
            )
            headline = f"Not shown: examples with the same {name} may be related."
            yield Finding("input", Level.UNPROVEN, text, f"If so, pass --unit {name}.", headline)
            return


def notes(run: Run, options: Options) -> Iterator[Finding]:
    """What was assumed, skipped or ignored while the run was read."""
    return (Finding("input", Level.NOTE, text, "") for text in run.notes)
