"""Sites to look at, and a way to open them offline that fails on any console error."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.browser import firefox, webkit
from tests.browser.reading import Built, settle
from tests.support import quick_site, seeded

AWKWARD = [
    "</script><script>document.title='ran'</script>",
    '<img src=x onerror="document.title=\'ran\'"> & "quotes"',
    r"\(\frac{a}{b}\) $x^2$ {{ 7 * 7 }}",
    "=HYPERLINK(1)",
    "כלב (גדול)",
    "an unbreakable " + "w" * 70,
]


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """Every method, with pictures, awkward names, a class absent from calibration and one that is rare."""
    folder = tmp_path_factory.mktemp("varied")
    (logits, labels), test = seeded(2400, 24), seeded(150, 24, seed=1)
    kept = (labels != 7) & ((labels != 8) | (np.arange(2400) < 100))
    test[0][:3] = logits[kept][:3]
    rows = kept.sum() + 150
    # A calibration image may be missing.
    for row in range(1, rows):
        # Small pictures are kept without loss, so a picture's colour tells its row.
        Image.new("RGB", (9, 7), (row % 256, row // 256, 160)).save(folder / f"{row}.png")
    names = [f"{AWKWARD[row % 6]} {row}" for row in range(rows)]
    built = Built(
        folder / "site",
        (logits[kept], labels[kept]),
        test,
        AWKWARD + [f"kind {y}" for y in range(6, 24)],
        names,
    )
    return built.build(
        images=[folder / f"{row}.png" for row in range(rows)],
        title=AWKWARD[0] + AWKWARD[2],
        max_images=3000,
        keep_copies=True,
        plots=True,
    )


@pytest.fixture(scope="session")
def thousand(tmp_path_factory):
    """48 calibration examples in each of 1,000 classes, and more test examples than are shown."""
    parts = (
        seeded(48_000, 1000, signal=4.5, scale=2.5, balanced=True),
        seeded(60, 1000, seed=1, signal=4.5, scale=2.5),
    )
    built = Built(tmp_path_factory.mktemp("thousand") / "site", *parts, [f"kind {y}" for y in range(1000)])
    return built.build(
        scores="ratio", predictors=["class-conditional", "marginal"], resplits=10, max_images=40
    )


@pytest.fixture(scope="module", params=["Firefox", "WebKit"])
def other_browser(request, tmp_path_factory):
    if request.param == "Firefox":
        driver, program = firefox, shutil.which("firefox-esr") or shutil.which("firefox")
    else:
        driver, program = webkit, shutil.which("Xvfb") and shutil.which("WebKitWebDriver")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{request.param} is not installed")
    with driver.launch(program, tmp_path_factory.mktemp("browser")) as launched:
        yield launched


@pytest.fixture
def visit(browser):
    problems, contexts = [], []

    def open_page(target, fragment="", width=1280, scheme="light", first=""):
        url = target if isinstance(target, str) else target.as_uri()
        context = browser.new_context(
            offline=url.startswith("file:"), viewport={"width": width, "height": 900}, color_scheme=scheme
        )
        contexts.append(context)
        page = context.new_page()
        if first:
            page.add_init_script(first)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((url[:16], "data:", "blob:")) or problems.append(request.url)
            ),
        )
        page.goto(f"{url}#{fragment}")
        page.problems = problems
        return settle(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture(scope="session")
def long_tailed(tmp_path_factory):
    """A random split with a sample shown. Class 23 is small and hopeless, and the others are calibrated."""
    rng = np.random.default_rng(0)
    logits = 3 * rng.standard_normal((6000, 24), np.float32) - np.linspace(0, 2, 24, dtype=np.float32)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    logits[labels == 23, 23] -= 4
    site = tmp_path_factory.mktemp("long-tailed") / "site"
    options = {"scores": ["negprob"], "predictors": ["marginal", "class-conditional"], "resplits": 50}
    quick_site(logits, labels, site, max_images=60, **options)
    np.savez(site.parent / "outputs.npz", logits=logits, labels=labels)
    return site


@pytest.fixture(scope="session")
def shifted(tmp_path_factory):
    """Vote shares in tenths. The calibration examples are all right, and the test examples often wrong."""
    rng = np.random.default_rng(0)

    def votes(rows, right):
        labels = np.arange(rows) % 24
        favourite = np.where(rng.random(rows) < right, labels, rng.integers(24, size=rows))
        doubt, shares = rng.integers(5, size=rows), np.zeros((rows, 24))
        shares[np.arange(rows), favourite], shares[np.arange(rows), favourite - 1] = 10 - doubt, doubt
        return shares / 10, labels

    built = Built(tmp_path_factory.mktemp("shifted") / "site", votes(240, 1), votes(240, 0.6), None)
    return built.build(scores=["negprob", "ratio"], predictors=["marginal", "class-conditional", "clustered"])
