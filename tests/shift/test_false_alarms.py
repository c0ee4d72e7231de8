"""Sound data as people split, log and record it raises no alarm, and a shift in such data still does."""

import numpy as np
import pytest

import jaxcore
from benchmarks.false_alarms import LOGS, balanced, bursts, confident, made_up, split
from jaxcore import shift
from jaxcore.analysis.shift.stream import seeded_stream, watched
from jaxcore.shift.martingale import Martingale, bet
from jaxcore.shift.ranks import class_p_values
from tests.support import slow
from tests.support.chance import too_often
from tests.support.streams import scans

TRIALS = 20


def flagged(draw, change=np.asarray, **more):
    """In how many of the trials the monitor is not quiet, and in how many the test finds a difference."""
    alarms = differences = 0
    for seed in range(TRIALS):
        old, new = draw(np.random.default_rng(seed))
        (monitor := shift.Monitor(old, seed=seed)).update(change(new), **more)
        alarms += monitor.status != "quiet"
        differences += shift.exchangeability_test(old, change(new)).differs
    return alarms, differences


def keeps_its_levels(draw):
    alarms, differences = flagged(draw)
    return not too_often(alarms, TRIALS, 0.01) and not too_often(differences, TRIALS, 0.05)


def small_classes():
    """1,000 examples in 430 classes, with tied logits."""
    labels = np.arange(1000) % 430
    return made_up(np.random.default_rng(0), labels, 430, 6).round(1), labels


@pytest.mark.parametrize("draw", [split(*small_classes()), balanced], ids=["split by class", "balanced"])
@slow
def test_even_class_counts_keep_the_level_and_one_bound_alone_does_not(draw):
    assert keeps_its_levels(draw)
    naive = 0
    for seed in range(TRIALS):
        old, new = draw(rng := np.random.default_rng(seed))
        counts = np.bincount(old.argmax(axis=1), minlength=old.shape[1])
        with_itself = class_p_values(counts, new.argmax(axis=1), rng.random(len(new)))[0]
        naive += bet(Martingale(), with_itself)[1].max() >= np.log(200)
    assert naive > TRIALS / 2


@slow
@pytest.mark.filterwarnings("ignore")
def test_the_shift_pages_clean_stream_is_quiet_with_many_small_classes():
    logits, labels = small_classes()
    study = jaxcore.evaluate(logits, labels, score="negprob", predictor="marginal")
    streams = (seeded_stream(study.test, study.test, seed) for seed in range(TRIALS))
    clean = study.test.run.logits
    alarms = [
        watched(study.lead.fitted, stream.joined(clean, clean), seed)["alarm"]
        for seed, stream in enumerate(streams)
    ]
    assert alarms == [None] * TRIALS


@slow
@pytest.mark.parametrize("log", LOGS)
def test_logged_outputs_keep_the_level_and_still_show_a_fall_in_confidence(log):
    assert keeps_its_levels(confident(LOGS[log]))
    old, new = confident(lambda logits: LOGS[log](0.4 * logits))(np.random.default_rng(0))
    (monitor := shift.Monitor(old)).update(new)
    assert monitor.alarm < 100
    assert shift.exchangeability_test(old, new).differs


@pytest.mark.parametrize("log", ["4 decimals", "2 decimals"])
def test_a_predictor_remembers_that_its_own_outputs_were_rounded(tmp_path, log):
    labels = np.arange(3000) % 5
    logits = made_up(np.random.default_rng(0), labels, 5, 4)
    jaxcore.conformalize(LOGS[log](logits[:2000]), labels[:2000], predictor="marginal").save(
        tmp_path / "p.npz"
    )
    monitor = shift.Monitor(jaxcore.Predictor.load(tmp_path / "p.npz"))
    monitor.update(np.random.default_rng(1).permutation(logits[2000:]))
    assert (monitor.status, monitor.rounding) == ("quiet", 10.0 ** -int(log[0]))


@slow
@pytest.mark.parametrize(("frames", "likeness"), [([3], 0.998), ([3], 0.7), (range(1, 11), 0.95)])
def test_bursts_keep_the_level_and_counting_every_frame_does_not(frames, likeness):
    draw = bursts(frames, likeness)
    assert keeps_its_levels(draw)
    assert too_often(flagged(draw, unrelated=True)[0], TRIALS, 0.01)
    assert flagged(draw, lambda logits: 0.5 * logits) == (TRIALS, TRIALS)


@slow
@pytest.mark.parametrize("frames", [10, 20])
def test_a_stream_may_open_with_long_bursts_that_come_one_by_one(frames):
    def alarms(**more):
        for seed in range(TRIALS):
            old, new = bursts([frames], 0.98, 10)(np.random.default_rng(seed))
            monitor = shift.Monitor(old, seed=seed)
            for burst in np.split(new, 10):
                monitor.update(burst, **more)
            yield monitor.alarm is not None

    assert sum(alarms()) <= 2
    assert sum(alarms(unrelated=True)) > TRIALS / 2


def test_a_stream_that_opens_with_one_answer_for_everything_still_raises_the_alarm():
    rng = np.random.default_rng(0)
    monitor = shift.Monitor(made_up(rng, np.arange(1000) % 5, 5, 3))
    for batch in np.eye(5)[0] + rng.normal(0, 0.05, (10, 10, 5)):
        monitor.update(batch)
    assert monitor.alarm <= 80


@pytest.mark.parametrize("factor", [1, 0.1])
@pytest.mark.parametrize("rows", [12, 60, 500])
def test_unrelated_examples_are_not_thinned_or_taken_for_rounded_even_after_a_shift(rows, factor):
    for seed in range(1, 6):
        (monitor := shift.Monitor(scans(500)[0])).update(factor * scans(rows, seed)[0])
        assert (monitor.counted, monitor.rounding) == (rows, 0)


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_a_batch_that_is_sorted_by_class_is_tested_whole(classes):
    rng = np.random.default_rng(0)
    labels = np.arange(1000) * classes // 1000
    old, new = (made_up(rng, labels, classes, 3) for _ in range(2))
    assert shift.exchangeability_test(old, new).new_examples == 1000
