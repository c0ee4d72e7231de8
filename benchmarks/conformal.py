"""p-values, sets, their audit and re-splits, from 48,000 + 2,000 × 1,000 logits."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np

import jaxcore
from benchmarks.seeded import CALIBRATION, logits_and_labels
from benchmarks.timing import Row, if_installed, interleaved, slowdown, speedup

LOGITS, LABELS = logits_and_labels()
KNOWN = LABELS[:CALIBRATION]
TRUTH = LABELS[CALIBRATION:]
CLASSES = np.arange(LOGITS.shape[1])
# The peers refuse ε = 0 and 1, so they are spared those two.
INNER = np.arange(1, 100) / 100
# The peers' blocks stay in the processor's cache.
BLOCK = 128
CALLS = 200
P_VALUES = "Calibration and class-conditional p-values"
AUDIT = "Calibration, marginal sets and audit at 101 ε"


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _true_probabilities() -> np.ndarray:
    """In blocks, in place, and dividing only the true label's weight. Nothing is checked."""
    found = np.empty(CALIBRATION, np.float32)
    weights = np.empty((BLOCK, len(CLASSES)), np.float32)
    for start in range(0, CALIBRATION, BLOCK):
        rows = slice(start, start + BLOCK)
        np.exp(np.subtract(LOGITS[rows], LOGITS[rows].max(axis=1, keepdims=True), out=weights), out=weights)
        found[rows] = weights[np.arange(BLOCK), KNOWN[rows]] / weights.sum(axis=1)
    return found


def our_p_values() -> np.ndarray:
    return np.asarray(jaxcore.conformalize(LOGITS[:CALIBRATION], KNOWN).p_values(LOGITS[CALIBRATION:]))


def numpy_p_values() -> np.ndarray:
    known = -_true_probabilities()
    new = -_softmax(LOGITS[CALIBRATION:]).T.copy()
    groups = np.split(known[np.lexsort([known, KNOWN])], np.bincount(KNOWN).cumsum()[:-1])
    for row, group in zip(new, groups, strict=True):
        row[:] = (len(group) - np.searchsorted(group, row) + 1) / (len(group) + 1)
    return new.T


def crepes_p_values() -> np.ndarray:
    """A classifier for each class, so that no call looks through the other classes' scores."""
    from crepes import ConformalClassifier

    known = -_true_probabilities()
    new = -_softmax(LOGITS[CALIBRATION:])
    fitted = (ConformalClassifier().fit(known[label == KNOWN]) for label in CLASSES)
    return np.hstack([one.predict_p(new[:, [y]], smoothing=False) for y, one in enumerate(fitted)])


def our_audit() -> np.ndarray:
    """Coverage and mean size at each ε."""
    fitted = jaxcore.conformalize(LOGITS[:CALIBRATION], KNOWN, predictor="marginal")
    found = fitted.audit(LOGITS[CALIBRATION:], TRUTH)
    return np.stack([found.coverage, found.mean_size])[:, 1:-1]


def mapie_audit() -> np.ndarray:
    from mapie.classification import SplitConformalClassifier
    from mapie.metrics.classification import classification_coverage_score, classification_mean_width_score

    from tests.support.peers import Probabilities

    p = np.concatenate([_softmax(block) for block in np.split(LOGITS[:CALIBRATION], CALIBRATION // BLOCK)])
    peer = SplitConformalClassifier(Probabilities().fit(p, KNOWN), list(1 - INNER), "lac", prefit=True)
    sets = peer.conformalize(p, KNOWN).predict_set(_softmax(LOGITS[CALIBRATION:]))[1]
    return np.stack([classification_coverage_score(TRUTH, sets), classification_mean_width_score(sets)])


def torchcp_audit() -> np.ndarray:
    """Scores are computed once and in blocks. Its public methods would repeat them for each ε."""
    import torch

    from tests.support.peers import torchcp

    lac = torchcp("score").LAC()
    metric = torchcp("utils").Metrics()
    peer = torchcp("predictor").SplitPredictor(lac)
    logits, labels, truth = map(torch.from_numpy, (LOGITS, KNOWN, TRUTH))
    known = torch.cat(list(map(lac, logits[:CALIBRATION].split(4 * BLOCK), labels.split(4 * BLOCK))))
    figures = []
    new = lac(logits[CALIBRATION:])
    for epsilon in INNER.tolist():
        sets = peer._generate_prediction_set(new, peer._calculate_conformal_value(known, epsilon))
        metric("CovGap")(sets, truth, epsilon, len(CLASSES))
        metric("SSCV")(sets, truth, epsilon)
        figures.append([float(metric(name)(sets, truth)) for name in ("coverage_rate", "average_size")])
    return np.transpose(figures)


def _p_values(peer: str, theirs: Callable[[], np.ndarray], reach: float, rounds: int) -> Iterator[Row]:
    moved = np.rint(np.abs(our_p_values() - theirs()) * 49)
    # The peers rank float32 probabilities, which round near-ties together.
    assert moved.max() <= 1, moved.max()
    assert moved.mean() < 1e-4, moved.mean()
    times = interleaved({"ours": our_p_values, peer: theirs}, rounds, warm_up=False)
    yield speedup(P_VALUES, peer, *times.values(), reach, "Only ours checks its input.")


def _audit(peer: str, theirs: Callable[[], np.ndarray]) -> Iterator[Row]:
    # In floats, a peer's rank can be one off ours.
    np.testing.assert_allclose(our_audit(), theirs(), rtol=0.01, atol=0.0011)
    times = interleaved({"ours": our_audit, peer: theirs}, 5, warm_up=False)
    yield speedup(AUDIT, peer, *times.values(), 10)


def _one_row() -> Row:
    fitted = jaxcore.conformalize(LOGITS[:CALIBRATION], KNOWN)
    row = LOGITS[-1:]
    calls = {"ours": fitted.sets, "jit": jax.jit(fitted.sets)}
    np.testing.assert_array_equal(*(call(row) for call in calls.values()))
    times = interleaved(
        {
            name: lambda call=call: [np.asarray(call(row)) for _ in range(CALLS)]
            for name, call in calls.items()
        },
        11,
    )
    return slowdown(
        "Sets for one row", "The same inside `jit`", *times.values(), 5, f"{CALLS} calls a round."
    )


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    yield from _p_values("NumPy in blocks", numpy_p_values, 1.3, 21)
    yield from if_installed(P_VALUES, partial(_p_values, "crepes", crepes_p_values, 10, 3))
    yield _one_row()
    yield from if_installed(AUDIT, partial(_audit, "TorchCP", torchcp_audit))
    yield from if_installed(AUDIT, partial(_audit, "MAPIE", mapie_audit))
