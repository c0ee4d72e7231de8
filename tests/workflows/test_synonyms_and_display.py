"""What people who come from other libraries will type."""

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure

import jaxcore
from jaxcore import calibration
from tests.support import seeded

(LOGITS, LABELS), (NEW, TRUTH) = seeded(1500, 4), seeded(1000, 4, seed=1)
NAMES = np.array(["dog", "cat", "eel", "ant"])


def test_lac_and_alpha():
    expected = jaxcore.conformalize(LOGITS, LABELS).sets(NEW, 0.3)
    fitted = jaxcore.conformalize(LOGITS, LABELS, "LAC")
    np.testing.assert_array_equal(fitted.sets(NEW, alpha=0.3), expected)
    np.testing.assert_array_equal(jaxcore.conformalize(LOGITS, LABELS, alpha=0.3).sets(NEW), expected)
    np.testing.assert_array_equal(jaxcore.model_sets(NEW, alpha=0.3), jaxcore.model_sets(NEW, 0.3))
    study = jaxcore.evaluate(LOGITS, LABELS, test_logits=NEW, test_labels=TRUTH, score="lac", alpha=0.3)
    assert (
        study.table()[0]["mean_size"]
        == fitted.audit(NEW, TRUTH, alpha=0.3).mean_size
        == int(expected.sum()) / 1000
    )
    with pytest.raises(ValueError, match="give one of them"):
        fitted.sets(NEW, 0.1, alpha=0.2)


def test_a_fitted_temperature_spends_the_same_part_as_the_commands():
    fitted = jaxcore.conformalize(LOGITS, LABELS, "aps", temperature="fit")
    study = jaxcore.evaluate(
        LOGITS, LABELS, test_logits=NEW, test_labels=TRUTH, score="aps", temperature="fit"
    )
    assert fitted.group_sizes.sum() == 1200
    assert fitted.scoring.temperature == study.predictor().scoring.temperature != 1
    np.testing.assert_array_equal(fitted.groups.keys.main, study.predictor().groups.keys.main)


@pytest.mark.parametrize("wrap", [np.asarray, list, pandas.Series, pandas.Categorical])
def test_text_labels_and_sets_of_names(wrap):
    fitted = jaxcore.conformalize(LOGITS, wrap(NAMES[LABELS]), class_names=wrap(NAMES))
    plain = jaxcore.conformalize(LOGITS, LABELS)
    assert fitted.sets(NEW, as_names=True) == [NAMES[row].tolist() for row in np.asarray(plain.sets(NEW))]
    assert fitted.audit(NEW, wrap(NAMES[TRUTH]), 0.1).coverage == plain.audit(NEW, TRUTH, 0.1).coverage
    with pytest.raises(ValueError, match="row 1 is 'cow'"):
        fitted.audit(NEW[:2], wrap(["cat", "cow"]))


def test_results_print_briefly_and_become_data_frames():
    fitted = jaxcore.conformalize(LOGITS, LABELS, "aps", "marginal")
    assert (
        repr(fitted)
        == "Predictor(APS, marginal, ε = 0.1: 4 classes, in groups of 1,500 calibration examples)"
    )
    audit, study = fitted.audit(NEW, TRUTH), jaxcore.evaluate(LOGITS, LABELS, score="lac")
    for result, rows in [
        (audit, 101),
        (fitted.chance(TRUTH), 101),
        (study, 5),
        (calibration.reliability(TRUTH, NEW), 15),
    ]:
        assert len(result.to_pandas()) == rows
        assert len(repr(result).splitlines()) <= 27
    np.testing.assert_array_equal(audit.to_pandas()["coverage"], audit.coverage)


def test_class_verdicts_are_a_function():
    logits, labels = seeded(6000, 4, signal=4)
    logits[labels == 3, 3] -= 3
    study = jaxcore.evaluate(logits, NAMES[labels], class_names=NAMES, score="lac", predictor="marginal")
    assert pandas.DataFrame(study.class_table()).query("verdict == 'too low'")["name"].tolist() == ["ant"]


def test_plots_take_axes_and_need_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, third = Figure().subplots(1, 3)
    found = calibration.reliability(LABELS, LOGITS, 10)
    assert calibration.draw_reliability_plot(found.edges, found.accuracy, ax=first) is first
    assert [bar.get_height() for bar in first.patches[:10]] == found.accuracy.tolist()
    calibration.analyze(LABELS, LOGITS, 10, ax=second)
    temperature, _ = calibration.find_optimal_temperature(LABELS, LOGITS, ax=third)
    assert (len(second.patches), third.lines[0].get_ydata()[-1]) == (20, temperature[0])
    assert not list(tmp_path.iterdir())
