"""Read a page as its reader does: from text and from the positions of marks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import jaxcore
from tests.support import quick_site


@dataclass
class Built:
    site: Path
    calibration: tuple
    test: tuple
    classes: list
    names: list | None = None

    def build(self, **options):
        test = dict(zip(("test_logits", "test_labels"), self.test, strict=True))
        quick_site(
            *self.calibration, self.site, **test, class_names=self.classes, names=self.names, **options
        )
        return self

    def fitted(self, score, predictor, **options):
        names = self.names and self.names[: len(self.calibration[1])]
        return jaxcore.conformalize(*self.calibration, score, predictor, names=names, **options)

    @property
    def test_names(self):
        return self.names and self.names[len(self.calibration[1]) :]


def settle(page):
    page.locator("body[aria-busy=false]").wait_for()
    return page


def go(page, **state):
    """Follow a link within the page."""
    fragment = "&".join(f"{name}={value}" for name, value in state.items())
    page.evaluate("(hash) => { location.hash = hash; }", fragment)
    return settle(page)


def read_views(page, addresses, selectors):
    """For each address, the texts of each selector's parts. It is much quicker than `go` for many views."""
    program = """async ([addresses, selectors]) => {
        const read = [];
        for (const address of addresses) {
            await new Promise((drawn) => {
                const watcher = new MutationObserver(() => {
                    if (document.body.ariaBusy === "false") drawn(watcher.disconnect());
                });
                watcher.observe(document.body, { attributeFilter: ["aria-busy"] });
                history.replaceState(null, "", `#${address}`);
                dispatchEvent(new PopStateEvent("popstate"));
            });
            const texts = (query) => [...document.querySelectorAll(query)].map((one) => one.textContent);
            read.push(selectors.map(texts));
        }
        return read;
    }"""
    return page.evaluate(program, [addresses, selectors])


def members(page, kind):
    """Every label of the model's or the conformal set, in the order listed."""
    more = page.locator(f"#{kind}-set .more")
    if more.is_visible() and more.get_attribute("aria-expanded") == "false":
        more.click()
        settle(page)
    return page.eval_on_selector_all(f"#{kind}-set .member", "rows => rows.map((row) => +row.dataset.label)")


def on_p_axis(page, selector):
    """What a mark of the ECDF reads as against the tick labels of the p-value axis."""
    ticks = page.eval_on_selector_all(
        "#ecdf text.right:not(.title)",
        "ticks => ticks.map((tick) => [+tick.getAttribute('y') - 4, +tick.textContent])",
    )
    height = page.eval_on_selector(
        f"#ecdf {selector}", "mark => mark.getBBox().y + mark.getBBox().height / 2"
    )
    return np.interp(height, *np.transpose(sorted(ticks)))


def cells(page, row):
    return page.locator(f"{row} td").all_inner_texts()


def number(text):
    """The last number in a text; a percentage as a share."""
    word = text.replace("smallest", "").replace("low", "").replace("high", "").split()[-1].replace(",", "")
    return float(word.rstrip("%")) / (100 if word.endswith("%") else 1)


def on_phone(page):
    page.set_viewport_size({"width": 390, "height": 664})
    page.evaluate("new Promise(requestAnimationFrame)")
    return settle(page)


def in_view(page, selector):
    """Whether the first such part is on the screen from top to bottom, and under no bar or card."""
    return page.locator(selector).first.evaluate("""(part) => {
        const { x, y, width, height } = part.getBoundingClientRect();
        return [y + 1, y + height - 1].every((at) => {
            const found = document.elementFromPoint(x + width / 2, at);
            const cover = found?.closest("#tour, .controls > *");
            return found && (!cover || cover.contains(part));
        });
    }""")
