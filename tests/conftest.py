import gc
import os
import shutil
from importlib import import_module

import jax
import jaxtyping
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from build.run import installed_chromium
from tests import typecheck

NO_BROWSER = "Chromium is not installed: put it on PATH, set CHROMIUM, or run `playwright install chromium`"


def pytest_configure(config):
    # Workers, commands and later runs share what was compiled.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.rootpath / ".compiled_cache"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jaxtyping.jaxtyped = typecheck.sparingly
    # JAX keeps many objects for ever, and each full collection walks them all.
    gc.set_threshold(50_000, 20, 20)


def pytest_collection():
    """jaxtyping's import hook hides the bytecode of any library that jaxcore is the first to import.

    So these come first, and this file imports jaxcore only inside its fixtures.
    """
    for library in ("flax.nnx", "orbax.checkpoint", "scipy.stats"):
        import_module(library)


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup():
    typecheck.calls.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, or all the browser tests, so that their sites are built once."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("browser" if "browser" in item.path.parts else str(item.path))
        )


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONFORMAL_LENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("CONFORMAL_LENS_CACHE_GB", raising=False)
        yield


@pytest.fixture(autouse=True)
def no_earlier_results(private_cache):
    """Tests share weights, but no test or wider fixture gets the results of another's network."""
    results = os.path.join(os.environ["CONFORMAL_LENS_CACHE"], "results")
    shutil.rmtree(results, ignore_errors=True)
    yield
    shutil.rmtree(results, ignore_errors=True)


@pytest.fixture
def unchecked():
    """For simulations: other tests check the shapes, and thousands of calls would only check them again."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder. With `fails`, expect a short error that holds those words."""
    from jaxcore.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, fails=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert bool(result.exit_code) == bool(fails), result.output
        assert (fails or "") in result.stderr
        return result

    return invoke


@pytest.fixture
def photos(tmp_path):
    """Make class folders of small pictures, each class with a colour of its own."""

    def make(classes, each=4, name="photos", seed=0):
        rng = np.random.default_rng(seed)
        for place, label in enumerate(classes):
            (tmp_path / name / label).mkdir(parents=True, exist_ok=True)
            for number in range(each):
                pixels = rng.integers(60, size=(40, 48, 3)) + 190 * np.eye(3)[place % 3]
                Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / label / f"{number}.png")
        return tmp_path / name

    return make


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=installed_chromium())
        except Error as error:
            if "executable doesn't exist" not in error.message.lower():
                raise
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
        with launched:
            yield launched


@pytest.fixture
def engine(monkeypatch):
    """Commands run a small `Model` in place of ResNet50. `engine.model()` gives it."""
    from tests.support.stand_in import StandIn

    return StandIn().install(monkeypatch)


@pytest.fixture(scope="session")
def real_weights():
    from jaxcore.errors import InputError
    from jaxcore.model.weights import load_weights

    try:
        return load_weights()
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"the published weights are out of reach: {error}"
        )
