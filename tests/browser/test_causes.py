"""Each sentence that names a cause, against the scores' definitions in float64."""

import itertools
import re

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import jaxcore
from tests.browser.reading import Built, go, number, settle
from tests.support import SCORES, draws, seeded, slow, small_groups

pytestmark = [slow, small_groups]
KNOWN, TEST = seeded(600, 24), seeded(120, 24, seed=1)
DRAWN = ("aps", "raps", "saps")
WHY = "#conformal-set .why"


def homemade(logits, u):
    return -logits + u[:, None]


def scores_of(score, logits, u):
    p, u = softmax(np.float64(logits), axis=1), np.asarray(u)[:, None]
    place, top = stats.rankdata(-p, axis=1), p.max(axis=1, keepdims=True)
    rival = np.where(place == 1, np.sort(p)[:, -2:-1], top)
    total = (p[:, None] * (p[:, None] > p[:, :, None])).sum(axis=2) + u * p
    return {
        "negprob": -p,
        "ratio": rival / p,
        "margin": rival - p,
        "aps": total,
        "raps": total + 0.01 * np.maximum(place - 5, 0),
        "saps": np.where(place == 1, u * top, top + 0.2 * (place - 2 + u)),
        "homemade": u - logits,
    }[score]


@pytest.fixture(scope="module", params=[True, False], ids=["drawn", "undrawn"])
def built(request, tmp_path_factory):
    names = [f"row {row}" for row in range(720)]
    site = Built(tmp_path_factory.mktemp("causes") / "site", KNOWN, TEST, None, names)
    scores = [*SCORES, homemade] if request.param else list(DRAWN)
    site.build(scores=scores, predictors="marginal", randomized=request.param, resplits=2)
    u = draws(np.concatenate([KNOWN[0], TEST[0]]), names)[0] if request.param else np.ones(720)
    return site.site / "index.html", [getattr(one, "__name__", one) for one in scores], u


def judged(score, u):
    """The true labels' scores in calibration, and each test label's score and p-value."""
    known = scores_of(score, KNOWN[0], u[:600])[np.arange(600), KNOWN[1]]
    scores = scores_of(score, TEST[0], u[600:])
    return known, scores, ((known >= scores[..., None]).sum(axis=2) + 1) / 601


def figure(pattern, text):
    return number(re.search(pattern, text)[1])


def test_an_empty_set_is_put_down_to_what_emptied_it(built, visit):
    file, scores, u = built
    page, said = visit(file), set()
    for score, epsilon in itertools.product(scores, (0.05, 0.2, 0.61)):
        best = judged(score, u)[2].max(axis=1)
        empty = np.flatnonzero(best <= epsilon)
        for image in {*empty[np.argsort(best[empty])[:1]], *empty[np.argsort(best[empty])[-1:]]}:
            text = go(page, image=image + 1, score=score, epsilon=epsilon).inner_text(WHY)
            assert figure(r"largest p-value, ([\d.]+),", text) == pytest.approx(best[image], abs=1e-4)
            shares, drawn, rare = score in DRAWN, u[0] < 1, best[image] <= 0.05
            causes = {
                f"here u = {u[600 + image]:.3f}": shares and drawn,
                "a surer guess counts as stranger": shares and not drawn,
                "unusual under every label": rare and score in SCORES and not shares,
                f"up to {epsilon:.0%} of true labels": not rare and not shares,
            }
            assert {cause: cause in text for cause in causes} == causes
            if shares:
                assert judged(score, np.r_[u[:600], np.zeros(120)])[2][image].max() > epsilon
            said.add(score)
    assert said >= set(scores) - {"homemade"}


def test_a_large_set_gets_its_own_scores_reason(built, visit):
    file, scores, u = built
    page = visit(file)
    for score, (epsilon, scaled) in itertools.product(scores, [(0.01, "false"), (0.04, "true")]):
        known, values, p = judged(score, u)
        image = (p > epsilon).sum(axis=1).argmax()
        edge = np.where(p[image] > epsilon, values[image], -np.inf).argmax()
        value, place = values[image, edge], (TEST[0][image] >= TEST[0][image, edge]).sum()
        text = go(page, image=image + 1, score=score, epsilon=epsilon, scaled=scaled).inner_text(WHY)
        pattern, expected = {
            "negprob": (r"a probability of (?:under )?([\d.]+%) is enough", -value),
            "ratio": (r"([\d,.]+) times less likely", value),
            "margin": (r"Margin sees .* a gap of ([\d.]+) points", 100 * value),
            "homemade": (r"calibration\. The strangest that stays here scores ([\d.]+\d)", value),
        }.get(score, (rf"{score.upper()} .* in place {place} scores ([\d.]+\d)", value))
        assert figure(pattern, text.replace("−", "")) == pytest.approx(abs(expected), rel=6e-3, abs=1e-4)
        assert (known >= value).any()
        assert ("spreads its bets" in text) == (score == "negprob" and values[image].min() > -0.5)
        assert ("before scaling" in text) == (scaled == "true")


def test_the_tour_gives_the_promise_and_reads_both_counts(built, visit):
    file, scores, u = built
    page, rows, seen = visit(file), np.arange(120), set()
    for score, epsilon in itertools.product(scores, (0.03, 0.1, 0.4)):
        sets, own = judged(score, u)[2] > epsilon, np.asarray(jaxcore.model_sets(TEST[0], epsilon))
        covered, theirs = (one[rows, TEST[1]].mean() for one in (sets, own))
        cutoff = int(epsilon * 601)
        most = stats.betabinom(120, cutoff, 601 - cutoff).ppf(0.975)
        short, unlucky = covered < 1 - epsilon - 1e-9, round(120 * (1 - covered)) > most
        text = go(page, score=score, epsilon=epsilon, tour=6).inner_text("#tour-text")
        assert re.findall(r"[\d.]+%", text) == [f"{1 - epsilon:.0%}", f"{covered:.1%}", f"{theirs:.1%}"]
        falls = theirs < 1 - epsilon - 1e-9
        causes = {
            "a shortfall that luck can explain": short and not unlucky,
            "less than chance allows": unlucky,
            "falls short": falls,
            "with larger sets": not falls and theirs > covered and own.sum() > sets.sum(),
        }
        assert {cause: cause in text for cause in causes} == causes
        seen |= {cause for cause, holds in causes.items() if holds}
    assert seen
    assert "The error rate ε says how often" in go(page, tour=1).inner_text("#tour-text")
    for score in scores:
        assert ("This score" in go(page, tour=2, score=score).inner_text("#tour-text")) == (score in SCORES)


def test_a_shifted_test_set_is_not_put_down_to_luck(shifted, visit):
    text = visit(shifted.site / "index.html", "tour=6").inner_text("#tour-text")
    assert "which is less than chance allows" in text


def test_scaling_is_named_wherever_it_shows(long_tailed, visit):
    page = visit(long_tailed / "index.html", "tour=1")
    parts = ["#story", "#typical", "#model-set .why", "#model-set .columns", "#tally-story", "#tour-text"]
    for scaled in (False, True):
        page.set_checked("#scaled", scaled)
        assert ["scal" in settle(page).inner_text(part).lower() for part in parts] == [scaled] * len(parts)
