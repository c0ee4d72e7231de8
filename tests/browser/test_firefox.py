"""Every page opens in Firefox, and follows its controls."""

import os
import shutil

import numpy as np
import pytest

from tests.browser.firefox import launch
from tests.support import small_groups

ARROW_RIGHT = "\ue014"
FAILED = "document.querySelector('#failure').textContent"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox is not installed")
    with launch(program, tmp_path_factory.mktemp("firefox")) as launched:
        yield launched


@small_groups
def test_each_page_opens_and_epsilon_moves(firefox, varied):
    def visit(name, mark):
        firefox.send("WebDriver:Navigate", url=f"{(varied.site / name).as_uri()}#image=3&epsilon=0.2")
        assert firefox.read(FAILED) == ""
        assert firefox.read(f"document.querySelector('{mark}').getBoundingClientRect().width") > 5

    fitted = varied.fitted("negprob", "class-conditional")
    listed = "[...document.querySelectorAll('#conformal-set .member')].map((row) => +row.dataset.label)"
    visit("index.html", "#ecdf .curve")
    before = firefox.read(listed)
    firefox.press("#explore-epsilon", ARROW_RIGHT * 30)
    assert (
        sorted(firefox.read(listed))
        == np.flatnonzero(fitted.sets(varied.test[0], 0.5)[2]).tolist()
        != sorted(before)
    )

    visit("validity.html", "#error-chart .area")
    firefox.press("#validity-epsilon", ARROW_RIGHT)
    coverage = np.ravel(fitted.audit(*varied.test, 0.21).coverage)[0]
    assert f"ε = 0.21, the conformal sets hold the truth for {coverage:.1%}" in firefox.read(
        "document.body.innerText"
    )

    visit("calibration.html", "#nll-chart .series")
    temperature = "document.querySelector('#temperature-value').textContent"
    before = firefox.read(temperature)
    firefox.press("#temperature", ARROW_RIGHT)
    assert firefox.read(temperature) != before

    visit("notes.html", ".math svg")
