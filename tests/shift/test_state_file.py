"""A monitor's file: restarts, earlier formats and damage."""

import json

import numpy as np
import pytest

import jaxcore
from jaxcore import InputError, shift
from tests.support import ROOT
from tests.support.streams import drawn, fitted, scans

STORED = ROOT / "tests" / "monitor-1"


def test_batches_and_restarts_change_nothing(tmp_path):
    logits = drawn(np.random.default_rng(0), 900, 6)
    logits[700:] *= 0.5
    whole, pieces, path = shift.Monitor(logits[:200]), shift.Monitor(logits[:200]), []
    expected = whole.update(logits[200:])
    for batch in np.split(logits[200:], [0, 1, 2, 300, 505, 650]):
        path.extend(pieces.update(batch))
        pieces.save(tmp_path / "state")
        pieces = shift.Monitor.load(tmp_path / "state")
    assert path == pytest.approx(expected)
    assert pieces.alarm == whole.alarm == (expected >= 2).argmax() + 1 > 500
    assert (pieces.examples, pieces.log10_evidence) == (700, pytest.approx(expected[-1]))


def test_a_state_of_format_1_goes_on_as_it_did():
    expected = json.loads((STORED / "expected.json").read_text())
    monitor = shift.Monitor.load(STORED / "state.npz")
    assert (monitor.examples, monitor.alarm, monitor.seen) == (300, None, ["an earlier batch"])
    assert monitor.update(expected["logits"]) == pytest.approx(expected["log10_evidence"])
    assert monitor.alarm == expected["alarm"]


def test_a_state_of_format_2_goes_on_as_it_did():
    expected = json.loads((ROOT / "tests" / "monitor-2" / "expected.json").read_text())
    monitor = shift.Monitor.load(ROOT / "tests" / "monitor-2" / "state.npz")
    assert (monitor.examples, monitor.alarm, monitor.seen) == (300, None, ["an earlier batch"])
    path = monitor.update(expected["logits"], measures=expected["measures"])
    assert path == pytest.approx(expected["log10_evidence"])
    assert (monitor.alarm, monitor.change["began"]) == (expected["alarm"], expected["began"])
    assert [one["name"] for one in monitor.change["classes"] + monitor.change["measures"]] == expected[
        "moved"
    ]


def test_a_state_of_format_3_goes_on_as_it_did():
    expected = json.loads((ROOT / "tests" / "monitor-3" / "expected.json").read_text())
    monitor = shift.Monitor.load(ROOT / "tests" / "monitor-3" / "state.npz")
    assert (monitor.examples, monitor.alarm, monitor.seen) == (400, None, ["an earlier batch"])
    assert (monitor.counted, monitor.stride, monitor.rounding) == (expected["counted"], 5, 0.001)
    logits = jaxcore.logits_from_probabilities(np.array(expected["probabilities"]))
    assert monitor.update(logits, units=expected["units"]) == pytest.approx(expected["log10_evidence"])
    assert (monitor.alarm, monitor.change["began"]) == (expected["alarm"], expected["began"])


def test_a_damaged_state_is_refused_or_reads_as_before(tmp_path):
    (monitor := shift.Monitor(scans(50)[0])).update(0.1 * scans(30, 1)[0])
    monitor.save(path := tmp_path / "state")
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    directory = content.index(b"PK\x01\x02")
    for at in [*range(directory, directory + 46), *rng.integers(len(content), size=200)]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        try:
            found = shift.Monitor.load(path)
            assert (found.alarm, found.evidence, found.change) == (
                monitor.alarm,
                monitor.evidence,
                monitor.change,
            )
        except InputError:
            refused += 1
    assert refused > 100
    path.write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        jaxcore.monitor(fitted(), scans(5)[0], path)
