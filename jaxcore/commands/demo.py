"""The `demo` command."""

from dataclasses import replace
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.commands.build import Target
from jaxcore.commands.images import fill_store
from jaxcore.commands.shifted import with_shifts
from jaxcore.data import demos
from jaxcore.data.files import cache_dir
from jaxcore.data.source import Source
from jaxcore.model.options import ModelOptions

# build/judge_demo.py judges these over many seeds.
FASHION_MODEL: dict[str, Any] = {"size": 96, "crop": 1.0, "head_fraction": 0.375, "head_inverse_penalty": 100}
FASHION_TEST_SHARE = 0.32
# Here the monitor catches the first and misses the second. More would take the first run past 150 s.
FASHION_CORRUPTIONS = ("rotation", "noise")
FASHION_SETTINGS = (
    "To make the lesson plain, the head was trained to convergence with almost no penalty, as networks often "
    "are, which leaves it too sure of itself. Its own 90% set fell short under each of 40 seeds. With the "
    "default penalty it covered more than it was asked to, and the conformal set kept its promise either way."
)


def demo(
    name: str, target: Target, model: ModelOptions, options: Options, corrupt: tuple[str, ...] | None
) -> str:
    target.check(options)
    if name == "fashion-mnist":
        examples, model = demos.fashion_mnist(), replace(model, **FASHION_MODEL)
        examples = replace(examples, about=examples.about | {"settings": FASHION_SETTINGS})
        options = replace(options, test_fraction=options.test_fraction or FASHION_TEST_SHARE)
        corrupt = FASHION_CORRUPTIONS if corrupt is None else corrupt
        # A store of its own for each seed, as a store keeps its first head.
        name = f"{name}-{options.seed}"
    else:
        examples = demos.imagenet_v2()
    store = cache_dir() / "demo" / f"{name}.store"
    source = Source(store, corrupt=corrupt or ())
    run = fill_store(examples, source, store, model, options).load()
    return target.write(with_shifts(run, source, store, model, options), options)
