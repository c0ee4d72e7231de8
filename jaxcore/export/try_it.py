"""The Try-it page's data: the network, ONNX Runtime Web, and every method as a rule."""

import tarfile
from importlib.resources import files
from itertools import chain

from jaxcore.analysis.details import credibilities
from jaxcore.export.page import Build, Page
from jaxcore.export.rule import preprocessing, rule_of

# Small enough for a steady progress bar, and far below any host's limit for a file.
PIECE_BYTES = 2**21


def _runtime() -> dict[str, bytes]:
    """What build/vendor_runtime.py packed."""
    packed = files("jaxcore.export") / "assets" / "onnxruntime-web.tar.xz"
    with packed.open("rb") as file, tarfile.open(fileobj=file) as archive:
        return {one.name: content.read() for one in archive if (content := archive.extractfile(one))}


def page(build: Build) -> Page | None:
    study, recipe = build.study, build.study.run.recipe
    if not build.network or not recipe:
        return None
    notices = _runtime()
    wholes = {
        "module": notices.pop("runtime.mjs"),
        "wasm": notices.pop("runtime.wasm"),
        "model": build.network,
    }
    starts = {name: range(0, len(whole), PIECE_BYTES) for name, whole in wholes.items()}
    pieces = (
        (f"try-{name}-{place}", whole[start : start + PIECE_BYTES])
        for name, whole in wholes.items()
        for place, start in enumerate(starts[name])
    )
    settings = {
        "preprocessing": preprocessing(recipe),
        "pieces": {name: len(some) for name, some in starts.items()},
        "megabytes": round(sum(map(len, wholes.values())) / 1e6),
        "seed": study.lead.fitted.seed.tolist(),
        "temperature": study.calibration.fit.temperature,
        "credibility": credibilities(study, build.shown),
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
