"""The Fix page's data: what to do first, weak slices, classes, labels to check, and copies."""

import hashlib
from collections import defaultdict
from itertools import chain
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.comparison import suspects_of
from jaxcore.analysis.findings.labels import MixedUpClasses
from jaxcore.analysis.findings.rows import Conflicts, SetAside
from jaxcore.analysis.study import Study
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.tables.text import csv_text
from jaxcore.export.columns import public_example_names
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.pictures import runs, small_picture
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import with_interval
from jaxcore.reports.fields import SuspectRow
from jaxcore.screening.groups import conflicts, sizes
from jaxcore.threads import map_ahead

MOST_TASKS = 4
MOST_PAIRS = 6
MOST_GROUPS = 24
MOST_SUSPECTS = 300
IN_A_ROW = 6
PER_SHARD = 32
FATES = ("training", "calibration", "conflict", "copy", "counted")  # of copies, in the page's order
SECTIONS = {"slice": "slices", "labels": "labels", "class": "classes"}  # by the kind of a finding


class Tile(TypedDict):
    """An example as the page shows it."""

    name: str
    label: int | None
    guess: int | None  # the class that it was taken for
    picture: int | None  # its number in the shards of pictures
    probability: NotRequired[float | None]  # of a suspect's label


class Pair(NamedTuple):
    """Two classes that are taken for each other."""

    classes: tuple[int, int]
    times: list[int]  # in each direction
    tiles: list[Tile]


class Group(TypedDict):
    """Copies of one example."""

    fate: str  # "conflict" or "counted" if they stay, or else the reason that they were set aside for
    count: int  # of those that stay, or that were set aside
    tiles: list[Tile]


class _Tiles:
    """Makes tiles, and numbers each picture when it is first asked for."""

    def __init__(self, build: Build) -> None:
        self._study = build.study
        self._has_pictures = bool(build.pictures)
        self._names = build.study.run.row_names
        self._numbers: dict[ImageFile, int] = {}
        self.public = public_example_names(build.study.run)

    def of(self, name: str, label: int | None, image: ImageFile | None, guess: int | None = None) -> Tile:
        number = self._numbers.setdefault(image, len(self._numbers)) if image and self._has_pictures else None
        return {"name": self.public[name], "label": label, "guess": guess, "picture": number}

    def of_row(self, row: int) -> Tile:
        run = self._study.run
        image = run.images[row] if run.images else None
        return self.of(self._names[row], int(run.labels[row]), image, int(run.guesses[row]))

    def of_some(self, rows: Int[np.ndarray, " n"], most: int = IN_A_ROW) -> list[Tile]:
        """The tiles of a seeded few of these rows of the study's run."""
        chosen = rows[sampled(self._names, rows, self._study.options.seed)[:most]]
        return list(map(self.of_row, chosen.tolist()))

    def of_missed(self, rows: Int[np.ndarray, " n"]) -> list[Tile]:
        """The tiles of a few of these rows whose sets miss the truth."""
        population = self._study.population
        misses = population.misses(self._study.lead)
        missed = population.audited_rows(misses.rows[misses.steps <= self._study.step])
        return self.of_some(np.intersect1d(rows, missed))

    def shards(self) -> Shards:
        """The pictures of all the tiles so far. One that has gone or changed is left out."""
        run = self._study.run
        digests = dict(zip(run.images or (), run.digests or (), strict=False))
        pictures = list(map_ahead(lambda image: small_picture(image, digests.get(image)), self._numbers))
        for number, places in runs(len(pictures), PER_SHARD):
            yield f"fix-pictures-{number}", pictures[places]


def _slices(study: Study, tiles: _Tiles) -> list[dict[str, Any]]:
    """Each weak slice's figures, with some of its misses."""
    population = study.population
    slices = [population.slices[at] for at in population.misses(study.lead).weak_slices(study.step)]
    return [
        {**row, "tiles": [] if weak.hidden else tiles.of_missed(population.audited_rows(weak.rows))}
        for weak, row in zip(slices, study.slices(), strict=True)
    ]


def _pairs(study: Study, tiles: _Tiles) -> list[Pair]:
    """The classes that are most often confused both ways, with some mistakes of each direction."""
    population = study.population
    run = population.run
    pairs = []
    for place in population.confusions.both_ways()[:MOST_PAIRS]:
        classes = int(population.confusions.label[place]), int(population.confusions.guess[place])
        sides = [np.flatnonzero((run.labels == a) & (run.guesses == b)) for a, b in (classes, classes[::-1])]
        shown = [tiles.of_some(population.audited_rows(rows), IN_A_ROW // 2) for rows in sides]
        pairs.append(Pair(classes, list(map(len, sides)), list(chain(*shown))))
    return pairs


def _classes(study: Study) -> list[dict[str, Any]]:
    """Each class's figures, the least accurate first. Set sizes are known only for the test rows."""
    run = study.population.run
    taken_for = defaultdict(list)
    for label, guess, times, *_ in np.transpose(study.population.confusions).tolist():
        taken_for[label].append((guess, times))
    counts = np.bincount(run.labels)
    right = np.bincount(run.labels, run.guesses == run.labels)
    tested = study.lead.audit.class_tested
    # One mistake in one example is no evidence, so accuracy is ranked with a right and a wrong one added.
    order = np.argsort((right + 1) / (counts + 2), kind="stable")
    return [
        {
            "label": label,
            "examples": int(counts[label]),
            "accuracy": right[label] / counts[label],
            "size": float(study.lead.class_sizes[label, study.step]) if tested[label] else None,
            "takenFor": taken_for[label][:2],
        }
        for label in order[counts[order] > 0].tolist()
    ]


def _groups(study: Study, tiles: _Tiles) -> tuple[int, list[Group]]:
    """How many groups of copies and leaks there are, and some of each fate."""
    run = study.run
    left = defaultdict(list)
    for example in run.set_aside:
        if example.match in ("exact", "alike") and (example.image or example.original != example.name):
            left[example.reason, example.original].append(example)
    stay = defaultdict(list)
    disagree = conflicts(run)
    copies = np.arange(run.count) if run.copies is None else run.copies
    for row in np.flatnonzero(sizes(copies) > 1).tolist():
        stay["conflict" if row in disagree else "counted", copies[row]].append(row)
    by_fate = {fate: [key for key in (*left, *stay) if key[0] == fate] for fate in FATES}
    most = MOST_GROUPS // max(sum(map(bool, by_fate.values())), 1)
    listed = []
    for key in (key for keys in by_fate.values() for key in keys[:most]):
        if rows := stay.get(key):
            # One of each label comes first, so that a conflict shows.
            firsts = np.take(rows, np.sort(np.unique(run.labels[rows], return_index=True)[1])).tolist()
            shown = list(map(tiles.of_row, list(dict.fromkeys([*firsts, *rows]))[:IN_A_ROW]))
        else:
            first = left[key][0]
            shown = (
                [tiles.of(first.original, first.label, first.original_image)]
                if first.original != first.name
                else []
            )
            shown += [tiles.of(one.name, one.label, one.image) for one in left[key][: IN_A_ROW - 1]]
        listed.append(Group(fate=key[0], count=len(rows or left[key]), tiles=shown))
    return len(left) + len(stay), listed


def _suspects(build: Build, tiles: _Tiles) -> tuple[list[SuspectRow], list[Tile]]:
    """The table of all the labels to check, and the tiles of its first rows."""
    study = build.study
    suspects = suspects_of(build.studies) if build.studies[1:] else study.population.suspects
    table = suspects.table(study.run)
    most = min(MOST_SUSPECTS, study.options.max_images)
    listed = [tiles.of_row(row) for row, *_ in suspects.listed(study.run)[:most]]
    for tile, row in zip(listed, table, strict=False):
        tile["guess"] = study.run.classes.titles.index(row["suggested"])
        tile["probability"] = row["probability"]
    return [{**row, "name": tiles.public[row["name"]]} for row in table], listed


def _section(finding: Finding) -> str | None:
    """The section of the page that has a finding's evidence, if one does."""
    return "copies" if isinstance(finding, SetAside | Conflicts) else SECTIONS.get(finding.kind)


def _tasks(study: Study) -> list[Finding]:
    """The first few findings that have a remedy: the worst and leakage, then notes in the sections' order."""
    with_remedy = [finding for finding in study.findings if finding.remedy]
    tasks = [finding for finding in with_remedy if finding.level != Level.NOTE or finding.kind == "leakage"]
    for section in (*SECTIONS.values(), "copies"):
        tasks += [one for one in with_remedy if one not in tasks and _section(one) == section]
    return tasks[:MOST_TASKS]


def page(build: Build) -> Page:
    study = build.study
    run = study.run
    titles = run.classes.titles
    tiles = _Tiles(build)
    public = tiles.public
    suspect_rows, suspects = _suspects(build, tiles)
    group_count, groups = _groups(study, tiles)
    slices = _slices(study, tiles)
    pairs = _pairs(study, tiles)

    def tiles_of(finding: Finding) -> list[Tile]:
        if isinstance(finding, SetAside | Conflicts):
            fate = finding.reason if isinstance(finding, SetAside) else "conflict"
            return next((group["tiles"] for group in groups if group["fate"] == fate), [])
        if isinstance(finding, MixedUpClasses):
            return pairs[0].tiles
        if finding.kind == "labels":
            return [tile for tile in suspects if tile["probability"] is not None][:IN_A_ROW]
        return [] if finding.condition else tiles.of_missed(finding.rows)

    tasks = [{**one.as_fields(), "section": _section(one), "tiles": tiles_of(one)} for one in _tasks(study)]
    context = {
        "tasks": tasks,
        "slices": slices,
        "pairs": pairs,
        "suspects": suspects,
        "all_suspects": len(suspect_rows),
        "groups": groups,
        "all_groups": group_count,
        "set_aside": len(run.set_aside),
    }
    # The next file of corrections must keep those that were applied already.
    decided: dict[str, int | None] = {public[name]: label for name, label in run.relabelled if name in public}
    decided |= {public[example.name]: None for example in run.set_aside if example.reason == "dropped"}
    identity = repr([titles, list(public.values()), run.labels.tolist()])
    shard = {
        "key": hashlib.sha256(identity.encode()).hexdigest()[:16],  # under which a browser keeps a review
        "perShard": PER_SHARD,
        "suspects": suspects,
        "decided": list(decided.items()),
        "classes": _classes(study),
    }
    copy_rows = [
        {
            "name": public[one.name],
            "label": titles[one.label],
            "reason": one.reason,
            "like": public[one.original],
            "match": one.match,
        }
        for one in run.set_aside
    ]
    tables: dict[str, list[Any]] = {"suspects": suspect_rows, "copies": copy_rows}
    files = {f"downloads/{name}.csv": csv_text(rows).encode() for name, rows in tables.items() if rows}
    shards = chain([("fix", shard)], tiles.shards())
    return Page("Fix", shards, files, {"fix": context, "with_interval": with_interval})
