"""The switch between models, the Compare page and the Summary."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from scipy.special import softmax

import jaxcore
from jaxcore.analysis.findings.chance import AtChance
from tests.browser.conftest import AWKWARD
from tests.browser.reading import cells, go, members, settle
from tests.support import contents, quick_site, seeded, slow

CLASSES = AWKWARD + [f"kind {y}" for y in range(6, 24)]
NAMES = ["first", AWKWARD[0] + " '&=", "third"]
SETTINGS = {"class_names": CLASSES, "scores": "negprob", "predictors": ["marginal", "class-conditional"]}
(LOGITS, LABELS), (TEST, TRUTH) = seeded(2400, 24), seeded(150, 24, seed=1)


def models(logits, shift=0):
    noise = np.random.default_rng(len(logits)).standard_normal(logits.shape, np.float32)
    return dict(zip(NAMES, (logits, logits + 2 * noise, logits - noise + shift), strict=True))


# The third model meets a shift that the others do not.
CALIBRATING, TESTING = models(LOGITS), models(TEST, -3 * np.eye(24, dtype=np.float32)[TRUTH])
ARRAYS = {"test_logits": TESTING, "test_labels": TRUTH, "num_bins": 3, **SETTINGS}


def sets_of(name, epsilon):
    fitted = jaxcore.conformalize(CALIBRATING[name], LABELS, predictor="marginal")
    return np.asarray(fitted.sets(TESTING[name], epsilon))


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return quick_site(CALIBRATING, LABELS, tmp_path_factory.mktemp("three") / "site", **ARRAYS).parent


def switch(page, place):
    page.locator(".models a").nth(place).click()
    page.wait_for_selector(f"body[aria-busy=false] .models a:nth-of-type({place + 1})[aria-current]")


@slow
@pytest.mark.parametrize("single_file", [False, True])
def test_the_switch_keeps_the_view_and_the_history(single_file, three, visit, tmp_path):
    site = three / "index.html"
    if single_file:
        site = quick_site(CALIBRATING, LABELS, tmp_path / "one.html", single_file=True, **ARRAYS)
    page = visit(site, "image=9&epsilon=0.05")
    switch(page, 1)
    address = page.url
    assert sorted(members(page, "conformal")) == np.flatnonzero(sets_of(NAMES[1], 0.05)[8]).tolist()
    assert page.text_content("#model-heading").startswith(NAMES[1])
    page.click("#to-validity")
    page.wait_for_selector("body[aria-busy=false] #methods td")
    with page.expect_download() as download:
        page.click("[download$='-validity.csv']")
    assert download.value.path().read_bytes() == (three / "downloads" / "2-validity.csv").read_bytes()
    assert download.value.path().read_bytes() != (three / "downloads" / "validity.csv").read_bytes()
    switch(page, 2)
    assert page.inner_text("#validity-story").startswith("No.")
    page.go_back()
    page.wait_for_selector("body[aria-busy=false] .models a:nth-of-type(2)[aria-current]")
    assert not page.inner_text("#validity-story").startswith("No.")
    assert visit(site, address.partition("#")[2]).text_content(".models [aria-current]") == NAMES[1]
    assert "became first" in visit(site, "model=fourth").inner_text("#adjusted")


def test_compare_shows_what_evaluate_finds(three, visit):
    page = visit(three / "compare.html", "epsilon=0.2&image=5&differ=size&after=third")
    rows = jaxcore.evaluate(CALIBRATING, LABELS, epsilon=0.2, **ARRAYS).table()[:3]
    for place, row in enumerate(rows, 1):
        size, difference, coverage, top1, _, ece = cells(page, f"#rivals tr:nth-child({place})")
        assert size == f"{row['mean_size']:.2f}"
        assert [coverage, top1, ece] == [f"{row[field]:.1%}" for field in ("coverage", "top1", "ece")]
        ends = [row[key] for key in ("size_difference", "difference_low", "difference_high") if place > 1]
        assert re.findall(r"[+-]\d\.\d\d", difference.replace("−", "-")) == [f"{one:+z.2f}" for one in ends]
    assert "third fails its audit" in page.inner_text("#compare-story")
    assert page.locator("#rival-sizes > svg > .series").count() == 3
    sets = np.array([sets_of(name, 0.2) for name in NAMES])

    def tiles():
        return page.eval_on_selector_all("#differences li", "all => all.map((one) => one.dataset.image - 1)")

    gaps = np.ptp(sets[::2].sum(axis=2), axis=0)
    assert gaps[tiles()].tolist() == sorted(gaps, reverse=True)[:12]
    image = tiles()[-1]
    page.locator("#differences button").last.click()
    for card, own in zip(settle(page).locator("#answers .set").all(), sets[:, image], strict=True):
        listed = [int(one.get_attribute("data-label")) for one in card.locator(".member").all()]
        assert own[listed].all()
        assert len(listed) >= min(own.sum(), 6)
        assert ("Holds" in card.inner_text()) == own[TRUTH[image]]
    p = softmax(np.float64(list(TESTING.values())), axis=2)
    distances = np.abs(p[0] - p[1]).sum(axis=1)
    go(page, epsilon=0.2, image=image + 1)
    assert tiles() == np.argsort(-distances)[:12].tolist()
    page.locator("#answers a").last.click()
    page.wait_for_selector("body[aria-busy=false] #conformal-set .label")
    assert sorted(members(page, "conformal")) == np.flatnonzero(sets[2, image]).tolist()


@slow
def test_a_sample_keeps_the_examples_that_differ_most(tmp_path, visit):
    names = [f"r{row}" for row in range(2550)]
    quick_site(CALIBRATING, LABELS, tmp_path / "site", max_images=20, names=names, **ARRAYS)
    p = softmax(np.float64(list(TESTING.values())), axis=2)
    distances = np.abs(p[:, None] - p).sum(3)
    *pair, row = np.unravel_index(distances.argmax(), distances.shape)
    page = visit(
        tmp_path / "site" / "compare.html", urlencode({"before": NAMES[pair[0]], "after": NAMES[pair[1]]})
    )
    page.locator("#differences button").first.click()
    assert settle(page).inner_text("#compare-name") == f"r{2400 + row}"


def test_the_summary_follows_the_controls(three, visit):
    page, sets = visit(three / "summary.html", "model=third&epsilon=0.3"), sets_of("third", 0.3)
    covered, sizes = sets[np.arange(150), TRUTH], sets.sum(axis=1)
    right = np.mean(TESTING["third"].argmax(axis=1) == TRUTH)
    expected = [f"{right:.1%}", f"{sizes.mean():.2f}", f"{covered.mean():.1%}"]
    assert page.locator(".headlines strong").all_inner_texts() == expected
    (study,) = jaxcore.evaluate(CALIBRATING, LABELS, epsilon=0.3, **ARRAYS).studies["third"]
    assert isinstance(study.findings[0], AtChance)
    assert page.inner_text(".headline") == study.headline
    assert page.inner_text("h1") == "An audit of third"
    assert page.locator("#summary-worst tbody th").all_text_contents() == [
        row["name"] for row in study.summary["hardest_classes"]
    ]
    assert "marginal predictor promises nothing" in page.inner_text("#cannot-show")
    assert re.match(r"\d{4}-\d\d-\d\d, when this page was saved", page.inner_text("#summary-date"))


@slow
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_summary_prints_on_one_sheet(paper, varied, shifted, visit):
    for built, view in ((varied, "epsilon=0.01"), (shifted, "predictor=clustered&epsilon=0.002")):
        pdf = visit(built.site / "summary.html", view).pdf(format=paper)
        assert len(re.findall(rb"/Type\s*/Page\b", pdf)) == 1


@slow
def test_the_date_is_given_or_not_written(tmp_path, monkeypatch):
    def build(name, **more):
        return contents(quick_site(LOGITS, LABELS, tmp_path / name, resplits=2, **SETTINGS, **more).parent)

    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    plain = build("plain")
    assert b'id="summary-date"></dd>' in plain["summary.html"]
    assert "compare.html" not in plain
    assert b'class="models"' not in plain["index.html"]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1709251199")
    assert b">2024-02-29</dd>" in build("dated")["summary.html"]
    with pytest.raises(jaxcore.InputError, match="date must be like"):
        build("wrong", date="yesterday")


@slow
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
@pytest.mark.parametrize("name", ["compare.html", "summary.html"])
def test_no_axe_finding_and_no_overflow(name, scheme, width, three, visit):
    page = visit(three / name, "", width, scheme)
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [
        (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "ran" not in page.title()
