"""The Validity and Calibration pages show Python's figures."""

import csv
import itertools
import json

import numpy as np
import pytest
from scipy.stats import binomtest

import jaxcore
from jaxcore import calibration
from jaxcore.conformal import Cases, audit_cases, model_outcomes
from tests.browser.reading import cells, go, members, number, settle
from tests.support import PREDICTORS, SCORES, slow, small_groups

pytestmark = small_groups


@pytest.mark.parametrize("epsilon", [0.1, 0.37])
def test_the_table_of_methods_and_its_downloads(epsilon, varied, visit):
    page, (logits, labels) = (
        visit(varied.site / "validity.html", f"epsilon={epsilon}&methods=true"),
        varied.test,
    )
    with (varied.site / page.get_attribute("[download='validity.csv']", "href")).open(
        encoding="utf-8"
    ) as file:
        as_csv = list(csv.DictReader(file))
    as_json = json.loads(
        (varied.site / page.get_attribute("[download='validity.json']", "href")).read_text()
    )["methods"]
    for score, predictor in itertools.product(SCORES, PREDICTORS):
        fitted = varied.fitted(score, predictor)
        audit, chance = (
            fitted.audit(logits, labels, epsilon, names=varied.test_names),
            fitted.chance(labels, epsilon),
        )
        coverage, size, _, band, *rest = cells(page, f"[data-method='{score}.{predictor}']")
        assert band == f"{1 - chance.high[0]:.1%} to {1 - chance.low[0]:.1%}"
        expected = [
            audit.coverage,
            audit.mean_size,
            audit.empty,
            audit.singletons,
            audit.covgap,
            chance.covgap,
            audit.sscv,
        ]
        gaps = np.abs([number(text) for text in (coverage, size, *rest)] - np.ravel(expected))
        assert (gaps <= np.array([0.001, 0.01, 0.001, 0.001, 0.1, 0.1, 0.001]) * 0.501).all()
        for rows in (as_csv, as_json):
            (row,) = (
                r
                for r in rows
                if (r["score"], r["predictor"], float(r["epsilon"])) == (score, predictor, epsilon)
            )
            assert [float(row[name]) for name in ("coverage", "mean_size", "sscv")] == [
                audit.coverage,
                audit.mean_size,
                audit.sscv,
            ]
    fitted_temperature = calibration.fit_temperature(*varied.calibration[::-1]).temperature
    for name, temperature in (("model", 1), ("scaled", fitted_temperature)):
        audit = audit_cases(
            model_outcomes(logits, labels, epsilon, temperature),
            Cases(labels),
            [epsilon],
            np.full((24, 1), epsilon),
        )
        assert number(cells(page, f"[data-method={name}]")[1]) == pytest.approx(
            audit.mean_size[0], abs=0.00501
        )


def test_the_error_curve(varied, visit):
    page = visit(varied.site / "validity.html", "score=margin&predictor=marginal")
    page.check("#whole-range")
    heights = [
        float(point.split(",")[1])
        for point in settle(page).get_attribute("#error-chart svg > .series.conformal", "d").split("L")
    ]
    errors = varied.fitted("margin", "marginal").audit(*varied.test).error
    np.testing.assert_allclose(
        (np.array(heights) - heights[0]) / (heights[-1] - heights[0]), errors, atol=1e-4
    )


def test_classes_sort_search_and_have_intervals(varied, visit):
    page = visit(varied.site / "validity.html", "epsilon=0.3")
    audit = varied.fitted("negprob", "class-conditional").audit(*varied.test, 0.3)
    page.click("#more-classes")
    page.click("[data-sort=coverage] button")
    order = settle(page).eval_on_selector_all(
        "#classes tbody tr", "rows => rows.map((row) => +row.dataset.label)"
    )
    assert len(order) == 24
    assert (np.diff((audit.class_covered[:, 0] / audit.class_tested)[order]) >= 0).all()
    page.fill("#class-search", "KIND 12")
    covered, tested = int(audit.class_covered[12, 0]), int(audit.class_tested[12])
    interval, n = binomtest(covered, tested).proportion_ci(), (varied.calibration[1] == 12).sum()
    expected = [
        f"{covered / tested:.1%}",
        f"{covered} / {tested}",
        f"{interval.low:.0%} to {interval.high:.0%}",
        f"{n}",
        f"1/{n + 1}",
    ]
    assert np.delete(cells(settle(page), "#classes tbody tr"), [1, 4, 5, 6]).tolist() == expected


@slow
def test_resplits_are_drawn_one_at_a_time_and_centre_on_theory(long_tailed, visit):
    page = visit(long_tailed / "validity.html", "epsilon=0.2")
    mean, theory = (number(part.rstrip(".")) for part in page.inner_text("#resplit-story").split(";"))
    assert theory == 0.8
    assert mean == pytest.approx(theory, abs=0.008)
    page.click("#draw-none")
    assert settle(page).locator("#resplit-chart svg > .bar").count() == 0
    page.click("#draw-one")
    assert settle(page).locator("#resplit-chart svg > .bar").count() == 1
    assert page.inner_text("#resplit-story").startswith("Draw 1 covers")


def test_the_gallery_filters_and_opens_explore(varied, visit):
    page, (logits, labels) = visit(varied.site / "validity.html"), varied.test
    sets, own = (
        np.asarray(varied.fitted("negprob", "marginal").sets(logits, 0.4)),
        jaxcore.model_sets(logits, 0.4),
    )
    missed, own_missed = (~chosen[np.arange(150), labels] for chosen in (sets, own))

    def shown(**state):
        go(page, epsilon=0.4, predictor="marginal", **state)
        return page.eval_on_selector_all(
            "#gallery li", "tiles => tiles.map((tile) => tile.dataset.image - 1)"
        )

    for show, rows in {
        "missed": missed | own_missed,
        "conformal": missed,
        "model": own_missed,
        "empty": ~sets.any(axis=1),
    }.items():
        assert shown(show=show) == np.flatnonzero(rows)[:24].tolist() != []
    assert shown(**{"class": 3}) == np.flatnonzero(labels == 3).tolist()
    largest = shown(show="largest")
    assert largest == np.argsort(-sets.sum(axis=1), kind="stable")[:24].tolist()
    page.click("#gallery a")
    page.wait_for_url("**/index.html#*")
    assert sorted(members(settle(page), "conformal")) == np.flatnonzero(sets[largest[0]]).tolist()


@pytest.mark.parametrize("reading", ["top-label", "all-class"])
def test_the_temperature_slider(reading, varied, visit):
    page, (logits, labels) = visit(varied.site / "calibration.html"), varied.test
    page.select_option("#reading", reading)
    settle(page).focus("#temperature")
    page.keyboard.press("End")
    best = calibration.fit_temperature(*varied.calibration[::-1]).temperature
    for name, temperature in {
        "before": 1,
        "after": best,
        "live": number(settle(page).inner_text("#temperature-value")),
    }.items():
        found = calibration.reliability(labels, logits, reading=reading, temperature=temperature)
        expected = found.ece, found.mce, calibration.nll(labels, logits, temperature=temperature)
        assert [number(page.inner_text(f"#{name}-{key}")) for key in ("ece", "mce", "nll")] == pytest.approx(
            expected, rel=0.005
        )
        assert page.locator(f"#{name}-diagram .dot").count() == np.count_nonzero(found.counts)
        assert ", ".join(f"{count:,}" for count in found.counts) in page.get_attribute(
            f"#{name}-counts svg", "aria-label"
        )
    links = page.eval_on_selector_all(
        ".downloads a", "links => links.map((link) => link.getAttribute('href'))"
    )
    assert [(varied.site / link).read_bytes()[1:4] for link in links] == [b"PNG"] * 5
