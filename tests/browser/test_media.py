"""The pages on a phone, under the keyboard, on paper and in downloads."""

import csv
import io
import json

import numpy as np
from PIL import Image

from tests.browser.reading import cells, go, settle
from tests.support import slow

pytestmark = slow


def saved(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path().read_bytes()


def test_a_phone_shows_epsilon_with_the_set_and_names_with_figures(long_tailed, visit):
    page = visit(long_tailed / "index.html", width=390)
    slider, first = (
        page.locator(part).first.bounding_box() for part in ("#explore-epsilon", "#conformal-set .member")
    )
    assert first["y"] + first["height"] < slider["y"] < 900 - slider["height"]
    page.evaluate("""() => {
        const nav = document.querySelector(".masthead nav");
        for (const textContent of ["Summary", "Compare", "Shift", "Try it"])
          nav.append(Object.assign(document.createElement("a"), { textContent }));
    }""")
    assert page.locator(".masthead nav").bounding_box()["height"] < 80
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page = visit(long_tailed / "validity.html", width=390)
    size = page.locator("#methods td:nth-child(3)").first.bounding_box()
    assert size["x"] + size["width"] <= 390
    page.eval_on_selector_all(".scroll", "boxes => boxes.forEach((box) => { box.scrollLeft = 300; })")
    assert [
        page.locator(f"#{name} tbody th").first.bounding_box()["x"] for name in ("methods", "classes")
    ] == [16, 16]


def test_show_more_takes_the_focus_to_the_first_new_thing(long_tailed, visit):
    page = visit(long_tailed / "validity.html")
    for button, first_new in [
        ("#more-classes", "#classes tbody tr:nth-child(13) button"),
        ("#more-gallery", "#gallery li:nth-child(25) a"),
    ]:
        page.press(button, "Enter")
        assert settle(page).evaluate("(selector) => document.activeElement.matches(selector)", first_new)


def test_the_next_button_stays_under_the_pointer(varied, visit):
    page = visit(varied.site / "index.html", width=800)
    assert len({str(go(page, image=image).locator("#next").bounding_box()) for image in range(1, 9)}) == 1


def test_paper_is_light_and_has_no_buttons(varied, visit):
    page = visit(varied.site / "notes.html", scheme="dark")
    page.emulate_media(media="print")
    assert (
        page.eval_on_selector(".math svg", "formula => getComputedStyle(formula).color") == "rgb(28, 33, 40)"
    )
    page = visit(varied.site / "validity.html", width=680)
    page.emulate_media(media="print")
    assert page.locator(".save:visible, [type=range]:visible, #more-gallery:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    assert "light-dark(" not in (varied.site / "assets" / "lens.css").read_text()


def test_a_chart_downloads_as_it_stands(varied, visit):
    page = visit(varied.site / "calibration.html", "reading=all-class", scheme="dark")
    figure = "figure:has(#nll-chart)"
    drawing = saved(page, f"{figure} >> text=SVG").decode()
    for curve in page.locator("#nll-chart .series").all():
        assert curve.get_attribute("d") in drawing
    assert "Calibration part" in drawing
    on_page = Image.open(io.BytesIO(page.locator("#nll-chart svg").screenshot())).convert("L")
    png = Image.open(io.BytesIO(saved(page, f"{figure} >> text=PNG"))).convert("L")
    inside = png.crop((48, 48, png.width - 48, png.height - 48))
    coarse = [np.ravel(image.resize((80, 60), Image.Resampling.BOX)) for image in (on_page, inside)]
    assert np.corrcoef(*coarse)[0, 1] > 0.95
    assert page.locator(".save").count() == page.locator("figure:has(.chart)").count() == 4


def test_tables_download_from_disk_with_the_figures_on_screen(varied, visit):
    page = visit(varied.site / "validity.html", "epsilon=0.25&score=aps&rows=24")
    rows = list(csv.DictReader(io.StringIO(saved(page, "[download='classes.csv']").decode())))
    assert [row["name"].removeprefix("'") for row in rows] == varied.classes
    assert rows[3]["name"].startswith("'=")
    for row in rows:
        low, high = (float(row[f"interval_{end}"]) for end in ("low", "high"))
        assert cells(page, f"#classes [data-label='{row['class']}']")[2:4] == [
            f"{row['covered']} / {row['test']}",
            f"{low:.0%} to {high:.0%}",
        ]
    assert json.loads(saved(page, "[download='validity.json']"))["test_examples"] == 150
    assert "validity.html" in page.url
