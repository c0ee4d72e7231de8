"""The macro predictor, PAS and top-k: against their definitions, and by simulation."""

from fractions import Fraction

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.conformal import Cases
from jaxcore.conformal.macro import macro_cutoffs
from jaxcore.errors import InputError
from tests.support import cifar, needs_shared, seeded, simulation, slow, small_groups
from tests.support.long_tails import MIX, K, long_tail

pytestmark = small_groups


def macro_threshold(scores, labels, classes, epsilon):
    """The definition, in fractions."""
    weights = [Fraction(1, classes * list(labels).count(y)) for y in labels]
    for score in sorted(scores):
        if sum(w for w, s in zip(weights, scores, strict=True) if s <= score) >= 1 - epsilon + max(weights):
            return score
    return np.inf


def test_the_macro_threshold_is_as_defined():
    rng, finite = np.random.default_rng(0), 0
    for _ in range(150):
        labels, classes = rng.integers(4, size=rng.integers(1, 25)), int(rng.integers(4, 6))
        scores = np.sort(rng.integers(12, size=len(labels)))
        epsilons = [Fraction(step, 12) for step in range(13)]
        for epsilon, cutoff in zip(epsilons, macro_cutoffs([labels], classes, epsilons)[0], strict=True):
            found = scores[-int(cutoff)] if cutoff else np.inf
            assert found == macro_threshold(scores, labels, classes, epsilon)
            finite += found < np.inf
    assert finite > 500


@pytest.mark.parametrize("score", ["pas", "topk"])
def test_sets_follow_the_definitions(score):
    (logits, labels), new = seeded(150, K), seeded(64, K, seed=1)[0]

    def defined(z):
        ranks = (z[:, None, :] > z[:, :, None]).sum(axis=2) + 1
        return -softmax(np.float64(z), axis=1) / MIX if score == "pas" else ranks

    counts = {"class_counts": 1000 * MIX} if score == "pas" else {}
    fitted = jaxcore.conformalize(logits, labels, score, "macro", randomized=False, **counts)
    threshold = macro_threshold(defined(logits)[np.arange(150), labels], labels, K, Fraction(1, 5))
    np.testing.assert_allclose(fitted.scores(new), defined(new), 1e-5)
    np.testing.assert_allclose(fitted.scoring.defined(new, np.ones(64, np.float32)), defined(new), 1e-5)
    np.testing.assert_allclose(fitted.thresholds(0.2), threshold, 1e-5)
    np.testing.assert_array_equal(fitted.sets(new, 0.2), defined(new) <= threshold)
    traced = jax.jit(lambda fitted, z, epsilon: fitted.sets(z, epsilon))(fitted, new, 0.2)
    np.testing.assert_array_equal(traced, defined(new) <= threshold)


def test_pas_does_not_saturate_within_a_class():
    """So the class-conditional predictor, which it cannot help, loses nothing by it."""
    (logits, labels), new = seeded(400, 4, scale=15), seeded(64, 4, seed=1, scale=15)[0]
    pas = jaxcore.conformalize(logits, labels, "pas", class_counts=[50, 9, 3, 1])
    np.testing.assert_array_equal(pas.numerators(new), jaxcore.conformalize(logits, labels).numerators(new))


@simulation
@pytest.mark.parametrize(
    "counts", [[60, 30, 9, 4, 2, 1, 1, 1], [60, 30, 9, 4, 2, 2, 2, 0]], ids=["singles", "absent"]
)
def test_the_macro_promise_holds_with_ties_and_tiny_classes(counts):
    """Rarer classes score higher. Weights alone, without the largest one added, fall short."""
    rng, labels, shift = np.random.default_rng(0), np.repeat(range(8), counts), np.arange(8) ** 2
    weights, found = 1 / np.take(counts, labels) / np.count_nonzero(counts), []
    for _ in range(1500):
        scores = rng.integers(40, size=len(labels)) + shift[labels]
        order = np.argsort(scores)
        cutoff = int(macro_cutoffs([labels[order]], 8, [0.3])[0, 0])
        naive = scores[order][np.searchsorted(weights[order].cumsum(), 0.7)]
        thresholds = np.array([scores[order][-cutoff], naive, np.quantile(scores, 0.7)])
        found.append(((thresholds[:, None] - shift + 1) / 40).clip(0, 1).mean(axis=1))
    macro, weighted, marginal = np.mean(found, axis=0)
    assert 0.7 <= macro < 0.87
    assert marginal < weighted < (0.7 if 0 in counts else macro)


def band_misses(calibration, test, hardness, levels, shift=0.0, draws=400):
    """How often the mean error lies above and below its band, and above the marginal predictor's."""
    rng, classes, outside = np.random.default_rng(0), len(calibration), []
    labels, tested = (np.repeat(np.arange(classes), one) for one in (calibration, test))
    fitted = jaxcore.conformalize(np.zeros((len(labels), classes), np.float32) - 1, labels, "ratio", "macro")
    law, cases = fitted.law([0.1]), Cases(tested)
    plain = law.plain.chance(cases, np.full((classes, 1), 0.1)).high[0]
    for _ in range(draws):
        scores, new = (np.round(levels * rng.normal(hardness[one])) for one in (labels, tested))
        runs = [labels[np.argsort(scores, kind="stable")]]
        cutoffs = macro_cutoffs(runs, classes, [0.1])
        own = type(law)(law.plain, np.repeat(cutoffs, classes, axis=0), runs, law.epsilons)
        missed = new + shift * levels > np.sort(scores)[-int(cutoffs[0, 0])]
        error = np.mean([missed[tested == y].mean() for y in np.unique(tested)])
        low, high = own.band(cases)[:, 0, 0]
        outside.append([error > high, error < low, error > plain])
    return np.mean(outside, axis=0)


TAIL = np.rint(200 * 100.0 ** -np.linspace(0, 1, 40)).astype(int)


RARE_ARE_HARD = np.linspace(0, 1, 40) ** 4 * 3


@slow
@simulation
@pytest.mark.parametrize(
    ("calibration", "test", "hardness", "levels"),
    [
        (np.full(40, 40), np.full(40, 10), np.zeros(40), 1000),
        (TAIL, TAIL // 4 + 1, RARE_ARE_HARD, 1000),
        (np.append(TAIL[:-3], [1, 1, 0]), TAIL // 4 + 1, RARE_ARE_HARD, 8),
        (TAIL, TAIL // 4, RARE_ARE_HARD[::-1], 1000),
    ],
    ids=["balanced", "rare are hard", "ties, singles and absent", "the untested are easy"],
)
def test_a_valid_predictor_stays_in_the_macro_band(calibration, test, hardness, levels):
    above, below, _ = band_misses(calibration, test, hardness, levels)
    assert max(above, below) <= 0.035


@simulation
def test_the_macro_band_is_needed_and_can_say_no():
    sizes = TAIL * 4, TAIL + 1
    above, _, above_marginal = band_misses(*sizes, RARE_ARE_HARD, 1000)
    assert above <= 0.035 < 0.08 < above_marginal
    assert band_misses(*sizes, RARE_ARE_HARD, 1000, shift=0.8, draws=100)[0] > 0.8


@pytest.mark.parametrize("option", [{"delta": 0.05}, {"smoothed": True}, {"class_epsilon": {0: 0.01}}])
def test_what_has_no_macro_guarantee_is_refused(option):
    for call in (jaxcore.conformalize, jaxcore.evaluate):
        with pytest.raises(InputError, match="macro"):
            call(*long_tail(300), predictor="macro", **option)


@slow
@needs_shared
@simulation
@pytest.mark.parametrize(
    ("score", "predictor", "expected"),
    [
        ("negprob", "marginal", (0.900, 0.846, 0.784, 1.50)),
        ("negprob", "class-conditional", (0.919, 0.946, 0.991, 36.0)),
        ("negprob", "macro", (0.955, 0.917, 0.866, 3.80)),
        ("pas", "marginal", (0.900, 0.897, 0.900, 1.79)),
        ("pas", "macro", (0.919, 0.917, 0.921, 2.23)),
    ],
)
def test_a_long_tailed_cifar_gives_the_reference_figures(score, predictor, expected):
    (logits, labels), mix, rng = cifar(), 50.0 ** -np.linspace(0, 1, 100), np.random.default_rng(0)
    logits, mix, found = logits + np.log(mix).astype(np.float32), mix / mix.sum(), []
    counts = {"class_counts": mix} if score == "pas" else {}
    scores = None
    for _ in range(200):
        rows = rng.choice(10_000, 3000, p=mix[labels] / 100)
        fitted = jaxcore.conformalize(logits[rows], labels[rows], score, predictor, **counts)
        scores = np.asarray(fitted.scores(logits)) if scores is None else scores
        sets = scores <= np.asarray(fitted.thresholds())
        held, size = (
            np.bincount(labels, one) / 100 for one in (sets[range(10_000), labels], sets.sum(axis=1))
        )
        found.append([held @ mix, held.mean(), held[-33:].mean(), size @ mix])
    assert np.mean(found, axis=0)[:3] == pytest.approx(expected[:3], abs=0.01)
    assert np.mean(found, axis=0)[3] == pytest.approx(expected[3], rel=0.05)
