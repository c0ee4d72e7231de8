"""The pages say No when a promise fails, and explain whatever they show."""

import re

import numpy as np
import pytest

import jaxcore
from tests.browser.reading import Built, go, members, on_p_axis, settle
from tests.support import seeded, slow, small_groups

pytestmark = [slow, small_groups]


def verdict_of(built, **options):
    """What Python says of a site's data under NegProb."""
    test = {"test": built.test[0], "test_labels": built.test[1]}
    study = jaxcore.evaluate(*built.calibration, **test, score="negprob", **options)
    return study.lead.verdicts[study.step]


def test_a_shifted_test_set_gets_a_no_and_is_never_resplit(shifted, visit):
    page = visit(shifted.site / "validity.html", "epsilon=0.05")
    reason = verdict_of(shifted, predictor="marginal", epsilon=0.05).reason
    assert page.inner_text("#validity-story") == f"No. {reason}"
    assert "never dealt together" in page.inner_text("main")
    assert "Your test set" in page.text_content("#resplit-chart")
    assert page.locator("#resplit-chart .bar").count() == page.locator("#draw-one:visible").count() == 0


def test_the_verdict_is_in_the_words_of_evaluate(long_tailed, visit, run):
    page = visit(long_tailed / "validity.html")
    for epsilon in (0.1, 0.03):
        flags = "--score", "negprob", "--predictor", "marginal", "--epsilon", epsilon, "--format", "markdown"
        printed = " ".join(run("evaluate", long_tailed.parent / "outputs.npz", *flags).stdout.split())
        for part in ("#validity-story", "#worst"):
            assert " ".join(go(page, epsilon=epsilon).text_content(part).split()) in printed


def test_the_worst_class_leads_and_its_misses_are_shown(long_tailed, visit):
    page = visit(long_tailed / "validity.html")
    assert page.get_attribute("#classes tbody tr", "data-label") == "23"
    page.click("#worst-class")
    counts = re.search(r"misses (\d+) of this class’s (\d+)", settle(page).inner_text("#gallery-count"))
    missed, tested = map(int, counts.groups())
    assert 2 * missed > tested
    # A random 60 of the test examples would hold about one.
    assert page.locator("#gallery li").count() >= min(missed, 8) > 4
    assert re.search(r"No\. \d+, .*row \d+", page.inner_text("#gallery li"))


def test_warnings_follow_the_controls(shifted, visit):
    page = visit(shifted.site / "validity.html", "predictor=class-conditional&epsilon=0.01")
    assert page.inner_text("#validity-story").startswith("Too few to tell.")
    caution = verdict_of(shifted, predictor="class-conditional", epsilon=0.01).caution
    assert page.inner_text("#caution") == caution
    assert "99" in caution
    assert (
        go(page, predictor="class-conditional", epsilon=0.2).locator(".notice:visible", has_text="ε").count()
        == 0
    )
    caution = verdict_of(shifted, predictor="clustered").caution
    assert go(page, predictor="clustered").inner_text("#caution") == caution != ""
    page = visit(shifted.site / "index.html", "predictor=clustered")
    assert "No separate clusters" in page.inner_text("#conformal-set .why")


def test_an_interval_under_the_target_that_luck_explains_has_a_footnote(long_tailed, visit):
    page, footnotes = visit(long_tailed / "validity.html"), 0
    for epsilon in np.arange(1, 10) / 20:
        go(page, predictor="class-conditional", epsilon=epsilon, rows=24)
        for row in page.locator("#classes tbody tr", has_text="within chance").all_inner_texts():
            top = int(re.search(r"to (\d+)%", row)[1])
            assert abs(top - 100 * (1 - epsilon)) < 1 or ("†" in row) == (top < 100 * (1 - epsilon))
        marked = "†" in page.inner_text("#classes")
        assert page.is_visible("#classes-excuse") == marked
        footnotes += marked
    assert footnotes


def test_a_probability_of_zero_scores_zero_or_infinity(shifted, visit):
    page, label = visit(shifted.site / "index.html"), int(shifted.test[0][0].argmin())
    for score, text in [("negprob", "0"), ("ratio", "∞")]:
        assert f"scores {text}. " in go(page, image=1, score=score, label=label).inner_text("#ecdf-count")
        assert not re.search("10[⁻⁰¹²³⁴-⁹]{3}", page.text_content("#ecdf"))


def test_large_sets_and_empty_classes_are_explained(long_tailed, varied, visit):
    page = visit(long_tailed / "index.html", "epsilon=0.01")
    page.click("text=The largest set")
    assert "stranger than about 99% of the true labels" in settle(page).inner_text("#conformal-set .why")
    why = visit(varied.site / "index.html", "epsilon=0.5").inner_text("#conformal-set .why")
    assert why.startswith("1 label cannot be ruled out: its class has no calibration images")


def test_calibration_is_judged_against_a_perfect_model(long_tailed, varied, visit):
    page = visit(long_tailed / "calibration.html")
    assert page.inner_text("#calibration-story").startswith("No miscalibration found.")
    assert "bootstrap" not in page.inner_text("#before-interval")
    assert visit(varied.site / "calibration.html").inner_text("#calibration-story").startswith("No.")


def test_no_page_claims_a_temperature_that_was_not_fitted(shifted, visit):
    text = visit(shifted.site / "calibration.html").inner_text("main")
    assert "No temperature could be fitted" in text
    assert "Fitted" not in text
    assert "no temperature could be fitted" in visit(shifted.site / "notes.html").inner_text("main")


def test_notes_define_the_terms_that_the_pages_use(varied, visit):
    notes = visit(varied.site / "notes.html").text_content("article").lower()
    terms = ["expected calibration error", "maximum calibration error", "which method should i use", "logit"]
    for name, selector in [("index", "dt"), ("calibration", "dt"), ("validity", "#methods thead th")]:
        terms += visit(varied.site / f"{name}.html").locator(selector).all_text_contents()
    assert [term for term in terms if term.lower() not in notes] == []


def Überraschung_2(logits, u):
    """Far <b>behind</b> is $strange$."""
    return np.where(logits < -2, np.inf, np.where(logits > 5, -np.inf, -np.sinh(8 * logits)))


def test_a_users_own_score_works_on_every_page(tmp_path, visit):
    built = Built(tmp_path / "site", seeded(240, 24), seeded(240, 24, seed=1), None)
    built.build(scores=[Überraschung_2], predictors="marginal")
    fitted, (logits, labels) = built.fitted(Überraschung_2, "marginal"), built.test
    page = visit(built.site / "index.html")
    for label, text in [(logits[5].argmin(), "∞"), (np.abs(logits[5] - 2).argmin(), "−")]:
        go(page, image=6, epsilon=0.3, label=label, score="Überraschung_2")
        assert f"scores {text}" in page.inner_text("#ecdf-count")
        assert on_p_axis(page, ".marker") == pytest.approx(float(fitted.p_values(logits)[5, label]), abs=1e-4)
    assert sorted(members(page, "conformal")) == np.flatnonzero(fitted.sets(logits, 0.3)[5]).tolist()
    page.click("#to-validity")
    page.wait_for_selector("#methods td")
    assert f"{fitted.audit(logits, labels, 0.3).coverage[0]:.1%} of 240" in settle(page).inner_text(
        "#validity-story"
    )
    assert "ECE" in visit(built.site / "calibration.html").inner_text("#calibration-story")
    assert visit(built.site / "notes.html").inner_text(".described") == Überraschung_2.__doc__
