"""What each promise says of itself, against the sets that its predictor gives."""

import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import CLASS_CONDITIONAL, PREDICTORS, Target
from tests.support import seeded, small_groups

pytestmark = small_groups
K = 5
EPSILONS = [0.01, 0.05, 0.1, 0.2, 0.25, 0.4, 0.7, 0.99]
# Row y is as strange for label y as a row can be: a label that stays here is in every set.
STRANGEST = np.float32(-1e4) * np.eye(K, dtype=np.float32) - 1
SETTINGS = {"plain": {}, "delta": {"delta": 0.2}, "own epsilon": {"class_epsilon": {1: 0.03, 3: 0.5}}}
SETTINGS["both"] = SETTINGS["delta"] | SETTINGS["own epsilon"]
CASES = [
    *(("class-conditional", name) for name in SETTINGS),
    *((predictor, name) for predictor in ("marginal", "clustered") for name in ("plain", "delta")),
    ("macro", "plain"),
]


def calibrated(counts, predictor="class-conditional", **settings):
    labels = np.repeat(np.arange(K), counts)
    return jaxcore.conformalize(seeded(len(labels), K)[0], labels, "ratio", predictor, **settings)


def in_every_set(fitted, epsilon):
    """The labels that no row can lose, in some group that calibration saw."""
    kept = [np.diag(fitted.sets(STRANGEST, epsilon, groups=group)) for group in fitted.strata or [None]]
    return tuple(np.flatnonzero(np.any(kept, axis=0)).tolist())


@pytest.mark.parametrize("columns", ["", "groups", "units", "groups units"])
@pytest.mark.parametrize(("predictor", "settings"), CASES)
def test_the_shortfall_is_the_labels_in_every_set(predictor, settings, columns):
    rng = np.random.default_rng(0)
    answers = set()
    for counts in ([0, 2, 3, 4, 9], [1, 1, 1, 1, 1], [3, 8, 9, 19, 40], [160, 170, 180, 190, 4]):
        given = {"groups": rng.choice(["a", "b"], sum(counts)), "units": rng.integers(150, size=sum(counts))}
        fitted = calibrated(counts, predictor, **SETTINGS[settings], **{x: given[x] for x in columns.split()})
        for epsilon in EPSILONS:
            shortfall = fitted.shortfall(epsilon)
            labels = shortfall.labels if shortfall else ()
            assert labels == in_every_set(fitted, epsilon), (counts, epsilon)
            answers.add(labels)
            if shortfall:
                assert shortfall.noun == ("unit" if "units" in columns else "example")
                assert shortfall.within == ("groups" if "groups" in columns else "")
                assert shortfall.names == tuple(f"class {y}" for y in labels if fitted.method.promise.group)
    assert len(answers) > 1


@pytest.mark.parametrize(
    ("settings", "needed"),
    [({}, 9), ({"delta": 0.05}, 29), ({"class_epsilon": {2: 0.02}}, 49), ({"smoothed": True}, 9)],
)
def test_the_warning_gives_the_size_that_is_just_enough(settings, needed):
    short, enough = (calibrated([60, 60, size, 60, 60], **settings) for size in (needed - 1, needed))
    with pytest.warns(jaxcore.TooFewExamples, match=rf"class 2\b.*\b{needed}\b.*\b{needed - 1}\b"):
        short.sets(STRANGEST)
    assert enough.shortfall(0.1) is None
    assert in_every_set(enough, 0.1) == ()


@pytest.mark.parametrize(("counts", "least"), [([9, 9, 9, 9, 4], 0.05), ([9, 9, 9, 2, 0], 0.3)])
def test_the_macro_shortfall_gives_the_least_epsilon_and_its_cause(counts, least):
    fitted = calibrated(counts, "macro")
    shortfall = fitted.shortfall(least - 1e-4)
    assert f"≥ {least}," in shortfall.need
    assert shortfall.from_absent_classes == (0 in counts)
    assert (in_every_set(fitted, least - 1e-4), in_every_set(fitted, least)) == (tuple(range(K)), ())


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_an_epsilon_of_0_is_no_shortfall_as_no_examples_would_mend_it(predictor):
    fitted = calibrated([40] * K, predictor)
    assert in_every_set(fitted, 0) == tuple(range(K))
    assert fitted.shortfall(0) is None


def test_the_class_counts_foretell_the_shortfall():
    groups = np.arange(100) % 3 > 0
    fitted = calibrated([50, 30, 12, 6, 2], groups=groups, delta=0.3, class_epsilon={0: 0.02})
    lack = CLASS_CONDITIONAL.lack_in(np.asarray(fitted.class_counts), fitted.method.target, 0.2)
    assert lack.labels == in_every_set(fitted, 0.2) == (0, 2, 3, 4)


@pytest.mark.parametrize(("predictor", "settings"), [case for case in CASES if case[1] != "both"])
def test_a_promise_knows_whether_its_sets_are_cut_at_epsilon(predictor, settings):
    fitted = calibrated([150, 90, 40, 20, 10], predictor, **SETTINGS[settings])
    new = seeded(300, K, seed=1)[0]
    target = fitted.method.target
    # These are no p-values of any group, so rounding decides nothing.
    epsilons = [0.0501, 0.2001, 0.4001]
    cuts = np.asarray(fitted.p_values(new))[..., None] > target.by_class(epsilons, K)
    sets = np.dstack([fitted.sets(new, epsilon) for epsilon in epsilons])
    assert np.array_equal(sets, cuts) == fitted.method.promise.cuts_at_epsilon(target)


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_a_promise_objects_to_just_what_it_cannot_keep(predictor):
    promise = PREDICTORS[predictor]
    assert not promise.objection(Target(never_empty=True), smoothed=False)
    assert promise.objection(Target(delta=0.1), smoothed=True)
    assert bool(promise.objection(Target(), smoothed=True)) == (predictor == "macro")
    assert bool(promise.objection(Target(delta=0.1), smoothed=False)) == (predictor == "macro")
    own_epsilon = Target(class_epsilon=[(0, 0.01)])
    assert bool(promise.objection(own_epsilon, smoothed=False)) == (predictor != "class-conditional")


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_only_a_promise_for_each_class_covers_a_hard_one(predictor):
    def drawn(seed):
        rng = np.random.default_rng(seed)
        labels = rng.choice(K, 6000, p=[0.6, 0.2, 0.1, 0.05, 0.05])
        return (rng.normal(size=(6000, K)) + np.diag([4, 4, 4, 2, 0.5])[labels]).round(1), labels

    fitted = jaxcore.conformalize(*drawn(0), "ratio", predictor)
    audit = fitted.audit(*drawn(1), 0.1)
    promise = fitted.method.promise
    figures = {"coverage": audit.coverage[0], "macro_coverage": audit.class_coverage.mean()}
    assert figures[promise.figure] == pytest.approx(0.9, abs=0.03)
    # Five classes are few enough for each to get a cluster of its own, which is luck and no promise.
    assert (audit.class_coverage.min() > 0.84) == promise.each_class or predictor == "clustered"
    whole, one_class = promise.holds_within(np.array([False, True]))
    assert (whole, one_class) == (promise.figure == "coverage", promise.each_class)
