"""Examples from another time or place, beside a run: corrupted test images, or a set of the user's."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.data.classes import Classes
from jaxcore.data.images.corruptions import KINDS, Corruption
from jaxcore.data.images.sources import ImageFile
from jaxcore.errors import InputError

# What the unshifted test examples are called beside the others.
CLEAN = "clean"


@dataclass(frozen=True, eq=False, kw_only=True)
class Shifted:
    name: str
    logits: Float32[np.ndarray, "n k"]
    labels: Int[np.ndarray, " n"] | None = None
    names: list[str] | None = None
    keys: list[str] | None = None  # of each example's u and τ
    images: list[ImageFile] | None = None
    digests: list[str] | None = None
    corruption: Corruption | None = None  # then the rows are the test examples, in their order

    @property
    def title(self) -> str:
        return f"{self.name} ({self.corruption.wording})" if self.corruption else self.name

    def within(self, columns: list[int] | None, classes: Classes) -> "Shifted":
        """With only these of the model's `classes`."""
        if columns is None:
            return self
        if self.labels is not None and (absent := np.setdiff1d(self.labels, columns)).size:
            raise InputError(
                f"The shifted set {self.name} has examples of {classes.titles[absent[0]]}, "
                "which --only-present-classes leaves out."
            )
        labels = None if self.labels is None else np.searchsorted(columns, self.labels)
        return replace(self, logits=self.logits.take(columns, axis=1), labels=labels)


def check_names(names: list[str]) -> None:
    """Each must tell its set from the others, in a table and in a link."""
    taken = {CLEAN, *KINDS}
    for name in names:
        if not name.strip() or name.casefold() in taken:
            raise InputError(
                f"A shifted set cannot be called {name!r}. Each needs a name of its own, "
                f"and none of {', '.join([CLEAN, *KINDS])}."
            )
        taken.add(name.casefold())
