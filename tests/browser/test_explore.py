"""The Explore page shows exactly what Python computes."""

import itertools

import numpy as np
import pytest

import jaxcore
from jaxcore import calibration
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.store import Store
from tests.browser.explore_views import check_views
from tests.browser.reading import Built, go, members, settle
from tests.support import PREDICTORS, SCORES, SHARED, needs_shared, seeded, slow, small_groups, sweep, tied

pytestmark = small_groups


@pytest.mark.parametrize("predictor", sweep(*PREDICTORS))
def test_every_method(predictor, varied, visit):
    page = visit(varied.site / "index.html")
    for score in SCORES:
        rng = np.random.default_rng([SCORES.index(score), PREDICTORS.index(predictor)])
        views = [(0, 0.1), (149, 0.01), (rng.integers(150), rng.integers(101) / 100)]
        check_views(page, varied, score, predictor, views)


@slow
def test_ties_and_saturated_scores_are_counted_as_in_python(tmp_path, visit):
    """The page counts most numerators itself. These rows tie exactly, or in all but their tiebreak."""
    logits, labels = tied(330, leaves=12)
    logits[::2] *= 40
    built = Built(tmp_path / "site", (logits[:300], labels[:300]), (logits[300:], labels[300:]), list("abcd"))
    built.build(scores=["negprob", "ratio", "raps"], predictors="marginal", resplits=2)
    page = visit(built.site / "index.html")
    for score in ("negprob", "raps"):
        expected = built.fitted(score, "marginal").numerators(built.test[0])
        for image, label in itertools.product(range(4), range(4)):
            go(page, image=image + 1, score=score, label=label)
            assert f"= {expected[image, label]:.0f} / 301 " in page.text_content("#fraction")


def test_the_marker_lies_at_the_foot_of_its_step(varied, visit):
    page = visit(varied.site / "index.html", "image=9&score=ratio&predictor=class-conditional&label=8")
    corners = np.array(
        [point.split(",") for point in page.get_attribute("#ecdf .curve", "d")[1:].split("L")], float
    )
    x, y = (float(page.get_attribute("#ecdf .marker", name)) for name in ("cx", "cy"))
    assert len(corners) == 2 * ((varied.calibration[1] == 8).sum() + 1) + 2
    assert corners[np.abs(corners[:, 0] - x) < 0.01, 1].max() == pytest.approx(y, abs=0.01)


@slow
def test_smoothed_unrandomized_and_never_empty_on_a_finer_grid(tmp_path, visit):
    built = Built(tmp_path / "site", seeded(400, 5), seeded(70, 5, seed=1), list("abcde"))
    options = {"smoothed": True, "randomized": False, "never_empty": True}
    built.build(scores="aps", predictors="class-conditional", epsilon=0.025, resplits=5, **options)
    views = [(0, 0.025), (65, 0.305), (69, 0.995), (3, 1)]
    check_views(visit(built.site / "index.html"), built, "aps", "class-conditional", views, **options)


@slow
def test_a_thousand_labels_are_all_listed_and_explained(thousand, visit):
    page = visit(thousand.site / "index.html", "epsilon=0.02")
    assert sorted(members(page, "conformal")) == list(range(1000))
    assert "only 48 calibration examples, and ruling a label out at ε = 0.02 takes 49" in page.inner_text(
        "#conformal-set .why"
    )
    assert "shows 40 of the 60" in page.inner_text(".colophon")
    row = int(page.text_content("#example-name").removeprefix("test row "))
    expected = thousand.fitted("ratio", "class-conditional").sets(thousand.test[0], 0.03)[row]
    assert sorted(members(go(page, epsilon=0.03), "conformal")) == np.flatnonzero(expected).tolist()
    assert members(go(page, epsilon=1), "conformal") == []
    assert page.inner_text("#conformal-set .why").startswith("Empty")


def test_the_scaled_switch(varied, visit):
    page = visit(varied.site / "index.html", "image=5&epsilon=0.05")
    before = members(page, "model")
    page.check("#scaled")
    temperature = calibration.fit_temperature(*varied.calibration[::-1]).temperature
    expected = np.flatnonzero(jaxcore.model_sets(varied.test[0], 0.05, temperature)[4]).tolist()
    assert sorted(members(settle(page), "model")) == expected != sorted(before)


def test_it_opens_on_a_difference_and_links_to_telling_cases(varied, visit):
    page = visit(varied.site / "index.html")
    assert set(members(page, "model")) != set(members(page, "conformal"))
    page.select_option("#explore-score", "aps")
    settle(page).click("text=Confidently wrong")
    assert settle(page).input_value("#explore-score") == "aps"
    logits, labels = varied.test
    confidence = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    assert int(settle(page).input_value("#explore-image")) - 1 == np.argmax(
        confidence * (logits.argmax(axis=1) != labels)
    )
    # No set can be empty under the leading method, whose absent class is in every set.
    assert page.locator("#cases a").all_inner_texts() == ["Confidently wrong", "Ambiguous", "The largest set"]


def test_controls_keys_and_history(varied, visit):
    page = visit(varied.site / "index.html", "image=150&epsilon=0.1")

    def view():
        return [
            settle(page).input_value(f"#explore-{name}")
            for name in ("image-number", "epsilon-number", "score")
        ]

    page.keyboard.press("ArrowRight")
    page.keyboard.press("Shift+ArrowLeft")
    page.select_option("#explore-score", "saps")
    assert view() == ["1", "0.09", "saps"]
    page.go_back()
    page.go_back()
    assert view() == ["1", "0.1", "negprob"]
    page.go_forward()
    assert view() == ["1", "0.09", "negprob"]
    for box, typed in (("image", "999"), ("epsilon", "0.29")):
        page.fill(f"#explore-{box}-number", typed)
        page.keyboard.press("Enter")
    page.click("#previous")
    assert view() == ["149", "0.29", "negprob"]
    page.focus("#explore-epsilon")
    page.keyboard.press("ArrowRight")
    assert view() == ["149", "0.3", "negprob"]
    page.click("#random")
    assert view()[0] != "149"
    row = page.locator("#conformal-set li[data-label]").nth(2)
    row.locator("button").press("Enter")
    assert f"label={row.get_attribute('data-label')}" in settle(page).url
    assert page.evaluate("document.activeElement.ariaPressed") == "true"
    page.click("#to-validity")
    assert settle(page).input_value("#validity-epsilon") == "0.3"


@slow
@pytest.mark.parametrize(
    "fragment",
    ["image=-3&epsilon=7&label=24", "image=1e99&score=__proto__&predictor=%", "%E0%A4&epsilon=NaN&page=x"],
)
def test_a_malformed_link_opens_the_first_view_and_says_so(fragment, varied, visit):
    page, first = visit(varied.site / "index.html", fragment), visit(varied.site / "index.html")
    assert page.inner_text("[data-page]") == first.inner_text("[data-page]")
    assert "became" in page.inner_text("#adjusted")


@slow
@needs_shared
def test_the_real_photographs_end_to_end(run, tmp_path, visit, real_weights):
    folder = SHARED / "imagenet-val-1300"
    said = run("build", folder, "--labels", folder / "dataset.txt", "--out", "site").stderr
    assert "The marginal predictor serves instead" in said
    dataset = Store(tmp_path / "site.store").load()
    with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as reference:
        rows = [dataset.names.index(f"data/{name}") for name in reference["names"]]
        np.testing.assert_array_equal(dataset.labels[rows], reference["labels"])
        np.testing.assert_allclose(dataset.logits[rows], reference["logits"], rtol=0, atol=1e-3)
    assert (dataset.logits.argmax(axis=1) == dataset.labels).sum() == 1105
    parts = split_dataset(dataset, Options())[:2]
    names = [dataset.digests[row] for row in np.concatenate(parts)]
    built = Built(
        tmp_path / "site",
        *((dataset.logits[part], dataset.labels[part]) for part in parts),
        dataset.classes.titles,
        names,
    )
    page = visit(built.site / "index.html")
    assert page.input_value("#explore-predictor") == "marginal"
    assert (
        page.eval_on_selector("#picture img", "image => image.decode().then(() => image.naturalWidth)") == 227
    )
    for score, predictor in [("negprob", "marginal"), ("ratio", "class-conditional"), ("raps", "marginal")]:
        check_views(page, built, score, predictor, [(0, 0.1), (131, 0.02), (259, 0.5)])
    audit = built.fitted("negprob", "marginal").audit(*built.test, 0.1)
    assert f"{audit.coverage[0]:.1%} of 260" in visit(built.site / "validity.html").inner_text(
        "#validity-story"
    )
    assert "ECE" in visit(built.site / "calibration.html").inner_text("#calibration-story")
    assert "1,040 images" in visit(built.site / "notes.html").inner_text(".facts")
