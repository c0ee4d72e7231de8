"""What `predict` prints, a row at a time, so that its memory does not grow with the output."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxcore.data.tables.text import csv_line
from jaxcore.errors import counted
from jaxcore.workflows.answers import Answers

LISTED_LABELS = 10


def _rows(answers: Answers) -> Iterator[tuple[str, list[int], list[str], dict[str, Any]]]:
    """Each example's name, set, p-values as text, and other figures."""
    sizes = np.unique(answers.fitted.group_sizes)
    starts, table = np.cumsum(sizes + 2) - sizes - 2, None
    # A plain p-value is one of n + 1 fractions, and looking its text up is many times faster than making it.
    if not answers.fitted.smoothed and answers.sets.size > sizes.sum():
        table = np.array([repr(top / (n + 1)) for n in sizes.tolist() for top in range(n + 2)], object)
    for block in answers.blocks():
        if table is None:
            texts: Any = (list(map(repr, row.tolist())) for row in block.p_values)
        else:
            places = starts[sizes.searchsorted(block.sizes)] + block.numerators.astype(int)
            texts = (table.take(row).tolist() for row in places)
        for row, (name, labels, p) in enumerate(zip(block.names, block.sets, texts, strict=True)):
            yield name, labels.tolist(), p, {key: column[row] for key, column in block.figures.items()}


def as_csv(answers: Answers) -> Iterator[str]:
    classes, epsilon = answers.about["classes"], answers.about["epsilon"]
    escaped = [re.sub(r"([|\\])", r"\\\1", title) for title in classes]
    first = ["name", "size", "set", "set_classes", "epsilon", "credibility", "confidence"]
    yield csv_line([*first, *(f"p {title}" for title in classes), *answers.automated]) + "\n"
    for name, labels, p, figures in _rows(answers):
        members = "|".join([escaped[y] for y in labels]), " ".join(map(str, labels))
        credibility, confidence, *rule = figures.values()
        start = csv_line([name, len(labels), *members, epsilon, credibility, confidence])
        yield f"{start},{','.join(p)}{',' + csv_line(rule) if rule else ''}\n"


def as_json(answers: Answers) -> Iterator[str]:
    """What `json.dumps` gives for `about` with the rows as `predictions`."""
    classes = enumerate(answers.about["classes"])
    heads = [f'{{"class": {y}, "name": {json.dumps(title)}, "p_value": ' for y, title in classes]
    yield json.dumps(answers.about)[:-1] + ', "predictions": ['
    for row, (name, labels, p, figures) in enumerate(_rows(answers)):
        members = ", ".join([f"{heads[y]}{p[y]}}}" for y in labels])
        yield (
            f'{", " if row else ""}{{"name": {json.dumps(name)}, "set": [{members}], '
            f'{json.dumps(figures)[1:-1]}, "p_values": [{", ".join(p)}]}}'
        )
    yield "]}\n"


def as_text(answers: Answers) -> Iterator[str]:
    about = answers.about
    aims = [f"ε = {about['epsilon']:g}", *(f"{one:g} for {y}" for y, one in about["class_epsilon"].items())]
    aims += [f"δ = {about['delta']:g}"] if about["delta"] else []
    yield ", ".join([about["score"], about["predictor"], *aims]) + "\n"
    for block in answers.blocks():
        for row, (name, labels, p) in enumerate(zip(block.names, block.sets, block.p_values, strict=True)):
            one = {key: column[row] for key, column in block.figures.items()}
            yield f"\n{name}: credibility {one['credibility']:.3f}, confidence {one['confidence']:.3f}\n"
            if "accepted" in one:
                yield f"  accepted as {one['top']}\n" if one["accepted"] else "  for review\n"
            yield from (f"  p = {p[y]:.4f}  {about['classes'][y]}\n" for y in labels[:LISTED_LABELS])
            if not len(labels):
                yield "  empty set: no label has a p-value above ε\n"
            if len(labels) > LISTED_LABELS:
                yield f"  and {len(labels) - LISTED_LABELS:,} more, which --format csv or json lists\n"
    yield f"\n{summary_text(about['summary'])}\n"


def summary_text(summary: dict[str, Any]) -> str:
    return (
        f"{counted(summary['examples'], 'example')}: {summary['mean_size']:,.2f} labels a set on average, "
        f"{summary['singletons']:.1%} with one and {summary['empty']:.1%} empty.\n"
        f"{summary['exchangeability']['message']}"
    )


FORMATS = {"text": as_text, "csv": as_csv, "json": as_json}
