"""A manager can decide from the Summary, and follow each finding to its evidence."""

import re

import numpy as np
import pytest

from tests.browser.reading import cells, go, in_view, settle
from tests.support import patients, quick_site, seeded, slow

ONE = {"score": "lac", "predictor": "marginal", "resplits": 5}
CLASSES = ["normal", "benign", "malignant"]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Three hospitals, of which West is hard, with a costly class and automation."""
    logits, labels, patient, hospital = patients(1500, harder=2.5)
    return quick_site(
        logits,
        labels,
        tmp_path_factory.mktemp("scans") / "site",
        class_names=CLASSES,
        meta={"patient": patient, "hospital": hospital},
        unit="patient",
        by="hospital",
        class_epsilon={"malignant": 0.02},
        max_error=0.05,
        score="lac",
    )


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Long names, a dead class, a weak slice, weak subgroups and failed limits: the fullest sheet."""
    logits, labels = seeded(4000, 12, signal=3.5)
    rng = np.random.default_rng(0)
    meta = {
        "lamp": rng.choice(list("uvwx"), 4000),
        "ward": rng.choice([f"ward number {n}" for n in range(9)], 4000),
    }
    harder = (
        4 * (labels == 5)
        + 2 * (meta["lamp"] == "x")
        + 2 * np.isin(meta["ward"], ["ward number 1", "ward number 2"])
    )
    return quick_site(
        logits - harder[:, None] * np.eye(12)[labels],
        labels,
        tmp_path_factory.mktemp("troubled") / "site",
        class_names=[f"a rather long name for kind {y}" for y in range(12)],
        meta=meta,
        by="ward",
        show_columns=["lamp"],
        min_accuracy=0.95,
        max_size=1,
        max_error=0.2,
        **ONE,
    )


def test_it_says_where_automation_is_not_safe_in_plain_words(scans, visit):
    page = visit(scans)
    assert "Not without review in hospital West" in page.inner_text("#summary-not")
    assert "West" not in re.sub("but not in hospital West", "", page.inner_text("#summary-uses"))
    assert not re.search(r"--|[εδλ]|\bunits\b|\bYes\b", page.inner_text("main"))
    page.locator("#summary-not li", has_text="without review").get_by_text("Evidence").click()
    page.wait_for_selector("body[aria-busy=false] #accepted-values td")
    assert in_view(page, "#section-validity-automation")
    assert page.locator("#accepted-values tr", has_text="West").locator(".tag").count() == 1


def test_it_follows_the_limit_that_was_chosen_on_validity(scans, visit):
    page = visit(scans.with_name("validity.html"), "max-error=0.01")
    assert page.inner_text("#automation-story").startswith("Nothing.")
    assert page.locator("#risk-chart .guaranteed").count() == 0
    page.click("#to-summary")
    page.wait_for_selector("body[aria-busy=false] #summary-not li")
    assert "at most 1%" in page.inner_text("#summary-automated")


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_it_prints_on_one_sheet(paper, scans, troubled, visit):
    for site in (scans, troubled):
        assert len(re.findall(rb"/Type /Page\b", visit(site).pdf(format=paper))) == 1


def test_a_weak_slice_leads_to_its_misses_and_a_hard_class_to_its_row(troubled, visit):
    page = visit(troubled)
    assert page.get_attribute("#summary-verdict", "class") == "answer bad"
    page.locator("#summary-not li", has_text="lamp").get_by_text("Evidence").click()
    page.wait_for_selector("body[aria-busy=false] #slice-list li")
    assert in_view(page, "#section-validity-slices")
    shown = page.eval_on_selector_all(
        "#slice-list > :first-child li", "tiles => tiles.map((tile) => tile.dataset.image)"
    )
    page.click("#slice-list button")
    listed = settle(page).eval_on_selector_all(
        "#gallery li", "tiles => tiles.map((tile) => tile.dataset.image)"
    )
    assert shown == listed[: len(shown)]
    # One worst class, with one figure.
    assert page.inner_text("#worst-class") == page.inner_text("#classes tbody th")
    coverage, reading, *_ = cells(page, "#classes tbody tr:first-child")
    assert (coverage in page.inner_text("#worst"), reading) == (True, "too low")


@slow
@pytest.mark.parametrize(("limits", "tone"), [({}, "ink"), ({"min_accuracy": 0.5}, "good")])
def test_a_single_file_opens_on_it_and_says_nothing_of_automation(limits, tone, tmp_path, visit):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=2000)
    site = quick_site(
        rng.normal(size=(2000, 4)) + 3 * np.eye(4)[labels], labels, tmp_path / "one.html", **ONE, **limits
    )
    page = visit(site)
    assert page.is_visible("#summary-verdict")
    assert page.get_attribute("#summary-verdict", "class") == f"answer {tone}"
    assert "review" not in page.inner_text("main").lower()
    assert go(page, image=3).is_visible("#conformal-set")
