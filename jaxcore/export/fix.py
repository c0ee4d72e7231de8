"""The Fix page's data: what to do first, weak slices, classes, and the review of labels and copies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.findings.labels import MixedUpClasses, SuspectLabels
from jaxcore.analysis.findings.rows import Conflicts, Copies, SetAside
from jaxcore.analysis.fixes.labels import STRONG_ODDS
from jaxcore.analysis.study import Study
from jaxcore.data.schema.lists import COPY, LABEL
from jaxcore.data.tables.text import csv_text
from jaxcore.export.album import PER_SHARD, Album
from jaxcore.export.columns import public_example_names
from jaxcore.export.page import Build, Page
from jaxcore.export.review import Card, Cards, Tile, digest_of
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import with_interval

MOST_PAIRS = 6
IN_A_ROW = 6
# By the kind of a finding, the section that has its evidence.
SECTIONS = {
    "slice": "slices",
    "leakage": "copies",
    "labels": "labels",
    "copies": "copies",
    "class": "classes",
}
# The notes that are tasks, the most valuable first. The others inform, or advise on methods.
NOTED_TASKS = (SetAside, SuspectLabels, Conflicts, Copies, MixedUpClasses)
# The findings that are mended on this very page, with the remedy that it gives in place of theirs.
REVIEWS = {
    SuspectLabels: "Review them below, and build again with your corrections.",
    Conflicts: "Decide below which label is right.",
    Copies: "Check them below, and drop those that should not count twice.",
}


class Pair(NamedTuple):
    """Two classes that are taken for each other."""

    classes: tuple[int, int]
    times: list[int]  # in each direction
    tiles: list[Tile]


class _Tiles(NamedTuple):
    """Chooses a few examples to stand for many."""

    study: Study
    cards: Cards

    def of_some(self, rows: Int[np.ndarray, " n"], most: int = IN_A_ROW) -> list[Tile]:
        """The tiles of a seeded few of these rows of the study's run."""
        chosen = rows[sampled(self.study.run.row_names, rows, self.study.options.seed)[:most]]
        return list(map(self.cards.tile, chosen.tolist()))

    def of_missed(self, rows: Int[np.ndarray, " n"]) -> list[Tile]:
        """The tiles of a few of these rows whose sets miss the truth."""
        population = self.study.population
        misses = population.misses(self.study.lead)
        missed = population.audited_rows(misses.rows[misses.steps <= self.study.step])
        return self.of_some(np.intersect1d(rows, missed))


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


def _cards_of(finding: Finding, labels: list[Card], copies: list[Card]) -> list[Card]:
    """The undecided cards that a finding is about."""
    reasons = {SuspectLabels: "suspect", Conflicts: "conflict", Copies: "counted"}
    why = finding.reason if isinstance(finding, SetAside) else reasons.get(type(finding))
    cards = labels if finding.kind == "labels" else copies
    return [card for card in cards if why in card["why"] and not card["applied"]]


def tasks_among(findings: Sequence[Finding], labels: list[Card], copies: list[Card]) -> list[Finding]:
    """What there is to do: all that is worse than a note, in its order, and then the faults of the data."""

    def is_open(finding: Finding) -> bool:
        if type(finding) in REVIEWS:
            return bool(_cards_of(finding, labels, copies))
        if finding.level == Level.NOTE and isinstance(finding, SetAside):
            return finding.kind in ("leakage", "copies")
        return bool(finding.remedy)

    findings = [finding for finding in findings if not finding.repeats and is_open(finding)]
    notes = [finding for finding in findings if finding.level == Level.NOTE]
    return [
        *(finding for finding in findings if finding.level != Level.NOTE),
        *(finding for kind in NOTED_TASKS for finding in notes if isinstance(finding, kind)),
    ]


def _downloads(study: Study, cards: Cards) -> dict[str, bytes]:
    run = study.run
    public = public_example_names(run)
    suspects = [{**row, "name": cards.public[row["name"]]} for row in cards.suspects.table(run)]
    set_aside = [
        {
            "name": public[one.name],
            "label": run.classes.titles[one.label],
            "reason": one.reason,
            "like": "" if one.original == one.name else public[one.original],
            "match": one.match,
        }
        for one in run.set_aside
    ]
    tables: dict[str, list[Any]] = {"suspects": suspects, "copies": set_aside}
    return {f"downloads/{name}.csv": csv_text(rows).encode() for name, rows in tables.items() if rows}


def page(build: Build) -> Page:
    study = build.study
    album = Album(build)
    cards = Cards(build, album)
    labels, label_counts = cards.of_labels()
    copies, copy_counts = cards.of_copies()
    tiles = _Tiles(study, cards)
    slices = _slices(study, tiles)
    pairs = _pairs(study, tiles)
    shown = {
        "slices": bool(slices),
        "classes": True,
        "labels": bool(labels),
        "copies": bool(copies or study.run.set_aside) or any(one.kind == "leakage" for one in study.findings),
    }

    def tiles_of(finding: Finding) -> list[Tile]:
        if isinstance(finding, MixedUpClasses):
            return pairs[0].tiles
        if isinstance(finding, NOTED_TASKS):
            about = _cards_of(finding, labels, copies)[:IN_A_ROW]
            if isinstance(finding, SuspectLabels):
                return [card["tile"] for card in about]
            paired = (tile for card in about for tile in (card["twin"], card["tile"]) if tile)
            return list({tile["name"]: tile for tile in paired}.values())[:IN_A_ROW]
        return [] if finding.condition else tiles.of_missed(finding.rows)

    def task(finding: Finding) -> dict[str, Any]:
        is_removal = isinstance(finding, SetAside)
        section = "copies" if is_removal else SECTIONS.get(finding.kind, "")
        fields = {**finding.as_fields(), "tiles": tiles_of(finding), "review": type(finding) in REVIEWS}
        if type(finding) in REVIEWS:
            fields |= {"remedy": REVIEWS[type(finding)], "flags": []}
        return fields | {"section": section if shown.get(section) and not finding.condition else None}

    files = _downloads(study, cards)
    context = {
        "tasks": list(map(task, tasks_among(study.findings, labels, copies))),
        "slices": slices,
        "pairs": pairs,
        "shown": shown,
        "cards": {LABEL: len(labels), COPY: len(copies)},
        "labels": label_counts,
        "copies": copy_counts,
        "odds": STRONG_ODDS,
        "set_aside": len(study.run.set_aside),
        "files": list(files),
    }
    shard = {
        "perShard": PER_SHARD,
        "cards": {LABEL: labels, COPY: copies},
        "typical": cards.typical(labels),
        "identity": cards.identity(),
        "classes": _classes(study),
    }
    # WebKit keeps a shard over a rebuild, and an old picture on a new card would mislead the reviewer.
    name = f"fix-{digest_of(shard, context)[:8]}"
    shards = chain([(name, shard)], album.shards(name))
    return Page("Fix", shards, files, {"fix": context, "fix_shard": name, "with_interval": with_interval})
