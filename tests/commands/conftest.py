import numpy as np
import pytest

import jaxcore
from tests.support import seeded

KNOWN = seeded(400, 3)
SAME = seeded(400, 3, seed=1)
WORSE = seeded(400, 3, seed=2, signal=0.5)


@pytest.fixture
def parts(run):
    """Writes cal.npz and test.npz, and gives the logits and labels of each."""
    calibrating = seeded(1500, 30)
    testing = seeded(400, 30, seed=1)
    for name, (logits, labels) in (("cal.npz", calibrating), ("test.npz", testing)):
        np.savez(name, logits=logits, labels=labels)
    return calibrating, testing


@pytest.fixture
def files(run):
    """Writes each of the sets above as .npz and, without labels, as .npy; and a predictor as p.npz."""
    for name, (logits, labels) in {"known": KNOWN, "same": SAME, "worse": WORSE}.items():
        np.savez(name, logits=logits, labels=labels)
        np.save(name, logits)
    jaxcore.conformalize(*KNOWN, predictor="marginal").save("p.npz")
