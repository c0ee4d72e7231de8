"""Explore and Shift under every score, predictor and kind of promise, against the sets themselves."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest

import jaxcore
from jaxcore.scores import SCORES
from tests.browser import claims
from tests.browser.reading import read_views
from tests.support import PREDICTORS, draws, quick_site, slow, small_groups

pytestmark = [slow, small_groups]
CLASSES = [f"kind {label}" for label in range(12)]
MIX = np.linspace(3, 1, 12) / 24
EPSILONS = (0, 0.01, 0.03, 0.1, 0.3, 0.7, 1)
BY_SCORE = {"one_threshold", "negprob", "ratio", "margin", "adaptive", "pas", "top_k"}
# Each build's options, and the claims that it must get to make.
BUILDS = {
    "plain": (
        {"predictors": [*PREDICTORS, "macro"]},
        {*BY_SCORE, "own_thresholds", "skipped", "too_few", "others", "unlucky_draw", "ordinary", "full"},
    ),
    "smoothed, never empty": (
        {"predictors": PREDICTORS, "smoothed": True, "never_empty": True},
        {*BY_SCORE, "own_thresholds", "only_forced", "too_few"},
    ),
    "δ within hospitals, undrawn": (
        {"predictors": PREDICTORS, "delta": 0.1, "within": "hospital", "randomized": False},
        {*BY_SCORE, "own_thresholds", "too_few", "nothing_to_compare", "too_sure", "empty_at_cuts"},
    ),
    "macro within hospitals": ({"predictors": "macro", "within": "hospital"}, {*BY_SCORE, "too_rare"}),
    "own ε, never empty": (
        {"class_epsilon": {"kind 0": 0.02, "kind 5": 0.6}, "never_empty": True},
        {"own_thresholds", "skipped", "own_at_zero", "also_forced"},
    ),
}


def examples(rows, seed, harder=lambda labels, hospitals: 0):
    """Logits, labels and columns. Rare classes are harder, and so is the South."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(12, rows, p=MIX)
    hospitals = rng.choice(["North", "South"], rows)
    logits = rng.standard_normal((rows, 12), np.float32)
    logits[np.arange(rows), labels] += (
        2.4 - labels / 8 - (hospitals == "South") / 2 - harder(labels, hospitals)
    )
    return logits, labels, {"hospital": hospitals}


@pytest.fixture(scope="module", params=BUILDS)
def built(request, tmp_path_factory):
    options, expected = BUILDS[request.param]
    # With fewer examples, the macro predictor can rule nothing out at ε = 0.01.
    known = examples(360 if "too_rare" in expected else 1400, 0)
    test = examples(160, 1)
    hospitals = test[2]["hospital"]
    hospitals[0] = "East"
    # One part is much harder and the rest easier, so that the whole can keep a promise that the part breaks.
    shifted = {
        "one class": examples(500, 2, lambda labels, _: np.where(labels == 3, 3, -0.6)),
        "one hospital": examples(500, 3, lambda _, hospitals: np.where(hospitals == "South", 0.7, -3)),
    }
    names = [f"row {row}" for row in range(len(known[1]) + 160)]
    arguments = {"test": test[0], "test_labels": test[1], "class_names": CLASSES, "names": names, **options}
    arguments |= {"meta": {"hospital": [*known[2]["hospital"], *hospitals]}, "shifted": shifted}
    arguments |= {"scores": list(SCORES), "class_counts": MIX}
    site = tmp_path_factory.mktemp("every") / "site"
    quick_site(*known[:2], site, resplits=2, **arguments)
    study = jaxcore.evaluate(*known[:2], **arguments)
    return SimpleNamespace(
        site=site,
        methods=[study.predictor(name) for name in study.trials],
        test=test,
        names=names[-160:],
        shifted=shifted,
        within="within" in options,
        expected=expected,
    )


def sets_of(built, fitted, part, epsilon, **options):
    groups = part[2]["hospital"] if built.within else None
    return np.asarray(fitted.sets(part[0], epsilon, groups=groups, **options))


def address(fitted, epsilon, **view):
    view |= {"score": fitted.scoring.score, "predictor": fitted.predictor, "epsilon": epsilon}
    return "&".join(f"{name}={value}" for name, value in view.items())


def promised_figure(built, fitted, part, sets):
    """The coverage; or for the macro predictor, its mean over each hospital's classes."""
    held = sets[np.arange(len(sets)), part[1]]
    if fitted.predictor != "macro":
        return held.mean()
    cells = np.char.add(part[2]["hospital"] if built.within else "", part[1].astype(str))
    return np.mean([held[cells == cell].mean() for cell in set(cells)])


def telling_rows(built, fitted, epsilon):
    """The largest and smallest set, one from an unseen hospital, and a large one with a forced label."""
    kept, passed = (
        sets_of(built, fitted, built.test, epsilon, names=built.names, never_empty=never_empty).sum(axis=1)
        for never_empty in (None, False)
    )
    rows = {kept[1:].argmax() + 1, passed.argmin(), *np.flatnonzero((kept > passed) & (passed > 0))[:1]}
    return rows | {0} if built.within and epsilon == 0.1 else rows


def test_every_sentence_about_a_set_is_true_of_it(built, visit):
    logits, _, columns = built.test
    u, tau = draws(logits, built.names)
    views = [
        (fitted, epsilon, row)
        for fitted, epsilon in itertools.product(built.methods, EPSILONS)
        for row in telling_rows(built, fitted, epsilon)
    ]
    addresses = [address(fitted, epsilon, image=row + 1, expand="both") for fitted, epsilon, row in views]
    parts = ["#conformal-set .why", "#conformal-set .member .name"]
    read = read_views(visit(built.site / "index.html"), addresses, parts)
    made = set()
    for (fitted, epsilon, row), ((why,), members) in zip(views, read, strict=True):
        group = str(columns["hospital"][row]) if built.within else None
        case = claims.Case(fitted, epsilon, logits[row], built.names[row], group, u[row], tau[row])
        assert sorted(map(CLASSES.index, members)) == np.flatnonzero(case.kept).tolist()
        made |= claims.check(why, case)
    assert made >= built.expected


def test_the_tour_ends_on_the_figure_that_is_promised(built, visit):
    views = list(itertools.product(built.methods, (0.1, 0.3)))
    addresses = [address(*view, tour=6) for view in views]
    read = read_views(visit(built.site / "index.html"), addresses, ["#tour-text"])
    for (fitted, epsilon), ((text,),) in zip(views, read, strict=True):
        sets = sets_of(built, fitted, built.test, epsilon, names=built.names)
        own = np.asarray(jaxcore.model_sets(built.test[0], epsilon))
        covered, theirs = (promised_figure(built, fitted, built.test, one) for one in (sets, own))
        conformal, model = re.findall(r"(?:covers|falls short, at) ([\d.]+%)", text)
        assert claims.near(conformal, covered)
        assert claims.near(model, theirs)
        assert ("falls short" in text) == (theirs < 1 - epsilon - 1e-6)
        if not fitted.method.target.class_epsilon and "but some" not in text:
            assert bool(re.search("a shortfall|less than chance", text)) == (covered < 1 - epsilon - 1e-6)


def test_shift_lists_each_set_and_names_the_part_that_fails(built, visit):
    undrawn = [fitted for fitted in built.methods if fitted.scoring.score in ("negprob", "margin", "pas")]
    rows = np.random.default_rng(0).permutation(500)[:12]
    views = list(itertools.product(undrawn, (0.1, 0.3), built.shifted))
    addresses = [
        address(fitted, epsilon, shift=name, specimen=place % 12 + 1)
        for place, (fitted, epsilon, name) in enumerate(views)
    ]
    lists = [f"#shift-conformal-set .{side} .name" for side in ("member", "outside")]
    parts = [*lists, "#shift-story", "#shift-none .covers", "#shift-repair-story"]
    read = read_views(visit(built.site / "shift.html"), addresses, parts)
    blamed = set()
    for place, ((fitted, epsilon, name), texts) in enumerate(zip(views, read, strict=True)):
        inside, outside, (story,), (unrepaired,), (repairs,) = texts
        part = built.shifted[name]
        sets = sets_of(built, fitted, part, epsilon)
        held = sets[np.arange(500), part[1]]
        kept = {CLASSES[label] for label in np.flatnonzero(sets[rows[place % 12]])}
        assert set(inside) == kept & {*inside, *outside}
        assert claims.near(re.search(r"[\d.]+%", story)[0], promised_figure(built, fitted, part, sets))
        assert claims.near(unrepaired, held.mean())
        assert held.mean() < 1 - epsilon or "coverage that was lost" not in repairs
        if found := re.search(r"but some (\w+) is covered less", story):
            values = part[1] if found[1] == "class" else part[2][found[1]]
            assert min(held[values == value].mean() for value in set(values)) < 1 - epsilon
            assert fitted.predictor == "class-conditional" or found[1] == "hospital"
            blamed.add(found[1])
    assert ("hospital" if built.within else "class") in blamed
