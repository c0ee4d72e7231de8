"""The built-in scores by name. The API, the flags and the pages all read this table.

A new score needs an entry here, a function of its name in `conformal/definitions.py`, and its key in
`conformal/keys.py`. This module must not import JAX, as the command's help reads it.
"""

from enum import IntEnum
from typing import Literal, NamedTuple

from jaxcore.errors import check_choice


class Needs(IntEnum):
    """How much of a label's `Standing` a score reads. Each level includes the one before, and costs more."""

    LEADERS = 0  # the two largest logits
    MASS = 1  # the sum of the probabilities
    RANKS = 2  # the order of all labels; these scores also take the uniform draw u


class Score(NamedTuple):
    title: str
    needs: Needs
    scale: str  # how its key maps to its value: one of `keys.SCALES`
    formula: str = ""  # in TeX, for the Notes page
    meaning: str = ""  # ends the tour's sentence "This score is …"
    description: str = ""  # HTML for Notes, where {noun} is "image" or "example"; or a user's docstring
    # Why a set can be empty: the top label scores high if the model is in "doubt", or it scores a random
    # "share" of its own probability.
    top_label: Literal["doubt", "share", ""] = ""
    settings: tuple[str, ...] = ()  # the fields of `Scoring` that it reads
    default_lam: float = 0.0
    lams: tuple[float, ...] = ()  # among which λ is fitted, which needs the score to be linear in λ
    by_default: bool = True  # or else it runs only when it is named


SCORES = {
    "negprob": Score(
        "NegProb",
        Needs.MASS,
        "negative-logit",
        r"-\pi_y",
        "minus the label’s probability",
        "An improbable label is strange. The sets are those of LAC, which are the smallest on average when "
        "the probabilities are right (Sadinle et al. 2019). The errors gather on the hard {noun}s.",
        top_label="doubt",
    ),
    "ratio": Score(
        "Ratio",
        Needs.LEADERS,
        "log",
        r"\max_{j \ne y} \pi_j \,/\, \pi_y",
        "the probability of the label’s best rival, divided by its own",
        "How many times more probable the best rival is. It depends only on a difference of logits, so a "
        "temperature does not change its sets.",
        top_label="doubt",
    ),
    "margin": Score(
        "Margin",
        Needs.MASS,
        "signed-logit",
        r"\max_{j \ne y} \pi_j - \pi_y",
        "the probability of the label’s best rival, minus its own",
        "How far the best rival is ahead. All unlikely labels score almost alike, so an {noun} with no clear "
        "favourite can get a very large set.",
        top_label="doubt",
    ),
    "aps": Score(
        "APS",
        Needs.RANKS,
        "log-tail",
        r"\sum_{j \,:\, r_j < r_y} \pi_j + u\,\pi_y",
        "the sum of the probabilities from the first guess down to the label",
        "The probability spent before reaching <i>y</i> (Romano et al. 2020). This is the model’s own set "
        "with its line redrawn by calibration. It spreads errors more evenly over easy and hard {noun}s, but "
        "a long tail of small probabilities makes its sets large.",
        top_label="share",
    ),
    "raps": Score(
        "RAPS",
        Needs.RANKS,
        "linear",
        r"\alpha_{\text{APS}} + \lambda \max(0,\; r_y - k_{\text{reg}})",
        "the sum of the probabilities down to the label, plus a penalty for a late place",
        "APS with a charge for each rank past <i>k</i><sub>reg</sub>, which trims that tail (Angelopoulos et "
        "al. 2021).",
        top_label="share",
        settings=("lam", "k_reg"),
        default_lam=0.01,
        lams=(0.001, 0.01, 0.1, 0.2, 0.5),
    ),
    "saps": Score(
        "SAPS",
        Needs.RANKS,
        "linear",
        r"\begin{cases} u\,\pi_{\max} & r_y = 1 \\ \pi_{\max} + \lambda\,(r_y - 2 + u) & r_y > 1 \end{cases}",
        "the first guess’s probability, plus a fixed step for each place further down",
        "It trusts the largest probability and only the order of the rest (Huang et al. 2024).",
        top_label="share",
        settings=("lam",),
        default_lam=0.2,
        lams=(0.02, *(step / 20 for step in range(1, 13))),
    ),
    "pas": Score(
        "PAS",
        Needs.MASS,
        "negative-log",
        r"-\pi_y \,/\, q_y",
        "minus the label’s probability, divided by its class’s share of the training data",
        "The prevalence-adjusted softmax divides by <i>q<sub>y</sub></i>, the class’s share of the training "
        "data, so a rare label needs less probability to stay (Ding, Fermanian and Salmon 2025). With the "
        "class-conditional predictor it gives NegProb’s sets, if the same {noun}s calibrate both.",
        settings=("prior",),
        by_default=False,
    ),
    "topk": Score(
        "Top-k",
        Needs.RANKS,
        "linear",
        "r_y - 1 + u",
        "the label’s place in the model’s order, where the first guess has place 1",
        "Only the rank counts. With one threshold, every set is the <i>k</i> most probable labels, or one "
        "fewer if <i>u</i> is drawn, however sure the model is. It is the baseline that other scores should "
        "beat.",
        by_default=False,
    ),
}
# What other libraries call them.
SYNONYMS = {"lac": "negprob", "top-k": "topk", "top_k": "topk"}


def score_name(name: object) -> str:
    """The key of `SCORES` that `name` means, in any letter case or by a synonym."""
    name = name.lower() if isinstance(name, str) else name
    name = SYNONYMS.get(str(name), name)
    check_choice("score", name, [*SCORES, "lac"])
    return str(name)
