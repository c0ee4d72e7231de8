"""Whether something happens more often than a promised rate allows."""

from scipy import stats


def too_often(count, trials, rate):
    return stats.binom.sf(count - 1, trials, rate) < 0.005
