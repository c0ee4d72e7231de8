"""The Try-it page's data: the network, ONNX Runtime Web, and every method as a rule."""

import hashlib
import tarfile
from importlib.resources import files
from itertools import chain

import numpy as np
from jaxtyping import Float

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.calibration.softmax import leading
from jaxcore.export.page import Build, Page
from jaxcore.export.rule import preprocessing, rule_of

# Small enough for a steady progress bar, and far below any host's limit for a file.
PIECE_BYTES = 2**21
# A photo like the test images is flagged this often.
RARE_SHARE = 0.05


def _runtime() -> dict[str, bytes]:
    """The files of ONNX Runtime Web and its notices, as build/vendor_runtime.py packed them."""
    packed = files("jaxcore.export") / "assets" / "onnxruntime-web.tar.xz"
    with packed.open("rb") as file, tarfile.open(fileobj=file) as archive:
        return {entry.name: content.read() for entry in archive if (content := archive.extractfile(entry))}


def _least_sure(study: Study) -> Float[np.ndarray, " few"]:
    """The lowest top probabilities of the test images, rising."""
    top = np.asarray(leading(sample(study.run, study.parts.test), 1.0, 2).probabilities, np.float32)[:, 0]
    return np.sort(top)[: max(int(RARE_SHARE * (len(top) + 1)), 1)]


def page(build: Build) -> Page | None:
    study = build.study
    recipe = study.run.recipe
    if not build.network or not recipe:
        return None
    notices = _runtime()
    wholes = {
        "module": notices.pop("runtime.mjs"),
        "wasm": notices.pop("runtime.wasm"),
        "model": build.network,
    }
    pieces = (
        (f"try-{name}-{place}", whole[start : start + PIECE_BYTES])
        for name, whole in wholes.items()
        for place, start in enumerate(range(0, len(whole), PIECE_BYTES))
    )
    seed = study.lead.fitted.seed.tolist()
    digest = hashlib.sha256(build.network)
    digest.update(repr((preprocessing(recipe), seed)).encode())
    settings = {
        "preprocessing": preprocessing(recipe),
        "sizes": {name: len(whole) for name, whole in wholes.items()},
        "pieceBytes": PIECE_BYTES,
        "digest": digest.hexdigest()[:16],
        "seed": seed,
        "temperature": study.fitting.report.fit.temperature,
        "leastSure": _least_sure(study),
    }
    rules = ((f"rule-{name}", rule_of(trial.fitted)) for name, trial in study.trials.items())
    strata = study.lead.fitted.strata
    return Page(
        "Try it",
        chain([("try-it", settings)], rules, pieces),
        files={f"assets/vendor/{name}": text for name, text in notices.items()},
        context={"photo_groups": {value: value for value in strata}},
        settings={"photoGroups": strata},
    )
