"""Write tests/golden-cases.json, which every runtime of a saved predictor must pass. Only ever add to it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import jaxcore
from jaxcore.conformal import Cases, Method, Scoring, Target
from jaxcore.conformal.fit import fit_keys
from jaxcore.conformal.keys import Key
from jaxcore.conformal.randomness import seed_words
from jaxcore.conformal.saving import TOLERANCE, to_arrays
from jaxcore.conformal.scoring import score_block

# One stream of random numbers serves the cases in turn, so another score needs cases after these.
SCORES = ("negprob", "ratio", "margin", "aps", "raps", "saps")
rng = np.random.default_rng(0)
PLAIN = (2 * rng.standard_normal((12, 4))).round(2)
ROWS = {
    "plain": PLAIN,
    "tied": rng.permuted([[3, 1, 1, -0.5], [2, 2, 0.3, -1], [0, 0, 0, 0]] * 4, axis=1),
    "saturated": PLAIN + rng.choice([25, 40, 90], (12, 1)) * np.eye(4)[rng.integers(4, size=12)],
    "zero probabilities": jaxcore.logits_from_probabilities(
        rng.permuted([[1, 0, 0, 0], [0.6, 0.4, 0, 0], [0.4, 0.4, 0.2, 0]] * 4, axis=1)
    ),
}


def case(kind: str, score: str, predictor: str, temperature: float) -> dict:
    """A small calibration set, its saved arrays, and its numerators for the `ROWS` of a `kind`."""
    rows = np.float32(ROWS[kind])
    u = rng.choice(np.float32([0.25, 0.625, 1]), 12)
    # The new rows are these twelve, and the first nine calibrate, several times each.
    picks = rng.integers(9, size=30)
    labels = rng.integers(4, size=30)
    scoring = Scoring(score, k_reg=1, temperature=temperature)
    seed = seed_words(0)
    keys = score_block([scoring], seed, rows[picks], None, labels=labels, u=u[picks]).keys[score]
    keys = Key(*(None if part is None else np.ravel(part) for part in keys))
    method = Method(scoring, predictor, False, Target())
    fitted = fit_keys(method, keys, Cases(labels), tuple("abcd"), seed)[0]
    saved = to_arrays(fitted)
    return {
        "kind": kind,
        "scoring": json.loads(saved["settings"])["scoring"],
        "predictor": predictor,
        "calibration": {"rows": picks.tolist(), "labels": labels.tolist()},
        # As text, since JSON has no infinity.
        **{name: list(map(str, np.asarray(saved[name]))) for name in ("keys", "tiebreaks") if name in saved},
        **{name: saved[name].tolist() for name in ("start", "size")},
        "logits": [[float(str(value)) for value in row] for row in rows],
        "u": u.tolist(),
        "numerators": np.int32(replace(fitted, tolerance=TOLERANCE).numerators(rows, u=u)).tolist(),
    }


cases = [
    json.dumps(case(kind, score, *(("marginal", 1.0), ("class-conditional", 1.3))[kind == "plain"]))
    for kind in ROWS
    for score in SCORES
]
(Path(__file__).parents[1] / "tests" / "golden-cases.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
