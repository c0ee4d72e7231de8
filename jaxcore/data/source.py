"""What the user pointed at, and how to read it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path
    labels: Path | None = None
    test: Path | None = None
    test_labels: Path | None = None
    class_names: Path | None = None
    classes: str = "auto"  # or "imagenet", or "own"
    label_base: int | None = None
    kind: str = "auto"  # or "logits", or "probabilities"
    images: Path | None = None
    skip_unreadable: bool = False
    store: Path | None = None
    only_present: bool = False
    outputs: str | None = None  # headings, parted by commas, or a pattern
    label_column: str | None = None
    name_column: str | None = None  # or "none"
    encoding: str | None = None
    corrupt: tuple[str, ...] = ()
    shifted: tuple[tuple[str, Path], ...] = ()  # each with its name
    shifted_labels: tuple[tuple[str, Path], ...] = ()
