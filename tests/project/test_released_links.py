"""Links into a site, as the latest release documents them, open the view that they name."""

import re

import pytest

from tests.support import ROOT, quick_site, seeded, slow

VIEW = {"epsilon": "0.25", "score": "aps", "predictor": "marginal"}
LINKS = {
    "explore": {**VIEW, "image": "7", "label": "2", "scaled": "true"},
    "validity": {**VIEW, "show": "missed", "class": "1"},
    "calibration": {"reading": "all-class"},
}


@pytest.fixture(scope="module")
def follow(browser, tmp_path_factory):
    site = tmp_path_factory.mktemp("links") / "site.html"
    quick_site(*seeded(100, 3), site, scores=["ratio", "aps"], resplits=5, single_file=True)

    def open_link(**fields):
        page.goto("about:blank")
        page.goto(f"{site.as_uri()}#" + "&".join(f"{name}={value}" for name, value in fields.items()))
        page.wait_for_selector("body[aria-busy=false]")
        return page

    with browser.new_page() as page:
        yield open_link


@slow
@pytest.mark.parametrize("name", LINKS)
def test_fields_that_have_a_control(name, follow):
    page = follow(page=name, **LINKS[name])
    for field, value in LINKS[name].items():
        control = page.locator(f"[data-page={name}] [data-state={field}]").first
        assert (str(control.is_checked()).lower() if field == "scaled" else control.input_value()) == value


@slow
def test_the_temperature_and_the_section(follow):
    assert follow(page="calibration", temperature=1).inner_text("#temperature-value") == "T = 1"
    assert follow(page="notes", section="audit").evaluate("document.activeElement.id") == "section-audit"


FIELDS = (
    "image epsilon score predictor model differ listed label scaled expand find tour whole draws sort "
    "descending search rows subgroups tiles max-error show class subgroup reading temperature shift severity "
    "specimen grow share seen labelled photo-group section plan-epsilon plan-delta plan-tolerance page "
    "before after weakest suspects"
)


def test_every_released_field_is_still_documented():
    """The browser tests of each page open the fields that this table lists."""
    table = (ROOT / "docs" / "site.md").read_text("utf-8").partition("## Links")[2]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert set(FIELDS.split()) <= set(re.findall(r"`([a-z-]+)`", cells))
