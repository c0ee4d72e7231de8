"""What was assumed about a model, tried on a few of the user's labelled images before the long run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.data.classes import numbered
from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import read_images
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.tables.values import check_offset, clearly_better, warn_of_second_softmax
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.model import Model
from jaxcore.model.options import ESSENTIAL
from jaxcore.model.outputs import output_kind
from jaxcore.model.recipes import as_flags
from jaxcore.recipe import DEVIATION, MEAN

SMALL_SAMPLE = 32  # images, to see whether the settings that were given leave a model at chance
SAMPLE = 128  # to check a setting that was assumed
LARGE_SAMPLE = 512  # to decide a close call
# By how many images other steps must be ahead, for the call to be close.
LEAD = 4
BYTES = (1 / 255,) * 3
# Changes to a recipe, by field. The further key "bgr" swaps red and blue.
Steps = Mapping[str, Any]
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


def _recipe_fields(steps: Steps) -> Steps:
    return {field: value for field, value in steps.items() if field != "bgr"}


class _Sample(NamedTuple):
    """Some readable images, with their labels, and their pixels under the model's own recipe."""

    images: list[ImageFile]
    labels: Int[np.ndarray, " n"]
    pixels: list[np.ndarray]

    def guesses(self, model: Model, steps: Steps, rows: np.ndarray) -> Int[np.ndarray, " n"]:
        """The model's top label for these `rows`, when they are preprocessed by other `steps`."""
        model = model.under(**_recipe_fields(steps))
        reads = read_images([self.images[row] for row in rows], model.recipe)
        order = -1 if steps.get("bgr") else 1
        pixels = (read.pixels[..., ::order] for read in reads if read.pixels is not None)
        return np.stack(list(model.run(pixels))).argmax(axis=1)

    def right(self, model: Model, steps: Steps, before: Bool[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
        """Which images the model gets right with other `steps`.

        Those that were wrong `before` run first. If too few are mended, the rest are not run, and count as
        wrong.
        """
        right = np.zeros_like(before)
        for rows in (np.flatnonzero(~before), np.flatnonzero(before)):
            try:
                if len(rows):
                    right[rows] = self.guesses(model, steps, rows) == self.labels[rows]
            except InputError:  # Such as a size that the network cannot take.
                return np.zeros_like(before)
            if right.sum() < LEAD * max(len(right) / SAMPLE, 1):
                break
        return right


def _draw(model: Model, listing: Examples, count: int) -> _Sample:
    """Up to `count` random images from outside any test set of the user's."""
    rows = np.arange(len(listing.labels)) if listing.is_test is None else np.flatnonzero(~listing.is_test)
    rows = np.random.default_rng(0).permutation(rows)[:count].tolist()
    images = listing.images or []
    reads = zip(rows, read_images([images[row] for row in rows], model.recipe), strict=True)
    pixels = {row: read.pixels for row, read in reads if read.pixels is not None}
    return _Sample([images[row] for row in pixels], listing.labels[list(pixels)], list(pixels.values()))


class _Search(NamedTuple):
    """What trying other steps showed."""

    steps: Steps  # the changes that do clearly better, if any
    right: Bool[np.ndarray, " n"]  # which images the model gets right with those
    ahead: set[str]  # the fields in which some change was ahead at all


def _best_steps(model: Model, sample: _Sample, right: Bool[np.ndarray, " n"], free: set[str]) -> _Search:
    """Try common values of the `free` fields: the scaling, then the size, then the crop.

    `right` says which images the model gets right as it is. Each stage builds on the leader of the last,
    even if that may lead by luck, as two small errors may only show together.
    """
    found = _Search({}, right, set())
    leader: Steps = {}
    leading = right
    free = free | ({"bgr"} if "mean" in free else set()) | ({"resize"} if "crop" in free else set())
    for choices in (SCALINGS, SIZES, CROPS):
        # A somewhat wrong size costs too little to show, and each may have to be compiled.
        if (~leading).sum() < LEAD or (choices is SIZES and leading.mean() > 0.75):
            continue
        steps_before = leader
        right_before = leading
        for choice in choices:
            change = {field: value for field, value in choice.items() if field in free}
            if all(getattr(model.recipe, field, False) == value for field, value in change.items()):
                continue
            steps = {**steps_before, **change}
            right_now = sample.right(model, steps, right_before)
            if right_now.sum() >= right_before.sum() + LEAD and right_now.sum() > leading.sum():
                found.ahead.update(change)
                leader = steps
                leading = right_now
                if clearly_better(right_now, right):
                    found = found._replace(steps=steps, right=right_now)
    return found


def _advice(steps: Steps) -> str:
    """How the user can take these `steps`. It ends the sentence "It does better with …"."""
    flags = as_flags(_recipe_fields(steps))
    if not steps.get("bgr"):
        return f"{flags}. If it was trained that way, pass those."
    return (
        f"red and blue swapped, and {flags}. If it takes BGR, give it as a function (--model "
        "file.py:function) that reverses the channels, as in pixels[..., ::-1], and scales them so."
    )


def _luck(guesses: Int[np.ndarray, " n"], labels: Int[np.ndarray, " n"]) -> tuple[float, bool]:
    """What the `guesses` would score against shuffled `labels`, and whether they hardly do better."""
    luck = float(np.mean(guesses[:, None] == labels))
    return luck, bool(np.mean(guesses == labels) - luck < 0.2 * (1 - luck))


def _check_preprocessing(
    model: Model, sample: _Sample, guesses: Int[np.ndarray, " n"], listing: Examples | None
) -> str:
    """Stop if other steps do clearly better than assumed ones. Returns a sentence on what the images showed.

    `guesses` are the model's top labels for the `sample`. A close call is decided on a larger
    sample from `listing`, if there is one.
    """
    recipe = model.recipe
    right = guesses == sample.labels
    luck, at_chance = _luck(guesses, sample.labels)
    free = set(model.assumed)
    if at_chance and recipe.normalizes:
        free |= {"mean", "deviation"}
    steps, better, ahead = _best_steps(model, sample, right, free)
    if ahead and not steps and listing and len(listing.labels) > len(right):
        # Each size may have to be compiled, so they are tried again only if one was ahead.
        model = replace(model, assumed=tuple(set(model.assumed) - ({"size"} - ahead)))
        sample = _draw(model, listing, LARGE_SAMPLE)
        return _check_preprocessing(model, sample, np.argmax(list(model.run(sample.pixels)), axis=1), None)
    shown = f"On {len(right)} of the images, top-1 accuracy is {right.mean():.1%}"
    shown += f", where chance gives {luck:.1%}" if at_chance else ""
    if not steps:
        if at_chance:
            return f" {shown}. Check how its training preprocessed images, and the order of its classes."
        return f" {shown}. Wrong steps can cost several points unseen, so give those of its training."
    evidence = f"Model {recipe.model}: the preprocessing seems wrong. {shown}, but {better.mean():.1%} with "
    if defaults := {field: getattr(recipe, field) for field in model.assumed if field in steps}:
        raise InputError(f"{evidence}{_advice(steps)} To keep the defaults, pass {as_flags(defaults)}.")
    # What a flag or a config says stands.
    note(evidence + _advice(steps), recipe.model)
    return ""


def _with_output_kind(model: Model, pixels: list[np.ndarray]) -> Model:
    """The `model`, with its outputs read as logits or as probabilities, whichever these images show."""
    assert model.raw_call is not None
    batches = (pixels[start : start + model.batch_size] for start in range(0, len(pixels), model.batch_size))
    rows = np.concatenate([model.raw_call(np.stack(batch)) for batch in batches])
    return model.under(kind=output_kind(rows, model.recipe.model))


def _refuse_embeddings(
    name: str, outputs: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"], listing: Examples
) -> None:
    """Stop if labels were taken as the indices of `outputs` without names, which seem to be no classes."""
    width = outputs.shape[1]
    used = len(np.unique(listing.labels))
    by_index = listing.classes == numbered(width)
    if (
        by_index
        and 2 * used < width
        and 2 * len(labels) > SMALL_SAMPLE
        and _luck(outputs.argmax(axis=1), labels)[1]
    ):
        raise InputError(
            f"Model {name} has {width:,} outputs without names for {used:,} labels, and its largest output "
            "says little of the label. If they are embeddings, pass --classes own to fit a head on them. "
            "If they are classes, name them with --class-names."
        )


def checked(model: Model, listing: Examples) -> Model:
    """`model`, once a few images of `listing` bear out its kind of outputs, labels and preprocessing.

    Nothing is changed because it scores better. An `InputError` names the flags, and the user decides.
    """
    name = model.recipe.model
    classes = len(listing.classes.names)
    # Labels that are indices, and leave the last output unused, may have skipped a background class.
    may_be_offset = listing.classes == numbered(classes) and listing.labels.max() < classes - 1
    doubtful = model.recipe.output == "logits" and (model.assumed or may_be_offset or model.always_checked)
    sample = _draw(model, listing, 0 if not doubtful else SAMPLE if model.assumed else SMALL_SAMPLE)
    shown = ""
    if sample.pixels:
        model = _with_output_kind(model, sample.pixels) if "kind" in model.assumed else model
        logits = np.stack(list(model.run(sample.pixels)))
        if may_be_offset:
            way = "Pass --classes imagenet if they are ImageNet's, or add" if classes == 1001 else "Add"
            try:
                check_offset(logits, sample.labels, f"{way} 1 to each label.")
            except InputError as error:
                raise InputError(f"Model {name}: {error}") from error
        if model.call_under:
            shown = _check_preprocessing(model, sample, logits.argmax(axis=1), listing)
        _refuse_embeddings(name, logits, sample.labels, listing)
        warn_of_second_softmax(logits, f"Model {name}")
    if flags := ", ".join(f"--{field}" for field in ESSENTIAL if field in model.assumed):
        note(f"No config of {name} gives {flags}, so the defaults are assumed.{shown}", name)
    return replace(model, assumed=())
