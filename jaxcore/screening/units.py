"""Columns such as patient, whose examples are related and must not be counted one by one."""

import re
from collections.abc import Collection

import numpy as np
from jaxtyping import Float, Int

from jaxcore.calibration.softmax import Sample, leading
from jaxcore.columns import BLANK, as_column, folded
from jaxcore.data.run import Run
from jaxcore.errors import InputError

UNIT_WORDS = re.compile(
    r"patient|subject|person|participant|individual|user|speaker|animal|video|clip|track|scan(?!ner)|slide|"
    r"study|series|lesion|case|session|exam|(?<!val)id$"
)
OTHER_WORDS = re.compile(
    r"pred|class|label|categ|(\b|_)age|year|date|time|rank|top|width|height|size|count|score|loss|conf"
)


def _relation(values: Float[np.ndarray, " n"], codes: Int[np.ndarray, " n"]) -> tuple[float, float, float]:
    """By analysis of variance: the p-value, the design effect, and how alike neighbouring codes are."""
    from scipy.special import fdtrc

    sizes, values = np.bincount(codes), values - values.mean()
    means, count, groups = np.bincount(codes, values) / sizes, len(codes), len(sizes)
    between, within = sizes @ means**2 / (groups - 1), ((values - means[codes]) ** 2).sum() / (count - groups)
    ratio, crowd = between / (within + 1e-12), sizes @ sizes / count
    alike = (ratio - 1) / (ratio + (count - crowd) / (groups - 1) - 1)
    smooth = means[1:] @ means[:-1] / (means @ means + 1e-12)
    return float(fdtrc(groups - 1, count - groups, ratio)), 1 + (crowd - 1) * alike, float(smooth)


def _difficulty(run: Run) -> Float[np.ndarray, " n"]:
    """Each example's place in its class by the true label's probability, from 0 to 1."""
    loss = leading(Sample(run.logits, run.labels, np.arange(run.count)), 1.0, 1).nll
    ranks = np.unique(loss, return_inverse=True)[1] + run.labels.astype(np.int64) * run.count
    middle = (np.sort(ranks).searchsorted(ranks) + np.sort(ranks).searchsorted(ranks, "right")) / 2
    sizes = np.bincount(run.labels)
    return (middle - (sizes.cumsum() - sizes)[run.labels]) / sizes[run.labels]


def check_no_unit(run: Run, named: Collection[str]) -> None:
    """Stop at a column whose values repeat as patients' do, if examples that share one fare alike."""
    difficulty = None
    for name, cells in run.meta.items():
        by_name, (values, codes) = UNIT_WORDS.search(folded(name)), as_column(name, cells, run.count)
        numbers = all(re.fullmatch(r"-?[\d.]+(e-?\d+)?", value) for value in set(values) - {BLANK})
        if (
            not (5 if by_name else 20) <= len(values) <= 0.95 * run.count
            or (not by_name and folded(name) in map(folded, named))
            or (OTHER_WORDS.search(folded(name)) and not (by_name and "id" in folded(name)))
            or (numbers and any("." in value for value in values))
            or len(set(zip(run.guesses, codes, strict=True)))
            == len(set(run.guesses))  # the model's own answer
        ):
            continue
        if numbers:
            codes = np.argsort(np.argsort([float(one.replace(BLANK, "inf")) for one in values]))[codes]
        difficulty = _difficulty(run) if difficulty is None else difficulty
        p_value, design_effect, smooth = _relation(difficulty, codes)
        # A measurement may matter too, but then close values fare alike.
        related = p_value < 1e-4 and design_effect > 1.3 and not (numbers and smooth > 0.4)
        if related or (by_name and p_value < 1e-3):
            raise InputError(
                f"The column {name} has {len(values):,} values for {run.count:,} examples, and examples that "
                "share one fare alike, as a patient's images do. Counted one by one, they would flatter the "
                f"audit. Pass --unit {name}. If new examples will have these same values, pass --unit none."
            )
