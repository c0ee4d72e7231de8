"""Pictures of the model's mistakes on its hardest classes."""

from contextlib import suppress

import numpy as np

from jaxcore.analysis.fixes.population import Population
from jaxcore.data.images.decode import thumbnail
from jaxcore.data.images.sources import UnreadableImage, digest
from jaxcore.reports.notebook import Mistake

EACH = 6
SIDE = 72


def pictured_mistakes(population: Population) -> list[list[Mistake]]:
    """For each of the hardest classes, its surest mistakes. A missing or changed file is left out."""
    run = population.run
    if not run.images:
        return []
    by_class = []
    for label in population.hardest_classes:
        rows = population.class_rows[label]
        rows = rows[~population.right[rows]]
        mistakes = []
        for row in rows[np.argsort(run.logits[rows, label] - run.logits[rows].max(axis=1))[:EACH]]:
            with suppress(UnreadableImage):
                content = run.images[row].read()
                if not run.digests or digest(content) == run.digests[row]:
                    picture = thumbnail(content, run.images[row], SIDE)
                    mistakes.append(Mistake(picture, run.classes.titles[run.guesses[row]]))
        by_class.append(mistakes)
    return by_class
