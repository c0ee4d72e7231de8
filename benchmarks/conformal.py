"""p-values, and sets with their audit, from 48,000 + 2,000 × 1,000 logits."""

import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import torch
from crepes import ConformalClassifier
from mapie.classification import SplitConformalClassifier
from mapie.metrics.classification import classification_coverage_score, classification_mean_width_score
from scipy.special import softmax

import jaxcore
from benchmarks.seeded import CALIBRATION, logits_and_labels
from benchmarks.timing import Row, interleaved, speedup
from tests.peers import Probabilities, torchcp

LOGITS, LABELS = logits_and_labels()
KNOWN, TRUTH = LABELS[:CALIBRATION], LABELS[CALIBRATION:]
CLASSES = np.arange(LOGITS.shape[1])
# The peers refuse ε = 0 and 1, so they are spared those two.
INNER = np.arange(1, 100) / 100
# Gives coverage and mean size at each of those ε.
Audit = Callable[[], np.ndarray]


def _negprob() -> tuple[np.ndarray, np.ndarray]:
    p = softmax(LOGITS, axis=1)
    return -p[np.arange(CALIBRATION), KNOWN], -p[CALIBRATION:]


def our_p_values() -> np.ndarray:
    return np.asarray(jaxcore.conformalize(LOGITS[:CALIBRATION], KNOWN).p_values(LOGITS[CALIBRATION:]))


def loop_p_values() -> np.ndarray:
    known, new = _negprob()
    p = np.empty(new.shape)
    for label in CLASSES:
        group = np.sort(known[label == KNOWN])
        p[:, label] = (len(group) - np.searchsorted(group, new[:, label]) + 1) / (len(group) + 1)
    return p


def crepes_p_values() -> np.ndarray:
    known, new = _negprob()
    fitted = ConformalClassifier().fit(known, bins=KNOWN)
    columns = [fitted.predict_p(new[:, [y]], bins=np.full(len(new), y), smoothing=False) for y in CLASSES]
    return np.hstack(columns)


def our_audit() -> Audit:
    fitted = jaxcore.conformalize(LOGITS[:CALIBRATION], KNOWN, predictor="marginal")

    def audit() -> np.ndarray:
        found = fitted.audit(LOGITS[CALIBRATION:], TRUTH)
        return np.stack([found.coverage, found.mean_size])[:, 1:-1]

    return audit


def mapie_audit() -> Audit:
    p = softmax(LOGITS[:CALIBRATION], axis=1)
    peer = SplitConformalClassifier(Probabilities().fit(p, KNOWN), list(1 - INNER), "lac", prefit=True)
    peer.conformalize(p, KNOWN)

    def audit() -> np.ndarray:
        sets = peer.predict_set(softmax(LOGITS[CALIBRATION:], axis=1))[1]
        return np.stack([classification_coverage_score(TRUTH, sets), classification_mean_width_score(sets)])

    return audit


def torchcp_audit() -> Audit:
    """Scores are computed once, which its public methods would repeat for each ε."""
    lac, metric = torchcp("score").LAC(), torchcp("utils").Metrics()
    peer, logits, truth = (
        torchcp("predictor").SplitPredictor(lac),
        torch.from_numpy(LOGITS),
        torch.from_numpy(TRUTH),
    )
    known = lac(logits[:CALIBRATION], torch.from_numpy(KNOWN))

    def audit() -> np.ndarray:
        figures, new = [], lac(logits[CALIBRATION:])
        for epsilon in INNER.tolist():
            sets = peer._generate_prediction_set(new, peer._calculate_conformal_value(known, epsilon))
            metric("CovGap")(sets, truth, epsilon, len(CLASSES))
            metric("SSCV")(sets, truth, epsilon)
            figures.append([float(metric(name)(sets, truth)) for name in ("coverage_rate", "average_size")])
        return np.transpose(figures)

    return audit


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    work = "Class-conditional p-values"
    seconds = interleaved({"ours": our_p_values, "loop": loop_p_values}, 7)
    start, by_crepes = time.perf_counter(), crepes_p_values()
    crepes_seconds = time.perf_counter() - start
    for theirs in (by_crepes, loop_p_values()):
        moved = np.rint(np.abs(our_p_values() - theirs) * 49)
        # The peers rank float32 probabilities, which round near-ties together.
        assert moved.max() <= 1, moved.max()
        assert moved.mean() < 1e-4, moved.mean()
    yield speedup(
        work, "crepes", seconds["ours"], crepes_seconds, 100, "NegProb, from logits. crepes ran once."
    )
    yield speedup(work, "NumPy `searchsorted` loop", seconds["ours"], seconds["loop"], 1.5)

    makers = {"ours": our_audit, "MAPIE": mapie_audit, "TorchCP": torchcp_audit}
    audits = {name: make() for name, make in makers.items()}
    seconds = interleaved(audits, 7)
    whole = interleaved({name: lambda make=make: make()() for name, make in makers.items()}, 3)
    for peer in ("MAPIE", "TorchCP"):
        # In floats, a peer's rank can be one off ours.
        np.testing.assert_allclose(audits["ours"](), audits[peer](), rtol=0.01, atol=0.0011)
        note = f"From calibrated predictors; {whole[peer] / whole['ours']:.1f}× with the calibration."
        yield speedup("Sets and audit at 101 ε, marginal", peer, seconds["ours"], seconds[peer], 10, note)
