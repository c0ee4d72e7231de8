"""Why a model is right no more often than chance: the classes' order, the rows' order, or its inputs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.findings.view import DataProblem
from jaxcore.data.run import Run
from jaxcore.errors import first_few
from jaxcore.findings import Level, Use, Words

Labels = Int[np.ndarray, " n"]


def _above_chance(guesses: Labels, labels: Labels, classes: int, lead: float = 0.05) -> tuple[bool, float]:
    """Whether accuracy clearly beats luck, and the accuracy that luck gives, as on shuffled labels.

    To beat luck, accuracy must close a share `lead` of the gap between luck and 1.
    """
    counts = np.bincount(labels, minlength=classes)
    shuffled = np.bincount(guesses, minlength=classes) @ counts / len(labels) ** 2
    # Where nearly all the labels are one class, shuffling them changes too little.
    luck = max(float(shuffled) if len(labels) - counts.max() >= 10 else 0, 1 / classes)
    # Among very many classes, a few percent is well above chance.
    needed = min(lead * (1 - luck), 40 * lead * luck + 60 * lead * np.sqrt(luck / len(labels)))
    return bool(np.mean(guesses == labels) - luck >= needed), luck


def _orders(guesses: Labels, labels: Labels, classes: int) -> Iterator[tuple[str, Int[np.ndarray, " k"]]]:
    """Yield likely mix-ups of the classes' order: a description, and the class that each output would be."""
    from scipy.optimize import linear_sum_assignment

    every = np.arange(classes)
    yield "in reverse order", every[::-1]
    yield "off by one, as when labels count from 1", np.roll(every, -1)
    yield "off by one, as when the first output is a background class", np.roll(every, 1)
    yield "in the order of numbers sorted as text (0, 1, 10, 11)", np.argsort(every.astype(str))
    if classes <= 2000:  # The best order for the even rows, which leaves the odd ones to check it.
        counts = np.bincount(guesses[::2].astype(int) * classes + labels[::2], minlength=classes**2)
        yield "in another order", linear_sum_assignment(counts.reshape(classes, classes), maximize=True)[1]


def _diagnosis(run: Run, guesses: Labels, labels: Labels) -> Words:
    """Say why a model is at chance, and what to do. A cause is named only if undoing it restores accuracy."""
    titles = run.classes.titles

    def is_mended(answers: Labels, truth: Labels) -> bool:
        count = len(truth)
        return count >= 10 and _above_chance(answers, truth, len(titles), 0.2 + 1.5 / np.sqrt(count))[0]

    orders = _orders(guesses, labels, len(titles))
    how, order = max(orders, key=lambda pair: np.sum(pair[1][guesses[1::2]] == labels[1::2]))
    if is_mended(order[guesses[1::2]], labels[1::2]):
        accuracy = np.mean(order[guesses] == labels)
        listed = first_few([titles[label] for label in order], 6)
        return Words(
            f"The outputs seem to be {how}: read as {listed}, they are right {accuracy:.1%} of the time.",
            "If that is the model's order, list the classes in it, and write the labels as those names.",
            (Use("class_names", ...),),
        )
    moves = {"one row down": np.roll(labels, -1), "one row up": np.roll(labels, 1)}
    for how, moved in (moves | {"in reverse": labels[::-1]}).items():
        if is_mended(guesses, moved):
            return Words(
                f"The labels seem to be listed {how}: mended, they match {np.mean(guesses == moved):.1%}.",
                "Give outputs and labels a column of file names, so that they are matched by name.",
            )
    text = "No other order of the classes does better."
    commonest = int(np.bincount(guesses).argmax())
    if (share := np.mean(guesses == commonest)) >= 0.8:
        text = f"The model calls {share:.0%} of the examples {titles[commonest]}, "
        text += "as when its inputs are scaled wrongly."
    remedy = "Check the model's preprocessing, and that outputs and labels list the examples in one order."
    if run.recipe:
        remedy = f"Check the labels, and that the model was trained on this: {run.recipe.preprocessing}."
    return Words(text, remedy)


class AtChance(DataProblem):
    """The model is no better than chance, which coverage cannot show: conformal sets hold for any model."""

    kind = "model"
    level: Level = Level.BROKEN
    side: str  # "test" or "calibration", where the user gave both
    accuracy: float
    by_chance: float
    cause: Words

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        sides: dict[str, Any] = {"": ...}
        if run.is_test is not None and not run.is_test.all():
            sides = {"test": run.is_test, "calibration": ~run.is_test}
        for side, rows in sides.items():
            guesses = run.guesses[rows]
            labels = run.labels[rows]
            above, luck = _above_chance(guesses, labels, len(run.classes.names))
            if not above:
                cause = _diagnosis(run, guesses, labels)
                yield cls(side=side, accuracy=float(np.mean(guesses == labels)), by_chance=luck, cause=cause)
                return

    def words(self) -> Words:
        side = self.side and f" on the {self.side} examples"
        return self.cause._replace(
            text=f"Top-1 accuracy is {self.accuracy:.1%}{side}, where chance gives {self.by_chance:.1%}. "
            + self.cause.text,
            headline=f"Do not trust this audit: the model is right {self.accuracy:.1%} of the time, "
            "which is no better than chance.",
        )
