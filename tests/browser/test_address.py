"""The address holds the whole view, and the history holds only views that the reader chose."""

import shutil

import pytest

from tests.browser.reading import go, settle
from tests.support import slow


@slow
def test_what_cannot_be_shown_is_mended_with_a_word(varied, visit):
    page = visit(varied.site / "index.html", "image=400&epsilon=0.025&score=lac&eps=1")
    said = page.inner_text("#adjusted")
    assert all(
        words in said for words in ["“400” became", "“0.025” became 0.03", "“lac” became negprob", "“eps”"]
    )
    assert "epsilon=0.03&score=negprob" in page.url
    page.fill("#explore-epsilon-number", "0.004")
    page.keyboard.press("Enter")
    assert "“0.004” became 0." in settle(page).inner_text("#adjusted")
    assert page.input_value("#explore-epsilon-number") == "0"
    assert go(page, epsilon="0.050", score="APS").text_content("#adjusted") == ""
    page = visit(varied.site / "calibration.html", "temperature=10")
    used = page.inner_text("#temperature-value").removeprefix("T = ")
    assert f"“10” became {used}." in page.inner_text("#adjusted")
    assert page.url.endswith(f"temperature={used}")


@slow
def test_a_typed_value_is_one_entry_of_the_history(varied, visit):
    page = visit(varied.site / "index.html", "image=41&epsilon=0.2")
    page.locator("#explore-epsilon-number").clear()
    page.keyboard.type("0.05", delay=400)
    page.keyboard.press("Enter")
    assert "epsilon=0.05" in page.url
    page.go_back()
    assert settle(page).input_value("#explore-epsilon-number") == "0.2"
    page.fill("#explore-image-number", "130")
    page.go_back()
    assert settle(page).input_value("#explore-image-number") == "41"
    page.click("#next")
    assert settle(page).input_value("#explore-image-number") == "42"


def test_the_view_changes_though_the_history_refuses(varied, visit):
    refuse = "history.pushState = () => { throw new DOMException('too many', 'SecurityError'); }"
    page = visit(varied.site / "index.html", "image=41", first=refuse)
    page.click("#next")
    assert settle(page).text_content("#example-name") == varied.test_names[41]
    page.wait_for_function("location.hash.includes('image=42')")


def test_a_click_after_typing_lands_and_shows_the_whole_class(varied, visit):
    page = visit(varied.site / "validity.html", "show=missed")
    page.fill("#validity-epsilon-number", "0.333")
    row = settle(page).locator("#classes tbody tr").nth(3)
    label = row.get_attribute("data-label")
    row.locator("button").click(delay=100)
    assert f"epsilon=0.33&score=negprob&predictor=class-conditional&class={label}" in page.url


@slow
def test_a_reload_gives_the_same_view(long_tailed, varied, visit):
    for page, clicks, box in [
        (
            visit(long_tailed / "validity.html"),
            [
                "#whole-range",
                "[data-sort=name] button",
                "[data-sort=name] button",
                "#more-classes",
                "#more-gallery",
                "#draw-one",
            ],
            "#class-search",
        ),
        (
            visit(varied.site / "index.html", "epsilon=0"),
            ["#scaled", "#conformal-set .more"],
            "#conformal-set .finder",
        ),
    ]:
        for selector in clicks:
            page.click(selector)
            settle(page)
        page.fill(box, "1")
        page.keyboard.press("Enter")
        seen = settle(page).inner_text("main")
        page.reload()
        settle(page).wait_for_function(
            "(seen) => document.querySelector('main').innerText === seen", arg=seen
        )


def test_a_missing_file_shows_the_error_alone(varied, visit, tmp_path):
    site = shutil.copytree(varied.site, tmp_path / "site")
    (site / "data" / "pictures-1.js").unlink()
    page = visit(site / "index.html", "image=64")
    page.click("#next")
    assert "pictures-1.js is missing" in settle(page).inner_text("#failure")
    assert not page.is_visible("#story")
    assert not page.is_visible("#conformal-set")
    page.click("#previous")
    assert settle(page).is_visible("#ecdf .marker")
    page.problems.clear()


def test_notes_keep_the_readers_place(varied, visit):
    # The formulas' script is held back until the reader has scrolled on.
    late = """const append = Element.prototype.append;
        Element.prototype.append = function (...nodes) {
          if (!nodes[0]?.src?.includes("tex-svg")) return append.apply(this, nodes);
          setTimeout(() => {
            window.early = [document.documentElement.dataset.theme, document.activeElement.id];
            document.querySelector("#section-build").scrollIntoView();
            append.apply(this, nodes);
          }, 200);
        };
        localStorage.setItem("conformal-lens-theme", "dark");
        localStorage.setItem("MathJax-Menu-Settings", '{"renderer":"CHTML","explorer":true}');"""
    page = visit(varied.site / "notes.html", "section=sets", first=late)
    assert page.evaluate("early") == ["dark", "section-sets"]
    assert page.locator(".math:not(:has(svg))").count() == 0
    assert page.locator("#section-build").bounding_box()["y"] == pytest.approx(104, abs=8)
    page.set_viewport_size({"width": 1030, "height": 900})
    page.wait_for_timeout(100)
    assert settle(page).locator("#section-build").bounding_box()["y"] == pytest.approx(104, abs=8)
