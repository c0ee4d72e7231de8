"""What was assumed about a model, tried on a few of the user's labelled images before the long run."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxcore.data.classes import numbered
from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import read_images
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.tables.values import check_offset, clearly_better, warn_of_second_softmax
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.model import Model
from jaxcore.model.options import ESSENTIAL
from jaxcore.model.outputs import calling, kind_of
from jaxcore.model.settings import as_flags
from jaxcore.recipe import DEVIATION, MEAN

# How many images show whether given settings leave a model at chance, check a guess, and decide a close call.
GLANCE, SAMPLE, LARGE_SAMPLE = 32, 128, 512
# By how many images other steps must be ahead, for the call to be close.
LEAD = 4
BYTES = (1 / 255,) * 3
# Fields of a recipe; and "bgr", which swaps red and blue.
Steps = dict[str, Any]
SCALINGS: list[Steps] = [
    {"mean": MEAN, "deviation": DEVIATION},
    {"mean": (0.0,) * 3, "deviation": (1.0,) * 3},
    {"mean": (0.5,) * 3, "deviation": (0.5,) * 3},
    {"mean": (0.0,) * 3, "deviation": BYTES},
    {"mean": MEAN, "deviation": BYTES},
    # As in Caffe, and in Keras's ResNet50 and VGG.
    {"mean": MEAN[::-1], "deviation": BYTES, "bgr": True},
]
SIZES: list[Steps] = [{"size": size} for size in (32, 64, 128, 224, 299, 384)]
CROPS: list[Steps] = [{"crop": 1.0}, {"crop": 1.0, "resize": "squash"}, {"crop": 0.875}]


class _Sample(NamedTuple):
    images: list[ImageFile]
    labels: Int[np.ndarray, " n"]

    def logits(self, model: Model, steps: Steps, rows: np.ndarray) -> Float32[np.ndarray, "n k"]:
        recipe = model.recipe._replace(**{field: steps[field] for field in steps if field != "bgr"})
        if steps and model.outputs:
            recipe = recipe._replace(kind="logits") if recipe.runtime == "resnet" else recipe
            model = replace(model, recipe=recipe, call=calling(model.outputs, recipe))
        found = (one.pixels for one in read_images([self.images[row] for row in rows], recipe))
        order = -1 if steps.get("bgr") else 1
        return np.stack(list(model.run(one[..., ::order] for one in found if one is not None)))

    def right(self, model: Model, steps: Steps, before: Bool[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
        """Which images `steps` get right. Most fail to mend enough of the errors, and cost only those."""
        right = np.zeros_like(before)
        for rows in (np.flatnonzero(~before), np.flatnonzero(before)):
            try:
                if len(rows):
                    right[rows] = self.logits(model, steps, rows).argmax(axis=1) == self.labels[rows]
            except InputError:  # Such as a size that the network cannot take.
                return np.zeros_like(before)
            if right.sum() < LEAD * max(len(right) / SAMPLE, 1):
                break
        return right


def _draw(model: Model, listing: Examples, count: int) -> tuple[_Sample, list[np.ndarray]]:
    """Readable images from outside any test set of the user's, and their pixels."""
    rows = np.arange(len(listing.labels)) if listing.is_test is None else np.flatnonzero(~listing.is_test)
    rows = np.random.default_rng(0).permutation(rows)[:count]
    images = [(listing.images or [])[row] for row in rows]
    found = enumerate(read_images(images, model.recipe))
    pixels = {place: one.pixels for place, one in found if one.pixels is not None}
    return _Sample([images[place] for place in pixels], listing.labels[rows[list(pixels)]]), [
        *pixels.values()
    ]


def _best_steps(
    model: Model, sample: _Sample, right: Bool[np.ndarray, " n"], free: set[str]
) -> tuple[Steps, Bool[np.ndarray, " n"], bool]:
    """Common values of the `free` fields, where they do clearly better: the scaling, the size, the crop.

    Also which images they get right, and whether another scaling is ahead at all.
    """
    best, ahead = dict[str, Any](), False
    free = free | ({"bgr"} if "mean" in free else set()) | ({"resize"} if "crop" in free else set())
    for choices in (SCALINGS, SIZES, CROPS):
        # A somewhat wrong size costs too little to show, and each may have to be compiled.
        if (~right).sum() < LEAD or (choices is SIZES and right.mean() > 0.75):
            continue
        start, before = best, right
        for choice in choices:
            change = {field: value for field, value in choice.items() if field in free}
            if any(getattr(model.recipe, field, False) != value for field, value in change.items()):
                found = sample.right(model, start | change, before)
                ahead |= choices is SCALINGS and bool(found.sum() >= before.sum() + LEAD)
                if clearly_better(found, before) and found.sum() > right.sum():
                    best, right = start | change, found
    return best, right, ahead


def _advice(steps: Steps) -> str:
    flags = as_flags({field: value for field, value in steps.items() if field != "bgr"})
    if not steps.get("bgr"):
        return f"{flags}. If it was trained that way, pass those."
    return (
        f"red and blue swapped, and {flags}. If it takes BGR, give it as a function (--model "
        "file.py:function) that reverses the channels, as in pixels[..., ::-1], and scales them so."
    )


def _check_preprocessing(
    model: Model, sample: _Sample, guesses: Int[np.ndarray, " n"], more: Examples | None
) -> str:
    """Stop if other steps do clearly better than assumed ones. Returns what the images showed.

    A close call between scalings is decided on a larger sample from `more`.
    """
    recipe, right = model.recipe, guesses == sample.labels
    # What these guesses would score against shuffled labels.
    luck = np.mean(guesses[:, None] == sample.labels)
    at_chance = right.mean() - luck < 0.2 * (1 - luck)
    free = set(model.assumed)
    if at_chance and recipe.runtime != "function":
        free |= {"mean", "deviation"}
    steps, better, ahead = _best_steps(model, sample, right, free)
    if ahead and not steps and more and len(more.labels) > len(right):
        model = replace(
            model, assumed=tuple(field for field in ("mean", "deviation") if field in model.assumed)
        )
        sample, pixels = _draw(model, more, LARGE_SAMPLE)
        return _check_preprocessing(model, sample, np.argmax(list(model.run(pixels)), axis=1), None)
    shown = f"On {len(right)} of the images, top-1 accuracy is {right.mean():.1%}"
    shown += f", where chance gives {luck:.1%}" if at_chance else ""
    if not steps:
        doubt = " Check how its training preprocessed images, and the order of its classes."
        return f" {shown}, and no other common preprocessing does clearly better.{doubt if at_chance else ''}"
    evidence = f"Model {recipe.model}: the preprocessing seems wrong. {shown}, but {better.mean():.1%} with "
    if kept := {field: getattr(recipe, field) for field in model.assumed if field in steps}:
        raise InputError(f"{evidence}{_advice(steps)} To keep the defaults, pass {as_flags(kept)}.")
    # What a flag or a config says stands.
    note(evidence + _advice(steps), recipe.model)
    return ""


def _with_kind(model: Model, pixels: list[np.ndarray]) -> Model:
    """With the kind of outputs that these images show."""
    if not model.outputs:
        return model
    batches = (pixels[start : start + model.batch_size] for start in range(0, len(pixels), model.batch_size))
    rows = np.concatenate([model.outputs(model.recipe, np.stack(batch)) for batch in batches])
    recipe = model.recipe._replace(kind=kind_of(rows, model.recipe.model))
    return replace(model, recipe=recipe, call=calling(model.outputs, recipe, guessed=True))


def checked(model: Model, listing: Examples) -> Model:
    """`model`, once a few images of `listing` bear out its kind of outputs, labels and preprocessing.

    Nothing is changed because it scores better. An `InputError` names the flags, and the user decides.
    """
    name, count, shown = model.recipe.model, len(listing.classes.names), ""
    by_index = listing.classes == numbered(count) and listing.labels.max() < count - 1
    doubtful = model.assumed or by_index or model.recipe.runtime in ("onnx", "torch")
    wanted = 0 if model.recipe.output == "features" or not doubtful else SAMPLE if model.assumed else GLANCE
    sample, pixels = _draw(model, listing, wanted)
    if pixels:
        model = _with_kind(model, pixels) if "kind" in model.assumed else model
        logits = np.stack(list(model.run(pixels)))
        if by_index:
            way = "Pass --classes imagenet if they are ImageNet's, or add" if count == 1001 else "Add"
            try:
                check_offset(logits, sample.labels, f"{way} 1 to each label.")
            except InputError as error:
                raise InputError(f"Model {name}: {error}") from error
        shown = _check_preprocessing(model, sample, logits.argmax(axis=1), listing) if model.outputs else ""
        warn_of_second_softmax(logits, f"Model {name}")
    if flags := ", ".join(f"--{field}" for field in ESSENTIAL if field in model.assumed):
        note(f"No config of {name} gives {flags}, so the defaults are assumed.{shown}", name)
    return replace(model, assumed=())
