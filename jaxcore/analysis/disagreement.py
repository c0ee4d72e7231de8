"""The test examples on which several models differ most."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from jaxcore.analysis.study import Study
from jaxcore.blocks import map_blocks

KEPT_SHARE = 0.1


def distances(studies: Sequence[Study], places: Int[np.ndarray, " n"]) -> Float[np.ndarray, "n pairs"]:
    """The total variation between two models' probabilities: 0 if they agree, and at most 1.

    The pairs are the second model with the first, the third with the first and the second, and so on.
    """

    def of_block(*logits: Float[np.ndarray, "rows k"]) -> Float[np.ndarray, "rows pairs"]:
        chances = [softmax(np.float64(model), axis=1) for model in logits]
        pairs = [(later, earlier) for place, later in enumerate(chances) for earlier in chances[:place]]
        return np.column_stack([np.abs(later - earlier).sum(axis=1) / 2 for later, earlier in pairs])

    return map_blocks(of_block, *(study.run.logits for study in studies), rows=studies[0].parts.test[places])


def most_different(studies: Sequence[Study]) -> list[int]:
    """The test examples on which the models differ most, in probabilities and in set size by turns."""
    if len(studies) < 2:
        return []
    first = studies[0]
    sizes = np.array([study.trials[first.lead.name].outcomes.sizes[:, first.step] for study in studies])
    measures = (
        distances(studies, np.arange(len(first.parts.test))).max(axis=1),
        np.ptp(sizes.astype(int), axis=0),
    )
    in_turn = zip(*(np.argsort(-measure, kind="stable").tolist() for measure in measures), strict=True)
    ranked = dict.fromkeys(place for places in in_turn for place in places)
    return list(ranked)[: int(KEPT_SHARE * first.options.max_images)]
