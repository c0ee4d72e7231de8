"""A PyTorch `DataLoader` through a module. Its inputs go in as they are, as the loader has prepared them."""

import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32
from PIL import Image

from jaxcore.arrays import as_numbers
from jaxcore.data.classes import Classes, imagenet
from jaxcore.data.images.packing import encoded, packed
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.in_memory import run_of_arrays, unlabelled_run
from jaxcore.data.run import Run
from jaxcore.data.sets.held import Loader
from jaxcore.data.sets.listed import are_imagenets, by_name
from jaxcore.data.sets.torch_dataset import class_names, input_and_label, is_torch, unwrapped
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.contents import as_texts
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes
from jaxcore.model.kinds.torch_module import batch_and_device, evaluating
from jaxcore.model.loading import load_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_rows
from jaxcore.recipe import DEVIATION, MEAN
from jaxcore.sources.classifier import Classifier
from jaxcore.threads import Progress, cores, map_ahead

log = logging.getLogger(__name__)
# How far from a whole byte a pixel may land, once the right scaling is undone.
OFF_BYTE = 0.02


class Scaling(NamedTuple):
    """How pixels from 0 to 1 became a network's inputs."""

    mean: Any
    deviation: Any

    def undone(self, inputs: Float32[np.ndarray, "n channels height width"]) -> np.ndarray:
        """The pixels, from 0 to 255, with their channels last."""
        return 255 * (inputs.transpose(0, 2, 3, 1) * np.float32(self.deviation) + np.float32(self.mean))


PLAIN = Scaling(0.0, 1.0)
COMMON = (PLAIN, Scaling(MEAN, DEVIATION), Scaling(0.5, 0.5), Scaling(0.0, 1 / 255))


def _declared(loader: Loader, options: ModelOptions) -> Scaling | None:
    """The scaling that the settings give, or a step such as torchvision's `Normalize`."""
    if options.mean is not None and options.deviation is not None:
        return Scaling(options.mean, options.deviation)
    transform = getattr(unwrapped(_dataset(loader)), "transform", None)
    steps = getattr(transform, "transforms", [transform])
    return next((Scaling(step.mean, step.std) for step in steps if hasattr(step, "std")), None)


def _scaling_of(inputs: Any, declared: Scaling | None) -> Scaling | None:
    """The scaling under which a batch is pictures: the `declared` one, or one that gives whole bytes."""
    if np.ndim(inputs) != 4 or inputs.shape[1] not in (1, 3):
        return None
    values = as_numbers("The inputs", inputs).astype(np.float32)
    for scaling in (declared,) if declared else COMMON:
        if np.size(scaling.mean) in (1, values.shape[1]):
            pixels = scaling.undone(values)
            if np.abs(pixels - np.rint(pixels).clip(0, 255)).max() < OFF_BYTE or declared:
                return scaling
    return None


def _dataset(loader: Loader) -> Any:
    return loader.batches.dataset if is_torch(loader.batches, "DataLoader") else loader.batches


def _module(given: Any, loader: Loader) -> Any:
    torch = sys.modules["torch"]
    if not isinstance(given, torch.nn.Module):
        raise InputError(
            f"{loader.name} gives inputs that are ready for one network, so --model must be that PyTorch "
            "module. For any other model, give a Dataset of pictures, without a transform."
        )
    return given


def _batches(loader: Loader, module: Any, options: ModelOptions) -> Any:
    if is_torch(loader.batches, "DataLoader"):
        return loader.batches
    return sys.modules["torch"].utils.data.DataLoader(loader.batches, batch_and_device(module, options)[0])


def _outputs(module: Any, inputs: Any, loader: Loader, precision: str) -> np.ndarray:
    if not hasattr(inputs, "to"):
        raise InputError(
            f"{loader.name} must give batches of a tensor and its labels, not {type(inputs).__name__}."
        )
    name = type(module).__name__
    first = next(
        (one for one in chain(module.parameters(), module.buffers()) if one.is_floating_point()), inputs
    )
    try:
        with evaluating(module, first.device.type, precision):
            values = module(inputs.to(first.device, first.dtype if inputs.is_floating_point() else None))
    except Exception as error:  # The module is anyone's code.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"Model {name} failed on inputs of shape {tuple(inputs.shape)}: {cause}") from error
    return as_rows(values, len(inputs), name).astype(np.float32)


def _file_content(pixels: np.ndarray) -> bytes:
    whole = np.rint(pixels).clip(0, 255).astype(np.uint8)
    return encoded(Image.fromarray(whole[..., 0] if whole.shape[2] == 1 else whole))


class _Passed(NamedTuple):
    """What one pass over a loader gave."""

    outputs: Float32[np.ndarray, "n width"]
    labels: list[str] | None
    images: list[ImageFile]  # the inputs as pictures, if their scaling is known


def _passed(loader: Loader, options: ModelOptions, labelled: bool | None, progress: Progress) -> _Passed:
    """Go through a loader once, as it may shuffle. The pictures are written while the module runs."""
    module = _module(options.model, loader)
    batches = _batches(loader, module, options)
    outputs: list[np.ndarray] = []
    labels: list[str] = []

    def pictures() -> Iterator[np.ndarray]:
        scaling = None
        has_length = hasattr(_dataset(loader), "__len__")
        for batch in progress(batches, len(batches), type(module).__name__) if has_length else batches:
            inputs, given = input_and_label(batch, loader.name)
            if given is not None and labelled is not False:
                is_one_row = len(inputs) == 1 and np.size(as_texts("labels", given)) > 1
                labels.extend([str(int(given.argmax()))] if is_one_row else as_texts("labels", given))
            elif labelled:
                raise InputError(f"{loader.name} has no labels. Each batch must be inputs and their labels.")
            if not outputs and labelled is not False:
                scaling = _scaling_of(inputs, _declared(loader, options))
            if scaling:  # First, as a module may change its input.
                yield from scaling.undone(as_numbers("The inputs", inputs).astype(np.float32))
            outputs.append(_outputs(module, inputs, loader, options.precision))

    images = packed(map_ahead(_file_content, pictures(), 2 * cores()), loader.store)
    if not outputs:
        raise InputError(f"{loader.name} is empty.")
    if labelled and not images:
        log.info(
            "No pictures are kept of %s. If its inputs are any, give their mean and deviation.", loader.name
        )
    if labels and (names := class_names(_dataset(loader))):
        labels = by_name(labels, (imagenet().ids or ()) if are_imagenets(names) else names, loader.name)
    return _Passed(np.concatenate(outputs), labels or None, images)


def _classes(source: Source, loader: Loader, module: Any, width: int) -> Classes | None:
    """The classes of the module's outputs: from --class-names, the module, or the data set."""
    if source.class_names:
        return read_class_names(source.class_names, source.encoding)
    listed = named_classes(class_names(_dataset(loader)))
    if source.kind == "features":
        return listed
    own = getattr(module, "classes", getattr(getattr(module, "config", None), "id2label", None))
    fitting = listed if listed and len(listed.names) == width else None
    return (None if isinstance(own, int) else named_classes(own)) or fitting


def run_loader(
    source: Source, options: ModelOptions, like: Classifier | None, labelled: bool | None, progress: Progress
) -> Run:
    """The module's outputs on the source's loader, and then on any that tests."""
    assert source.held is not None
    loader = source.held.outputs
    options = replace(options, model=like.given_model) if like else options
    first = _passed(loader, options, labelled, progress)
    if like and first.labels is None:
        return unlabelled_run(source, source.held._replace(outputs=first.outputs), like.known)
    held = Held(first.outputs, first.labels, names=source.held.names)
    images = first.images
    if source.held.test_outputs is not None:
        test = _passed(source.held.test_outputs, options, labelled, progress)
        held = held._replace(test_outputs=test.outputs, test_labels=test.labels)
        images = images + test.images
    width = first.outputs.shape[1]
    classes = _classes(source, loader, options.model, width)
    if like and not classes and width == len(like.known.names):
        classes = like.known
    run = run_of_arrays(source, held, classes, "outputs")
    return replace(run, images=images if len(images) == run.count else None, about={"title": loader.name})


def for_corruption(like: Classifier, loader: Loader, options: ModelOptions) -> Classifier:
    """`like`, with the recipe that turns the loader's pictures back into the module's inputs."""
    module = _module(options.model, loader)
    inputs, _ = input_and_label(next(iter(_batches(loader, module, options))), loader.name)
    scaling = _scaling_of(inputs, _declared(loader, options))
    if not scaling or not inputs.is_floating_point() or inputs.shape[1:] != (3, *[inputs.shape[2]] * 2):
        raise InputError(
            f"--corrupt needs square colour pictures from {loader.name}, with a known mean and deviation. "
            "Give those, or a Dataset of pictures without a transform."
        )
    model = load_model(replace(options, size=inputs.shape[2], crop=1.0, **scaling._asdict()))
    return replace(like, recipe=((like.head and model.for_head()) or model).recipe)
