"""The definitions, written out with loops in 150-digit arithmetic. No code is shared with the product."""

from fractions import Fraction

import mpmath
import numpy as np
from scipy import special

mp = mpmath.mp.clone()
mp.dps = 150


def softmax(row, temperature=1):
    weights = [mp.exp(mp.mpf(float(z)) / temperature) for z in row]
    total = mp.fsum(sorted(weights))
    return [weight / total for weight in weights]


def by_rank(p):
    return sorted(range(len(p)), key=lambda j: (-p[j], j))


def score(name, p, y, u=1, k_reg=5):
    order, other = by_rank(p), max(q for j, q in enumerate(p) if j != y)
    rank, u = order.index(y) + 1, mp.mpf(float(u))
    aps = mp.fsum(p[j] for j in order[: rank - 1]) + u * p[y]
    value = {
        "negprob": -p[y],
        "ratio": other / p[y],
        "margin": other - p[y],
        "aps": aps,
        "raps": aps + mp.mpf("0.01") * max(0, rank - k_reg),
        "saps": u * max(p) if rank == 1 else max(p) + mp.mpf("0.2") * (rank - 2 + u),
    }[name]
    return mp.mpf(mp.nstr(value, 140))


def p_value(group, alpha, tau=None):
    above, tied = sum(a > alpha for a in group), sum(a == alpha for a in group)
    return (above + (1 if tau is None else Fraction(float(tau))) * (tied + 1)) / Fraction(len(group) + 1)


def model_set(row, epsilon, temperature=1):
    p, chosen = softmax(row, temperature), []
    for label in by_rank(p):
        chosen.append(label)
        if mp.fsum(p[j] for j in chosen) > 1 - mp.mpf(str(epsilon)) + mp.mpf("1e-140"):
            break
    return chosen


def awkward(kind):
    """Unequal classes, an empty one, and test rows that repeat or permute calibration rows."""
    rng = np.random.default_rng(1)
    logits = rng.standard_normal((72, 7)).astype(np.float32) * 2
    labels = rng.choice([0, 1, 2, 4, 5, 6], 60, p=[0.4, 0.3, 0.1, 0.1, 0.07, 0.03])
    if kind == "saturated":
        logits[np.arange(72), rng.integers(7, size=72)] += rng.uniform(20, 90, 72).astype(np.float32)
    if kind == "tied":
        logits = rng.permuted(np.array([[3, 1, 1, 0, -1, -2.5, -4], [2, 2, 0.3, 0, 0, -1, -3]] * 36), axis=1)
    logits[60:64], logits[64:67] = logits[:4], logits[4:7, ::-1]
    return logits[:60].astype(np.float32), labels, logits[60:].astype(np.float32)


def softmax64(logits, temperature=1.0):
    return special.softmax(np.float64(logits) / temperature, axis=1)
