"""Classes, and how a label that someone wrote becomes a class index."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.arrays import MAX_CLASSES
from jaxcore.columns import folded
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few

WORDNET_ID = re.compile(r"n\d{8}")
# Says where label number i was written, for messages.
Where = Callable[[int], str]


class Classes(NamedTuple):
    """A class is its index. Names may repeat, and may list synonyms after commas where there are ids."""

    names: list[str]
    ids: list[str] | None = None  # WordNet's

    @property
    def titles(self) -> list[str]:
        """Short names to show, told apart where they repeat."""
        short = [name.split(",")[0] for name in self.names] if self.ids else self.names
        times = Counter(short)
        tags = self.ids or range(len(short))
        return [
            name if times[name] == 1 else f"{name} ({tag})" for name, tag in zip(short, tags, strict=True)
        ]

    def subset(self, columns: Sequence[int]) -> "Classes":
        return Classes([self.names[c] for c in columns], self.ids and [self.ids[c] for c in columns])


@cache
def imagenet() -> Classes:
    """ImageNet's 1,000 classes, in the model's order."""
    lines = (files("jaxcore.data") / "assets" / "imagenet-classes.tsv").read_text("utf-8").splitlines()
    return Classes([line.split("\t")[1] for line in lines], [line.split("\t")[0] for line in lines])


def numbered(count: int) -> Classes:
    return Classes([f"class {index}" for index in range(count)])


@lru_cache(maxsize=8192)
def loose(text: str) -> str:
    """A class's name in lower case, with spaces for its underscores, commas and hyphens."""
    return " ".join(re.sub(r"[_,-]", " ", folded(text)).split())


def class_finder(classes: Classes) -> Callable[[str], list[int]]:
    """From a name or an id to the classes that it could mean: by the closest kind of match that has any."""
    exact: dict[str, list[int]] = defaultdict(list)
    similar: dict[str, list[int]] = defaultdict(list)
    synonyms: dict[str, list[int]] = defaultdict(list)
    for index, (name, title) in enumerate(zip(classes.names, classes.titles, strict=True)):
        parts = name.split(",") if classes.ids else [name]
        for table, keys in (
            (exact, {title, *([classes.ids[index]] if classes.ids else [])}),
            (similar, {loose(name), loose(parts[0])}),
            (synonyms, {loose(part) for part in parts}),
        ):
            for key in keys:
                table[key].append(index)

    def find(text: str) -> list[int]:
        wordnet = WORDNET_ID.match(folded(text)) if classes.ids else None
        key = wordnet.group() if wordnet else text
        return exact.get(key) or similar.get(loose(key)) or synonyms.get(loose(key)) or []

    return find


def to_indices(
    texts: Sequence[str], classes: Classes, where: Where, base: int | None = None, hint: str = ""
) -> Int[np.ndarray, " n"]:
    """Labels, written as indices from `base`, WordNet ids or names, as indices from 0."""
    find = class_finder(classes)
    count = len(classes.names)
    numbers = {text: whole_number(text) for text in dict.fromkeys(texts)}
    # Where the classes are named 10, 20, 30, the label 10 is a name.
    by_name = {
        number: index
        for index, name in enumerate(classes.names)
        if (number := whole_number(name)) is not None
    }
    # So is the label 2 among 2, 3 and "4 or more".
    mixed = None in numbers.values()
    are_names = base is None and (mixed or len(by_name) == count) and {*numbers.values()} <= {None, *by_name}
    indices = {}
    for text, number in numbers.items():
        meant = find(text) if number is None else [by_name[number] if are_names else number - (base or 0)]
        if not meant and count == 2 and folded(text) in ("false", "true"):
            meant = [int(folded(text) == "true")]
        if len(meant) == 1 and 0 <= meant[0] < count:
            indices[text] = meant[0]
            continue
        if len(meant) > 1:
            options = " or ".join(f"{classes.ids[i]} ({i})" if classes.ids else str(i) for i in meant)
            cause = f"could be class {options}. Use the index or the id."
        elif number is None:
            cause = f"is not one of the {count:,} classes.{hint}"
        else:
            cause = f"is not a class from {base or 0} to {count - 1 + (base or 0)}."
            cause += " If the labels count from 1, pass --label-base 1." if number == count else hint
        raise InputError(f"{where(texts.index(text))}: the label {text!r} {cause}")
    return np.array([indices[text] for text in texts], np.int32)


def indices_in(
    classes: Classes, texts: list[str], places: list[str], base: int | None
) -> Int[np.ndarray, " n"]:
    """As `to_indices`, but labels that are all names of classes are read so, even if they are digits."""
    index = {name: label for label, name in enumerate(classes.names)}
    if base is None and len(index) == len(classes.names) and set(texts) <= set(index):
        return np.array([index[text] for text in texts], np.int32)
    return to_indices(texts, classes, places.__getitem__, base)


def _own_classes(texts: Sequence[str], merge_case: bool) -> tuple[Classes, Int[np.ndarray, " n"]]:
    """The classes that these labels name, in the order of their numbers or their names, and each label's."""
    distinct = sorted(set(texts))
    numeric = all(whole_number(text) is not None for text in distinct)

    def identity(text: str) -> tuple[int | None, str]:
        if numeric:
            return whole_number(text), ""
        # Single letters keep their case: "a" and "A" are two classes of an alphabet.
        return 0, loose(text) if merge_case and len(text) > 1 else text

    spelling = {identity(text): str(whole_number(text)) if numeric else text for text in reversed(distinct)}
    if not 2 <= len(spelling) <= MAX_CLASSES:
        raise InputError(f"The labels name {len(spelling):,} classes; there must be 2 to {MAX_CLASSES:,}.")
    index = {key: place for place, key in enumerate(sorted(spelling))}
    labels = np.array([index[identity(text)] for text in texts], np.int32)
    return Classes([spelling[key] for key in index]), labels


def _are_imagenets(texts: Sequence[str], where: Where, given: Classes | None) -> bool:
    """Whether the `given` classes, or else most of the labels, are ImageNet's. Doubt is refused."""
    if given:
        return given.ids == imagenet().ids or (len(given.names) == 1000 and not given.ids)
    find = class_finder(imagenet())
    distinct = set(texts)
    numbers = [number for text in distinct if (number := whole_number(text)) is not None]
    known = sum(0 <= number <= 1000 for number in numbers) + sum(bool(find(text)) for text in distinct)
    if 2 * known <= len(distinct) or 2 * len(numbers) <= len(distinct):
        return 2 * known > len(distinct)
    numbers = sorted(set(numbers))
    # Numbers that count a few classes, as digits and grades do, are not ImageNet's first few.
    if numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1 < 900:
        return False
    if numbers[-1] < 900:
        raise InputError(
            f"{where(0)}: the labels {first_few(list(map(str, numbers)), 8)} may be ImageNet's class "
            "indices, or classes of your own. Pass --classes imagenet, or --classes own."
        )
    return True


def classes_of_images(
    texts: Sequence[str], where: Where, whose: str, base: int | None, given: Classes | None, merge_case: bool
) -> tuple[Classes, Int[np.ndarray, " n"]]:
    """The classes of labelled images, and each one's index. `whose` is "imagenet", "own" or "auto"."""
    if whose == "imagenet" or (whose == "auto" and _are_imagenets(texts, where, given)):
        hint = " The labels look like ImageNet's; if they are classes of your own, pass --classes own."
        return imagenet(), to_indices(texts, imagenet(), where, base, hint)
    return (given, to_indices(texts, given, where, base)) if given else _own_classes(texts, merge_case)
