"""A failure comes first on every page, and what is downloaded says what it is of."""

import csv
import json

import numpy as np
import pytest

from tests.support import patients, quick_site, seeded, slow


@pytest.fixture(scope="module")
def west(tmp_path_factory):
    """Calibrated in two hospitals, tested in a harder one, with an easy and a hard shifted set."""
    logits, labels, _, hospital = patients(4000, each=1, harder=2, mixed=False)
    away, site = hospital == "West", tmp_path_factory.mktemp("west") / "site"
    shifted = {"easy": seeded(400, 3, signal=8), "hard": seeded(400, 3, 1, signal=0.7)}
    how = {"score": "lac", "predictor": "marginal", "max_error": 0.05, "shifted": shifted, "resplits": 5}
    tests = {"test": {"Net B": logits[away]}, "test_labels": labels[away]}
    quick_site({"Net B": logits[~away]}, labels[~away], site, **tests, **how)
    return site


def test_a_failure_comes_before_any_figure(west, visit):
    page = visit(west / "validity.html")
    worst = json.loads((west / "downloads" / "validity.json").read_text())["findings"][0]
    assert (worst["kind"], worst["level"]) == ("promise", "broken")
    assert page.inner_text(".headline").startswith(worst["headline"])
    assert page.inner_text("#automation-story").startswith("Do not use this threshold.")
    assert "Not safe" in visit(west / "summary.html").inner_text("#summary-automated")
    assert visit(west / "index.html").inner_text("#headline-link") == worst["headline"]
    assert visit(west / "shift.html").inner_text("#shift-story").startswith("No, the promise does not hold.")


def test_downloads_name_their_model(west):
    found = json.loads((west / "downloads" / "validity.json").read_text())
    assert (found["model"], found["method"], found["epsilon"]) == ("Net B", "NegProb, marginal", 0.1)
    for name in ("validity", "classes", "shift", "risk-coverage"):
        rows = csv.DictReader((west / "downloads" / f"{name}.csv").read_text().splitlines())
        assert {row["model"] for row in rows} == {"Net B"}


@slow
def test_the_first_png_of_a_fresh_page_is_like_the_second(west, visit):
    page, saved = visit(west / "validity.html"), []
    for _ in range(2):
        with page.expect_download() as download:
            page.get_by_label("Download this chart as PNG").first.click()
        saved.append(np.fromfile(download.value.path(), np.uint8))
    np.testing.assert_array_equal(*saved)
