"""A small `Model`, to test what surrounds the network. Run as a module, it is the command."""

import os
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import pytest

from jaxcore.cli import main
from jaxcore.data.classes import imagenet
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.model import extract
from jaxcore.model.model import Model
from jaxcore.recipe import Recipe


class StandIn:
    """Projects an image's mean colour, so that results tell images apart and a head can learn."""

    def __init__(self):
        self.images_seen = 0

    def model(self, **changes):
        """With ImageNet's 1,000 outputs, and 16 features. `changes` are to the recipe."""

        def giving(output, width, backbone=None):
            recipe = Recipe("stand-in", "its weights", 32, 0.95, "float32", output)._replace(**changes)
            projection = np.random.default_rng(224).standard_normal((3, width))

            def call(pixels):
                self.images_seen += len(pixels)
                return np.float32([image.mean(axis=(0, 1)) / 50 @ projection for image in pixels])

            return Model(recipe, call, batch_size=2, backbone=backbone, classes=backbone and imagenet())

        return giving("logits", 1000, giving("features", 16))

    def install(self, patch):
        patch.setattr(extract, "CHUNK_IMAGES", 4)
        patch.setitem(main.context_settings, "default_map", {})
        self.use()
        return self

    def use(self, **changes):
        """Make it every command's default --model."""
        model = self.model(**changes)

        def default(flag):
            """No model where none would run, as the command would say that the flag has no effect."""
            typed = click.get_current_context().params
            paths = next((typed[name] for name in ("logits", "photos", "inputs") if name in typed), None)
            reads_outputs = isinstance(paths, tuple) and all(map(is_outputs_file, paths))
            is_plain_export = (
                click.get_current_context().info_name == "export" and typed.get("onnx") is not True
            )
            return [] if reads_outputs or is_plain_export else [model]

        main.context_settings["default_map"] = {
            name: {one.name: partial(default, one) for one in command.params if one.name == "model"}
            for name, command in main.commands.items()
        }


if __name__ == "__main__":
    # Killed in the middle of the third chunk.
    whole = StandIn().install(pytest.MonkeyPatch()).model()
    calls = iter(range(4))

    def call(pixels):
        if next(calls, None) is None:
            while len(list(Path(sys.argv[-1]).glob(f"chunks/{whole.recipe.key}-*"))) < 2:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
        return whole.call(pixels)

    main(sys.argv[1:], default_map={"logits": {"model": [replace(whole, call=call)]}})
