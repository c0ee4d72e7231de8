"""Conformal sets and p-values from a `rule.json` of Conformal Lens. Needs only NumPy. MIT licence.

    rule = conformal_rule.load("rule.json")
    rule.sets(logits, 0.1)    # (n, k) booleans
    rule.p_values(logits)     # (n, k) numbers

Bad input raises ValueError. This file stands alone: copy it anywhere.
"""

from __future__ import annotations

import json
import math
import re
import struct
import unicodedata
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

FORMAT = "conformal-lens rule"
VERSION = 3
MAX_LOGIT = 1e30
ZERO_LOGIT = -1000
UNRANKED = ("negprob", "ratio", "margin", "pas")
RANKED = ("aps", "raps", "saps", "topk")
WITH_TIEBREAK = ("raps", "saps", "pas")
# Rows are taken in blocks that fit the processor's cache.
BLOCK_CELLS = 16_000

Array = np.ndarray
Key = tuple[Array, Array]  # a key, and the tiebreak that orders equal ones
f32 = np.float32


def _log_remaining(rising: Array, u: Array) -> Array:
    """log(the mass ranked below each label + (1 − u)·its own), where the largest logit is 0."""
    if rising.min(initial=0) > -600:
        mass = np.exp(rising)
        remaining = (1 - u) * mass
        remaining[:, 1:] += mass[:, :-1].cumsum(axis=1)
        return np.log(remaining)
    below = np.pad(np.logaddexp.accumulate(rising[:, :-1], axis=1), [(0, 0), (1, 0)], constant_values=-np.inf)
    return np.logaddexp(below, np.log1p(-u) + rising)


def _nudged(values: Array, by: float) -> Array:
    """Values moved by `by`·(1 + |value|), which allows for another runtime's last bits."""
    return values + by * (1 + np.minimum(abs(values), MAX_LOGIT))


def _plain(key: Array, by: float) -> Key:
    """The key of a score that has no tiebreak."""
    return _nudged(key, by), np.array(0.0)


def _ranked_keys(scaled: Array, u: Array, score: Mapping[str, Any], by: float) -> Key:
    """`_keys`, for the scores that need each row's labels in order."""
    # From the least probable up. The first of equals ranks higher.
    order = np.argsort(-scaled, kind="stable")[:, ::-1]
    ranks = np.arange(scaled.shape[1], 0, -1, dtype=f32)

    def by_label(rising: Array) -> Array:
        values = np.empty(order.shape, rising.dtype)
        np.put_along_axis(values, order, rising, axis=1)
        return values

    if score["name"] == "topk":
        return _plain(by_label(ranks - 1 + u).astype(float), by)
    rising = np.take_along_axis(scaled, order, axis=1).astype(float)
    rising -= rising[:, -1:].copy()
    gap = -rising[:, -2:-1]
    odds = gap - np.log(np.exp(np.maximum(rising[:, :-1] + gap, -700)).sum(axis=1, keepdims=True))
    # Only the tiebreak of RAPS and SAPS is nudged, so their keys round in float32 as the calibration did.
    if score["name"] == "saps":
        odds = _nudged(odds, by)
        top = 1 / (1 + np.exp(-odds)).astype(f32)
        main = top + (ranks - 2 + u) * f32(score["lam"])
        main[:, -1:] = u * top
        return by_label(main).astype(float), odds
    with np.errstate(divide="ignore"):
        tail = by_label(np.log1p(np.exp(-odds)) - _log_remaining(rising, u.astype(float)))
    if score["name"] == "aps":
        return _plain(tail, by)
    tail = _nudged(tail, by)
    penalty = by_label(np.maximum(ranks - score["k_reg"], 0) * f32(score["lam"]))
    return (penalty + (1 - np.exp(-np.minimum(tail, 700))).astype(f32)).astype(float), tail


def _keys(logits: Array, u: Array, score: Mapping[str, Any], by: float = 0) -> Key:
    """Every label's score, in the form that does not saturate, moved by `by`·(1 + |key|)."""
    scaled = logits * f32(1 / score["temperature"])
    name = score["name"]
    if name in RANKED:
        return _ranked_keys(scaled, u, score, by)
    z = scaled - scaled.max(axis=1, keepdims=True).astype(float)
    rest = z.copy()
    rest[np.arange(len(z)), scaled.argmax(axis=1)] = -np.inf
    gap = -rest.max(axis=1, keepdims=True)
    if name == "ratio":
        return _plain(np.where(z == 0, -gap, -z), by)
    # Each label's probability over that of the second, and their total without the first.
    share = np.exp(np.clip(z + gap, -700, 0))
    crowd = share.sum(axis=1, keepdims=True) - 1
    others = np.exp(-gap) * (crowd - share)
    if name != "margin":
        doubt, none = _plain(np.where(z == 0, np.log(crowd) - gap, np.log(1 + others) - z), by)
        if name == "negprob":
            return doubt, none
        # As for RAPS, only the tiebreak is nudged.
        return (np.array(score["log_prior"], f32) + np.logaddexp(0, doubt).astype(f32)).astype(float), doubt
    size = gap + np.log((2 + others) / (crowd + share))
    return _plain(np.where(z == 0, -size * (gap > 0), size), by)


def _search(is_below: Callable[[Array], Array], start: Array, size: Array) -> Array:
    """In each run of `size` places from `start`, the first where `is_below` fails, by binary search."""
    for _ in range((int(size.max(initial=1)) - 1).bit_length()):
        half = size >> 1
        start = start + half * is_below(start + half)
        size = size - half
    return start + size * is_below(start)


def _share(what: str, value: Any, most: float = 1) -> Fraction:
    """A number from 0 to `most`, as exactly the decimal that was typed."""
    try:
        if 0 <= (exact := Fraction(str(value))) <= most:
            return exact
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError(f"{what} must be a number from 0 to {most}, not {value!r}.")


def _confident_cutoff(n: int, epsilon: float, delta: float) -> int:
    """The largest c with BinomCDF(c − 1; n, ε) ≤ δ."""
    if epsilon in (0, 1):
        return int(epsilon) * n
    steps = np.log(np.arange(n, 0, -1) / np.arange(1, n + 1) * (epsilon / (1 - epsilon)))
    log_mass = np.append(0, steps.cumsum())
    below = np.exp(log_mass - log_mass.max()).cumsum()
    return int((below <= delta * (1 + 1e-9) * below[-1]).sum())


def _macro_cutoff(labels: Array, classes: int, epsilon: Fraction) -> int:
    """How many keys are left once their weights, 1 / (K·n_y), reach 1 − ε plus the largest. In integers."""
    if not len(labels):
        return 0
    _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    whole = math.lcm(*counts.tolist())
    weights = whole // counts.astype(object)
    return int((weights[which].cumsum() >= math.ceil((1 - epsilon) * classes * whole) + weights.max()).sum())


def _spelling(group: Any) -> str:
    """A group's name in a form that ignores letter case, spaces around it, and 1.0 for 1."""
    if group is None or group != group or not str(group).strip():
        return "(blank)"
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", str(group)).strip().casefold())


def _uniforms(what: str, given: Any, rows: int) -> Array:
    """A column of numbers from 0 to 1: those `given`, checked, or else fresh draws."""
    if given is None:
        return (np.random.default_rng().integers(2**23, size=(rows, 1)).astype(f32) + 0.5) / 2**23
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.shape != (rows,) or not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"{what} must hold one number from 0 to 1 for each row.")
    return values.astype(f32)[:, None]


class Rule:
    """A conformal predictor, from the parsed JSON of a rule.

    `u` (randomized APS, RAPS, SAPS and top-k) and `tau` (smoothed p-values) are one uniform a row, drawn
    afresh unless given. `groups` is one value, or one a row, for a rule that was calibrated within groups.
    """

    def __init__(self, rule: Mapping[str, Any]) -> None:
        self.classes: list[str] = rule["classes"]
        self.groups: list[str] | None = rule["groups"]
        self.model: dict[str, Any] | None = rule["model"]
        self._automation = rule["automation"]
        self._columns = rule["columns"]
        self._score = rule["score"]
        self._target = rule["target"]
        self._predictor = rule["predictor"]
        self._smoothed = rule["smoothed"]
        self._tolerance = rule["tolerance"]
        # The last row, of no examples, is for a group that calibration never saw.
        self._start = np.array([*rule["start"], [0] * len(self.classes)])
        self._size = np.array([*rule["size"], [0] * len(self.classes)])
        tiebreaks = rule["tiebreaks"] if self._score["name"] in WITH_TIEBREAK else [0] * len(rule["keys"])
        # null is infinity. One more of it gives an empty run something to index.
        pairs = np.array([[*rule["keys"], None], [*tiebreaks, None]], f32).astype(float)
        self._keys, self._tiebreaks = np.where(np.isnan(pairs), np.inf, pairs)
        self._remembered: tuple[Any, Array] = (None, self._size)
        self._labels = np.array(rule["key_labels"], int) if self._predictor == "macro" else None
        falls = np.append(0, np.cumsum(self._keys[1:] < self._keys[:-1]))
        if (
            self._score["name"] not in UNRANKED + RANKED
            or (self._score["name"] == "pas" and len(self._score["log_prior"]) != len(self.classes))
            or (self._labels is not None and len(self._labels) != len(rule["keys"]))
            or len(self._size) != len(self.groups or [0]) + 1
            or min(self._start.min(), self._size.min()) < 0
            or (self._start + self._size).max() >= len(self._keys)
            or (falls[self._start + self._size - 1] > falls[self._start])[self._size > 0].any()
        ):
            raise ValueError("its parts do not fit together")

    def p_values(self, logits: Any, *, u: Any = None, tau: Any = None, groups: Any = None) -> Array:
        """(#{α_i ≥ α} + 1) / (n + 1) for every label, or its smoothed form."""
        parts = [
            self._numerators(key, taus, group) / (self._size[group] + 1)
            for _, key, taus, group in self._blocks(logits, u, tau, groups)
        ]
        return np.concatenate(parts)

    def sets(
        self,
        logits: Any,
        epsilon: Any = None,
        *,
        u: Any = None,
        tau: Any = None,
        groups: Any = None,
        class_epsilon: Mapping[int | str, Any] | None = None,
        delta: Any = ...,
        never_empty: bool | None = None,
    ) -> Array:
        """Which labels are in each row's set. What is not given is as the predictor was saved."""
        cutoffs = self._cutoffs(epsilon, class_epsilon, delta)
        never_empty = self._target["never_empty"] if never_empty is None else never_empty
        sets = []
        for block, key, taus, group in self._blocks(logits, u, tau, groups):
            if not self._smoothed and not never_empty:
                sets.append(self._within_thresholds(key, cutoffs[group], group))
                continue
            numerators = self._numerators(key, taus, group)
            members = numerators.astype(f32) > cutoffs[group].astype(f32)
            if never_empty:
                p = numerators / (self._size[group] + 1)
                best = np.where(p == p.max(axis=1, keepdims=True), block, -np.inf).argmax(axis=1)
                members[np.arange(len(block)), best] = True
            sets.append(members)
        return np.concatenate(sets)

    def accepts(self, logits: Any, *, groups: Any = None) -> Array:
        """For each row, whether its top label can be taken without review. It goes with the saved ε."""
        if not self._automation:
            raise ValueError("This rule has no threshold for automation.")
        values = self._checked(logits)
        keys = _keys(values, np.ones(1), {"name": "negprob", "temperature": 1})[0]
        numbers = self._group_numbers(groups, len(values))
        # The last threshold is for a group that calibration never saw.
        accepted = -keys.min(axis=1) > np.append(self._automation["log_odds"], np.inf)[numbers]
        for guard in self._automation.get("guards", ()):
            ruled_out = keys[:, guard["label"]] > np.append(guard["log_odds"], np.inf)[numbers]
            accepted &= (values.argmax(axis=1) == guard["label"]) | ruled_out
        if guards := self._automation.get("set_guards"):
            accepted &= self._stands_alone(values, numbers, guards)
        return accepted

    def _stands_alone(self, logits: Array, group: Array, guards: Mapping[str, Any]) -> Array:
        """For each row, whether no draw could put another label than the top one in its set."""
        score = guards["score"]
        tops = np.arange(len(logits)), logits.argmax(axis=1)

        def keys(u: int, by: float) -> Array:
            draws = np.full((len(logits), 1), u if score["randomized"] else 1, f32)
            # The thresholds have 1e38 for infinity.
            return np.minimum(_keys(logits, draws, score, by)[0], 1e38)

        ruled_out = keys(0, -2 * self._tolerance) > np.array(guards["out_above"])[group]
        ruled_out[tops] = True
        if not guards["in_below"]:
            return ruled_out.all(axis=1)
        is_in = keys(1, self._tolerance)[tops] < np.array(guards["in_below"])[group, tops[1]]
        return ruled_out.all(axis=1) & is_in

    def _lowered(self, key: Callable[[float], Key]) -> Key:
        """Keys lowered by twice the saved predictor's tolerance, so that rounding can only add labels."""
        return key(-2 * self._tolerance)

    def _within_thresholds(self, key: Callable[[float], Key], cutoff: Array, group: Array) -> Array:
        """Plain sets, from each label's one threshold. That is two to four times as fast as counting."""
        main, tiebreak = self._lowered(key)
        at = self._start[group] + self._size[group] - cutoff
        limit = np.where(cutoff > self._size[group], -np.inf, self._keys[at])
        return (main < limit) | (main == limit) & (tiebreak <= self._tiebreaks[at]) | (cutoff == 0)

    def _count_beyond(self, main: Array, tiebreak: Array, group: Array, less: np.ufunc) -> Array:
        """How many of each label's calibration keys are not `less` than its own."""
        keys = self._keys
        end = _search(lambda at: keys.take(at) < main, self._start[group], self._size[group])
        left = self._start[group] + self._size[group] - end
        if (tied := keys.take(end) == main).any():
            first = main[tied]
            second = np.broadcast_to(tiebreak, main.shape)[tied]
            past = _search(
                lambda at: (keys[at] == first) & less(self._tiebreaks[at], second), end[tied], left[tied]
            )
            left[tied] -= past - end[tied]
        return left

    def _numerators(self, key: Callable[[float], Key], tau: Array, group: Array) -> Array:
        """Each label's p-value times n + 1. `key` gives the labels' keys, nudged by a tolerance."""
        at_least = self._count_beyond(*self._lowered(key), group, np.less) + 1
        if not self._smoothed:
            return at_least
        above = self._count_beyond(*key(self._tolerance / 2), group, np.less_equal)
        return np.where(self._size[group] == 0, 1, above + tau.astype(float) * (at_least - above))

    def _cutoffs(self, epsilon: Any, class_epsilon: Any, delta: Any) -> Array:
        """What a numerator must exceed, by group and label."""
        epsilon = _share("epsilon", self._target["epsilon"] if epsilon is None else epsilon)
        delta = self._target["delta"] if delta is ... else delta
        by_class = dict(self._target["class_epsilon"] if class_epsilon is None else class_epsilon)
        target = epsilon, delta, by_class
        remembered = self._remembered
        if remembered[0] != target:
            remembered = self._remembered = target, self._cutoffs_for(*target)
        return remembered[1]

    def _cutoffs_for(self, epsilon: Fraction, delta: Any, by_class: Mapping[Any, Any]) -> Array:
        if by_class and self._predictor != "class-conditional":
            raise ValueError("An epsilon for each class needs a class-conditional predictor.")
        if delta is not None and (not _share("delta", delta, 0.5) or self._smoothed):
            raise ValueError("delta must be above 0, and needs p-values that are not smoothed.")
        if self._labels is not None:
            if delta is not None:
                raise ValueError("The macro predictor has no guarantee with delta.")
            runs = [
                self._labels[at : at + n] for at, n in zip(self._start[:, 0], self._size[:, 0], strict=True)
            ]
            return np.array([[_macro_cutoff(run, len(self.classes), epsilon)] for run in runs])

        def cutoff(n: int, rate: Fraction) -> float:
            if delta is not None:
                return _confident_cutoff(n, float(rate), float(Fraction(str(delta))))
            return float(rate * (n + 1)) if self._smoothed and n else rate * (n + 1) // 1

        sizes, which = np.unique(self._size, return_inverse=True)
        cutoffs = np.array([cutoff(n, epsilon) for n in sizes.tolist()])[which.reshape(self._size.shape)]
        for label, rate in by_class.items():
            index = self.classes.index(label) if label in self.classes else label
            if index not in range(len(self.classes)):
                raise ValueError(f"class_epsilon: there is no class {label!r}.")
            cutoffs[:, index] = [cutoff(n, _share("epsilon", rate)) for n in self._size[:, index].tolist()]
        return cutoffs

    def _checked(self, values: Any) -> Array:
        """Finite float32 logits, with a column for each of the rule's classes."""
        logits = np.asarray(values)
        if logits.dtype.kind not in "iuf" or logits.ndim != 2:
            raise ValueError(
                f"logits must be numbers with a row per example, not {logits.dtype} {logits.shape}."
            )
        if self._columns and logits.shape[1] > self._columns[-1]:
            logits = logits[:, self._columns]
        if logits.shape[1] != len(self.classes):
            raise ValueError(
                f"logits have {logits.shape[1]} columns, but there are {len(self.classes)} classes."
            )
        logits = logits if logits.dtype in (f32, float) else logits.astype(f32)
        if logits.size and not -MAX_LOGIT <= logits.min() <= logits.max() <= MAX_LOGIT:
            zero = logits < -MAX_LOGIT
            if (bad := ~(logits <= MAX_LOGIT).all(axis=1) | zero.all(axis=1)).any():
                raise ValueError(f"logits: row {bad.argmax()} holds NaN or infinity, or no finite value.")
            # The log of a probability of zero goes far below the rest of its row.
            logits = np.where(zero, np.where(zero, np.inf, logits).min(axis=1)[:, None] + ZERO_LOGIT, logits)
        elif (
            logits.size
            and logits.min() >= 0
            and (len(logits) >= 20 or not np.isin(logits, (0, 0.5, 1)).all())
        ):
            near = 0.03 if len(logits) > 2 else 5e-7  # one or two rows of logits may come near 1 by chance
            if abs(logits.sum(axis=1) - 1).max() <= near:
                raise ValueError("These logits look like probabilities. Pass their log, or else subtract 1.")
        return logits.astype(f32, copy=False)

    def _group_numbers(self, groups: Any, rows: int) -> Array:
        """Each row's place among the rule's groups, or −1 for a group that calibration never saw."""
        if (groups is None) != (self.groups is None):
            raise ValueError(
                f"This rule was calibrated {'within' if self.groups else 'without'} groups: "
                f"pass {'' if self.groups else 'no '}groups."
            )
        if self.groups is None:
            return np.zeros(1, int)
        if np.shape(groups) not in ((), (rows,)):
            raise ValueError("groups must hold one value for each row, or one for all.")
        values = np.broadcast_to(np.array(groups, object), rows)
        known = {_spelling(value): place for place, value in enumerate(self.groups)}
        numbers = np.array([known.get(_spelling(value), -1) for value in values], int)
        if (numbers < 0).any():
            text = (
                f"Calibration saw no group {values[numbers.argmin()]}: it gets every label and no acceptance."
            )
            warnings.warn(text, stacklevel=4)
        return numbers

    def _blocks(
        self, values: Any, u: Any, tau: Any, groups: Any
    ) -> Iterator[tuple[Array, Callable[[float], Key], Array, Array]]:
        """For each block of rows: its logits, a function for its keys, its τ and its groups' numbers."""
        logits = self._checked(values)
        rows = len(logits)
        step = max(BLOCK_CELLS // len(self.classes), 1)
        numbers = self._group_numbers(groups, rows)
        ones = np.ones((rows, 1), f32)
        random = self._score["randomized"]
        u = _uniforms("u", u, rows) if random or u is not None else ones
        tau = _uniforms("tau", tau, rows) if self._smoothed or tau is not None else ones
        for start in range(0, max(rows, 1), step):
            part = slice(start, start + step)
            key = partial(_keys, logits[part], (u if random else ones)[part], self._score)
            yield logits[part], key, tau[part], numbers[part] if self.groups else numbers


def checksum(value: Any, crc: int = 0) -> int:
    """The CRC-32 of parsed JSON's values, which does not depend on how the text was laid out."""
    if isinstance(value, dict):
        value = [[name, value[name]] for name in sorted(value) if name != "checksum"]
    if isinstance(value, list):
        for item in [len(value), *value]:
            crc = checksum(item, crc)
        return crc
    if isinstance(value, str):
        return zlib.crc32(value.encode("utf-16-le", "surrogatepass") + b"\0", crc)
    return zlib.crc32(b"\0" if value is None else struct.pack("<d", value + 0.0), crc)


def load(path: str | PathLike[str]) -> Rule:
    with open(path, "rb") as file:
        try:
            rule = json.load(file)
            if rule["format"] != FORMAT:
                raise ValueError(rule["format"])
            if rule["version"] <= VERSION:
                if "checksum" in rule and rule["checksum"] != checksum(rule):
                    raise ValueError("The checksum is wrong.")
                return Rule(rule)
        except Exception as error:  # a changed character can raise nearly anything
            raise ValueError(f"{path} is not a rule of Conformal Lens, or is damaged.") from error
    raise ValueError(f"{path} has format version {rule['version']}. Use the reader that came with it.")
