"""Compare, on the checkpoints of a training run."""

import csv

import numpy as np
import pytest

from tests.browser.reading import go, in_view, settle
from tests.support import quick_site

RNG = np.random.default_rng(0)
LABELS = RNG.integers(20, size=2400)
# The last checkpoint is the most accurate, but harms class 3 and loses class 7.
SIGNALS = {
    "epoch10": 2.0,
    "epoch15": 3.0,
    "epoch20": np.select([LABELS == 7, LABELS == 3], [0, 1.6], 4),
    "epoch5": 0.6,
}
MODELS = {
    name: RNG.normal(size=(2400, 20)) + np.reshape(signal, (-1, 1)) * np.eye(20)[LABELS]
    for name, signal in SIGNALS.items()
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "site"
    quick_site(MODELS, LABELS, folder, score="lac", predictor="class-conditional", resplits=5)
    return folder


def test_it_opens_on_the_two_best_and_names_the_worst_regression(site, visit):
    page = visit(site / "compare.html")
    assert page.locator("#rivals tbody th").all_inner_texts() == ["epoch5", "epoch10", "epoch15", "epoch20"]
    assert [page.input_value(f"#changes-{side}") for side in ("before", "after")] == ["epoch15", "epoch20"]
    assert "2 places, most of all for class 7," in page.inner_text("#changes-story")
    assert page.locator("#changes tbody th").all_inner_texts()[:3] == [
        "all the examples",
        "class 7",
        "class 3",
    ]
    for name, logits in MODELS.items():
        right = logits.argmax(axis=1) == LABELS
        assert f"{name}: {right.mean():.1%}" in page.get_attribute("#trend-accuracy svg", "aria-label")
    assert "epoch20: class 7" in page.get_attribute("#trend-weakest svg", "aria-label")


def test_a_row_leads_to_its_examples_which_download(site, visit):
    page = visit(site / "compare.html")
    page.locator("#changes button", has_text="class 7").click()
    assert set(settle(page).locator("#differences button > .name").all_inner_texts()) == {"class 7"}
    with page.expect_download() as download:
        page.click("#save-changed")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    was, now = (MODELS[name].argmax(axis=1) == LABELS for name in ("epoch15", "epoch20"))
    for change, mask in {"broken": was & ~now, "fixed": now & ~was}.items():
        names = [f"row {row}" for row in np.flatnonzero(mask & (LABELS == 7))]
        assert [row["name"] for row in rows if row["change"] == change] == names


def test_all_of_it_follows_the_pair_and_full_sets_are_a_tie(site, visit):
    page = visit(site / "compare.html", "before=epoch20&after=epoch5")
    assert set(page.locator("#differences .rival").all_inner_texts()) == {"epoch20", "epoch5"}
    assert "from epoch20" in page.get_attribute("#rival-differences svg", "aria-label")
    assert page.inner_text("#rivals tbody tr:first-child td:nth-of-type(2)").startswith("+")
    assert page.locator("#changes tbody tr").count() == 12
    assert "beyond luck" in page.inner_text("#compare-story")
    assert "a tie" in go(page, before="epoch20", after="epoch5", epsilon=0).inner_text("#compare-story")


def test_the_switch_stays_in_reach_and_downloads_name_their_model(site, visit):
    page = visit(site / "validity.html", "model=epoch15")
    with page.expect_download() as download:
        page.click("#classes-csv")
    assert download.value.suggested_filename == "epoch15-classes.csv"
    assert in_view(page, ".models [aria-current]")
