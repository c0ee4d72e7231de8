"""Why a model is right no more often than chance: the classes' order, the rows' order, or its inputs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp

from jaxcore.analysis.findings.view import DataProblem
from jaxcore.conformal import Share
from jaxcore.data.run import Run
from jaxcore.errors import first_few
from jaxcore.findings import Level, Use, Words

Labels = Int[np.ndarray, " n"]
LEAST_AUC = 0.6  # a model that ranks its classes this well is not at chance, whatever its accuracy
LUCK = 0.001  # how often a model at chance seems to beat the commonest class


def mean_auc(logits: Float[np.ndarray, "n k"], labels: Labels) -> float:
    """The mean, over the classes that occur, of the area under the curve of each against the rest.

    >>> mean_auc(np.array([[0.0, -3], [0, -2], [0, -2], [0, -1]]), np.array([0, 0, 1, 1]))
    0.875
    """
    totals = logsumexp(logits, axis=1)
    areas = []
    for label in np.unique(labels):
        scores = logits[:, label] - totals
        inside = scores[labels == label]
        rest = np.sort(scores[labels != label])
        if len(rest):  # A tie counts as half.
            areas.append(
                np.mean(rest.searchsorted(inside) + rest.searchsorted(inside, "right")) / 2 / len(rest)
            )
    return float(np.mean(areas)) if areas else 0.5


def _chance_accuracy(labels: Labels, classes: int) -> float:
    """The accuracy of always naming the commonest class. With labels of one class alone, that of guessing."""
    counts = np.bincount(labels)
    return float(counts.max() / len(labels)) if np.count_nonzero(counts) > 1 else 1 / classes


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
        if count < 10:
            return False
        luck = (
            np.bincount(answers, minlength=len(titles)) @ np.bincount(truth, minlength=len(titles)) / count**2
        )
        # The best of many orders beats luck a little by itself.
        return bool(np.mean(answers == truth) - luck >= (0.2 + 1.5 / np.sqrt(count)) * (1 - luck) > 0)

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
    gravity: float = 1.0  # It makes every other result void.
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
            luck = _chance_accuracy(labels, len(run.classes.names))
            is_lucky = Share.of(guesses == labels).at_least(luck) > LUCK
            if is_lucky and np.any(guesses != labels) and mean_auc(run.logits[rows], labels) < LEAST_AUC:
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
