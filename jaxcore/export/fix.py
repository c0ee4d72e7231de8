"""The Fix page's data: what to do first, weak slices, classes, labels to check, and copies."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.findings import data, labels
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.analysis.study import Study
from jaxcore.data.examples import SetAside as SetAsideExample
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.tables.text import csv_text
from jaxcore.export.columns import public_example_names
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.pictures import small_picture
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import with_interval
from jaxcore.threads import map_ahead

MOST_TASKS, MOST_PAIRS, MOST_GROUPS, MOST_SUSPECTS = 4, 6, 24, 300
IN_A_ROW, PER_SHARD = 6, 32
SECTIONS = {"slice": "slices", "labels": "labels", "class": "classes"}  # by the kind of a finding
Tile = dict[str, Any]  # an example's name, label, the class that it was taken for, and picture


class _Tiles:
    """Examples as the page shows them. Each picture is numbered when it is first asked for."""

    def __init__(self, build: Build) -> None:
        run = build.study.run
        self._run, self._pictured = run, bool(build.pictures)
        self.public = public_example_names(run)
        self._names, self._digests = (
            run.row_names,
            dict(zip(run.images or (), run.digests or (), strict=False)),
        )
        self._numbers: dict[ImageFile, int] = {}

    def of(self, name: str, label: int | None, image: ImageFile | None, guess: int | None = None) -> Tile:
        picture = self._numbers.setdefault(image, len(self._numbers)) if image and self._pictured else None
        return {"name": self.public[name], "label": label, "guess": guess, "picture": picture}

    def of_rows(self, rows: Iterable[int]) -> list[Tile]:
        run = self._run
        return [
            self.of(
                self._names[row],
                int(run.labels[row]),
                run.images[row] if run.images else None,
                int(run.guesses[row]),
            )
            for row in rows
        ]

    def shards(self) -> Shards:
        """A picture that has gone or changed is left out."""
        found = list(map_ahead(lambda image: small_picture(image, self._digests.get(image)), self._numbers))
        for at in range(0, len(found), PER_SHARD):
            yield f"fix-pictures-{at // PER_SHARD}", found[at : at + PER_SHARD]


def _some(study: Study, rows: Int[np.ndarray, " n"], most: int = IN_A_ROW) -> list[int]:
    """A seeded few of these rows of the study's run."""
    return rows[sampled(study.run.row_names, rows, study.options.seed)[:most]].tolist()


def _missed(study: Study, rows: Int[np.ndarray, " n"], tiles: _Tiles) -> list[Tile]:
    """A few of these rows of the study's run whose sets miss the truth."""
    misses = study.population.misses(study.lead)
    missed = study.population.audited_rows(misses.rows[misses.steps <= study.step])
    return tiles.of_rows(_some(study, np.intersect1d(rows, missed)))


def _slices(study: Study, tiles: _Tiles) -> list[dict[str, Any]]:
    population = study.population
    weak_slices = [population.slices[part] for part in population.misses(study.lead).weak_slices(study.step)]
    return [
        {**row, "tiles": [] if one.hidden else _missed(study, population.audited_rows(one.rows), tiles)}
        for one, row in zip(weak_slices, study.slices(), strict=True)
    ]


def _pairs(study: Study, tiles: _Tiles) -> list[dict[str, Any]]:
    run, confusions, found = study.population.run, study.population.confusions, []
    for at in confusions.both_ways()[:MOST_PAIRS]:
        first, second = int(confusions.label[at]), int(confusions.guess[at])
        sides = [
            np.flatnonzero((run.labels == a) & (run.guesses == b))
            for a, b in ((first, second), (second, first))
        ]
        rows = [
            row for side in sides for row in _some(study, study.population.audited_rows(side), IN_A_ROW // 2)
        ]
        found.append(
            {"classes": (first, second), "times": list(map(len, sides)), "tiles": tiles.of_rows(rows)}
        )
    return found


def _classes(study: Study) -> list[dict[str, Any]]:
    """The least accurate first. Set sizes are known only for the test rows."""
    run, confusions, taken = study.population.run, study.population.confusions, defaultdict(list)
    for label, guess, times in zip(*(one.tolist() for one in confusions[:3]), strict=True):
        taken[label].append((guess, times))
    counts = np.bincount(run.labels)
    right, tested = np.bincount(run.labels, run.guesses == run.labels), study.lead.audit.class_tested
    return [
        {
            "label": y,
            "examples": int(counts[y]),
            "accuracy": right[y] / counts[y],
            "size": float(study.lead.class_sizes[y, study.step]) if tested[y] else None,
            "takenFor": taken[y][:2],
        }
        # One mistake in one example is no evidence, so accuracy is ranked with a right and a wrong one added.
        for y in sorted(np.flatnonzero(counts).tolist(), key=lambda y: (right[y] + 1) / (counts[y] + 2))
    ]


def _groups(aside: Iterable[SetAsideExample], tiles: _Tiles) -> tuple[int, list[dict[str, Any]]]:
    """How many groups of copies there are, and some. Those whose labels disagree come first."""
    groups = defaultdict(list)
    for one in aside:
        if one.original != one.name or one.reason == "conflict":
            groups[one.reason != "conflict", one.original].append(one)
    found = []
    conflicts = sorted(key for key in groups if not key[0])
    for key in [*conflicts[: MOST_GROUPS // 2], *sorted(groups.keys() - conflicts)][:MOST_GROUPS]:
        first, members = groups[key][0], groups[key]
        # A training picture is no part of this data, and is not published with it.
        image = None if first.reason == "training" else first.original_image
        original = (
            []
            if first.reason == "conflict"
            else [tiles.of(first.original, first.label if first.reason == "copy" else None, image)]
        )
        shown = [tiles.of(one.name, one.label, one.image) for one in members[: IN_A_ROW - len(original)]]
        found.append({"reason": first.reason, "count": len(members), "tiles": original + shown})
    return len(groups), found


def _evidence(finding: Finding, study: Study, shown: dict[str, Any], tiles: _Tiles) -> list[Tile]:
    """A few pictures of what a finding is about."""
    if isinstance(finding, data.SetAside):
        return next((group["tiles"] for group in shown["groups"] if group["reason"] == finding.reason), [])
    if isinstance(finding, labels.MixedUpClasses):
        return next((pair["tiles"] for pair in shown["pairs"]), [])
    if finding.kind == "labels":
        return [tile for tile in shown["suspects"] if tile["probability"] is not None][:IN_A_ROW]
    return [] if finding.condition else _missed(study, finding.rows, tiles)


def _tasks(study: Study, shown: dict[str, Any], tiles: _Tiles) -> list[dict[str, Any]]:
    """The findings that ask for something, the worst first, each with its section and some pictures."""

    def section_of(finding: Finding) -> str | None:
        return "copies" if isinstance(finding, data.SetAside) else SECTIONS.get(finding.kind)

    order = [*SECTIONS.values(), "copies"]
    tasks = [one for one in study.findings if one.remedy and (one.level != Level.NOTE or section_of(one))]
    tasks.sort(key=lambda one: order.index(section_of(one) or "") if one.level == Level.NOTE else -1)
    return [
        {**one.as_fields(), "section": section_of(one), "tiles": _evidence(one, study, shown, tiles)}
        for one in tasks[:MOST_TASKS]
    ]


def page(build: Build) -> Page:
    study, tiles = build.study, _Tiles(build)
    run, titles = study.run, study.run.classes.titles
    suspects = (
        Suspects.of([(one.run, one.fitting.best_temperature) for one in build.studies])
        if build.studies[1:]
        else study.population.suspects
    )
    table: list[dict[str, Any]] = [row | {"name": tiles.public[row["name"]]} for row in suspects.table(run)]
    conflicts, most = (
        [one for one in run.set_aside if one.reason == "conflict"],
        min(MOST_SUSPECTS, study.options.max_images),
    )
    listed: list[Tile] = [tiles.of(one.name, one.label, one.image) for one in conflicts[:most]]
    listed += tiles.of_rows(suspects.rows[: most - len(listed)].tolist())
    for tile, row in zip(listed, table, strict=False):
        tile |= {"guess": titles.index(str(row["suggested"])), "probability": row["probability"]}
    groups, shown_groups = _groups(run.set_aside, tiles)
    shown = {
        "slices": _slices(study, tiles),
        "pairs": _pairs(study, tiles),
        "groups": shown_groups,
        "suspects": listed,
    }
    tasks = _tasks(study, shown, tiles)
    # The next file of corrections must keep those that were applied already.
    decided: dict[str, int | None] = {
        tiles.public[name]: label for name, label in run.relabelled if name in tiles.public
    }
    decided |= {tiles.public[one.name]: None for one in run.set_aside if one.reason == "dropped"}
    shard = {
        "key": hashlib.sha256(
            repr([titles, list(tiles.public.values()), run.labels.tolist()]).encode()
        ).hexdigest()[:16],
        "perShard": PER_SHARD,
        "suspects": listed,
        "decided": list(decided.items()),
        "classes": _classes(study),
    }
    copies = [
        {
            "name": tiles.public[one.name],
            "label": titles[one.label],
            "reason": one.reason,
            "like": tiles.public[one.original],
        }
        for one in run.set_aside
    ]
    files = {
        f"downloads/{name}.csv": csv_text(rows).encode()
        for name, rows in (("suspects", table), ("copies", copies))
        if rows
    }
    context = shown | {
        "tasks": tasks,
        "all_suspects": len(table),
        "all_groups": groups,
        "set_aside": len(copies),
    }
    return Page(
        "Fix",
        chain([("fix", shard)], tiles.shards()),
        files,
        {"fix": context, "with_interval": with_interval},
    )
