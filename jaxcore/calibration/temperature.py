"""Temperature scaling (Guo et al. 2017), by Halley's method on β = 1/T, in which NLL is convex."""

import math
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.parameters import explained
from jaxcore.calibration.softmax import Sample, checked_sample
from jaxcore.errors import checked_count

# Halley's error is about the cube of its last step.
LAST_STEP = 5e-3
CACHED_CELLS = 2**14
LONGEST_STRIDE = 8
SCOUT_ROWS = 2048
ZERO = "gives its true label a probability of 0, which no temperature changes"


class TemperatureFit(NamedTuple):
    temperature: float  # 1 where no finite optimum exists
    success: bool
    message: str
    course: list[tuple[float, float]]  # temperature and NLL, by step


@partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
def _nll_terms(logits: Float[Array, "n k"], labels: Int[Array, " n"], beta: Any) -> Float[Array, "n 7"]:
    """Each row's NLL at 1 and at β; three derivatives at β; and the slopes as β goes to 0 and to infinity.

    Rows keep their own precision, for speed.
    """

    def sums(row: Float[Array, " k"]) -> Float[Array, " 7"]:
        z = row - row.max()
        # The moments are of βz, whose cube cannot overflow where it has any weight.
        scaled = beta.astype(z.dtype) * z
        moments = accumulate([scaled] * 3, jnp.multiply, initial=jnp.exp(scaled))
        return jnp.stack([row.max(), z.mean(), jnp.exp(z).sum(), *(terms.sum() for terms in moments)])

    by_row = jax.lax.map(sums, logits, batch_size=max(CACHED_CELLS // logits.shape[1], 1))
    top, mean_logit, plain_total, total, *moments = by_row.astype(jnp.float64).T
    true = jnp.take_along_axis(logits, labels[:, None], axis=1)[:, 0] - top
    mean, second, third = (moment / total / beta**power for power, moment in enumerate(moments, 1))
    derivatives = mean - true, second - mean**2, third - 3 * mean * second + 2 * mean**3
    losses = jnp.log(plain_total) - true, jnp.log(total) - beta * true
    return jnp.stack([*losses, *derivatives, mean_logit - true, -true], axis=1)


@jax.jit
def _nll_by_beta(logits: Float[Array, "n k"], labels: Int[Array, " n"], betas: Any) -> Float[Array, "n t"]:
    z = logits - logits.max(axis=1, keepdims=True)
    true = jnp.take_along_axis(z, labels[:, None], axis=1)[:, 0]
    return jax.lax.map(lambda beta: jnp.log(jnp.exp(beta * z).sum(axis=1)) - beta * true, betas).T


def ruled_out(sample: Sample) -> Bool[np.ndarray, " n"]:
    """The rows whose true label has a probability of exactly 0, or had a logit of minus infinity."""
    true = sample.logits[sample.rows, sample.labels[sample.rows]]
    zero = true == ZERO_LOGIT
    # `checked_logits` puts minus infinity this far below the rest of its row.
    for place in np.flatnonzero(~zero & (true < ZERO_LOGIT / 2)):
        row = sample.logits[sample.rows[place]]
        lowest = row.min(where=row != true[place], initial=np.inf)
        zero[place] = abs(lowest + ZERO_LOGIT - true[place]) < 1e-3
    return zero


def nll_curve(sample: Sample, temperatures: list[float]) -> Float[np.ndarray, " t"]:
    """The NLL that is fitted, at each temperature, for drawing: rows keep the logits' own precision."""
    zero = ruled_out(sample)
    sample = sample if zero.all() else sample._replace(rows=sample.rows[~zero])
    betas = 1 / np.array(temperatures, sample.logits.dtype)
    return sample.map(_nll_by_beta, betas).mean(axis=0, dtype=np.float64)


def _why_no_optimum(slope_at_zero: float, slope_at_infinity: float) -> str | None:
    if slope_at_zero >= 0:
        return "The model is no better than chance, so NLL keeps falling as the temperature grows."
    if slope_at_infinity <= 0:
        return "Every example is right, so NLL keeps falling as the temperature goes to 0."
    return None


def _halley(sample: Sample, max_iter: int = 100) -> TemperatureFit:
    """Find the β at which NLL's slope is 0. Where a step would leave its bracket, bisect instead."""
    # A fit on a few rows lands close, and saves passes over all of them.
    stride = len(sample.rows) // SCOUT_ROWS
    scout = _halley(sample._replace(rows=sample.rows[::stride])) if stride >= 4 else None
    start = 1 / scout.temperature if scout and scout.success else 1.0
    beta = start
    low = 0.0
    high = math.inf
    course: list[tuple[float, float]] = []
    for step in range(max_iter):
        terms = sample.map(_nll_terms, np.float64(beta)).mean(axis=0).tolist()
        at_one, loss, slope, curvature, skew, *end_slopes = terms
        if reason := _why_no_optimum(*end_slopes):
            return TemperatureFit(1.0, False, f"No finite optimum. {reason}", [(1.0, at_one)])
        if step == 0 and start != 1:
            course.append((1.0, at_one))
        course.append((1 / beta, loss))
        low, high = (low, beta) if slope > 0 else (beta, high)
        curvature = max(curvature, 1e-300)
        change = -slope / curvature
        # Far from the optimum the correction to Newton's step is not to be trusted.
        bend = change * skew / (2 * curvature)
        change /= 1 + bend if abs(bend) < 0.5 else 1
        if abs(change) <= LAST_STEP * beta and abs(bend) <= 2 * LAST_STEP:
            course.append((1 / (beta + change), loss + slope * change / 2))
            return TemperatureFit(course[-1][0], True, "Converged.", course)
        proposal = min(max(beta + change, beta / LONGEST_STRIDE), beta * LONGEST_STRIDE)
        beta = proposal if low < proposal < high else math.sqrt(low * high)
    message = f"Stopped after max_iter = {max_iter} steps, short of the optimum."
    return TemperatureFit(min(course, key=lambda point: point[1])[0], False, message, course)


def fit_sample(sample: Sample, max_iter: int = 100) -> TemperatureFit:
    """Fit the temperature. Rows whose true label has probability 0 are left out, as no T changes that."""
    zero = ruled_out(sample)
    if zero.all():
        return TemperatureFit(1.0, False, f"No finite optimum. Every row {ZERO}.", [(1.0, -ZERO_LOGIT)])
    fit = _halley(sample._replace(rows=sample.rows[~zero]), max_iter)
    note = f" Fitted without {zero.sum():,} of {len(zero):,} rows, as each {ZERO}." if zero.any() else ""
    return fit._replace(message=fit.message + note)


@explained
def fit_temperature(labels: Any, logits: Any, max_iter: int = 100) -> TemperatureFit:
    """The T that minimizes the NLL of softmax(z / T), over the rows whose true label is not ruled out.

    >>> round(fit_temperature([0, 0, 0, 1], [[2 * np.log(3), 0]] * 4).temperature, 6)
    2.0
    """
    return fit_sample(checked_sample(labels, logits), checked_count("max_iter", max_iter))
