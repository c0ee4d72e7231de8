"""A finding, and the headline that a list of them comes to."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    """From the worst down."""

    BROKEN = "broken"  # a promise fails, or the audit cannot be trusted
    UNPROVEN = "unproven"  # a promise has too little evidence
    WEAK = "weak"  # part of the data fails, where nothing was promised
    NOTE = "note"  # worth knowing


class Finding(NamedTuple):
    kind: str
    level: str
    text: str  # the evidence
    remedy: str
    headline: str = ""  # one sentence, for when this is the worst finding. A note has none

    def __repr__(self) -> str:
        return f"{self.level} ({self.kind}): {self.text} {self.remedy}".strip()


def severity(level: str) -> int:
    """0 for the worst level."""
    return list(Level).index(Level(level))


def headline(findings: list[Finding], tested: str, random_split: bool) -> str:
    """The worst finding's sentence, or a Yes that says how little it shows."""
    if findings and findings[0].level != Level.NOTE:
        # A want of evidence must not hide a failure that the data does show.
        weak = (one.headline.partition(", but not ")[2] for one in findings if one.headline.startswith("Yes"))
        where = next(filter(None, weak), "") if findings[0].level == Level.UNPROVEN else ""
        return findings[0].headline + (where and f" Coverage also falls short {where}")
    if random_split:
        return (
            "Yes, the sets keep their promise, though after a random split that would hold for any model, "
            "and shows nothing about other data."
        )
    return f"Yes, the sets keep their promise on these {tested}."
