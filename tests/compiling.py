"""Compiling takes far longer than running on the tests' small arrays, so most tests have XLA hurry.

Optimized code rounds differently. So the tests of the arithmetic itself are marked `optimized`, and get the
programs that users get. `--optimized` gives those to every test.
"""

import os

import jax
import pytest
from jax._src import compiler

HURRIED = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}
if jax.__version_info__ < (0, 11):
    HURRIED["xla_cpu_use_fusion_emitters"] = False
# This is part of jit's key, so that no test meets programs of both kinds.
hurried = jax.make_user_context(False)


def pytest_addoption(parser):
    parser.addoption("--optimized", action="store_true", help="compile every test's programs as for users")


def pytest_configure(config):
    config.addinivalue_line("markers", "optimized: compile this test's programs as for users")
    # Workers, commands and later runs share what was compiled.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.rootpath / ".compiled_cache"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    usual = compiler.get_compile_options

    def options(*, env_options_overrides=None, **others):
        overrides = HURRIED | (env_options_overrides or {}) if hurried.value else env_options_overrides
        return usual(env_options_overrides=overrides, **others)

    # JAX's public settings hold for a whole process, or for one function.
    compiler.get_compile_options = options


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    hurried.set_global(not (item.config.getoption("optimized") or item.get_closest_marker("optimized")))
