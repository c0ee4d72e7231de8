"""The built-in scores by name. The API, the flags and the pages all read this table."""

from enum import IntEnum
from typing import NamedTuple

from jaxcore.errors import check_choice


class Needs(IntEnum):
    """How much of a label's standing to compute. Each level includes the one before, and costs more."""

    LEADERS = 0
    MASS = 1
    RANKS = 2


class Score(NamedTuple):
    title: str
    needs: Needs
    scale: str  # how its key maps to its value: one of `keys.SCALES`
    default_lam: float = 0.0
    settings: tuple[str, ...] = ()  # the fields of `Scoring` that it reads
    description: str = ""  # the docstring of a user's own score
    by_default: bool = True  # or else it runs only when it is named


SCORES = {
    "negprob": Score("NegProb", Needs.MASS, "negative-logit"),
    "ratio": Score("Ratio", Needs.LEADERS, "log"),
    "margin": Score("Margin", Needs.MASS, "signed-logit"),
    "aps": Score("APS", Needs.RANKS, "log-tail"),
    "raps": Score("RAPS", Needs.RANKS, "linear", 0.01, ("lam", "k_reg")),
    "saps": Score("SAPS", Needs.RANKS, "linear", 0.2, ("lam",)),
    "pas": Score("PAS", Needs.MASS, "negative-log", settings=("prior",), by_default=False),
    "topk": Score("Top-k", Needs.RANKS, "linear", by_default=False),
}
# What other libraries call them.
SYNONYMS = {"lac": "negprob", "top-k": "topk", "top_k": "topk"}


def score_name(name: object) -> str:
    """Other libraries write names in capitals, and call NegProb LAC."""
    name = name.lower() if isinstance(name, str) else name
    name = SYNONYMS.get(str(name), name)
    check_choice("score", name, [*SCORES, "lac"])
    return str(name)
