"""From a store at ImageNet's size to its site, and that site in Chromium."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlparse

import numpy as np
from playwright.sync_api import Error, sync_playwright

import jaxcore
from benchmarks.seeded import CALIBRATION, write_store
from benchmarks.timing import Row, command_gigabytes, interleaved, needing, slowdown
from build.run import installed_chromium
from jaxcore.analysis.options import Options
from jaxcore.data.store import Store
from jaxcore.export.pictures import calibration_pictures, pictures_of

# Milliseconds from moving a slider until the new view is laid out.
MOVE = """async ([selector, values]) => {
  const slider = document.querySelector(selector), times = [];
  for (const value of values) {
    await new Promise((done) => setTimeout(done, 50));
    const start = performance.now();
    const drawn = new Promise((done) => {
      const watcher = new MutationObserver(() => {
        if (document.body.ariaBusy === "false") done(watcher.disconnect());
      });
      watcher.observe(document.body, { attributes: true });
    });
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
    await drawn;
    document.body.offsetHeight;
    times.push(performance.now() - start);
  }
  return times;
}"""


def _page_rows(site: Path) -> Iterator[Row]:
    size = sum(path.stat().st_size for path in site.rglob("*")) / 1e6
    yield Row(
        "The site on disk",
        "",
        f"{size:.1f} MB",
        "50 MB",
        size <= 50,
        "2,000 test and 2,000 calibration pictures, 18 methods.",
    )
    with sync_playwright() as playwright:
        with needing("Chromium", Error):
            browser = playwright.chromium.launch(executable_path=installed_chromium())
        page = browser.new_page()
        urls = set()
        page.on("request", lambda request: urls.add(request.url))
        page.goto((site / "index.html").as_uri(), wait_until="networkidle")
        page.wait_for_selector("body[aria-busy=false] .marker")
        first = sum(Path(urlparse(url).path).stat().st_size for url in urls if url.startswith("file:")) / 1e6
        yield Row("The page: first view", "", f"{first:.2f} MB", "under 1 MB", first < 1)
        moves = [
            (
                "an ε step",
                "#explore-epsilon",
                [step / 100 for step in range(40)],
                1000 / 60,
                "one frame, 16.7 ms",
            ),
            ("another image", "#explore-image", list(range(7, 2000, 50)), 100, "100 ms"),
        ]
        for what, selector, values, limit, reach in moves:
            times = sorted(page.evaluate(MOVE, [selector, values]))
            measured = f"{statistics.median(times):.1f} ms; 95% within {times[-3]:.1f} ms"
            yield Row(
                f"The page: {what}", "", measured, reach, times[-3] < limit, "Script and layout, of 40 moves."
            )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        store = write_store(Path(folder))
        site = Path(folder) / "site"

        def floor() -> None:
            dataset = Store(store).load()
            pictures_of(dataset, np.arange(CALIBRATION, len(dataset.labels)))
            calibration_pictures(dataset, np.arange(CALIBRATION), Options())

        seconds = interleaved({"ours": lambda: jaxcore.build_site(store, out=site), "floor": floor}, 3)
        yield slowdown("Store to site, 18 methods", "Loading the store, and thumbnails", *seconds.values(), 2)
        peak = command_gigabytes("build", store, "--out", site)
        yield Row("Store to site, memory", "", f"{peak:.2f} GB", "under 3 GB", peak < 3)
        yield from _page_rows(site)
