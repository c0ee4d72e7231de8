"""Betting against uniform p-values, when the time of the change is not known (Vovk et al. 2021)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

# A bet is the density κ·p^(κ − 1), on p or on 1 − p. With κ < 1 it wins when one end fills, and with
# κ > 1 when it empties. A stored monitor holds a capital for each, so another list is another format.
POWERS = np.array([0.3, 0.7, 1.1, 1.4, 2, 4])
BETS = 2 * len(POWERS)
# Rounding must not take a p-value to 0 or 1, where a bet wins or loses everything.
MARGIN = 1e-15


class Martingale(NamedTuple):
    steps: int = 0
    log_capital: Float[np.ndarray, " bets"] = np.full(BETS, -np.inf)  # of the bets that have begun

    @property
    def log_value(self) -> float:
        return float(_log_value(self.log_capital, np.array(self.steps)))


def _log_value(log_capital: Float[np.ndarray, "*t bets"], steps: np.ndarray) -> np.ndarray:
    """The log of the martingale: the bets' mean capital, plus the 1/(t + 1) that has not begun to bet."""
    begun = np.logaddexp.reduce(log_capital, axis=-1) - np.log(BETS)
    return np.asarray(np.logaddexp(begun, -np.log1p(steps)))


def log_gains(p_values: Float[np.ndarray, " t"]) -> Float[np.ndarray, "t bets"]:
    """The logarithm of the factor by which each p-value multiplies each bet."""
    sides = np.stack([p_values, 1 - p_values], axis=1).clip(MARGIN)
    return (np.log(POWERS) + (POWERS - 1) * np.log(sides)[..., None]).reshape(-1, BETS)


def bet(state: Martingale, *p_values: Float[np.ndarray, " t"]) -> tuple[Martingale, Float[np.ndarray, " t"]]:
    """The next state, and the logarithm of the martingale after each p-value.

    A share 1/(t(t + 1)) of the capital begins to bet at step t, so C_t = (C_{t−1} + 1/(t(t + 1)))·f(p_t).
    Given two bounds on each p-value, every bet gets the worse, and so gains no more than on the true one.

    >>> np.exp(bet(Martingale(), np.full(3, 0.01))[1]).round(1).tolist()
    [1.4, 4.3, 23.3]
    """
    gains = np.min([log_gains(bound) for bound in p_values], axis=0)
    t = state.steps + np.arange(1.0, len(gains) + 1)
    total = gains.cumsum(axis=0)
    joining = -np.log(t * (t + 1))[:, None] - (total - gains)
    log_capital = total + np.logaddexp(state.log_capital, np.logaddexp.accumulate(joining, axis=0))
    return Martingale(int(t[-1]), log_capital[-1]), _log_value(log_capital, t)
