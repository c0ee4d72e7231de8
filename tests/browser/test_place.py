"""On a phone and by keyboard, the reader sees what a control changes and keeps their place."""

import pytest

from tests.browser.reading import go, in_view, on_phone, settle
from tests.support import quick_site, seeded, slow, small_groups

pytestmark = [slow, small_groups]


def test_the_tour_covers_nothing_that_it_speaks_of(varied, visit):
    page = on_phone(visit(varied.site / "index.html"))
    page.click("#tour-start")
    parts = ["#picture", "#ecdf-count", ".lineup", "#ecdf .marker", "#conformal-set .label", "#tally .dot"]
    for step, part in enumerate(parts, 1):
        page.wait_for_url(f"**tour={step}*")
        assert in_view(settle(page), part), part
        assert page.evaluate("document.activeElement.parentElement.id") == "tour-next"
        if step < 6:
            page.click("#tour-next a")


def test_a_telling_case_shows_its_picture(varied, visit):
    page = on_phone(visit(varied.site / "index.html"))
    page.click("text=The largest set")
    settle(page).evaluate("new Promise(requestAnimationFrame)")
    assert in_view(page, "#picture")


@pytest.mark.parametrize("focused", ["#conformal-set .labels button", "#tour-next a", "#tour-steps a"])
def test_the_focus_outlives_the_next_image(focused, varied, visit):
    page = visit(varied.site / "index.html", "image=3&tour=2")
    page.locator(focused).first.press("ArrowRight")
    assert settle(page).input_value("#explore-image") == "4"
    assert page.evaluate("(selector) => document.activeElement.matches(selector)", focused)


def test_nine_pages_take_one_line_and_the_open_one_is_in_view(varied, visit):
    page = on_phone(visit(varied.site / "notes.html"))
    page.evaluate("""() => {
        const row = document.querySelector(".masthead nav");
        while (row.children.length < 9) row.prepend(Object.assign(row.children[0].cloneNode(true), {id: ""}));
    }""")
    assert len({link.bounding_box()["y"] for link in page.locator(".masthead nav a").all()}) == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert in_view(visit(varied.site / "notes.html", width=250), "#to-notes")


def test_the_calculator_steps_finely_and_asks_for_enough_to_rule_a_label_out(long_tailed, visit):
    page = visit(long_tailed / "notes.html")
    for start, key, end in [
        (0.1, "Down", 0.09),
        (0.1, "Up", 0.11),
        (0.01, "Down", 0.009),
        (1e-4, "Down", 1e-4),
    ]:
        go(page, **{"plan-epsilon": start}).press("#plan-epsilon", f"Arrow{key}")
        assert settle(page).input_value("#plan-epsilon") == str(end)
        assert f"plan-epsilon={end}" in page.url
    answer = go(page, **{"plan-epsilon": 0.01}).inner_text("#plan-answer")
    assert answer.startswith("With 99 calibration")
    assert "With fewer, no label could be ruled out" in answer


@pytest.mark.parametrize("single_file", [False, True])
def test_back_returns_to_the_place_on_compare(single_file, visit, tmp_path):
    logits, labels = seeded(200, 4)
    site = quick_site(
        {"first": logits, "second": logits.round()},
        labels,
        tmp_path / ("site.html" if single_file else "site"),
        **{"scores": "negprob", "predictors": "marginal", "resplits": 2, "single_file": single_file},
    )
    page = on_phone(visit(site, "page=compare") if single_file else visit(site.parent / "compare.html"))
    for model in (0, 1):
        link = page.locator("#answers a").nth(model)
        link.scroll_into_view_if_needed()
        place = page.evaluate("scrollY")
        assert place > 664
        link.click()
        page.wait_for_selector("body[aria-busy=false] #conformal-set .label")
        assert page.evaluate("scrollY") == 0
        page.go_back()
        page.wait_for_selector("body[aria-busy=false] #answers a")
        assert page.evaluate("scrollY") == pytest.approx(place, abs=2)


def test_long_names_that_begin_alike_stay_apart(visit, tmp_path):
    names = [f"Moderately differentiated carcinoma, grade {grade}" for grade in range(3)]
    options = {"class_names": names, "scores": "negprob", "predictors": "marginal", "resplits": 2}
    site = quick_site(*seeded(300, 3, signal=1), tmp_path / "site", **options)
    drawn = "(all) => all.map((text) => text.firstChild.data).filter((text) => text.startsWith('Moder'))"
    assert len(set(visit(site.with_name("index.html")).eval_on_selector_all("#tally-chart text", drawn))) == 3
    listed = on_phone(visit(site.parent / "summary.html")).locator("#summary-worst .name")
    assert sorted(listed.all_inner_texts()) == names
    assert listed.evaluate_all("(all) => all.every((name) => name.scrollWidth <= name.clientWidth)")


def test_a_class_opens_without_an_old_filter_and_the_verdicts_fit_a_phone(varied, visit):
    page = on_phone(visit(varied.site / "validity.html", "show=empty&epsilon=0.02&methods=true"))
    assert "Too few to tell" in page.inner_text("#methods")
    edges = "(all) => all.map((cell) => cell.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("#methods td:nth-child(4)", edges)) <= 390 - 16
    page.locator("#classes tbody button").first.click()
    assert settle(page).locator("#gallery li").count() > 0
