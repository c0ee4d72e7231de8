"""Examples of no known class, which --unknown names. They are kept beside the others, with their own labels.

While a file is read they stay among its rows, with negative labels: −1 for the first name, −2 for the second.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from jaxcore.data.classes import Classes, loose
from jaxcore.data.examples import Some
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError


def _spelling(text: str) -> int | str:
    return loose(text) if (number := whole_number(text)) is None else number


def unknown_codes(texts: Sequence[str], unknown: Sequence[str]) -> Int[np.ndarray, " n"]:
    """The negative label of each text that is among the `unknown` ones, and 0 for any other.

    >>> unknown_codes(["cat", "Other", "-1"], ["other", "-1"]).tolist()
    [0, -1, -2]
    """
    codes = {_spelling(name): -number for number, name in enumerate(unknown, 1)}
    of_text = {text: codes.get(_spelling(text), 0) for text in set(texts)} if codes else {}
    return np.array([of_text.get(text, 0) for text in texts], np.int32)


def known_rows(codes: Int[np.ndarray, " n"], origin: object) -> list[int]:
    """The rows whose `unknown_codes` are 0. There must be some."""
    if len(codes) and codes.all():
        raise InputError(
            f"Every example of {origin} has an --unknown label. An audit needs known classes too."
        )
    return np.flatnonzero(codes == 0).tolist()


def merged(codes: Int[np.ndarray, " n"], labels: Int[np.ndarray, " known"]) -> Int[np.ndarray, " n"]:
    """The `unknown_codes`, with the `labels` of the known rows filled in."""
    every = codes.copy()
    every[codes == 0] = labels
    return every


def parted(examples: Some, unknown: Sequence[str]) -> Some:
    """Move the rows with negative labels to `examples.unknown`. Every row is still called what it was."""
    if examples.labels is None or not len(rows := np.flatnonzero(examples.labels < 0)):
        return examples
    named = replace(examples, places=None if examples.names else examples.row_names)
    others = replace(
        named.take(rows.tolist()), labels=-1 - examples.labels[rows], classes=Classes(list(unknown))
    )
    return replace(named.take(known_rows(examples.labels.clip(max=0), "the source")), unknown=others)
