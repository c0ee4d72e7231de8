"""The `demo` command."""

from dataclasses import replace

from jaxcore.analysis.options import Options
from jaxcore.commands.build import Target
from jaxcore.commands.images import fill_store
from jaxcore.data import demos
from jaxcore.data.files import cache_dir
from jaxcore.data.source import Source
from jaxcore.model.options import ModelOptions


def demo(name: str, target: Target, model: ModelOptions, options: Options) -> str:
    target.check(options)
    if name == "fashion-mnist":
        examples, model = demos.fashion_mnist(), replace(model, size=128, crop=1.0, head_fraction=0.375)
        # A store of its own for each seed, as a store keeps its first head.
        name = f"{name}-{options.seed}"
    else:
        examples = demos.imagenet_v2()
    store = cache_dir() / "demo" / f"{name}.store"
    return target.write(fill_store(examples, Source(store), store, model, options).load(), options)
