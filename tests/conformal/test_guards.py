"""With a guard for every class, both promises hold, and no accepted case has another label in its set."""

import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import jaxcore
from jaxcore.conformal import Cases, Scoring, Sureness, Target, fit_automation
from jaxcore.conformal.guards import fit_guards
from tests.support import (
    ROOT,
    SCORES,
    cifar,
    needs_shared,
    patients,
    seeded,
    simulation,
    slow,
    small_groups,
    sweep,
    tied,
)
from tests.support.rare_findings import lost_by_class, rare_finding
from tests.support.readers import load  # noqa: F401

# ruff: noqa: F811
BY_CLASS = {"predictor": "class-conditional", "max_error": 0.1}


def other_labels(sets, logits):
    """Whether each set holds another label than the top one."""
    return (np.asarray(sets) & (np.arange(logits.shape[1]) != logits.argmax(axis=1)[:, None])).any(axis=1)


def error_among(accepted, logits, labels):
    return np.sum(accepted & (logits.argmax(axis=1) != labels)) / max(accepted.sum(), 1)


def predicted(fitted, logits, *aims, **how):
    """What `predict` accepts, and its sets."""
    answers = jaxcore.predict(fitted, logits, *aims, lazy=True, **how)
    return answers.accepted, answers.sets, answers.about["warnings"]


def guards_of(logits, labels, target):
    """The guards under NegProb, from its definition."""
    is_true = np.arange(logits.shape[1]) == labels[:, None]
    keys = logsumexp(np.where(is_true, -np.inf, logits), axis=1) - (logits * is_true).sum(axis=1)
    return fit_guards(Scoring(), keys, Cases(labels), logits.shape[1], 0, target, 0)


@slow
@simulation
def test_both_promises_hold_with_ties_and_the_class_promise_fails_without_guards():
    new, truth = rare_finding(50_000, 999, share=0.06)
    sure, found = Sureness.of(new), []
    for seed in range(100):
        data = rare_finding(2500, seed, share=0.06)
        guarded, plain = (
            jaxcore.automation(*data, 0.02, epsilon=epsilon).accepts_at(sure, None)
            for epsilon in (0.05, None)
        )
        losses = [lost_by_class(one, new, truth).max() for one in (guarded, plain)]
        found.append([error_among(guarded, new, truth), guarded.mean(), *losses])
    errors, accepted, guarded, plain = np.transpose(found)
    assert np.mean(errors > 0.02) <= 0.05
    assert guarded.mean() <= 0.05 + 2 * guarded.std() / 10 < 0.1 < plain.mean()
    assert accepted.mean() > 0.4


@slow
@simulation
def test_the_limit_holds_where_trusting_the_guards_on_their_own_examples_breaks_it():
    """A threshold from a class's strangest example stops all its errors in calibration, but not later."""

    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        labels = np.arange(rows) % 40
        logits = 50 * np.eye(40, dtype=np.float32)[labels]
        wrong = np.flatnonzero(rng.random(rows) < 0.15)
        logits[wrong, (labels[wrong] + 1) % 40] = 50 + rng.uniform(1, 9, len(wrong)).round(1)
        return logits, labels

    new, truth = draw(20_000, 999)
    sure, found = Sureness.of(new), []
    for seed in range(40):
        logits, labels = draw(40 * 12, seed)
        fitted = guards_of(logits, labels, Target())
        own = Sureness.of(logits)
        ours = fit_automation(own, Cases(labels), 40, (), 0.04, Target(), 0, fitted)
        # The naive rule tests whatever passes the guards, as if those were fixed beforehand.
        (passed,) = own.passes([fitted.guards], None)
        naive = replace(jaxcore.automation(logits[passed], labels[passed], 0.04), set_guards=fitted.guards)
        found.append([error_among(rule.accepts_at(sure, None), new, truth) > 0.04 for rule in (ours, naive)])
    ours, naive = np.mean(found, axis=0)
    assert ours <= 0.05 < 0.5 < naive


@slow
@simulation
def test_both_promises_hold_in_each_hospital_with_patients_and_delta():
    new, truth, _, site = patients(30_000, seed=999, each=1, harder=0.7)
    errors, losses, accepted = [], [], []
    for seed in range(30):
        logits, labels, patient, hospital = patients(4000, seed, each=3, harder=0.7)
        rule = jaxcore.automation(logits, labels, 0.1, 0.1, epsilon=0.05, groups=hospital, units=patient)
        taken = rule.accepts(new, groups=site)
        accepted.append(taken.mean())
        for at in (site == name for name in rule.strata):
            errors.append(error_among(taken[at], new[at], truth[at]))
            losses.extend(lost_by_class(taken[at], new[at], truth[at]))
    assert np.mean(np.greater(errors, 0.1)) <= 0.1
    assert np.mean(np.greater(losses, 0.05)) <= 0.1
    assert np.mean(accepted) > 0.3


@needs_shared
def test_the_guards_cost_little_on_cifar():
    logits, labels = cifar()
    rules = (jaxcore.automation(logits[:8000], labels[:8000], epsilon=one) for one in (None, 0.1))
    plain, guarded = (rule.accepts(logits[8000:]).mean() for rule in rules)
    assert plain - 0.03 < guarded < plain


@pytest.mark.parametrize("aims", sweep({}, {"delta": 0.2}, {"class_epsilon": {1: 0.03}}))
def test_a_case_is_accepted_exactly_where_it_is_sure_and_no_other_label_is_in_its_set(aims):
    (logits, labels, patient, hospital), (new, _, _, site) = patients(1500), patients(300, seed=1)
    how = {"groups": hospital, "units": patient, "epsilon": 0.15, **aims}
    rule = jaxcore.automation(logits, labels, 0.2, **how)
    sure = replace(rule, set_guards=None).accepts(new, groups=site)
    # Rows that are equal but for their order of columns, or a constant, tie within the tolerance.
    sets = replace(jaxcore.conformalize(logits, labels, **how), tolerance=3e-5).sets(new, groups=site)
    np.testing.assert_array_equal(rule.accepts(new, groups=site), sure & ~other_labels(sets, new))
    assert 0 < rule.accepts(new, groups=site).sum() < sure.sum()


def saturated(rows, seed):
    logits, labels = seeded(rows, 4, seed, signal=3)
    return 30 * logits.round(), labels


DATA = {
    "rounded": lambda rows, seed: (seeded(rows, 4, seed, 3)[0].round(1), seeded(rows, 4, seed, 3)[1]),
    "saturated": saturated,
    "tree": lambda rows, seed: tied(rows, 30, seed),
}
METHODS = [
    {"score": "negprob"},
    {"score": "negprob", "temperature": "fit"},
    {"score": "negprob", "smoothed": True, "never_empty": True},
    {"score": "aps", "randomized": False},
    {"score": "raps", "raps_lambda": "fit"},
    *({"score": score} for score in ("ratio", "margin", "aps", "raps", "saps", "pas", "topk")),
]


@pytest.mark.parametrize("how", sweep(*METHODS), ids=lambda how: "-".join(map(str, how.values())))
def test_predict_the_audit_and_both_readers_agree_and_never_accept_against_a_set(how, load, tmp_path):
    accepted_in_all = 0
    for name, draw in DATA.items():
        (logits, labels), (new, truth) = draw(3000, 0), draw(600, 1)
        tests = {"test": new, "test_labels": truth, "epsilon": 0.2, "max_error": 0.3}
        study = jaxcore.evaluate(logits, labels, predictor="class-conditional", **tests, **how)
        study.predictor().save(tmp_path / f"{name}.npz")
        loaded = jaxcore.Predictor.load(tmp_path / f"{name}.npz")
        assert loaded.automation == study.automation
        accepted, sets, _ = predicted(loaded, new)
        rule = load(loaded.export(tmp_path / name)[0])
        for same in (study.automation.accepts(new), rule.accepts(new)):
            np.testing.assert_array_equal(same, accepted)
        assert study.summary["automation"]["accepted"] == pytest.approx(accepted.mean(), abs=0.01)
        lowest = {"u": np.zeros(len(new)), "tau": np.ones(len(new))}
        for any_sets in (sets, study.predictor().sets(new), rule.sets(new), rule.sets(new, **lowest)):
            assert not other_labels(any_sets, new)[accepted].any()
        accepted_in_all += accepted.sum()
    assert accepted_in_all > 0
    assert {one["score"] for one in METHODS} >= set(SCORES)


@slow
def test_a_score_of_ones_own_guards_too_and_is_found_again_on_loading(tmp_path):
    def wobbly(logits, u):
        return -jax.nn.log_softmax(logits) - jnp.sin(jnp.pi * u)[:, None]

    (logits, labels), new = seeded(3000, 4), seeded(1000, 4, 1)[0]
    jaxcore.evaluate(logits, labels, score=wobbly, **BY_CLASS).predictor().save(tmp_path / "p.npz")
    accepted, sets, _ = predicted(jaxcore.Predictor.load(tmp_path / "p.npz", wobbly), new)
    assert accepted.any()
    assert not other_labels(sets, new)[accepted].any()


@pytest.mark.parametrize("aims", [{"epsilon": 0.02}, {"delta": 0.05}, {"never_empty": True}], ids=str)
def test_larger_sets_than_the_rule_was_made_for_send_all_for_review(aims, load, tmp_path):
    fitted, new = (
        jaxcore.evaluate(*seeded(3000, 4), score="lac", **BY_CLASS).predictor(),
        seeded(200, 4, 1)[0],
    )
    usual, _, warnings = predicted(fitted, new)
    assert (usual.any(), warnings) == (True, [])
    np.testing.assert_array_equal(predicted(fitted, new, 0.3)[0], usual)
    accepted, _, (warning,) = predicted(fitted, new, **aims)
    assert (accepted.any(), "review" in warning) == (False, True)
    assert not load(fitted.aimed(**aims).export(tmp_path / "rule")[0]).accepts(new).any()


def test_a_class_too_small_gets_no_guard_unless_it_has_its_own_epsilon():
    logits, labels = seeded(3000, 4, signal=4)
    rows = (labels != 3) | (np.cumsum(labels == 3) <= 8)
    with pytest.warns(jaxcore.TooFewExamples, match="guard class 3"):
        rule = jaxcore.automation(logits[rows], labels[rows], epsilon=0.1)
    assert set(logits[rule.accepts(logits)].argmax(axis=1)) == {0, 1, 2, 3}
    strict = jaxcore.automation(logits[rows], labels[rows], 0.9, epsilon=0.1, class_epsilon={3: 0.1})
    assert set(logits[strict.accepts(logits)].argmax(axis=1)) <= {3}
    assert not jaxcore.automation(logits, labels, epsilon=0).accepts(logits).any()


def test_a_group_where_nothing_is_accepted_leaves_no_class_unguarded():
    logits, labels = seeded(3000, 4, signal=4)
    groups = np.where(np.arange(3000) < 12, "tiny", "large")
    rule = jaxcore.automation(logits, labels, epsilon=0.1, groups=groups)
    assert (rule.threshold["tiny"], rule.set_guards.too_small) == (1, [])


def test_a_model_whose_outputs_all_tie_is_still_automated():
    labels = np.arange(2000) % 2
    logits = 9 * np.eye(2)[np.where(np.arange(2000) < 20, 1 - labels, labels)]
    assert jaxcore.automation(logits, labels, epsilon=0.1).accepts(logits).all()


@pytest.mark.parametrize("guarded", ["none", "one class", "every class"])
def test_an_example_of_no_known_class_is_an_error_and_guards_nothing(guarded):
    logits, labels = seeded(4000, 3, signal=5)
    target = Target(class_epsilon=((2, 0.1),) if guarded == "one class" else ())
    unknown = np.arange(4000) % 5 == 0
    sure = Sureness.of(logits, dict(target.class_epsilon))

    def fitted(labels, limit):
        guards = guards_of(logits, labels, target) if guarded == "every class" else None
        return fit_automation(sure, Cases(labels), 3, (), limit, target, 0, guards)

    some_unknown = np.where(unknown, -1, labels)
    assert fitted(labels, 0.1).accepts_at(sure, None).mean() > 0.8
    assert not fitted(some_unknown, 0.1).accepts_at(sure, None).any()
    lenient = fitted(some_unknown, 0.3)
    assert lenient.accepts_at(sure, None).mean() > 0.8
    if guarded == "one class":
        assert lenient.guards[0].sizes[0] == pytest.approx(np.sum(some_unknown == 2) / 2, abs=1)
    if guarded == "every class":
        assert lenient.set_guards == guards_of(logits[~unknown], labels[~unknown], target).guards


@small_groups
def test_the_predictor_of_format_4_and_its_rule_of_version_3(load):
    fitted = jaxcore.Predictor.load(ROOT / "tests/format-4/predictor.npz")
    expected = json.loads((ROOT / "tests/format-4/expected.json").read_text())
    logits, groups = expected["logits"], expected["groups"]
    rule = load(ROOT / "tests/rule-3/rule.json")
    for reader in (fitted, rule):
        assert np.asarray(reader.sets(logits, groups=groups)).tolist() == expected["sets"]
    for reader in (fitted.automation, rule):
        assert np.asarray(reader.accepts(logits, groups=groups)).tolist() == expected["accepted"]
