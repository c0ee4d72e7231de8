"""What every page owes its reader: access, safety, and working wherever it is put."""

import csv
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser.conftest import AWKWARD
from tests.browser.explore_views import check_views
from tests.browser.reading import Built, go, members, settle
from tests.support import ROOT, SCORES, seeded, slow

PAGES = ["index.html", "validity.html", "calibration.html", "notes.html"]


@slow
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
@pytest.mark.parametrize("name", PAGES)
def test_no_axe_finding_and_no_overflow(name, scheme, width, varied, visit):
    page = visit(varied.site / name, "image=6&epsilon=0.4", width, scheme)
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [
        (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_users_text_stays_text(varied, visit):
    for name in PAGES:
        page = visit(varied.site / name)
        assert AWKWARD[0] + AWKWARD[2] in page.title()
        assert AWKWARD[0] + AWKWARD[2] in page.inner_text("footer")
    assert AWKWARD[2] in page.inner_text(".facts")
    page = visit(varied.site / "index.html", "epsilon=0&image=2")
    members(page, "conformal")
    assert set(AWKWARD) <= set(page.locator("#conformal-set .name").all_text_contents())
    assert page.text_content("#example-name") == varied.test_names[1]
    with (varied.site / "downloads" / "classes.csv").open(encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)][:6] == [
            *AWKWARD[:3],
            f"'{AWKWARD[3]}",
            *AWKWARD[4:],
        ]


def test_notes_are_typeset_offline_and_cover_every_score(varied, visit):
    page = visit(varied.site / "notes.html")
    assert page.locator(".math svg").count() >= page.locator(".math").count() > 10
    assert page.locator("[data-mjx-error]").count() == 0
    assert [heading.lower() for heading in page.locator("article h3").all_inner_texts()] == SCORES
    page.click(".contents >> text=References")
    assert settle(page).evaluate("document.activeElement.textContent") == "References"


def test_the_theme_switch(varied, visit):
    page = visit(varied.site / "calibration.html", scheme="dark")
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(253, 252, 250)" != dark


def test_the_committed_demo_under_a_sub_path(tmp_path, visit):
    shutil.copytree(ROOT / "site", tmp_path / "someone" / "lens")
    (tmp_path / "someone" / "lens" / "data" / "groups-saps.marginal.js").unlink()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = visit(f"http://127.0.0.1:{server.server_port}/someone/lens/")
            assert "Fashion-MNIST" in page.inner_text(".colophon")
            page.click("text=An empty set")
            assert members(settle(page), "conformal") == []
            for name, mark in [
                ("validity", "#gallery img"),
                ("calibration", "#nll-chart svg"),
                ("notes", ".math svg"),
                ("explore", ".marker"),
            ]:
                page.click(f"#to-{name}")
                page.wait_for_selector(mark)
            assert not page.problems
            assert "groups-saps.marginal.js is missing" in go(
                page, score="saps", predictor="marginal"
            ).inner_text("#failure")
            page.problems.clear()
        finally:
            server.shutdown()


@slow
def test_one_file_holds_all_four_pages(tmp_path, visit):
    built = Built(tmp_path / "report.html", seeded(600, 6), seeded(80, 6, seed=1), AWKWARD)
    built.build(
        scores="saps", predictors="marginal", single_file=True, title=AWKWARD[0], resplits=5, plots=True
    )
    assert list(tmp_path.iterdir()) == [built.site]
    page = visit(built.site)
    check_views(page, built, "saps", "marginal", [(79, 0.2)])
    for name, mark in [
        ("validity", "#methods td"),
        ("notes", ".math svg"),
        ("calibration", "#nll-chart svg"),
    ]:
        page.click(f"#to-{name}")
        page.wait_for_selector(mark)
        assert settle(page).locator("h1:visible").count() == 1
        assert page.title().lower().startswith(name)
        assert page.evaluate("document.activeElement.tagName") == "H1"
    with page.expect_download() as download:
        page.click("[download='temperature-fit.png']")
    assert download.value.path().read_bytes()[1:4] == b"PNG"
    page.go_back()
    assert settle(page).inner_text("h1:visible") == "Notes"
    ids = page.eval_on_selector_all("[id]", "nodes => nodes.map((node) => node.id)")
    assert len(ids) == len(set(ids))
