"""Helpers for the tests of findings."""

import numpy as np
import pytest

from tests.support import patients, write_patients

Z, Y, PATIENT, HOSPITAL = patients(900, harder=2.5)
META = {"patient": PATIENT, "hospital": HOSPITAL}
QUICK = ["--score", "ratio", "--predictor", "marginal"]


@pytest.fixture
def table(run):
    write_patients("table.csv", Z, Y, PATIENT, HOSPITAL)
    return "table.csv"


def of_kind(results, kind):
    """The findings of a study or a comparison that are of this class."""
    return [finding for finding in results.findings if isinstance(finding, kind)]


def irrelevant_columns(rows, seed):
    rng = np.random.default_rng([seed, 7])
    numbers = {name: rng.normal(size=rows) for name in ("light", "dose", "tilt", "zoom")}
    return numbers | {"age": rng.integers(20, 90, size=rows), "camera": rng.choice(list("abcde"), rows)}


def categories(rows, seed):
    """Six columns of text with two to six values, which have nothing to do with the examples."""
    rng = np.random.default_rng([seed, 8])
    values = {
        "camera": "abc",
        "lamp": "uvw",
        "shift": "de",
        "desk": "fghi",
        "lens": "jklmn",
        "room": "opqrst",
    }
    return {name: rng.choice(list(letters), rows) for name, letters in values.items()}
