"""What the public functions of `jaxcore.shift` refuse."""

import numpy as np
import pytest

from jaxcore import InputError, shift
from tests.support import seeded


def test_a_bad_batch_leaves_the_monitor_as_it_was(tmp_path):
    logits, _ = seeded(50, 3)
    monitor = shift.Monitor(logits)
    for bad, cause in ((logits[:, :2], "2 columns"), (np.vstack([logits, [[np.nan] * 3]]), "row 50")):
        with pytest.raises(InputError, match=cause):
            monitor.update(bad)
    assert (monitor.examples, monitor.evidence, monitor.state.counts.sum()) == (0, 1, 50)
    monitor.save(tmp_path / "state")
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-30])
    with pytest.raises(InputError, match="is damaged"):
        shift.Monitor.load(tmp_path / "state")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: shift.weighted_p_values([1, 2], [1], [1, -1], [1]), "none negative"),
        (lambda: shift.weighted_p_values([1, 2], [1], [0, 0], [1]), "above zero"),
        (lambda: shift.weighted_p_values([1, np.nan], [1], [1, 1], [1]), "NaN"),
        (lambda: shift.weighted_p_values([[1, 2]], [1], [1], [1]), "true label"),
        (lambda: shift.weighted_p_values([1, 2], [[1, 2, 3]], [1, 1], [1, 1, 1]), "do not fit"),
        (lambda: shift.AdaptiveEpsilon(gamma=0), "gamma"),
        (lambda: shift.AdaptiveEpsilon().update([0.3]), "True or False"),
        (lambda: shift.AdaptiveEpsilon().sets([2.0]), "from 0 to 1"),
        (lambda: shift.Monitor([[3, 0]], false_alarm=1), "between 0 and 1"),
        (lambda: shift.Monitor(np.zeros((0, 2))), "no calibration"),
        (lambda: shift.exchangeability_test([[3, 0]], np.zeros((0, 2))), "no new"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
