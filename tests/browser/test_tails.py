"""The pages of a build with PAS, top-k and the macro predictor show Python's figures."""

import numpy as np
import pytest

import jaxcore
from tests.browser.reading import go, members
from tests.support import quick_site, slow, small_groups
from tests.support.long_tails import MIX, long_tail

pytestmark = [slow, small_groups]
METHODS = {"scores": ["pas", "topk"], "predictors": ["macro", "marginal"], "class_counts": MIX}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tails") / "site"
    quick_site(*long_tail(1500), folder, resplits=5, **METHODS)
    return folder


def test_validity_draws_every_method_against_the_rare_classes(site, visit):
    page = visit(site / "validity.html")
    go(page, epsilon=0.2)
    rows = jaxcore.evaluate(*long_tail(1500), epsilon=0.2, **METHODS).table()
    titles = page.locator("#tails-chart circle title").all_text_contents()
    shown = {title.partition(": ")[0]: title.partition(": ")[2].split() for title in titles}
    found = [[float(shown[row["method"]][0][:-1]), float(shown[row["method"]][2])] for row in rows]
    expected = [[100 * row["rare_coverage"], row["mean_size"]] for row in rows]
    assert (np.abs(np.subtract(found, expected)) <= [0.051, 0.0051]).all()
    assert page.locator("#tails tr[aria-current] th").all_inner_texts() == ["PAS, macro"]
    assert f"This split: {rows[0]['macro_coverage']:.1%}" in page.locator("#resplit-chart").text_content()


def test_top_k_counts_places_from_one(site, visit):
    page = visit(site / "index.html", "score=topk")
    for place, label in enumerate(
        page.eval_on_selector_all("#model-set [data-label]", "rows => rows.map((row) => row.dataset.label)")[
            :3
        ],
        1,
    ):
        assert f"is in place {place}," in go(page, score="topk", tour=2, label=label).inner_text("#tour-text")


@pytest.mark.parametrize("score", METHODS["scores"])
def test_explore_lists_the_macro_sets_and_names_their_cut(site, visit, score):
    study, page = jaxcore.evaluate(*long_tail(1500), **METHODS), visit(site / "index.html")
    fitted = study.predictor(f"{score}.macro")
    sets, cutoff = np.asarray(fitted.sets(study.test.run.logits)), int(fitted.cutoffs([0.1])[0, 0])
    for image in range(0, 300, 50):
        go(page, score=score, predictor="macro", image=image + 1)
        assert sorted(members(page, "conformal")) == np.flatnonzero(sets[image]).tolist()
    assert f"the cut at {cutoff / 1201:.4f}" in page.locator("#ecdf-verdict").inner_text()
