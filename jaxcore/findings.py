"""What a finding is, and how the readers of the data report what they assumed or skipped."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypedDict, dataclass_transform

import numpy as np
from jaxtyping import Int

from jaxcore.settings.calls import flag_of

log = logging.getLogger(__name__)


class Level(StrEnum):
    """How serious a finding is, from the worst down."""

    BROKEN = "broken"  # a promise fails, or the audit cannot be trusted
    UNPROVEN = "unproven"  # a promise has too little evidence
    WEAK = "weak"  # part of the data fails, where nothing was promised
    NOTE = "note"  # worth knowing

    @property
    def rank(self) -> int:
        """0 for the worst level."""
        return list(Level).index(self)


class Use(NamedTuple):
    """A setting that carries out a remedy. A switch has no value, and `...` stands for the user's own.

    >>> Use("within", "scan site").flag, Use("within", "scan site").keyword
    ("--within 'scan site'", "within='scan site'")
    """

    name: str
    value: Any = True

    @property
    def flag(self) -> str:
        flag = flag_of(self.name)
        return flag if self.value in (True, ...) else f"{flag} {shlex.quote(str(self.value))}"

    @property
    def keyword(self) -> str:
        return f"{self.name}={'...' if self.value is ... else repr(self.value)}"


class Words(NamedTuple):
    """The sentences of a finding."""

    text: str  # the evidence
    remedy: str = ""  # a sentence for anyone, without flags
    settings: tuple[Use, ...] = ()  # those that carry out the remedy
    headline: str = ""  # one sentence, for when this is the worst finding. A note has none


class FindingFields(TypedDict):
    """A finding in the JSON."""

    kind: str
    level: str
    subject: list[str]
    text: str
    remedy: str
    flags: list[str]
    headline: str


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, kw_only=True, repr=False)
class Finding:
    """Something that is wrong, or worth knowing.

    Each kind of problem is a subclass, whose own fields are its `figures`. Its `words` are made from those.

    Attributes:
        kind: What it concerns, such as "promise", "class" or "slice".
        level: "broken", "unproven", "weak" or "note".
        subject: The names of the classes, subgroups, columns or examples that it is about.
        gravity: How far its subject surely falls short, from 0 to 1. It orders the findings of one level.
        repeats: Whether another finding says as much. The gate still counts it, but a report is shorter.
        condition: The shifted set that it was found in, if any.
        audit: The model or ε that it belongs to, where there are several.
    """

    kind: ClassVar[str]
    about_input: ClassVar[bool] = False  # whether the JSON lists it among the `warnings` too
    logged: ClassVar[bool] = False  # whether it was logged at once, so that a text need not repeat it
    states_verdict: ClassVar[bool] = False  # whether its text gives the verdict's answer and reason
    level: Level = Level.NOTE
    subject: tuple[str, ...] = ()
    row_sets: tuple[Int[np.ndarray, " _"], ...] = field(default=(), compare=False)  # joined in `rows`
    gravity: float = field(default=0.0, compare=False)
    repeats: bool = False
    condition: str = ""
    audit: str = ""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True, repr=False)

    def words(self) -> Words:
        raise NotImplementedError

    @property
    def rows(self) -> Int[np.ndarray, " n"]:
        """The audited rows that it is about. There are none if it is about the whole audit."""
        return np.unique(np.concatenate([np.zeros(0, int), *self.row_sets]))

    @property
    def figures(self) -> dict[str, Any]:
        """The numbers and names that its words are made from."""
        added_by_subclass = fields(self)[len(fields(Finding)) :]
        return {figure.name: getattr(self, figure.name) for figure in added_by_subclass}

    @cached_property
    def _words(self) -> Words:
        """`words`, led by the shifted set and the audit that the finding belongs to."""
        words = self.words()
        text = words.text
        headline = words.headline
        if self.condition:
            text = f"On {self.condition}: {text}"
            headline = headline and f"On {self.condition}, {headline[0].lower()}{headline[1:]}"
        if self.audit:
            text = f"{self.audit}: {text}"
            headline = headline and f"{self.audit}: {headline}"
        return words._replace(text=text, headline=headline)

    @property
    def text(self) -> str:
        return self._words.text

    @property
    def remedy(self) -> str:
        return self._words.remedy

    @property
    def settings(self) -> tuple[Use, ...]:
        return self._words.settings

    @property
    def headline(self) -> str:
        return self._words.headline

    def told(self, in_python: bool = False) -> str:
        """The evidence and the remedy, with its settings as flags or as keywords."""
        keywords = ", ".join(setting.keyword for setting in self.settings)
        how = keywords if in_python else " ".join(setting.flag for setting in self.settings)
        remedy = f"{self.remedy.removesuffix('.')} ({how})." if how else self.remedy
        return f"{self.text} {remedy}".strip()

    def as_fields(self) -> FindingFields:
        return {
            "kind": self.kind,
            "level": str(self.level),
            "subject": list(self.subject),
            "text": self.text,
            "remedy": self.remedy,
            "flags": [setting.flag for setting in self.settings],
            "headline": self.headline,
        }

    def __repr__(self) -> str:
        return f"{self.level} ({self.kind}): {self.told(in_python=True)}"


class InputNote(Finding):
    """Something that was assumed, skipped or ignored while the data was read."""

    kind = "input"
    about_input = True
    logged = True
    message: str

    def words(self) -> Words:
        return Words(self.message)


_notes: ContextVar[list[InputNote] | None] = ContextVar("notes", default=None)


def note(message: str, *subject: object, kind: type[InputNote] = InputNote) -> None:
    """Log a warning now, since a long run may follow. Inside `collecting`, also keep it as a finding."""
    log.warning("%s", message)
    finding = kind(message=message, subject=tuple(map(str, subject)))
    if (notes := _notes.get()) is not None and finding not in notes:
        notes.append(finding)


@contextmanager
def collecting() -> Iterator[list[InputNote]]:
    """Yield a list that receives each distinct `note` made inside the block."""
    notes: list[InputNote] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
