"""Which examples leave an audit: leaks, and copies that flatter. Neither takes out what the model fails."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.data.examples import Examples
from jaxcore.data.run import Run, Why
from jaxcore.data.schema.further import training_rows
from jaxcore.screening.copies import pairs_of, picture_copies
from jaxcore.screening.groups import Groups, linked, numbered, parted, sizes
from jaxcore.screening.rows import equal_rows, place_in
from jaxcore.split import lots

Rows = Bool[np.ndarray, " n"]
HARDEST = 0.1
FLATTERING = 0.11  # the share of the hardest tenth, once copies count once, from which they are thinned
LUCK = 0.01
UNKNOWN = -1  # the label of a training picture that is in no class's folder
MARKED = Why("training", "marked")


class Known(NamedTuple):
    """Rows that are known by their names, units or outputs to have been used elsewhere."""

    rows: Rows
    why: Why


class Screening(NamedTuple):
    copies: Groups  # among the run's own rows
    leaving: dict[int, Why]
    spared: Rows  # leaks that stay, as they have another label or fare worse
    overruled: Rows  # rows that a person kept, though they are copies or leaks


def _fare_worse(run: Run, rows: Rows, groups: Groups, rest: Rows) -> Rows:
    """The `rows` whose group is hard more often than the `rest`, beyond luck, by Fisher's exact test.

    An example is hard if the model gets it wrong, or is less sure of it than of nine tenths of the rest.
    """
    if not rows.any() or not rest.any():
        return np.zeros(run.count, bool)
    from scipy.stats import hypergeom  # slow to import, and most audits have no leaks

    odds = run.true_log_odds
    hard = (run.guesses != run.labels) | (odds < np.quantile(odds[rest], HARDEST))
    counts = np.stack([np.bincount(groups, hard & rows), np.bincount(groups, rows)]).astype(int)
    (hards, size), places = np.unique(counts, axis=1, return_inverse=True)
    chance = hypergeom.sf(hards - 1, size + rest.sum(), hards + hard[rest].sum(), size)
    return rows & (chance < LUCK)[places.ravel()][groups]


def fare_better(run: Run, rows: Rows, among: Rows | bool = True) -> bool:
    """Whether these rows fare better than the others `among` which they lie, beyond luck."""
    return bool(_fare_worse(run, among & ~rows, np.zeros(run.count, int), rows).any())


def _harmful(run: Run, leaks: Rows, groups: Groups, among: Rows) -> Rows:
    """The `leaks` but for those that fare worse than the other rows `among` which they lie.

    Each group of copies is judged first, so that easy leaks cannot hide the blank frames.
    """
    touched = among & np.isin(groups, groups[leaks])
    rest = among & ~touched
    leaks = leaks & ~_fare_worse(run, touched, groups, rest)
    return leaks & ~_fare_worse(run, leaks, np.zeros_like(groups), rest)


def flatter(odds: Float[np.ndarray, " n"], groups: Groups) -> bool:
    """Whether the hardest tenth, by the true label's `odds`, is over 11% once each group counts once."""
    weights = 1 / sizes(groups)
    hardest = np.argsort(odds, kind="stable")[: int(HARDEST * len(odds))]
    return bool(weights[hardest].sum() > FLATTERING * weights.sum())


def _are_hard(run: Run, rows: Int[np.ndarray, " n"], groups: Groups) -> Rows:
    """Which of these `rows` lie in a group that the model gets wrong, or that is among its hardest tenth.

    That tenth is of all the `groups`, or of those of one class, which may have a threshold of its own.
    """
    odds = run.true_log_odds[rows]
    labels = run.labels[rows]
    leads = groups == np.arange(len(rows))
    hard = (run.guesses[rows] != labels) | (odds <= np.quantile(odds[leads], HARDEST, method="lower"))
    for label in np.unique(labels[~leads]):
        in_class = labels == label
        if len(own := odds[in_class & leads]) >= 1 / HARDEST:
            hard |= in_class & (odds <= np.quantile(own, HARDEST, method="lower"))
    return np.isin(groups, groups[hard])


class _Pool:
    """A run's rows, followed by the pictures that trained the model or its head, in groups of copies."""

    def __init__(self, runs: Sequence[Run], trained: Sequence[Examples], search: bool) -> None:
        parts = [runs[0], *trained]
        self.count = runs[0].count
        self.names = [name for part in parts for name in part.row_names]
        self.images = [image for part in parts for image in part.row_images]
        self.labels = np.concatenate([part.labels for part in parts])
        digests = [key for part in parts for key in part.picture_digests or [""] * part.count]
        self.files = parted(numbered(digests), np.array([not key for key in digests]))
        self.has_picture = np.array(list(map(bool, digests)))
        pairs = [picture_copies(parts)] if search or trained else []
        pairs += map(pairs_of, equal_rows(runs) if search else ())
        self.groups = linked(len(digests), np.hstack([np.empty((2, 0), int), *pairs]))

    def originals(self, sources: Int[np.ndarray, " some"]) -> Int[np.ndarray, " n"]:
        """For each of the run's rows, one of the `sources` that it copies and shares a label with; or −1."""
        found = np.full(self.count, -1)
        labels = self.labels - UNKNOWN
        base = labels.max() + 1
        # An equal file comes last, and so wins.
        for groups in (self.groups, self.files):
            theirs = 1 + groups[sources] * base + labels[sources]
            for own in (0, labels[: self.count]):
                places = place_in(1 + groups[: self.count] * base + own, theirs)
                found = np.where(places >= 0, np.append(sources, -1)[places], found)
        return found

    def why(self, reason: str, row: int, original: int) -> Why:
        exact = self.files[row] == self.files[original] or not self.has_picture[[row, original]].all()
        return Why(reason, "exact" if exact else "alike", self.names[original], self.images[original])


def screen(
    runs: Sequence[Run],
    trained: Sequence[Examples] = (),
    known: Sequence[Known] = (),
    kept: Rows | None = None,
    seed: int = 0,
    keep_copies: bool = False,
    search: bool = True,
) -> Screening:
    """Decide which rows of some matched runs leave. What any of the models fails stays.

    Args:
        runs: The same labelled examples under each model.
        trained: Pictures that trained the model or its head. A label may be `UNKNOWN`.
        known: Rows that were used elsewhere. Those that are `MARKED` always leave.
        kept: Rows that a person has said are neither copies nor leaks.
        seed: Decides which of a group stays, if copies are thinned.
        keep_copies: Whether to take out only what trained the model.
        search: Whether to look for copies among the rows themselves.
    """
    run = runs[0]
    kept = np.zeros(run.count, bool) if kept is None else kept
    pool = _Pool(runs, trained, search)
    groups = pool.groups[: run.count]
    marked = np.any([training_rows(run), *(one.rows for one in known if one.why == MARKED)], axis=0)
    leaving = dict.fromkeys(np.flatnonzero(marked).tolist(), MARKED)
    staying = ~marked
    spared = np.zeros(run.count, bool)
    overruled = staying & kept & (sizes(pool.groups)[: run.count] > 1)

    def take_out_leaks(reason: str, sources: Int[np.ndarray, " some"], among: Rows) -> None:
        originals = pool.originals(sources)
        told = (one for one in known if one.why.reason == reason)
        whys = {row: one.why for one in told for row in np.flatnonzero(one.rows).tolist()}
        whys |= {row: pool.why(reason, row, of) for row, of in enumerate(originals.tolist()) if of >= 0}
        suspect = among & np.isin(np.arange(run.count), list(whys))
        # A copy under another label stays, unless the model finds such copies easy all the same.
        relabelled = among & ~suspect & np.isin(groups, pool.groups[sources])
        if relabelled.any() and any(fare_better(one, relabelled, among & ~suspect) for one in runs):
            source_of = dict(zip(pool.groups[sources].tolist(), sources.tolist(), strict=True))
            whys |= {
                row: pool.why(reason, row, source_of[groups[row]])
                for row in np.flatnonzero(relabelled).tolist()
            }
            suspect |= relabelled
        leaks = np.all([_harmful(one, suspect & ~kept, groups, among) for one in runs], axis=0)
        overruled[suspect & kept] = True
        spared[among & ~kept & ~leaks & (suspect | np.isin(groups, pool.groups[sources]))] = True
        leaving.update((row, whys[row]) for row in np.flatnonzero(leaks).tolist())
        staying[leaks] = False

    take_out_leaks(
        "training", np.append(np.flatnonzero(marked), np.arange(run.count, len(pool.names))), ~marked
    )
    if not keep_copies:
        # Without a test set, only a saved predictor or the audit before a shifted set has calibrated.
        tested = staying & (True if run.is_test is None else run.is_test)
        take_out_leaks("calibration", np.flatnonzero(staying & ~tested), tested)
    copies = parted(groups, kept)
    for side in () if keep_copies else (staying & run.tested, staying & ~run.tested):
        rows = np.flatnonzero(side)
        if len(np.unique(copies[rows])) == len(rows):
            continue
        rows = rows[np.argsort(lots([pool.names[row] for row in rows], seed, "copies"))]
        first = numbered(zip(copies[rows].tolist(), run.labels[rows].tolist(), strict=True))
        if any(flatter(one.true_log_odds[rows], first) for one in runs):
            easy = ~np.any([_are_hard(one, rows, first) for one in runs], axis=0)
            pairs = zip(rows[easy].tolist(), rows[first][easy].tolist(), strict=True)
            leaving |= {row: pool.why("copy", row, stays) for row, stays in pairs if row != stays}
    spared[list(leaving)] = False
    return Screening(copies, leaving, spared, overruled)
