"""crepes, MAPIE and TorchCP, wherever they define the same thing. docs/methods.md lists where they do not."""

from importlib.util import find_spec

import numpy as np
import pytest
from crepes import ConformalClassifier, extras
from mapie.classification import SplitConformalClassifier
from mapie.metrics.calibration import expected_calibration_error
from scipy.special import softmax

import jaxcore
from jaxcore import calibration
from jaxcore.conformal.clusters import clustering_part
from tests.support import seeded
from tests.support.peers import Probabilities, torchcp

pytestmark = [
    pytest.mark.filterwarnings("ignore:The .temperature. parameter is deprecated"),
]
needs_torchcp = pytest.mark.skipif(not find_spec("torchcp"), reason="TorchCP is optional: it needs PyTorch")
(LOGITS, LABELS), (NEW, TRUTH) = seeded(1000, 12), seeded(300, 12, seed=1)
P, NEW_P = (softmax(np.float64(logits), axis=1) for logits in (LOGITS, NEW))
CLASSES = np.arange(12)


@pytest.mark.parametrize("predictor", ["class-conditional", "marginal"])
@pytest.mark.parametrize(("score", "theirs"), [("negprob", extras.hinge), ("margin", extras.margin)])
def test_p_values_of_crepes(score, theirs, predictor):
    mondrian = predictor != "marginal"
    peer = ConformalClassifier().fit(theirs(P, CLASSES, LABELS), bins=LABELS if mondrian else None)
    columns = [
        peer.predict_p(theirs(NEW_P), bins=np.full(300, y) if mondrian else None, smoothing=False)[:, y]
        for y in CLASSES
    ]
    np.testing.assert_allclose(
        jaxcore.conformalize(LOGITS, LABELS, score, predictor).p_values(NEW), np.transpose(columns), 1e-6
    )


def mapie_sets(score, **options):
    peer = SplitConformalClassifier(Probabilities().fit(P, LABELS), [0.95, 0.9, 0.7], score, prefit=True)
    return peer.conformalize(P, LABELS).predict_set(NEW_P, options or None)[1]


def test_lac_sets_of_mapie():
    fitted = jaxcore.conformalize(LOGITS, LABELS, "negprob", "marginal")
    np.testing.assert_array_equal(
        np.dstack([fitted.sets(NEW, e) for e in (0.05, 0.1, 0.3)]), mapie_sets("lac")
    )


def test_aps_of_mapie_has_our_threshold_and_adds_the_label_that_crosses_it():
    fitted = jaxcore.conformalize(LOGITS, LABELS, "aps", "marginal", randomized=False)
    # MAPIE always draws u for its calibration scores, so give it ours.
    peer = SplitConformalClassifier(Probabilities().fit(P, LABELS), 0.9, "aps", prefit=True).conformalize(
        P, LABELS
    )
    peer._mapie_classifier.conformity_scores_ = np.float64(fitted.scores(LOGITS))[
        np.arange(1000), LABELS, None
    ]
    ours = np.asarray(fitted.sets(NEW, 0.1, never_empty=True))
    np.testing.assert_array_equal(peer.predict_set(NEW_P, {"include_last_label": False})[1][..., 0], ours)
    np.testing.assert_array_equal(
        peer.predict_set(NEW_P)[1].sum(axis=(1, 2)), fitted.sets(NEW, 0.1).sum(axis=1) + 1
    )


def test_top_label_ece_of_mapie():
    right, confidence = (P.argmax(axis=1) == LABELS).astype(int), P.max(axis=1)
    # MAPIE counts the edges, not the bins.
    theirs = expected_calibration_error(right, confidence, num_bins=16, split_strategy="uniform")
    assert calibration.reliability(LABELS, LOGITS, 15).ece == pytest.approx(theirs)


@needs_torchcp
@pytest.mark.parametrize("predictor", ["class-conditional", "marginal"])
@pytest.mark.parametrize("score", ["negprob", "margin", "aps", "raps", "saps"])
def test_scores_sets_and_audit_of_torchcp(score, predictor, monkeypatch):
    import torch

    make, metric = torchcp("score"), torchcp("utils").Metrics()

    def theirs(randomized):
        return {
            "negprob": make.LAC(),
            "margin": make.Margin(),
            "aps": make.APS(randomized=randomized),
            "raps": make.RAPS(randomized=randomized, penalty=0.01, kreg=5),
            "saps": make.SAPS(randomized=randomized, weight=0.2),
        }[score]

    logits, new, truth = torch.tensor(LOGITS).double(), torch.tensor(NEW).double(), torch.tensor(TRUTH)
    u = np.random.default_rng(0).random(300)
    monkeypatch.setattr(torch, "rand", lambda shape, device: torch.tensor(1 - u)[:, None])
    ours = jaxcore.conformalize(LOGITS, LABELS, score).scores(NEW, u=u) + (score == "negprob")
    np.testing.assert_allclose(ours, theirs(True)(new), atol=1e-6)

    peer = getattr(
        torchcp("predictor"), "SplitPredictor" if predictor == "marginal" else "ClassConditionalPredictor"
    )(theirs(False))
    peer.calculate_threshold(logits, torch.tensor(LABELS), 0.125)
    if score == "saps":
        # Unrandomized, TorchCP scores a first-ranked true label 0 in calibration, but p_max in testing.
        monkeypatch.setattr(
            type(peer.score_function),
            "_calculate_single_label",
            lambda self, p, y: self._calculate_all_label(p)[range(len(y)), y],
        )
        peer.calculate_threshold(logits, torch.tensor(LABELS), 0.125)
    sets, fitted = (
        peer.predict_with_logits(new),
        jaxcore.conformalize(LOGITS, LABELS, score, predictor, randomized=False),
    )
    np.testing.assert_array_equal(fitted.sets(NEW, 0.125), sets)
    audit = fitted.audit(NEW, TRUTH, 0.125)
    expected = metric("CovGap")(sets, truth, 0.125, 12), metric("SSCV")(sets, truth, 0.125)
    assert (audit.covgap[0], audit.sscv[0]) == pytest.approx(expected, abs=1e-5)
    assert calibration.nll(truth, new.requires_grad_()) == calibration.nll(TRUTH, np.float64(NEW))


@needs_torchcp
def test_clustered_sizes_and_thresholds_of_torchcp(monkeypatch):
    import torch

    logits, labels = seeded(3000, 60, balanced=True)
    fitted = jaxcore.conformalize(logits, labels, "negprob", "clustered")
    peer = torchcp("predictor").ClusteredPredictor(torchcp("score").LAC())
    # Give it our part, by way of the uniforms that it draws one from.
    part = clustering_part(labels, 60, np.random.default_rng([0, 0]))
    monkeypatch.setattr(torch, "rand", lambda size, device: torch.tensor(~part).float())
    _, scores, rest = peer.preprocess_scores(torch.tensor(logits), torch.tensor(labels), 0.125)
    clusters = torch.tensor(np.array(fitted.groups.of_class))
    assert peer.num_clusters == len(clusters.unique()) == 11
    # k-means may stop at another optimum, so the thresholds are compared on our clusters.
    theirs = peer._ClusteredPredictor__compute_cluster_specific_qhats(clusters, scores, rest, 0.125)
    np.testing.assert_allclose(fitted.thresholds(0.125) + 1, theirs, atol=1e-6)
