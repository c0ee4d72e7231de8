"""The README of an exported folder: how to run it, what it promises, and what it was calibrated on."""

from typing import Any

import numpy as np

from jaxcore.conformal import Predictor
from jaxcore.conformal.guards import LARGER_SETS, too_few_to_guard
from jaxcore.errors import counted
from jaxcore.reports.paper import in_markdown


def _percent(share: Any) -> str:
    return f"{100 * float(share):.6g}%"


def _promise(fitted: Predictor) -> list[str]:
    """The promise, as a sentence for each of its terms."""
    method = fitted.method
    target = method.target
    holds = f"holds the true label at least {_percent(1 - target.epsilon)} of the time"
    lines = [f"The set {holds}, {method.promise.scope}. A single class may get much less."]
    if method.promise.each_class:
        lines = [f"For each class, the set {holds}."]
    for label, rate in target.class_epsilon:
        lines.append(f"For {fitted.classes[label]}, the promise is {_percent(1 - rate)} instead.")
    if fitted.strata:
        group = "group" if method.within == "groups" else method.within
        values = ", ".join(fitted.strata)
        lines.append(f"This holds within each {group}: {values}. Any other gets every label.")
    if method.unit:
        unit = "unit" if method.unit == "units" else method.unit
        lines.append(f"It is for a random photo of a new {unit}.")
    lines.append(
        f"It holds with probability {_percent(1 - target.delta)} over the choice of calibration photos."
        if target.delta
        else "It is an average over the choice of calibration photos, and this choice may give less."
    )
    if shortfall := fitted.shortfall(target.epsilon):
        lines.append(str(shortfall))
    if rule := fitted.automation:
        lines.append(
            f"Of the photos that are accepted without review, at most {_percent(rule.max_error)} have a "
            f"wrong top label, with probability {_percent(1 - rule.delta)}."
        )
        lines += [
            f"That rule may accept {fitted.classes[y]} as another class more often than its ε allows."
            for y in rule.unguarded(target)
        ]
        if not rule.suits(target):
            lines.append(f"{LARGER_SETS}, so every photo goes for review.")
        elif guards := rule.set_guards:
            lines.append(
                "A photo is accepted only if no other label is in its set, so each class is accepted as "
                "another no more often than its set may miss it."
            )
            if guards.too_small:
                lines.append(too_few_to_guard([fitted.classes[y] for y in guards.too_small]))
    return lines


def _classes(fitted: Predictor) -> list[str]:
    """The lines of a table of the classes' calibration counts, or of a list if those are unknown."""
    if fitted.class_counts is None:
        return [f"- {in_markdown(title)}" for title in fitted.classes]
    rows = zip(fitted.classes, np.sum(fitted.class_counts, axis=0).tolist(), strict=True)
    header = f"| Class | Calibration {'units' if fitted.method.unit else 'photos'} |\n|:---|---:|"
    return [header, *(f"| {in_markdown(title)} | {count:,} |" for title, count in rows)]


def readme(fitted: Predictor) -> str:
    assert fitted.recipe is not None
    method = fitted.method
    photos = "photos"
    if fitted.examples or not method.unit:
        photos = counted(fitted.examples or fitted.compared, "labelled photo")
    units = f" from {counted(fitted.units, 'unit')}" if fitted.units else ""
    head = ", with a head fitted to these classes," if fitted.head else ""
    promise = "\n".join(f"- {in_markdown(line)}" for line in _promise(fitted))
    classes = "\n".join(_classes(fitted))
    return f"""# Conformal sets for {counted(len(fitted.classes), "class")}

This folder gives a photo a set of labels that is likely to hold the true one.

    pip install numpy pillow onnxruntime
    python predict.py photo.jpg{" --group NAME" if fitted.strata else ""}

Give any number of photos, and add `--json` for a line of JSON each. A set of several labels means that the
model cannot tell them apart, and an empty set means that none fits. A p-value says how well a label fits,
and is not the chance that it is right.

## The promise

{promise}

The promise covers only photos that come as the calibration photos did. Another camera, site or season can
end it, and this folder does not check for that. It says nothing about any one photo.

## Calibration

The model {in_markdown(fitted.recipe.title)}{head} was calibrated on {photos}{units}.
The method is {in_markdown(method.title)}, at ε = {float(method.target.epsilon):g}.
The preprocessing is a {fitted.recipe.preprocessing}.

{classes}
"""
