"""A checkpoint of transformers: what its network is for, and loading it without running any of its code.

The library is handed the config and the tensors. Given a folder or a name, it would follow what the files
there say, which may lead to a pickle, to an adapter's base model, or to kernels from the hub.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from jaxcore.errors import InputError, first_few
from jaxcore.model.checkpoint import AS_A_MODULE, Checkpoint, unlike_resnet50
from jaxcore.model.config import Json, Preprocessing
from jaxcore.model.extras import import_extra
from jaxcore.model.kinds.torch_module import batch_and_device, best_device, run_module, tensor_bytes
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import logits_call
from jaxcore.model.processor import followed_processor
from jaxcore.model.recipes import left_open, make_recipe
from jaxcore.recipe import Recipe

# Settings that change no output.
INCIDENTAL = ("transformers_version", "_name_or_path", "id2label", "label2id")
# Settings that choose the code that computes a layer, and may name a repository of such code.
CHOOSES_CODE = re.compile(r"_?(attn|experts)_implementation\w*|fusion_config")
# PyTorch's tensors by name.
Tensors = Mapping[str, Any]


def architecture(given: Given) -> str:
    """The class that saved a checkpoint of transformers. It is "" for anything else, and for a ResNet50."""
    config = given.config
    if "model_type" not in config or "architecture" in config or not unlike_resnet50(config):
        return ""
    names = config.get("architectures")
    if not (isinstance(names, list) and names):
        raise InputError(
            f'Model {given.text}: its config.json has no "architectures", which says what it is for. '
            "Save the model with save_pretrained, which writes that."
        )
    return str(names[0])


def other_task(source: str, saved_as: str) -> InputError:
    """The error for the model `source`, which the class `saved_as` saved."""
    return InputError(
        f"Model {source} is a {saved_as}, which does not give a picture one class. Give an image classifier, "
        "a vision backbone such as DINOv2, or a zero-shot model of the CLIP or SigLIP kind."
    )


def _inert(settings: Any) -> Any:
    """A config without the settings that choose code, at any depth."""
    if not isinstance(settings, Mapping):
        return settings
    return {key: _inert(value) for key, value in settings.items() if not CHOOSES_CODE.fullmatch(key)}


def digest_of(settings: Json, tensors: Tensors) -> str:
    """A hash of what decides a network's outputs."""
    deciding = {key: value for key, value in settings.items() if key not in INCIDENTAL}
    digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        for content in tensor_bytes(tensors[name]):
            digest.update(content)
    return digest.hexdigest()


@dataclass(frozen=True)
class Pretrained:
    """An opened checkpoint. Its tensors are mapped from their files, and read when they are used."""

    checkpoint: Checkpoint
    library: Any  # transformers
    config: Any = None  # the library's object
    steps: Preprocessing = field(default_factory=Preprocessing)  # of its image processor
    takes_bgr: bool = False

    @staticmethod
    def open(given: Given, options: ModelOptions) -> "Pretrained":
        """Check all that can be checked before the weights are downloaded."""
        source = given.text
        if "auto_map" in given.config:
            raise InputError(
                f"Model {source} is defined by code in its repository, which could do anything, and so is "
                f"never run. If you trust that code, load the model yourself. {AS_A_MODULE}"
            )
        if given.config.get("quantization_config"):
            raise InputError(f"Model {source} is quantized, which needs kernels of its own. {AS_A_MODULE}")
        opened = Pretrained(given.checkpoint, import_extra("transformers", source))
        if not hasattr(opened.library, saved_as := architecture(given)):
            raise InputError(
                f"Model {source}: transformers {opened.library.__version__} has no class {saved_as}. "
                f"Upgrade it, if the model is newer. {AS_A_MODULE}"
            )
        with opened.loading("config"):
            config = opened.library.AutoConfig.for_model(**_inert(given.config))
            takes = getattr(opened.library, saved_as).main_input_name
        if takes != "pixel_values" and not hasattr(config, "vision_config"):
            raise other_task(source, saved_as)
        with opened.loading("image processor"):
            steps, takes_bgr = followed_processor(opened.library, given.checkpoint, config, options)
        return replace(opened, config=config, steps=steps, takes_bgr=takes_bgr)

    @contextmanager
    def loading(self, part: str) -> Iterator[None]:
        """Silence the library's reports, and blame its errors on this `part` of the checkpoint."""
        logging = self.library.utils.logging
        verbosity = logging.get_verbosity()
        # Its own switch for progress bars would turn off those of the hub's downloads too.
        hook = logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
        logging.set_verbosity_error()
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # A damaged file, a wrong shape and a missing library share no type.
            cause = " ".join(str(error).split())
            raise InputError(
                f"Model {self.checkpoint.source}: its {part} cannot be loaded: {cause}"
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(hook)

    def tensors(self) -> Tensors:
        """All of them, downloaded if need be."""
        from safetensors.torch import load_file

        files = self.checkpoint.shards()
        with self.loading("weights"):
            return {name: tensor for file in files for name, tensor in load_file(file).items()}

    def network(self, class_name: str, config: Any, tensors: Tensors, unused: tuple[str, ...] = ()) -> Any:
        """The library's network with these `tensors`, in float32 and on a GPU if there is one.

        Only parameters whose names begin with one of `unused` may be lacking.
        """
        with self.loading("weights"):
            network, report = getattr(self.library, class_name).from_pretrained(
                None,
                config=config,
                state_dict=dict(tensors),
                dtype="float32",
                use_kernels=False,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        # The library would leave these random.
        lacking = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        if needed := sorted(name for name in lacking if not name.startswith(unused)):
            raise InputError(
                f"Model {self.checkpoint.source}: its weights do not fit its config, a {class_name}, "
                f"as these are missing or have another shape: {first_few(needed, 3)}."
            )
        return network.to(best_device())

    def model(
        self,
        network: Any,
        forward: Callable[[Any], Any],
        options: ModelOptions,
        digest: str,
        kind: ModelKind,
        output: str,
    ) -> Model:
        """The `Model` of this `kind` whose `output` comes from `forward`, which runs `network`."""
        steps = self.steps
        side = getattr(network.config, "image_size", None)
        if "size" not in steps and isinstance(side, int):
            steps = {**steps, "size": side}
        location = self.checkpoint.location
        recipe = make_recipe(self.checkpoint.name, digest, options, steps, location=location, kind="logits")
        recipe = recipe._replace(runtime=kind.name, output=output)

        def outputs(recipe: Recipe, pixels: np.ndarray) -> np.ndarray:
            return run_module(network, lambda x: forward(x.flip(1) if self.takes_bgr else x), recipe, pixels)

        call_under = partial(logits_call, outputs)
        batch_size, device = batch_and_device(network, options)
        assumed = left_open(options, steps)
        return Model(
            recipe, call_under(recipe), batch_size, 1, device, assumed=assumed, call_under=call_under
        )
