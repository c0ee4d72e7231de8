"""Labels that are in every set, because too few examples calibrate them."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxcore.errors import first_few


class Lack(NamedTuple):
    """The labels that a predictor cannot rule out."""

    labels: tuple[int, ...]
    need: str  # a sentence on what would be enough
    from_absent_classes: bool = False  # whether classes without any example are the cause


@dataclass(frozen=True)
class Shortfall:
    """A `Lack` with its words. Warnings, findings and an export's README all print its `str`."""

    labels: tuple[int, ...]
    names: tuple[str, ...]  # of those labels; empty where they all share one group
    need: str
    noun: str  # "example" or "unit"
    within: str  # the column whose values are calibrated by themselves
    smoothed: bool
    from_absent_classes: bool

    @property
    def effect(self) -> str:
        sets = "most sets" if self.smoothed else "every set"
        examples = f"calibration {self.noun}s"
        effect = f"every label is in {sets}"
        if self.names:
            examples += f" of {first_few(self.names, 3)}"
            effect = f"{'they are' if self.names[1:] else 'it is'} in {sets}"
        if self.within:
            return f"Too few {examples} in some {self.within}, so {effect} there."
        return f"Too few {examples}, so {effect}."

    def __str__(self) -> str:
        return f"{self.effect} {self.need}"
