"""Every page opens from disk in Firefox and WebKit, and follows its controls."""

import numpy as np

from tests.support import slow, small_groups

pytestmark = slow

ARROW_RIGHT, ENTER = "\ue014", "\ue007"
FAILED = "document.querySelector('#failure').textContent"


@small_groups
def test_each_page_opens_and_epsilon_moves(other_browser, varied):
    def visit(name, mark):
        other_browser.send("WebDriver:Navigate", url=f"{(varied.site / name).as_uri()}#image=3&epsilon=0.2")
        assert other_browser.read(FAILED) == ""
        assert other_browser.read(f"document.querySelector('{mark}').getBoundingClientRect().width") > 5

    fitted = varied.fitted("negprob", "class-conditional")
    listed = "[...document.querySelectorAll('#conformal-set .member')].map((row) => +row.dataset.label)"
    visit("index.html", "#ecdf .curve")
    before = other_browser.read(listed)
    other_browser.press("#explore-epsilon", ARROW_RIGHT * 30)
    assert (
        sorted(other_browser.read(listed))
        == np.flatnonzero(fitted.sets(varied.test[0], 0.5)[2]).tolist()
        != sorted(before)
    )

    visit("validity.html", "#error-chart .area")
    other_browser.press("#validity-epsilon", ARROW_RIGHT)
    coverage = np.ravel(fitted.audit(*varied.test, 0.21).coverage)[0]
    assert f"ε = 0.21, the conformal sets hold the truth for {coverage:.1%}" in other_browser.read(
        "document.body.innerText"
    )

    visit("calibration.html", "#nll-chart .series")
    temperature = "document.querySelector('#temperature-value').textContent"
    before = other_browser.read(temperature)
    other_browser.press("#temperature", ARROW_RIGHT)
    assert other_browser.read(temperature) != before

    visit("notes.html", ".math svg")


def test_the_tour_and_its_history(other_browser, varied):
    def check(step):
        at = f"document.querySelector('#tour-steps [aria-current]')?.textContent === '{step}'"
        assert f"tour={step}" in other_browser.read("location.hash", at)
        assert other_browser.read("document.querySelectorAll('.pointed').length") == 1
        assert other_browser.read("document.activeElement.parentElement.id") == "tour-next"

    other_browser.send("WebDriver:Navigate", url=(varied.site / "index.html").as_uri())
    other_browser.read(FAILED)
    for step in range(1, 7):
        other_browser.press("#tour-next a" if step > 1 else "#tour-start", ENTER)
        check(step)
    for step in (5, 4):
        other_browser.send("WebDriver:Back")
        check(step)
