"""100 re-splits of all 18 methods on 10,000 × 100 logits, against loops over TorchCP."""

import logging
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import jaxcore
from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, Times, interleaved, speedup
from tests.support.peers import torchcp

LOGITS, LABELS = logits_and_labels(10_000, 100)
EPSILON = 0.1
TESTED = 2000
SPLITS = 100
PEER_SPLITS = 4
PREDICTORS = {
    "class-conditional": "ClassConditionalPredictor",
    "marginal": "SplitPredictor",
    "clustered": "ClusteredPredictor",
}


def _picked(scores: torch.Tensor, labels: torch.Tensor | None = None) -> torch.Tensor:
    return scores if labels is None else scores.gather(1, labels[:, None])[:, 0]


def _ratio(logits: torch.Tensor, labels: torch.Tensor | None = None) -> torch.Tensor:
    """TorchCP lacks this score."""
    first, second = logits.topk(2).values.split(1, dim=1)
    return _picked(torch.where(logits == first, second, first) - logits, labels)


def _scores() -> dict[str, Callable[..., torch.Tensor]]:
    make = torchcp("score")
    return {
        "negprob": make.LAC(),
        "ratio": _ratio,
        "margin": make.Margin(),
        "aps": make.APS(),
        "raps": make.RAPS(penalty=0.01, kreg=5),
        "saps": make.SAPS(weight=0.2),
    }


def torchcp_loop(scored: dict[str, torch.Tensor] | None) -> dict[tuple[str, str], np.ndarray]:
    """Each method's mean coverage and size. Without `scored`, each predictor scores for itself."""
    logits = torch.from_numpy(LOGITS)
    labels = torch.from_numpy(LABELS)
    metric = torchcp("utils").Metrics()
    found: dict[tuple[str, str], list[list[float]]] = {}
    torch.manual_seed(0)
    for _ in range(PEER_SPLITS):
        test, known = torch.randperm(len(labels)).split([TESTED, len(labels) - TESTED])
        for score, function in _scores().items():
            values = scored[score] if scored else logits
            truth = labels[test]
            old = values[known]
            new = values[test]
            for name, kind in PREDICTORS.items():
                peer = getattr(torchcp("predictor"), kind)(_picked if scored else function)
                peer.calculate_threshold(old, labels[known], EPSILON)
                sets = peer.predict_with_logits(new)
                metric("CovGap")(sets, truth, EPSILON, LOGITS.shape[1])
                metric("SSCV")(sets, truth, EPSILON)
                figures = [float(metric(one)(sets, truth)) for one in ("coverage_rate", "average_size")]
                found.setdefault((score, name), []).append(figures)
    return {method: np.mean(figures, axis=0) for method, figures in found.items()}


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    scored = {name: score(torch.from_numpy(LOGITS)) for name, score in _scores().items()}
    peers = {
        "A TorchCP loop": partial(torchcp_loop, None),
        "The same, given scores that were computed once": partial(torchcp_loop, scored),
    }
    # Threads only slow k-means on so few points.
    with threadpool_limits(1, "blas"):
        ours = jaxcore.evaluate(LOGITS, LABELS, resplits=10).table()
        for theirs in (peer() for peer in peers.values()):
            for row in ours[:18]:
                coverage, size = theirs[row["score"], row["predictor"]]
                # The splits differ, so the means agree only as far as chance lets them.
                assert abs(coverage - row["coverage"]) < 0.025, (row, coverage)
                assert abs(size / row["mean_size"] - 1) < 0.25, (row, size)
        times = interleaved(
            {"ours": partial(jaxcore.evaluate, LOGITS, LABELS, resplits=SPLITS), **peers}, 3, warm_up=False
        )
    note = (
        f"TorchCP is timed on {PEER_SPLITS} splits, and scaled. On each split ours also fits a temperature, "
        "and measures ECE and the model's own sets."
    )
    for peer in peers:
        scaled = Times(*([one * SPLITS / PEER_SPLITS for one in part] for part in times[peer]))
        yield speedup(f"{SPLITS} re-splits, 18 methods, 10,000 × 100", peer, times["ours"], scaled, 15, note)
