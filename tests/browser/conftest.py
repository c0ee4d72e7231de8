"""Sites to look at, and a way to open them offline that fails on any console error."""

import numpy as np
import pytest
from PIL import Image

from tests.browser.reading import Built, settle
from tests.support import seeded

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
    for row in range(rows - 150, rows):
        Image.new("RGB", (90, 70), (row % 256, 90, 160)).save(folder / f"{row}.png")
    names = [f"{AWKWARD[row % 6]} {row}" for row in range(rows)]
    built = Built(
        folder / "site",
        (logits[kept], labels[kept]),
        test,
        AWKWARD + [f"kind {y}" for y in range(6, 24)],
        names,
    )
    return built.build(images=[folder / f"{row}.png" for row in range(rows)], title=AWKWARD[0] + AWKWARD[2])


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


@pytest.fixture
def visit(browser):
    problems, contexts = [], []

    def open_page(target, fragment="", width=1280, scheme="light"):
        url = target if isinstance(target, str) else target.as_uri()
        context = browser.new_context(
            offline=url.startswith("file:"), viewport={"width": width, "height": 900}, color_scheme=scheme
        )
        contexts.append(context)
        page = context.new_page()
        page.on(
            "console", lambda message: message.type in ("error", "warning") and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request",
            lambda request: request.url.startswith((url[:16], "data:")) or problems.append(request.url),
        )
        page.goto(f"{url}#{fragment}")
        page.problems = problems
        return settle(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not problems
