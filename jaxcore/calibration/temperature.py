"""Temperature scaling (Guo et al. 2017), by Newton steps on β = 1/T, in which NLL is convex."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample, checked_sample
from jaxcore.errors import checked_count

# Newton's error is about the square of its last step.
LAST_STEP = 1e-4
LONGEST_STRIDE = 8
SCOUT_ROWS = 2048
QUICK_FIT = 4
ZERO = "gives its true label a probability of 0, which no temperature changes"


class TemperatureFit(NamedTuple):
    temperature: float  # 1 where no finite optimum exists
    success: bool
    message: str
    course: list[tuple[float, float]]  # temperature and NLL, by step


@jax.jit
def _nll_terms(logits: Float[Array, "n k"], labels: Int[Array, " n"], beta: Any) -> Float[Array, "n 3"]:
    """Each row's NLL, and its first two derivatives in β. Rows keep their own precision, for speed."""
    z = logits - logits.max(axis=1, keepdims=True)
    weights = jnp.exp(beta.astype(z.dtype) * z)
    total, first, second = weights.sum(axis=1), (weights * z).sum(axis=1), (weights * z * z).sum(axis=1)
    true = jnp.take_along_axis(logits, labels[:, None], axis=1)[:, 0] - logits.max(axis=1)
    total = total.astype(jnp.float64)
    mean = first / total
    return jnp.stack([jnp.log(total) - beta * true, mean - true, second / total - mean**2], axis=1)


@jax.jit
def _end_slopes(logits: Float[Array, "n k"], labels: Int[Array, " n"]) -> Float[Array, "n 2"]:
    """Each row's slope of NLL as β goes to 0, and to infinity."""
    true = jnp.take_along_axis(logits, labels[:, None], axis=1)
    return jnp.stack([(logits - true).mean(axis=1), (logits - true).max(axis=1)], axis=1).astype(jnp.float64)


@jax.jit
def _nll_by_beta(logits: Float[Array, "n k"], labels: Int[Array, " n"], betas: Any) -> Float[Array, "n t"]:
    z = logits - logits.max(axis=1, keepdims=True)
    true = jnp.take_along_axis(z, labels[:, None], axis=1)[:, 0]
    return jax.lax.map(lambda beta: jnp.log(jnp.exp(beta * z).sum(axis=1)) - beta * true, betas).T


def ruled_out(sample: Sample) -> Bool[np.ndarray, " n"]:
    """The rows whose true label has a probability of exactly 0, or had a logit of minus infinity."""
    true = sample.logits[sample.rows, sample.labels[sample.rows]]
    found = true == ZERO_LOGIT
    # Minus infinity was put this far below the rest of its row.
    for place in np.flatnonzero(~found & (true < ZERO_LOGIT / 2)):
        row = sample.logits[sample.rows[place]]
        lowest = row.min(where=row != true[place], initial=np.inf)
        found[place] = abs(lowest + ZERO_LOGIT - true[place]) < 1e-3
    return found


def nll_curve(sample: Sample, temperatures: list[float]) -> Float[np.ndarray, " t"]:
    """The NLL that is fitted, at each temperature, for drawing: rows keep the logits' own precision."""
    zero = ruled_out(sample)
    sample = sample if zero.all() else sample._replace(rows=sample.rows[~zero])
    betas = 1 / np.array(temperatures, sample.logits.dtype)
    return sample.map(_nll_by_beta, betas).mean(axis=0, dtype=np.float64)


def _why_no_optimum(sample: Sample) -> str | None:
    at_zero, at_infinity = sample.map(_end_slopes).mean(axis=0)
    if at_zero >= 0:
        return "The model is no better than chance, so NLL keeps falling as the temperature grows."
    if at_infinity <= 0:
        return "Every example is right, so NLL keeps falling as the temperature goes to 0."
    return None


def _newton(sample: Sample, max_iter: int = 100) -> TemperatureFit:
    # A fit on a few rows lands close, and saves passes over all of them.
    stride = len(sample.rows) // SCOUT_ROWS
    scout = _newton(sample._replace(rows=sample.rows[::stride])) if stride >= 4 else None
    # If those rows have an optimum, all nearly always do, and the fit ends before it has to ask.
    doubt_at = min(QUICK_FIT, max_iter - 1) if scout and scout.success else 0
    beta, low, high, course = 1.0, 0.0, math.inf, []
    for step in range(max_iter):
        if step == doubt_at and (reason := _why_no_optimum(sample)):
            at_one = [(1.0, nll_curve(sample, [1.0]).item())]
            return TemperatureFit(1.0, False, f"No finite optimum. {reason}", at_one)
        loss, slope, curvature = sample.map(_nll_terms, np.float64(beta)).mean(axis=0).tolist()
        course.append((1 / beta, loss))
        low, high = (low, beta) if slope > 0 else (beta, high)
        target = beta - slope / max(curvature, 1e-300)
        if abs(target - beta) <= LAST_STEP * beta:
            course.append((1 / target, loss + slope * (target - beta) / 2))
            return TemperatureFit(1 / target, True, "Converged.", course)
        target = min(max(target, beta / LONGEST_STRIDE), beta * LONGEST_STRIDE)
        if step == 0 and scout and scout.success and low < 1 / scout.temperature < high:
            target = 1 / scout.temperature
        beta = target if low < target < high else math.sqrt(low * high)
    best = min(course, key=lambda point: point[1])[0]
    return TemperatureFit(
        best, False, f"Stopped after max_iter = {max_iter} steps, short of the optimum.", course
    )


def fit_sample(sample: Sample, max_iter: int = 100) -> TemperatureFit:
    """No temperature changes a probability of 0, so rows whose true label has one are left out."""
    zero = ruled_out(sample)
    if zero.all():
        return TemperatureFit(1.0, False, f"No finite optimum. Every row {ZERO}.", [(1.0, -ZERO_LOGIT)])
    fit = _newton(sample._replace(rows=sample.rows[~zero]), max_iter)
    note = f" Fitted without {zero.sum():,} of {len(zero):,} rows, as each {ZERO}." if zero.any() else ""
    return fit._replace(message=fit.message + note)


def fit_temperature(labels: Any, logits: Any, max_iter: int = 100) -> TemperatureFit:
    """The T that minimizes the NLL of softmax(z / T), over the rows whose true label is not ruled out.

    >>> round(fit_temperature([0, 0, 0, 1], [[2 * np.log(3), 0]] * 4).temperature, 6)
    2.0
    """
    return fit_sample(checked_sample(labels, logits), checked_count("max_iter", max_iter))
