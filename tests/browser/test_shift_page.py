"""The Shift page shows what the library computes, and keeps its whole view in the address."""

import base64
import io
import json
import re

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from click.testing import CliRunner
from PIL import Image

from jaxcore import shift
from jaxcore.cli import main
from tests.browser.conftest import AWKWARD
from tests.browser.reading import Built, cells, go, in_view, number, on_phone, settle
from tests.support import quick_site, seeded, slow, small_groups

pytestmark = slow

KNOWN, TEST, WORSE = seeded(1200, 10), seeded(300, 10, seed=1), seeded(300, 10, seed=2, signal=1)
MODEL = "def predict(pixels):\n    return (pixels.mean(axis=(1, 2)) - 128) / 8\n"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    built = Built(tmp_path_factory.mktemp("own") / "site", KNOWN, TEST, AWKWARD + list("wxyz"))
    sets = {AWKWARD[1]: WORSE, "bare": WORSE[0]}
    return built.build(
        shifted=sets, scores="negprob", predictors=["marginal", "class-conditional"], resplits=2
    )


@pytest.fixture(scope="module")
def corrupted(tmp_path_factory):
    """One file, of flat colours and a model that reads them; and the rows that `evaluate` gives."""
    folder, rng = tmp_path_factory.mktemp("corrupted"), np.random.default_rng(0)
    for row in range(150):
        (folder / "photos" / "rgb"[row % 3]).mkdir(parents=True, exist_ok=True)
        colour = rng.integers(90, 130, 3) + 25 * (np.arange(3) == row % 3)
        Image.new("RGB", (32, 32), tuple(colour)).save(folder / "photos" / "rgb"[row % 3] / f"{row}.png")
    (folder / "net.py").write_text(MODEL)
    (folder / "classes.txt").write_text("r\ng\nb\n")
    flags = ["photos", "--model=net.py:predict", "--class-names=classes.txt", "--size=32", "--store=store"]
    flags += ["--corrupt=contrast", "--score=negprob", "--predictor=marginal", "--test-fraction=0.4"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        CliRunner().invoke(
            main, ["build", *flags, "--out=site.html", "--resplits=2", "--no-plots"], catch_exceptions=False
        )
        printed = CliRunner().invoke(main, ["evaluate", *flags, "--json"], catch_exceptions=False).stdout
    return folder / "site.html", json.loads(printed)["shifted"]


def covered(built, predictor, part, epsilon=0.1):
    return np.asarray(built.fitted("negprob", predictor).sets(part[0], epsilon))[np.arange(300), part[1]]


def percents(page, selector):
    return re.findall(r"[\d.]+%", page.inner_text(selector))


def test_dragging_the_severity_moves_the_picture_and_every_figure(corrupted, visit):
    page, spreads = visit(corrupted[0], "page=shift"), []
    for severity, row in enumerate(corrupted[1]):
        page.fill("#shift-severity", str(severity))
        settle(page)
        shown = [page.inner_text(f"#shift-{name}") for name in ("coverage", "size", "accuracy")]
        assert shown == [f"{row['coverage']:.1%}", f"{row['mean_size']:.2f}", f"{row['top1']:.1%}"]
        assert f"{row['coverage_low']:.1%} to {row['coverage_high']:.1%}" in page.inner_text("#shift-story")
        webp = base64.b64decode(page.get_attribute("#shift-picture img", "src").partition(",")[2])
        spreads.append(np.ptp(np.mean(Image.open(io.BytesIO(webp)), axis=(0, 1))))
    assert np.divide(spreads, spreads[0]) == pytest.approx([1, 0.4, 0.2, 0.1], abs=0.09)
    assert page.locator("#shift-mix-chart").count() == 0


@pytest.mark.parametrize(("predictor", "epsilon"), [("marginal", 0.1), ("class-conditional", 0.25)])
def test_a_set_of_the_users_follows_the_method(predictor, epsilon, own, visit):
    page = visit(own.site / "shift.html", f"predictor={predictor}&epsilon={epsilon}")
    assert page.inner_text("#shift-story").startswith("No, the promise does not hold")
    assert AWKWARD[1] in page.inner_text("#shift-story")
    assert page.inner_text("#shift-coverage") == f"{covered(own, predictor, WORSE, epsilon).mean():.1%}"
    for row in np.random.default_rng(0).permutation(300)[:3]:
        members = own.fitted("negprob", predictor).sets(WORSE[0], epsilon)[row]
        listed = page.locator("#shift-conformal-set .member .name").all_text_contents()
        assert set(listed) <= {own.classes[y] for y in np.flatnonzero(members)}
        assert page.inner_text("#shift-conformal-set .size").startswith(str(members.sum() or "empty"))
        assert ("Holds" in page.inner_text("#shift-conformal-set .verdict")) == members[WORSE[1][row]]
        page.click("#shift-next")
        settle(page)
    page.click("text=Every shift")
    assert (
        cells(page, "#shift-table tbody tr:nth-child(1)")[0]
        == f"{covered(own, predictor, TEST, epsilon).mean():.1%}"
    )
    assert number(page.inner_text("#shift-again .covers")) == pytest.approx(1 - epsilon, abs=0.02)


def test_a_set_without_labels_gets_what_needs_none(own, visit):
    page = visit(own.site / "shift.html", "shift=bare")
    assert page.inner_text("#shift-story").startswith("Coverage is unknown")
    assert (
        page.inner_text("#shift-size")
        == f"{own.fitted('negprob', 'marginal').sets(WORSE[0]).sum(1).mean():.2f}"
    )
    assert "finds a difference" in page.inner_text("#shift-test")
    assert page.inner_text("#shift-stream-story").startswith("Alarm")
    assert not any(
        page.is_visible(f"#shift-{part}") for part in ("coverage-figure", "error-figure", "repairs")
    )


def test_the_mix_of_classes_is_a_reweighing(own, visit):
    page, chosen = visit(own.site / "shift.html", "grow=9&share=70"), TEST[1] == 9
    weights = np.where(chosen, 0.7 / chosen.sum(), 0.3 / (~chosen).sum())
    marginal, conditional = (weights @ covered(own, name, TEST) for name in ("marginal", "class-conditional"))
    first, shown = (percents(page, f"#shift-mix-{name}") for name in ("marginal", "conditional"))
    assert [number(first[0]), number(shown[0])] == pytest.approx([marginal, conditional], abs=0.00051)
    rng, n, m = np.random.default_rng(0), np.bincount(KNOWN[1]), np.bincount(TEST[1])
    misses = rng.binomial(m, rng.beta((n + 1) // 10, n + 1 - (n + 1) // 10, size=(20_000, 10)))
    draws = 1 - 0.7 * misses[:, 9] / m[9] - 0.3 * misses[:, :9].sum(axis=1) / m[:9].sum()
    assert np.mean((draws >= number(shown[1])) & (draws <= number(shown[2]))) == pytest.approx(0.95, abs=0.02)


def test_each_predictor_gets_a_verdict_on_the_mix(visit, tmp_path):
    known, test = seeded(3000, 4), seeded(2000, 4, seed=1)
    for logits, labels in (known, test):
        logits[labels == 3, 3] -= 2
    built = Built(tmp_path / "site", known, test, None)
    built.build(
        shifted={"same": test}, scores="negprob", predictors=["marginal", "class-conditional"], resplits=2
    )
    page = visit(built.site / "shift.html")
    for epsilon, share, answer in [(0.1, 90, "No"), (0.3, 90, "No"), (0.1, 5, "Yes"), (0.1, 33, "Too few")]:
        go(page, epsilon=epsilon, grow=3, share=share)
        held = np.asarray(built.fitted("negprob", "marginal").sets(test[0], epsilon))[
            np.arange(2000), test[1]
        ]
        sides = [held[test[1] == 3].mean(), held[test[1] != 3].mean()]
        assert (np.dot([share, 100 - share], sides) >= 100 * (1 - epsilon)) == (answer == "Yes")
        assert page.inner_text("#shift-mix-marginal").startswith(f"Marginal: {answer}")
        assert percents(page, "#shift-mix-marginal")[-2:] == [f"{side:.1%}" for side in sides]
        assert page.inner_text("#shift-mix-conditional").startswith("Class-conditional: Yes")
        assert f"The promise, {1 - epsilon:.0%}" in page.text_content("#shift-mix-chart")
    assert "promise holds on examples of same, so there is nothing" in page.inner_text("#shift-repair-story")


def test_it_opens_on_a_stream_that_alarms_and_a_mix_that_breaks_marginal_sets(visit, tmp_path):
    known, test, unseen = seeded(3000, 10), seeded(1000, 10, seed=1), seeded(1000, 10, seed=2)
    for logits, labels in (known, test, unseen):
        logits[labels == 4, 4] -= 2
    # Wrong labels cost the most coverage, but no monitor can see them.
    shifted = {"relabelled": (unseen[0], np.roll(unseen[1], 1)), "faint": seeded(600, 10, seed=3, signal=1)}
    built = Built(tmp_path / "site", known, test, None)
    built.build(shifted=shifted, scores="negprob", predictors=["marginal", "class-conditional"], resplits=2)
    page = visit(built.site / "shift.html")
    assert [page.input_value(f"#shift-{name}") for name in ("name", "grow")] == ["faint", "4"]
    assert page.inner_text("#shift-stream-story").startswith("Alarm")
    assert page.inner_text("#shift-mix-marginal").startswith("Marginal: No")
    assert go(page, shift="relabelled").inner_text("#shift-stream-story").startswith("No alarm")


@small_groups
def test_classes_are_called_hardest_only_where_calibration_can_rank_them(own, visit, tmp_path):
    assert "The 2 hardest classes" in visit(own.site / "shift.html").text_content("#shift-grow")
    built = Built(tmp_path / "site", seeded(50, 10), TEST, None)
    built.build(
        shifted={"worse": WORSE}, scores="negprob", predictors=["marginal", "class-conditional"], resplits=2
    )
    assert "hardest" not in visit(built.site / "shift.html").text_content("#shift-grow")


def test_only_lost_coverage_is_said_to_come_back(own, visit):
    page = visit(own.site / "shift.html")
    for epsilon in (0.05, 0.2, 0.5):
        assert "comes back as larger sets" in go(page, epsilon=epsilon).inner_text("#shift-repair-story")
        for part in ("covers", "costs"):
            was, now = (number(page.inner_text(f"#shift-{way} .{part}")) for way in ("none", "again"))
            assert now > was
        assert "nothing to repair" in go(page, epsilon=epsilon, severity=0).inner_text("#shift-repair-story")


def test_the_severity_stays_in_view_and_the_table_keeps_the_focus(corrupted, visit):
    page = on_phone(visit(corrupted[0], "page=shift"))
    for part in ("#shift-picture", "#shift-accuracy-chart"):
        page.eval_on_selector(part, "(part) => part.scrollIntoView()")
        assert in_view(page, part)
        assert in_view(page, "#shift-severity")
    page.click("text=Every shift")
    page.locator("#shift-table a").nth(3).press("Enter")
    page.wait_for_url("**severity=3*")
    assert settle(page).evaluate("document.activeElement.closest('tr')?.ariaCurrent") == "true"
    assert (
        page.locator("#shift-table .tag").first.evaluate("(tag) => tag.getBoundingClientRect().right") < 390
    )


def test_a_drag_while_the_stream_plays_is_one_step_of_history(own, visit):
    page = visit(own.site / "shift.html")
    page.click("#shift-play")
    entries = page.evaluate("history.length")
    page.focus("#shift-epsilon")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
        page.evaluate("new Promise(requestAnimationFrame)")
    assert page.inner_text("#shift-play") == "Pause"
    assert (page.input_value("#shift-epsilon"), page.evaluate("history.length")) == ("0.15", entries + 1)


def test_the_stream_is_the_librarys_and_plays_as_one_step_of_history(own, visit):
    rng = np.random.default_rng(0)
    before, after = rng.permutation(300)[:150], rng.permutation(300)
    logits, labels = (np.concatenate([TEST[at][before], WORSE[at][after]]) for at in (0, 1))
    monitor, adaptive = shift.Monitor(KNOWN[0]), shift.AdaptiveEpsilon(0.1, 0.02)
    monitor.update(logits)
    p_values = np.float64(own.fitted("negprob", "marginal").numerators(logits))[np.arange(450), labels] / 1201
    adaptive.replay(p_values)
    page = visit(own.site / "shift.html")
    assert f"at example {monitor.alarm}, which is {monitor.alarm - 150} after" in page.inner_text(
        "#shift-stream-story"
    )
    assert percents(page, "#shift-stream-story") == [f"{np.mean(p_values[-100:] <= 0.1):.1%}"]
    assert percents(page, "#shift-adaptive .measured") == [f"{adaptive.error:.1%}"]
    assert f"within {100 * adaptive.bound:.1f} points" in page.inner_text("#shift-adaptive .promises")
    assert go(page, seen=monitor.alarm - 1).inner_text("#shift-stream-story").startswith("No alarm")
    entries = go(page, seen=430).evaluate("history.length")
    page.click("#shift-play")
    page.wait_for_function("document.querySelector('#shift-seen').value === '450'")
    assert (page.inner_text("#shift-play"), page.evaluate("history.length")) == ("Play", entries + 1)


def test_the_address_holds_the_whole_view(own, visit):
    page = visit(own.site / "shift.html")
    for control, value in (("#shift-grow", "3"), ("#shift-labelled", "25")):
        page.select_option(control, value)
    for control, value in (("#shift-share", "35"), ("#shift-severity", "0"), ("#shift-seen", "77")):
        page.fill(control, value)
    page.click("#shift-next")
    again = visit(settle(page).url.partition("#")[0], page.url.partition("#")[2])
    assert (
        again.inner_text("main")
        == page.inner_text("main")
        != visit(own.site / "shift.html").inner_text("main")
    )


def test_no_other_page_loads_this_pages_data(own, visit, tmp_path):
    page, loaded = visit(own.site / "shift.html"), []
    page.on("request", lambda request: loaded.append(request.url.rpartition("/")[2]))
    for name in ("index", "validity", "calibration", "notes"):
        page.goto((own.site / f"{name}.html").as_uri())
        settle(page)
    assert "site.js" in loaded
    assert not [name for name in loaded if name.startswith("shift")]
    assert page.locator("#section-shift-monitor").count() == 1
    assert page.locator("[data-mjx-error]").count() == 0
    quick_site(*KNOWN, tmp_path / "plain", scores="negprob", predictors="marginal", resplits=2)
    assert not list(tmp_path.rglob("shift*"))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_no_axe_finding_and_no_overflow(scheme, width, own, visit):
    page = visit(own.site / "shift.html", "", width, scheme)
    page.click("text=Every shift")
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [one["id"] for one in found if one["impact"] in ("serious", "critical")] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
