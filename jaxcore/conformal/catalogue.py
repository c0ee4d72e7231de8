"""The scores and predictors by name. The API, the flags and the page all read these tables."""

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


class Grouping(NamedTuple):
    """Which calibration examples a label is compared with, and so what its predictor promises."""

    name: str
    group: str  # what one group is called in a sentence; empty where all examples form one
    each_class: bool = False  # every class is a group, and so has the promise
    learned: bool = False  # the groups are found on examples that then do not calibrate
    macro: bool = False  # the promise is for the mean of the classes' coverages, and not over all examples
    by_default: bool = True  # or else it runs only when it is named

    @property
    def title(self) -> str:
        return self.name.capitalize()


CLASS_CONDITIONAL = Grouping("class-conditional", "class", each_class=True)
MARGINAL = Grouping("marginal", "")
CLUSTERED = Grouping("clustered", "group", learned=True)
MACRO = Grouping("macro", "", macro=True, by_default=False)
PREDICTORS = {one.name: one for one in (CLASS_CONDITIONAL, MARGINAL, CLUSTERED, MACRO)}


def score_name(name: object) -> str:
    """Other libraries write names in capitals, and call NegProb LAC."""
    name = name.lower() if isinstance(name, str) else name
    name = SYNONYMS.get(str(name), name)
    check_choice("score", name, [*SCORES, "lac"])
    return str(name)
