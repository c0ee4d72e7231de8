"""How results print, draw and become data frames."""

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure

import jaxcore
from jaxcore import calibration
from tests.support import seeded
from tests.support.dark_photos import COLOURS, colours, dark_folder

(LOGITS, LABELS), (NEW, TRUTH) = seeded(1500, 4), seeded(1000, 4, seed=1)
NAMES = np.array(["dog", "cat", "eel", "ant"])


def test_a_study_shows_its_verdict_and_draws():
    study = jaxcore.evaluate(
        *seeded(2000, 3), class_names=["<b>", "$x$", "c"], predictor="marginal", score="lac"
    )
    assert study.answer.figures in repr(study)
    assert "<b>," not in (html := study._repr_html_())
    assert study.findings[0].level.capitalize() in html
    ax = Figure().add_subplot()
    assert study.plot(ax) is ax
    x, y = ax.lines[0].get_data()
    assert np.interp(0.1, x, y) == pytest.approx(study.summary["coverage"])


def test_it_shows_the_mistakes_of_its_weakest_classes_and_folds_the_methods(tmp_path):
    study = jaxcore.evaluate(dark_folder(tmp_path / "photos"), model=colours, **COLOURS)
    shown, folded = study._repr_html_().split("<details>")
    wrong = study.run.labels[study.run.guesses != study.run.labels]
    assert shown.count("<img ") == np.minimum(np.bincount(wrong), 6).sum() > 0
    assert all(row["name"] in shown for row in study.summary["hardest_classes"])
    assert ("CovGap" in shown, "CovGap" in folded) == (False, True)


def test_a_report_without_findings_is_short():
    logits, labels = seeded(3000, 3, seed=1, signal=2)
    study = jaxcore.evaluate(logits[:2000], labels[:2000], test=logits[2000:], test_labels=labels[2000:])
    assert study.summary["verdict"]["answer"] == "Yes"
    assert len(study.report().splitlines()) <= 24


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
