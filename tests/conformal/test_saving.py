"""A saved predictor keeps all that it had, survives another runtime's last bits, and knows damage."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import Method, Scoring, Target
from jaxcore.conformal.groups import Groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.saving import TOLERANCE
from tests.support import ROOT, SCORES, definitions, seeded, slow, tied

GOLDEN = json.loads((ROOT / "tests" / "golden-cases.json").read_text())


def same(one, other):
    (leaves, shape), (others, other_shape) = jax.tree.flatten(one), jax.tree.flatten(other)
    return shape == other_shape and all(map(np.array_equal, leaves, others))


@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: f"{case['kind']}-{case['scoring']['score']}")
def test_golden_cases(case):
    keys = Key(*(np.float32(case[name]) for name in ("keys", "tiebreaks") if name in case))
    groups = Groups(keys, np.int32(case["start"]), np.int32(case["size"]), np.zeros(4, np.int32))
    method = Method(Scoring(**case["scoring"]), case["predictor"], False, Target())
    fitted = jaxcore.Predictor(groups, np.zeros(2, np.uint32), method, tuple("abcd"), tolerance=TOLERANCE)
    logits, u, expected = np.float32(case["logits"]), np.float32(case["u"]), np.array(case["numerators"])
    np.testing.assert_array_equal(fitted.numerators(logits, u=u), expected)

    score, calibration = method.scoring.score, list(zip(*case["calibration"].values(), strict=True))
    p = [definitions.softmax(row, method.scoring.temperature) for row in logits]
    scores = [[definitions.score(score, p[i], y, u[i], k_reg=1) for y in range(4)] for i in range(12)]
    for i, y in np.ndindex(12, 4):
        group = [scores[row][t] for row, t in calibration if case["predictor"] == "marginal" or t == y]
        # Probabilities under 1e-140 are past the definitions' digits, where they all tie.
        least = sum(
            one >= scores[i][y] if case["kind"][0] != "z" else one > scores[i][y] + 1e-4 for one in group
        )
        most = sum(one >= scores[i][y] - 1e-4 * (1 + abs(scores[i][y])) for one in group)
        assert least + 1 <= expected[i, y] <= most + 1


@slow
@pytest.mark.parametrize("score", SCORES)
def test_last_bits_do_not_move_tied_groups(score, tmp_path):
    (logits, labels), (new, truth) = tied(4000, leaves=4), tied(4000, leaves=4, seed=1)
    fitted = jaxcore.conformalize(logits, labels, score, "marginal", randomized=False)
    fitted.save(tmp_path / "p")
    loaded, expected = jaxcore.Predictor.load(tmp_path / "p"), np.asarray(fitted.p_values(new))
    others = [new * np.float32(1 + by) for by in (-4e-7, 4e-7)]
    assert min((fitted.p_values(other) - expected).min() for other in others) < -0.02
    for other in others:
        np.testing.assert_array_equal(loaded.p_values(other), expected)
        assert loaded.audit(other, truth, 0.3).coverage == fitted.audit(new, truth, 0.3).coverage


@pytest.mark.parametrize("score", SCORES)
def test_the_tolerance_only_enlarges_sets_and_hardly_at_all(score):
    fitted, new = jaxcore.conformalize(*seeded(3000, 4), score, "marginal"), seeded(1000, 4, seed=1)[0]
    more = np.asarray(replace(fitted, tolerance=TOLERANCE).numerators(new) - fitted.numerators(new))
    assert more.min() == 0
    assert 0 < more.mean() < 0.2


def test_a_loaded_predictor_keeps_its_epsilon_and_classes(run):
    logits, labels = seeded(1500, 4)
    np.savez("z.npz", logits=logits, labels=labels, class_names=list("abcd"))
    run("evaluate", "z.npz", "--score", "ratio", "--epsilon", 0.02, "--save-predictor", "p.npz")
    loaded = jaxcore.Predictor.load("p.npz")
    answer = json.loads(run("predict", "p.npz", "z.npz", "--json").stdout)["predictions"]
    assert loaded.sets(logits, as_names=True) == [sorted(y["name"] for y in one["set"]) for one in answer]
    np.testing.assert_array_equal(jax.jit(lambda p, z: p.sets(z))(loaded, logits), loaded.sets(logits, 0.02))
    assert loaded.sets(logits).sum() > loaded.sets(logits, 0.1).sum()


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("tests/format-*/*predictor.npz")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_load_then_save_loses_nothing(path, tmp_path):
    first = jaxcore.Predictor.load(path)
    first.save(tmp_path / "again")
    assert same(first, jaxcore.Predictor.load(tmp_path / "again"))
    with np.load(path) as old, np.load(tmp_path / "again") as new:
        assert set(old) <= set(new)
        was, now = (json.loads(file["context"].item()) for file in (old, new))
    assert (was.pop("recipe") or {}).items() <= (now["recipe"] or {}).items()
    assert was.items() <= now.items()


@slow
def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    path = tmp_path / "flipped.npz"
    for sample in ("format-1/predictor.npz", "format-1/tied-predictor.npz"):
        whole, content = (
            jaxcore.Predictor.load(ROOT / "tests" / sample),
            Path(ROOT, "tests", sample).read_bytes(),
        )
        rng = np.random.default_rng(0)
        # The archive's own directory, at its end, has no checksum.
        for place in [*rng.integers(len(content), size=60), *range(len(content) - 600, len(content))]:
            damaged = bytearray(content)
            damaged[place] ^= 1 << rng.integers(8)
            path.write_bytes(damaged)
            try:
                assert same(whole, jaxcore.Predictor.load(path))
            except jaxcore.InputError as error:
                assert "flipped.npz" in str(error)  # noqa: PT017


def test_the_predictor_of_format_2():
    fitted = jaxcore.Predictor.load(ROOT / "tests/format-2/predictor.npz")
    expected = json.loads((ROOT / "tests/format-2/predictor-expected.json").read_text())
    np.testing.assert_allclose(fitted.p_values(np.float32(expected["logits"])), expected["p_values"], 1e-6)
    assert (fitted.method.target, fitted.classes) == (Target(0.2, never_empty=True), tuple("abcd"))


def test_the_grouped_predictor_of_format_2():
    fitted = jaxcore.Predictor.load(ROOT / "tests/format-2/grouped-predictor.npz")
    expected = json.loads((ROOT / "tests/format-2/grouped-expected.json").read_text())
    logits, names, groups = (expected[key] for key in ("logits", "names", "groups"))
    assert fitted.numerators(logits, names=names, groups=groups).tolist() == expected["numerators"]
    assert fitted.sets(logits, names=names, groups=groups).tolist() == expected["sets"]
    assert fitted.automation.accepts(logits, groups=groups).tolist() == expected["accepted"]
    target = Target(0.3, delta=0.1, class_epsilon=((2, 0.2),))
    assert fitted.method == Method(Scoring("aps"), "class-conditional", False, target, "hospital", "patient")
    assert (fitted.units, fitted.strata) == (560, ("North", "South", "West"))
    assert fitted.reference is not None
