"""`metrics()` goes into a tracker as it is."""

import numpy as np
import pytest

import jaxcore
from tests.support import seeded

LOGITS, LABELS = seeded(2000, 4)
ONE = {"score": "lac", "predictor": "marginal"}


def test_the_metrics_are_the_summarys_figures():
    study = jaxcore.evaluate(LOGITS, LABELS, max_error=0.2, **ONE)
    metrics = study.metrics()
    assert all(type(value) is float and np.isfinite(value) for value in metrics.values())
    right = LOGITS.argmax(axis=1) == LABELS
    assert metrics["top1"] == right.mean()
    assert metrics["weakest_class_accuracy"] == pytest.approx(
        min(right[y == LABELS].mean() for y in range(4))
    )
    assert metrics["accepted"] == study.summary["automation"]["accepted"]
    assert "accepted" not in jaxcore.evaluate(LOGITS, LABELS, **ONE).metrics()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_mlflow_logs_them_whatever_the_names(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow = pytest.importorskip("mlflow")
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    np.savez(tmp_path / "night.npz", logits=seeded(300, 4, seed=1)[0])
    models = {"../ViT (new)": LOGITS, "résnet: 50%": LOGITS / 2}
    results = [
        jaxcore.evaluate(LOGITS, LABELS, shifted={"night, σ = 2": tmp_path / "night.npz"}, **ONE),
        jaxcore.evaluate(models, LABELS, epsilon=[0.1, 0.05], **ONE),
    ]
    for result in results:
        with mlflow.start_run() as run:
            mlflow.log_metrics(result.metrics(), step=3)
        assert mlflow.get_run(run.info.run_id).data.metrics == result.metrics()
