"""The `calibrate` command."""

import json
from pathlib import Path

import pytest

from jaxcore import calibration


def test_calibrate(run, parts):
    found = json.loads(run("calibrate", "cal.npz", "--test", "test.npz", "--json", "--bins", 10).stdout)
    (logits, labels), (new, truth) = parts
    assert found["temperature"] == pytest.approx(calibration.fit_temperature(labels, logits).temperature)
    for reading in ("top-label", "all-class"):
        expected = calibration.reliability(truth, new, 10, reading=reading, temperature=found["temperature"])
        assert found["after"][reading]["ece"] == pytest.approx(expected.ece)
    assert len(list(Path("calibration-figures").glob("*.png"))) == 5
    assert f"{found['before']['nll']:.4f}" in run("calibrate", "cal.npz", "--test", "test.npz").stdout
