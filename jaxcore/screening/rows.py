"""Telling by names and outputs alone whether two rows are one example.

Equal outputs need not be copies: a decision tree repeats them.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int, UInt32, UInt64
from scipy.special import bdtrc

from jaxcore.arrays import ZERO_LOGIT
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run
from jaxcore.split import lots

# The same file, run again in float32 on another machine, moves its logits by less than this.
RERUN = 1e-3
# In a coarser format, it moves them by less than this share of their deviation over the examples.
COARSE_RERUN = 0.3


def _hashed(values: Float32[np.ndarray, "n columns"]) -> UInt64[np.ndarray, " n"]:
    """A hash of each row's bits, in which −0 is 0."""
    hashes = np.zeros(len(values), np.uint64)
    for column in (values.astype(np.float32) + np.float32(0)).view(np.uint32).T:
        hashes = (hashes ^ hashes >> np.uint64(29) ^ column) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return hashes


def text_hashes(texts: Sequence[str]) -> UInt64[np.ndarray, " n"]:
    """A hash of each text, or 0 for an empty one."""
    return lots(texts, 0, "") * np.not_equal(texts, "")


def _spread(logits: Float32[np.ndarray, "n k"], most: int) -> Float32[np.ndarray, "n columns"]:
    """Up to `most` evenly spaced columns."""
    return logits[:, np.linspace(0, logits.shape[1] - 1, min(most, logits.shape[1])).astype(int)]


def place_in(new: np.ndarray, old: np.ndarray) -> Int[np.ndarray, " n"]:
    """Where each of `new` first stands in `old`, or −1. A zero stands for nothing."""
    values, first = np.unique(np.append(old, old.dtype.type(0)), return_index=True)
    places = values.searchsorted(new).clip(max=len(values) - 1)
    return np.where((values[places] == new) & (new != 0), first[places], -1)


class Traces(NamedTuple):
    """Hashes by which examples are known again. Each is 0 where there is nothing to hash."""

    picture: UInt64[np.ndarray, " n"]
    name: UInt64[np.ndarray, " n"]
    row: UInt64[np.ndarray, " n"]
    lead: Float32[np.ndarray, " n"]  # the top logit over the mean of a few, to compare approximately

    @staticmethod
    def of(examples: Examples) -> "Traces":
        none = np.zeros(examples.count, np.uint64)
        digests = examples.picture_digests
        picture = none if digests is None else text_hashes(digests)
        if not isinstance(examples, Run):
            return Traces(picture, none, none, none.astype(np.float32))
        names = [name.removeprefix("test/") for name in examples.names or ()]
        top = examples.logits[np.arange(examples.count), examples.guesses]
        few = _spread(examples.logits, 32)
        # Probabilities that were rounded to 0 tie by chance.
        row = _hashed(np.column_stack([top, few])) * (few.min(axis=1) > top + ZERO_LOGIT / 2)
        return Traces(picture, lots(names, 0, "") if names else none, row, top - few.mean(axis=1))

    def take(self, rows: Any) -> "Traces":
        return Traces(*(field[rows] for field in self))

    def packed(self) -> UInt32[np.ndarray, "n 7"]:
        """As words of 32 bits, for a predictor to keep, since JAX has no 64-bit integers by default."""
        little_endian = (field.astype(field.dtype.newbyteorder("<")) for field in self)
        return np.hstack([field[:, None].view("<u4") for field in little_endian])

    @staticmethod
    def unpacked(words: UInt32[Any, "n 7"]) -> "Traces":
        words = np.array(words, "<u4")
        picture, name, row = words[:, :6].copy().view("<u8").T
        return Traces(picture, name, row, words[:, 6].copy().view("<f4"))


def rows_hardly_tie(run: Run, traces: Traces) -> bool:
    """Whether this model's outputs are so fine that equal rows must be copies."""
    rows = np.flatnonzero(traces.row)
    _, first, group, sizes = np.unique(traces.row[rows], True, True, True)
    # Votes and rounded values repeat in a third of the columns long before whole rows do.
    few = _spread(run.logits[rows[first[:1000]]], min(run.logits.shape[1] // 3, 8))
    if not few.size or 2 * len(rows) < run.count or len(np.unique(_hashed(few))) < 0.99 * len(few):
        return False
    if len(first) >= 0.9 * run.count:
        return True
    # A tree's leaf holds several labels. Few of its rows stand alone, and none is wrong on all its examples.
    labels = run.labels[rows]
    tied = sizes > 1
    agreed = tied & (np.bincount(group, labels != labels[first][group]) == 0)
    all_wrong = agreed & (run.guesses[rows] != labels)[first]
    return bool(agreed.sum() >= 0.9 * tied.sum() and (all_wrong.sum() >= 2 or 2 * (~tied).sum() >= run.count))


def beyond_chance(new: np.ndarray, old: np.ndarray) -> bool:
    """Whether `new` repeats values of `old` far more often than those repeat each other."""
    new = new[new != 0]
    old = old[old != 0]
    sizes = np.unique(old, return_counts=True)[1]
    chance = sizes[sizes > 1].sum() / max(len(old), 1)
    return bool(chance <= 0.05 and np.count_nonzero(place_in(new, old) >= 0) > 2 * chance * len(new) + 3)


def _rerun(new: Traces, old: Traces) -> Int[np.ndarray, " n"]:
    """For each new example, the old one of its name, or −1, if the outputs show that names mean the same.

    Two files may both number their rows from 0. Then a row is no more like its namesake than like the next.
    """
    namesake = place_in(new.name, old.name)
    named = namesake >= 0
    close = named & np.isclose(new.lead, old.lead[namesake], RERUN, RERUN)
    near, by_chance = (
        np.count_nonzero(named & (np.abs(new.lead - old.lead[rows]) <= COARSE_RERUN * old.lead.std()))
        for rows in (namesake, namesake - 1 + (namesake < 0))
    )
    count = int(named.sum())
    if near > 0.6 * count and bdtrc(near - 1, count, max((by_chance + 1) / (count + 2), 0.2)) < 1e-3:
        return namesake
    return np.where(close & (close.sum() >= 0.9 * count), namesake, -1)


def repeats(new: Traces, old: Traces, hardly_tie: bool) -> Int[np.ndarray, " n"]:
    """For each new example, the old one that it repeats, or −1. `hardly_tie` is from `rows_hardly_tie`."""
    originals = place_in(new.picture, old.picture)
    if not len(old.row) or (new.picture.all() and old.picture.all()):
        return originals
    namesakes = _rerun(new, old)
    originals = np.where(namesakes >= 0, namesakes, originals)
    if hardly_tie or beyond_chance(new.row[originals < 0], old.row):
        originals = np.where(originals >= 0, originals, place_in(new.row, old.row))
    return originals


def equal_rows(runs: Sequence[Run]) -> Iterator[Int[np.ndarray, " n"]]:
    """For rows without pictures, each one's copy or −1, by each kind of evidence. Every model must agree."""
    run = runs[0]
    each = [Traces.of(one) for one in runs]
    if each[0].picture.all():
        return
    hardly_tie = any(map(rows_hardly_tie, runs, each))
    rows = np.array([one.row for one in each])
    leads = np.column_stack([one.lead for one in each])
    traces = each[0]._replace(
        row=(rows.sum(axis=0) + _hashed(leads)) * rows.any(axis=0), lead=leads.sum(axis=1)
    )
    if hardly_tie:
        yield place_in(traces.row, traces.row)
    if run.names and len(set(run.names)) < run.count:
        namesake = place_in(*[text_hashes(run.names)] * 2)
        yield np.where(traces.lead == traces.lead[namesake], namesake, -1)
    if run.is_test is not None:
        others = np.flatnonzero(~run.is_test)
        originals = np.full(run.count, -1)
        places = repeats(traces.take(run.is_test), traces.take(others), hardly_tie)
        originals[run.is_test] = np.append(others, -1)[places]
        yield originals


def repeating(run: Run, old: Traces) -> Bool[np.ndarray, " n"]:
    """Which rows of a run repeat one of the `old` examples."""
    traces = Traces.of(run)
    return repeats(traces, old, rows_hardly_tie(run, traces)) >= 0


def used_traces(run: Run, test: Int[np.ndarray, " test"]) -> Traces:
    """The traces of what a predictor has learnt from: all examples but the test part, and its head's."""
    parts = [Traces.of(run).take(np.setdiff1d(np.arange(run.count), test))]
    parts += [Traces.of(run.head_part)] if run.head_part else []
    return Traces(*map(np.concatenate, zip(*parts, strict=True)))
