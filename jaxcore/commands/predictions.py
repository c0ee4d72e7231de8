"""What `predict` prints, a row at a time, so that its memory does not grow with the output."""

import json
import re
from collections.abc import Iterator

import numpy as np

from jaxcore.data.tables.text import csv_line
from jaxcore.errors import counted
from jaxcore.workflows.answers import Answers, BatchSummary, Figures

LISTED_LABELS = 10


def _rows(answers: Answers) -> Iterator[tuple[str, list[int], list[str], Figures]]:
    """Each example's name, set, p-values as text, and other figures."""
    # Unsmoothed, a p-value is one of the fractions top / (n + 1), for a calibration group of n. Looking its
    # text up is many times faster than making it.
    sizes = np.unique(answers.fitted.group_sizes)
    starts = np.cumsum(sizes + 2) - sizes - 2
    fractions = None
    if not answers.fitted.smoothed and answers.sets.size > sizes.sum():
        fractions = np.array([repr(top / (n + 1)) for n in sizes.tolist() for top in range(n + 2)], object)
    for block in answers.blocks():
        if fractions is None:
            texts = (list(map(repr, row.tolist())) for row in block.p_values)
        else:
            places = starts[sizes.searchsorted(block.sizes)] + block.numerators.astype(int)
            texts = (fractions.take(row).tolist() for row in places)
        yield from zip(block.names, (y.tolist() for y in block.sets), texts, block.figures, strict=True)


def as_csv(answers: Answers) -> Iterator[str]:
    """A header, then a line for each example. In its `set`, "|" stands between the classes' names."""
    classes = answers.about["classes"]
    escaped = [re.sub(r"([|\\])", r"\\\1", title) for title in classes]
    first = ["name", "size", "set", "set_classes", "epsilon", "credibility", "confidence"]
    last = [] if answers.accepted is None else ["accepted", "top"]
    yield csv_line([*first, *(f"p {title}" for title in classes), *last]) + "\n"
    for name, labels, p_values, figures in _rows(answers):
        members = "|".join([escaped[y] for y in labels]), " ".join(map(str, labels))
        trust = figures["credibility"], figures["confidence"]
        start = csv_line([name, len(labels), *members, answers.about["epsilon"], *trust])
        end = "," + csv_line([figures["accepted"], figures["top"]]) if last else ""
        yield f"{start},{','.join(p_values)}{end}\n"


def as_json(answers: Answers) -> Iterator[str]:
    """The text that `json.dumps` would give for `answers.about`, with the rows as its `predictions`."""
    classes = enumerate(answers.about["classes"])
    openings = [f'{{"class": {y}, "name": {json.dumps(title)}, "p_value": ' for y, title in classes]
    yield json.dumps(answers.about)[:-1] + ', "predictions": ['
    for row, (name, labels, p_values, figures) in enumerate(_rows(answers)):
        members = ", ".join([f"{openings[y]}{p_values[y]}}}" for y in labels])
        yield (
            f'{", " if row else ""}{{"name": {json.dumps(name)}, "set": [{members}], '
            f'{json.dumps(figures)[1:-1]}, "p_values": [{", ".join(p_values)}]}}'
        )
    yield "]}\n"


def as_text(answers: Answers) -> Iterator[str]:
    """The method, then a paragraph for each example, then the summary."""
    about = answers.about
    aims = [f"ε = {about['epsilon']:g}"]
    aims += [f"{rate:g} for {title}" for title, rate in about["class_epsilon"].items()]
    aims += [f"δ = {about['delta']:g}"] if about["delta"] else []
    yield ", ".join([about["score"], about["predictor"], *aims]) + "\n"
    for block in answers.blocks():
        rows = zip(block.names, block.sets, block.p_values, block.figures, strict=True)
        for name, labels, p_values, figures in rows:
            trust = f"credibility {figures['credibility']:.3f}, confidence {figures['confidence']:.3f}"
            yield f"\n{name}: {trust}\n"
            if "accepted" in figures:
                yield f"  accepted as {figures['top']}\n" if figures["accepted"] else "  for review\n"
            yield from (f"  p = {p_values[y]:.4f}  {about['classes'][y]}\n" for y in labels[:LISTED_LABELS])
            if not len(labels):
                yield "  empty set: no label has a p-value above ε\n"
            if len(labels) > LISTED_LABELS:
                yield f"  and {len(labels) - LISTED_LABELS:,} more, which --format csv or json lists\n"
    yield f"\n{summary_text(about['summary'])}\n"


def summary_text(summary: BatchSummary) -> str:
    """The sizes of a batch's sets, and the result of its test for shift."""
    return (
        f"{counted(summary['examples'], 'example')}: {summary['mean_size']:,.2f} labels a set on average, "
        f"{summary['singletons']:.1%} with one and {summary['empty']:.1%} empty.\n"
        f"{summary['exchangeability']['message']}"
    )


FORMATS = {"text": as_text, "csv": as_csv, "json": as_json}
