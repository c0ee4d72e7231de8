"""What a newcomer meets on Explore: a telling example, its neighbours, the count, and the guided path."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

import jaxcore
from tests.browser.reading import go, members, settle
from tests.support import PREDICTORS, SCORES, slow, small_groups

pytestmark = small_groups


@slow
def test_it_opens_where_only_the_conformal_set_holds_and_says_how_typical_that_is(varied, long_tailed, visit):
    page = visit(long_tailed / "index.html")
    assert page.locator(".set .verdict").all_inner_texts() == ["✕ Misses the truth", "✓ Holds the truth"]
    page, (logits, labels) = visit(varied.site / "index.html"), varied.test
    fitted = varied.fitted("negprob", "class-conditional")

    def held(epsilon):
        sets = fitted.sets(logits, epsilon), jaxcore.model_sets(logits, epsilon)
        return [np.asarray(chosen)[np.arange(150), labels] for chosen in sets]

    conformal, own = held(0.3)
    for kind in filter(np.any, [conformal & own, conformal & ~own, ~conformal & own, ~conformal & ~own]):
        go(page, image=kind.argmax() + 1, epsilon=0.3)
        assert f"for {kind.sum()} of the 150" in page.inner_text("#typical").lower()
    assert page.locator("#tally-story strong").all_inner_texts() == [
        f"{own.mean():.1%}",
        f"{conformal.mean():.1%}",
    ]


def test_the_first_screen_explains_its_terms_and_the_method_waits_below_the_sets(varied, visit):
    page = visit(varied.site / "index.html")
    terms = ["set", "conformal set", "calibration images", "error rate ε"]
    assert page.locator(".introduction em").all_inner_texts() == terms
    sets = page.locator(".comparison").bounding_box()
    for later in ("#explore-score", "#explore-predictor", "#scaled", "#confidence"):
        assert page.locator(later).bounding_box()["y"] > sets["y"] + sets["height"]
    hints = set()
    for score, predictor in zip(SCORES, 2 * PREDICTORS, strict=True):
        go(page, score=score, predictor=predictor)
        hints |= {page.inner_text("#score-hint"), page.inner_text("#predictor-hint")}
    assert len(hints) == len(SCORES) + len(PREDICTORS)


@pytest.mark.parametrize("predictor", ["class-conditional", "marginal"])
def test_the_pictures_are_those_of_the_nearest_scores(predictor, varied, visit):
    (logits, labels), test, label = varied.calibration, varied.test[0][20], varied.test[1][20]
    page = visit(varied.site / "index.html", f"image=21&label={label}&score=ratio&predictor={predictor}")

    def score(row, label):
        return np.delete(row, label).max() - row[label]

    group = [row for row in range(len(labels)) if predictor == "marginal" or labels[row] == label]
    group.sort(key=lambda row: score(logits[row], labels[row]))
    place = sum(score(logits[row], labels[row]) < score(test, label) for row in group)
    page.locator("#neighbours").scroll_into_view_if_needed()
    page.wait_for_function("document.querySelectorAll('#neighbours img').length === 7")
    sources = page.eval_on_selector_all(
        "#less-strange img, #more-strange img", "all => all.map((img) => img.src)"
    )
    colours = [
        Image.open(io.BytesIO(base64.b64decode(src.split(",")[1]))).getpixel((0, 0)) for src in sources
    ]
    assert [red + 256 * green for red, green, _ in colours] == group[place - 3 : place + 3]


@slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_tour_points_at_what_it_speaks_of(width, varied, long_tailed, visit):
    page = visit((varied.site if width == 390 else long_tailed) / "index.html", "epsilon=0.7", width)
    assert not page.is_visible("#tour")
    page.click("#tour-start")
    said = []
    for _ in range(6):
        said.append(settle(page).inner_text("#tour-text"))
        assert (
            0
            <= page.locator(".pointed").bounding_box()["y"]
            < page.locator("#tour").bounding_box()["y"] - 100
        )
        if len(said) < 6:
            page.keyboard.press("Enter")
            page.wait_for_url(f"**tour={len(said) + 1}*")
    assert "pass 90%" in said[0]
    assert page.inner_text("#fraction").split()[-1] in said[3]
    assert all(share in said[5] for share in page.locator("#tally-story strong").all_inner_texts())
    page.keyboard.press("Escape")
    assert not settle(page).is_visible("#tour")


@slow
def test_telling_cases_keep_the_method_and_tell_something(varied, shifted, visit):
    page = visit(varied.site / "index.html", "score=margin&predictor=marginal&epsilon=0.3")
    page.click("text=The largest set")
    assert "epsilon=0.3&score=margin&predictor=marginal" in page.url
    sizes = np.asarray(varied.fitted("margin", "marginal").sets(varied.test[0], 0.3)).sum(axis=1)
    assert len(members(settle(page), "conformal")) == sizes.max()
    assert "The largest set" not in visit(shifted.site / "index.html", "epsilon=0.3").inner_text("#cases")


@slow
def test_a_long_list_keeps_the_truth_in_view_and_is_one_tab_stop(thousand, visit):
    page = visit(thousand.site / "index.html", "epsilon=0.02&label=999")
    assert page.is_visible("#conformal-set [data-label='999']")
    for image in (1, 2, 3):
        go(page, epsilon=0.02, image=image, expand="conformal")
        box, truth = (page.locator(f"#conformal-set {part}").bounding_box() for part in (".labels", ".truth"))
        assert box["y"] <= truth["y"] < box["y"] + box["height"]
    assert page.locator("#conformal-set .labels button:not([tabindex='-1'])").count() == 1
    page.fill("#conformal-set .finder", "kind 77")
    assert sorted(members(settle(page), "conformal")) == [77, *range(770, 780)]
