"""Validity names a class that automation loses, and Try it decides as `predict` does."""

import numpy as np
from PIL import Image

import jaxcore
from tests.browser.reading import go, settle
from tests.support import quick_site, slow
from tests.support.networks import write_onnx
from tests.support.rare_findings import CLASSES, rare_finding

pytestmark = slow


def test_validity_tells_the_worst_class_and_refuses_a_rule_that_loses_one(visit, tmp_path):
    told = {}
    for predictor in ("class-conditional", "marginal"):
        how = {"class_names": CLASSES, "score": "lac", "predictor": predictor, "max_error": 0.05}
        study = jaxcore.evaluate(*rare_finding(10_000, 0), **how)
        quick_site(*rare_finding(10_000, 0), tmp_path / predictor, **how)
        told[predictor] = visit(tmp_path / predictor / "validity.html").inner_text("#automation-story")
        assert f"{study.summary['automation']['by_class'][1]['lost']:.1%} of pneumothorax" in told[predictor]
    assert "no other label is in its set" in told["class-conditional"]
    assert told["marginal"].startswith("Do not use this threshold.")


def test_try_it_accepts_what_predict_accepts(visit, tmp_path):
    rng = np.random.default_rng(0)
    write_onnx(tmp_path / "net.onnx", ["n", 3, 16, 16], 12 * np.eye(3) - 4)

    def write(path, tint):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((rng.integers(60, size=(20, 20, 3)) + tint).astype(np.uint8)).save(path)
        return path

    for number in range(300):
        tint = rng.integers(110, size=3) + 60 * np.eye(3)[number % 3]
        write(tmp_path / "photos" / str(number % 3) / f"{number}.png", tint)
    how = {"model": tmp_path / "net.onnx", "score": "lac", "predictor": "class-conditional", "max_error": 0.3}
    fitted = jaxcore.evaluate(tmp_path / "photos", **how).predictor()
    quick_site(tmp_path / "photos", out=tmp_path / "site", try_it=True, **how)
    page, decisions = visit(tmp_path / "site" / "try-it.html"), []
    for tint in ([190, 0, 0], [92, 90, 0]):
        photo = write(tmp_path / f"{tint[0]}.png", np.array(tint))
        page.set_input_files("#choose-file", photo)
        page.wait_for_selector(f"#example-name:has-text('{photo.name}')", timeout=60_000)
        story = settle(page).inner_text("#story")
        decisions.append(jaxcore.predict(fitted, photo)[0]["accepted"])
        assert ("without review" in story, "to a person" in story) == (decisions[-1], not decisions[-1])
    assert decisions == [True, False]
    assert "automation" not in go(page, epsilon=0.02).inner_text("#story")
