"""The cards of the Fix page's review: one for each label to check, and for each copy or leak."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from jaxcore.analysis.findings.labels import SuspectLabels
from jaxcore.analysis.fixes.labels import Doubt
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Why
from jaxcore.data.schema.lists import COPY, LABEL
from jaxcore.export.album import Album
from jaxcore.export.columns import public_example_names, public_names
from jaxcore.export.page import Build
from jaxcore.screening.corrections import checksum_of, nameable, record_of
from jaxcore.screening.groups import conflicts, numbered, sizes
from jaxcore.screening.leaving import MARKED

MOST_LABELS = 300
LARGE_COPIES = 60  # The later copies get small pictures.
TYPICAL = 3
LIKELY = 6
ID_DIGITS = 12
FATES = ("training", "calibration", "conflict", "copy", "counted")  # of copies, in the page's order


class Tile(TypedDict):
    """An example as the page shows it."""

    name: str
    label: int
    guess: int | None  # the class that it was taken for
    picture: str | None  # its address in the `Album`


class Card(TypedDict):
    """One question about one example."""

    id: str  # under which a browser keeps the answer
    tile: Tile
    given: int  # its label before any correction
    applied: str | None  # the answer in this build's corrections, as "keep" or "relabel cat"
    why: list[str]  # of a label: "suspect", "conflict", both or none. Of a copy: one of the `FATES`
    twin: Tile | None  # what it is a copy of
    checksum: NotRequired[str]  # of its picture
    probabilities: NotRequired[tuple[float | None, float | None]]  # of its label, and of the suggestion
    likely: NotRequired[list[int]]  # the model's first few classes


class Identity(TypedDict):
    """Which of the answers in a browser are about this site's examples."""

    prefix: str  # of every id, where the examples have no pictures
    ids: bytes  # or else all the ids, end to end
    formerKey: str  # under which the first release kept a review of these names and labels


class _Example(NamedTuple):
    """An example that the site may name: one that is audited, or was set aside but not as a training row."""

    label: int
    image: ImageFile | None
    row: int | None = None  # in the study's run
    why: Why | None = None


class _Copy(NamedTuple):
    name: str
    fate: str
    group_size: int
    original: int | None  # its row, unless it is a training example or is not known


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


class Cards:
    """Makes the cards and tiles of one model's page. Names are the run's own until a tile shows them."""

    def __init__(self, build: Build, album: Album) -> None:
        self._study = build.study
        self._album = album
        self._run = run = build.study.run
        self._record = record = record_of(run)
        self._places = {name: place for place, name in enumerate(record.names)}
        # Each public name must lead `--corrections` back to one example, whatever this build has left out.
        self.public = public_names([*record.names, *nameable(run)])
        self._rows = {name: row for row, name in enumerate(run.row_names)}
        self._left = {
            name: _Example(int(label), image, why=why)
            for left, whys in run.removals
            for name, label, image, why in zip(
                left.places or left.row_names, left.labels, left.row_images, whys, strict=True
            )
            if why != MARKED and name in self._places
        }
        self._prefix = ""
        if not record.pictures:
            names = list(map(self.public.get, record.names))
            self._prefix = digest_of(record.outputs, run.classes.titles, names, record.labels.tolist())[:16]
        self.suspects = build.suspects or self._study.population.suspects

    def _example(self, name: str) -> _Example:
        if (row := self._rows.get(name)) is None:
            return self._left[name]
        return _Example(int(self._run.labels[row]), self._run.images[row] if self._run.images else None, row)

    def _id(self, name: str) -> str:
        """A picture is known by its file, name and label, under any model. Other data is known as a whole."""
        record = self._record
        place = self._places[name]
        if not record.pictures:
            return f"{self._prefix}-{place}"
        label = self._run.classes.titles[record.labels[place]]
        return digest_of(record.pictures[place], self.public[name], label)[:ID_DIGITS]

    def identity(self) -> Identity:
        run = self._run
        ids = "" if self._prefix else "".join(sorted(map(self._id, {*self._rows, *self._left})))
        former = digest_of(run.classes.titles, list(public_example_names(run).values()), run.labels.tolist())
        return {"prefix": self._prefix, "ids": bytes.fromhex(ids), "formerKey": former[:16]}

    def _picture(self, name: str, small: bool) -> str | None:
        example = self._example(name)
        if example.why and example.why.reason == "dropped":  # perhaps as it must not be seen
            return None
        if small and example.row in self._album.elsewhere:
            return self._album.elsewhere[example.row]
        digests = self._record.pictures
        return self._album.add(example.image, digests[self._places[name]] if digests else None, small)

    def _tile(self, name: str, small: bool = False, guess: int | None = None) -> Tile:
        label = self._example(name).label
        return Tile(name=self.public[name], label=label, guess=guess, picture=self._picture(name, small))

    def tile(self, row: int) -> Tile:
        """The tile of a row of the study's run."""
        return self._tile(self._run.row_names[row], guess=int(self._run.guesses[row]))

    def _card(self, question: str, name: str, tile: Tile, why: list[str], twin: Tile | None = None) -> Card:
        applied = None
        if decision := self._record.decisions.get((question, name)):
            title = "" if decision.label is None else f" {self._run.classes.titles[decision.label]}"
            applied = decision.verb + title
        given = int(self._record.labels[self._places[name]])
        card = Card(id=self._id(name), tile=tile, given=given, applied=applied, why=why, twin=twin)
        if self._record.pictures:
            card["checksum"] = checksum_of(self._record.pictures[self._places[name]])
        return card

    def _decided(self, question: str, listed: set[str]) -> Iterator[Card]:
        """Cards for the corrections' other answers, which the next download must hold too."""
        names = [name for about, name in self._record.decisions if about == question and name not in listed]
        for count, name in enumerate(name for name in names if name in self._rows or name in self._left):
            if count < self._most_labels or self._rows.get(name) in self._album.elsewhere:
                tile = self._tile(name, small=True)
            else:
                tile = Tile(name=self.public[name], label=self._example(name).label, guess=None, picture=None)
            yield self._card(question, name, tile, [])

    @property
    def _most_labels(self) -> int:
        return min(MOST_LABELS, self._study.options.max_images)

    def _label_card(self, doubt: Doubt, is_suspect: bool, twin_row: int | None) -> Card:
        names = self._run.row_names
        tile = self._tile(names[doubt.row], guess=doubt.suggested)
        twin = None if twin_row is None else self._tile(names[twin_row])
        why = ["suspect"] * is_suspect + ["conflict"] * bool(twin)
        card = self._card(LABEL, names[doubt.row], tile, why, twin)
        card["probabilities"] = (doubt.of_label, doubt.of_suggested)
        card["likely"] = np.argsort(-self._run.logits[doubt.row], kind="stable")[:LIKELY].tolist()
        return card

    def of_labels(self) -> tuple[list[Card], Counter[str]]:
        """The cards of the labels, and the counts of the undecided: suspects, conflicts, mild, and unlisted.

        The suspects are those of the finding, so there are none without it. They come first.
        """
        run = self._run
        found = (one.rows.tolist() for one in self._study.findings if isinstance(one, SuspectLabels))
        suspects = set(next(found, ()))
        twins = conflicts(run)
        doubts = {doubt.row: doubt for doubt in self.suspects.listed(run)}
        # The mean of several models may not doubt all that this one does.
        for doubt in self._study.population.suspects.listed(run):
            if doubt.row in suspects:
                doubts.setdefault(doubt.row, doubt)
        order = sorted(doubts, key=lambda row: row not in suspects)
        counts = Counter(
            "suspect" if row in suspects else "conflict" if row in twins else "mild" for row in order
        )
        counts["unlisted"] = len(order[self._most_labels :])
        # The corrections cannot tell apart the rows of one name.
        rows = {run.row_names[row]: row for row in order[: self._most_labels]}
        cards = [self._label_card(doubts[row], row in suspects, twins.get(row)) for row in rows.values()]
        return [*cards, *self._decided(LABEL, set(rows))], counts

    def _copies(self) -> Iterator[_Copy]:
        """Each copy or leak that a person could judge: by its picture, or beside its original."""
        run = self._run
        # The originals have their public names already.
        shown = public_example_names(run)
        by_image = {image: row for row, image in enumerate(run.images or ())}
        by_name = {
            name: row for row, own in enumerate(run.row_names) for name in (shown[own], self.public[own])
        }
        left = {name: one for name, one in self._left.items() if one.why and name not in self._rows}
        groups = Counter(one.why for one in left.values())
        for name, (_, image, _, why) in left.items():
            if why and why.match in ("exact", "alike"):
                original = (
                    by_image.get(why.original_image) if why.original_image else by_name.get(why.original)
                )
                if image or original is not None:
                    yield _Copy(name, why.reason, groups[why], original)
        if run.copies is None:
            return
        disagree = conflicts(run)
        first = numbered(run.copies.tolist())
        size = sizes(first)
        for row in np.flatnonzero(first != np.arange(run.count)).tolist():
            if run.row_names[row] != run.row_names[first[row]]:
                fate = "conflict" if row in disagree else "counted"
                yield _Copy(run.row_names[row], fate, int(size[row]), int(first[row]))

    def of_copies(self) -> tuple[list[Card], Counter[str]]:
        """The cards of the copies and leaks, and the counts of the undecided: of each fate, and unlisted."""
        copies = {copy.name: copy for copy in self._copies()}
        undecided = [copy for copy in copies.values() if (COPY, copy.name) not in self._record.decisions]
        # Where there are too many, each fate has its share, and a heap of blank frames waits.
        undecided.sort(key=lambda copy: copy.group_size)
        seen: Counter[str] = Counter()
        rank = {}
        for copy in undecided:
            rank[copy.name] = seen[copy.fate]
            seen[copy.fate] += 1
        chosen = sorted(undecided, key=lambda copy: rank[copy.name])[: self._study.options.max_images]
        large = {copy.name for copy in chosen[:LARGE_COPIES]}
        chosen.sort(key=lambda copy: (FATES.index(copy.fate), copy.group_size, copy.original or 0))
        seen["unlisted"] = len(undecided) - len(chosen)
        chosen += [copy for copy in copies.values() if copy.name not in rank]
        cards = []
        for name, fate, _, original in chosen:
            small = name not in large
            twin = None if original is None else self._tile(self._run.row_names[original], small)
            cards.append(self._card(COPY, name, self._tile(name, small), [fate], twin))
        return [*cards, *self._decided(COPY, set(copies))], seen

    def typical(self, cards: list[Card]) -> dict[int, list[Tile]]:
        """For each class on these cards, a few different pictures of it that the model is surest of.

        Those that the site holds anyway come first. Only a class without any gets one of its own.
        """
        run = self._run
        elsewhere = self._album.elsewhere
        if not elsewhere:
            return {}
        sound = run.guesses == run.labels
        sound[[*conflicts(run), *self.suspects.rows.tolist()]] = False
        typical = {}
        classes = {label for card in cards for label in (card["given"], card["tile"]["guess"])}
        for label in sorted(label for label in classes if label is not None):
            rows = np.flatnonzero(sound & (run.labels == label))
            rows = rows[np.argsort(-run.true_log_odds[rows], kind="stable")]
            if run.copies is not None:
                rows = rows[np.sort(np.unique(run.copies[rows], return_index=True)[1])]
            held = [row for row in rows.tolist() if row in elsewhere]
            # The test pictures are the larger ones.
            held.sort(key=lambda row: not elsewhere[row].startswith("test"))
            chosen = held[:TYPICAL] or rows[:1].tolist()
            typical[label] = [self._tile(run.row_names[row], small=True) for row in chosen]
        return typical
