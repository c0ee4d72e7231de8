"""False alarms of the monitor and the test, through the default split and with outputs as people log them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from benchmarks import SHARED
from benchmarks.timing import Row
from jaxcore import logits_from_probabilities, shift
from jaxcore.split import choose_part

PHOTOS = SHARED / "reference" / "resnet50-imagenet-val-1300.npz"
CIFAR = SHARED / "cifar100-repvgg"
Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def top_few(values: np.ndarray, count: int, rest: float = 0) -> np.ndarray:
    return np.where(values >= np.sort(values)[:, [-count]], values, rest)


def _probabilities(logged: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda logits: logits_from_probabilities(logged(special.softmax(logits, axis=1)))


LOGS = {
    "4 decimals": _probabilities(lambda p: p.round(4)),
    "2 decimals": _probabilities(lambda p: p.round(2)),
    "float16 probabilities": _probabilities(lambda p: p.astype(np.float16)),
    "float16 logits": lambda logits: logits.astype(np.float16),
    "the top 3 probabilities": _probabilities(lambda p: top_few(p, 3)),
    "the top 3 logits": lambda logits: top_few(logits, 3, -np.inf),
}


def made_up(rng: np.random.Generator, labels: np.ndarray, classes: int, signal: float) -> np.ndarray:
    logits = rng.standard_normal((len(labels), classes), np.float32)
    logits[np.arange(len(labels)), labels] += signal
    return 2.5 * logits


def rates(work: str, draw: Draw, trials: int = 200, at_once: int = 10**6) -> Row:
    """How often the monitor and the test flag the new logits of a `draw` of old and new ones."""
    alarms = 0
    flagged = 0
    for seed in range(trials):
        old, new = draw(np.random.default_rng(seed))
        monitor = shift.Monitor(old, seed=seed)
        for start in range(0, len(new), at_once):
            monitor.update(new[start : start + at_once])
        alarms += monitor.status != "quiet"
        flagged += shift.exchangeability_test(old, new).differs
    # Two deviations of the simulation's own noise are allowed.
    met = all(n <= trials * p + 2 * np.sqrt(trials * p) for n, p in ((alarms, 0.01), (flagged, 0.05)))
    return Row(f"False alarms, {work}", "", f"monitor {alarms}, test {flagged} of {trials}", "1%, 5%", met)


def split(logits: np.ndarray, labels: np.ndarray, log: Any = np.asarray) -> Draw:
    """The default split, whose test part comes in a random order."""

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        tests = choose_part(list(map(str, range(len(labels)))), labels, 0.2, int(rng.integers(2**31)))
        return logits[~tests], log(rng.permutation(logits[tests]))

    return draw


def balanced(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return made_up(rng, np.arange(1000) % 100, 100, 5), made_up(rng, rng.integers(100, size=2000), 100, 5)


def confident(log: Any) -> Draw:
    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        logits = made_up(rng, rng.integers(5, size=3000), 5, 5)
        return logits[:2000], log(logits[2000:])

    return draw


def bursts(frames: Any, likeness: float, triggers: int = 400) -> Draw:
    """Each trigger gives one of these numbers of `frames`, whose noise has this correlation."""

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        trigger = np.arange(triggers).repeat(rng.choice(frames, triggers))
        noise = np.sqrt(likeness) * rng.normal(size=(triggers, 5))[trigger]
        noise += np.sqrt(1 - likeness) * rng.normal(size=noise.shape)
        new = 2.5 * (noise + 3 * np.eye(5)[rng.integers(5, size=triggers)[trigger]])
        return made_up(rng, rng.integers(5, size=2000), 5, 3), new

    return draw


def rows() -> Iterator[Row]:
    yield rates("10 of each of 100 classes, then fresh examples", balanced)
    for name, log in LOGS.items():
        yield rates(f"a confident model, {name}", confident(log))
    yield rates("bursts of 3 nearly equal frames", bursts([3], 0.998))
    yield rates("bursts of 3 frames with a correlation of 0.7", bursts([3], 0.7))
    yield rates("bursts of 1 to 10 frames", bursts(range(1, 11), 0.95))
    yield rates("bursts of 30 frames", bursts([30], 0.95, 100))
    yield rates("bursts of 3, given burst by burst", bursts([3], 0.998, 60), 100, at_once=3)
    for frames in (10, 20, 50):
        yield rates(
            f"bursts of {frames}, given burst by burst", bursts([frames], 0.98, 30), 100, at_once=frames
        )
    if not PHOTOS.exists():
        return
    photos = dict(np.load(PHOTOS))
    largest = np.argsort(-np.bincount(photos["labels"])[photos["labels"]], kind="stable")[:1000]
    yield rates("1,000 photographs", split(photos["logits"][largest], photos["labels"][largest]))
    yield rates("1,300 photographs", split(photos["logits"], photos["labels"]), 100)
    for name in ("2 decimals", "the top 3 probabilities"):
        yield rates(f"1,300 photographs, {name}", split(photos["logits"], photos["labels"], LOGS[name]), 100)
    cifar = np.load(CIFAR / "scores.npy"), np.load(CIFAR / "targets.npy")
    yield rates("CIFAR-100", split(*cifar), 100)
    for name in ("2 decimals", "the top 3 probabilities"):
        yield rates(f"CIFAR-100, {name}", split(*cifar, LOGS[name]), 100)
