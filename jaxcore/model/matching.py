"""Which of a model's outputs each label is. The order is matched by name, and never guessed."""

import logging
import os
from dataclasses import replace

import numpy as np

from jaxcore.data.classes import WORDNET_ID, Classes, class_finder, imagenet, numbered, to_indices
from jaxcore.data.examples import Examples
from jaxcore.data.listing import Found, find_labelled, list_images
from jaxcore.data.parts import FOR_HEAD, SEARCHED, with_parts
from jaxcore.data.schema.roles import Role, headings_with
from jaxcore.data.source import Source
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few
from jaxcore.findings import note
from jaxcore.model.assumptions import checked
from jaxcore.model.config import named_classes
from jaxcore.model.loading import check_extra, load_model
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.settings.table import DEFAULT_MODEL

log = logging.getLogger(__name__)
NAME_THEM = "Give --class-names, a file with a name on each line, in the order of the model's outputs."
OR_A_HEAD = "With --classes own, a new head is fitted on its features, such as embeddings."


def _relabelled(listing: Examples, classes: Classes, name: str, base: int | None, hint: str) -> Examples:
    """The examples, with their labels as indices into the `classes` of the model `name`.

    `base` is --label-base, and `hint` ends the error for an unknown label.
    """
    texts = [listing.classes.names[label] for label in listing.labels]
    places = {text: place for place, text in enumerate(classes.names)}
    if base is None and len(places) == len(classes.names) and set(texts) <= set(places):
        # Even names made of digits are names: ImageFolder puts 10 before 2.
        labels = np.array([places[text] for text in texts], np.int32)
    else:
        labels = to_indices(texts, classes, lambda row: f"Model {name}, {listing.row_names[row]}", base, hint)
    return replace(listing, labels=labels, classes=classes)


def suited(model: Model, listing: Examples, base: int | None = None) -> tuple[Model, Examples]:
    """The model, or its backbone if the examples need a new head; and the examples, labelled in its order."""
    name = model.recipe.model
    if model.recipe.output == "features" or model.classes == listing.classes:
        return model, listing
    if model.classes is None and listing.classes == imagenet() and model.width in (None, 1000):
        return replace(model, classes=imagenet()), listing
    if model.backbone and (model.classes == imagenet() or (model.classes is None and model.width == 1000)):
        return model.backbone, listing
    if model.classes is None or model.classes == imagenet():
        outputs = "ImageNet's outputs" if model.classes else "outputs without names"
        labels = first_few(listing.classes.names, 3)
        raise InputError(f"Model {name} has {outputs}, and the labels are {labels}. {NAME_THEM} {OR_A_HEAD}")
    hint = f" The model's are {first_few(model.classes.names, 5)}."
    hint += " If a label is meant to be none of them, name it with --unknown."
    hint += f" {OR_A_HEAD}" if model.for_head() else ""
    return model, _relabelled(listing, model.classes, name, base, hint)


def _by_index(model: Model, listing: Examples, source: Source) -> tuple[Model, Examples]:
    """Take labels that are whole numbers as the indices of a model's outputs, which have no names."""
    last = int(listing.classes.names[-1]) - (source.label_base or 0)
    if source.labels is None and not headings_with(listing.schema, Role.LABEL) and last >= 10:
        raise InputError(
            f"Model {model.recipe.model}: folders named by numbers may have been sorted as text in training, "
            f"with 10 before 2. {NAME_THEM}"
        )
    classes = numbered(model.width or last + 1)
    listing = _relabelled(listing, classes, model.recipe.model, source.label_base or 0, "")
    return replace(model, classes=classes), listing


def _with_background(model: Model, source: Source, found: Found) -> tuple[Model, Examples] | None:
    """Match ImageNet's labels to a model whose 1,001 outputs begin with a background class; or give None."""
    if model.width != 1001 or (model.classes and named_classes(model.classes.names[1:]) != imagenet()):
        return None
    if source.classes != "imagenet":
        names = list_images(replace(source, classes="own"), found).classes.names
        # Numbers may be the outputs' own indices.
        if any(whole_number(name) is not None for name in names):
            return None
    if (listing := list_images(replace(source, class_names=None), found)).classes != imagenet():
        return None
    classes = Classes(["background", *imagenet().names], ["background", *(imagenet().ids or ())])
    log.info("The outputs of %s are read as a background class, then ImageNet’s.", model.recipe.model)
    return replace(model, classes=classes), replace(listing, labels=listing.labels + 1, classes=classes)


def _are_unrelated(own: Classes, labelled: Classes) -> bool:
    """Whether the `labelled` classes cannot be a model's `own`: not by name, by index, or under new names."""
    find = class_finder(own)
    may_be_own = any(find(name) or whole_number(name) is not None for name in labelled.names)
    return not may_be_own and len(own.names) != len(labelled.names)


def _listed_by_name(source: Source, found: Found) -> Examples:
    """The images, for a zero-shot model: labels that are words are its classes, even if ImageNet has them."""
    if source.classes != "auto":
        return list_images(source, found)
    listing = list_images(replace(source, classes="own"), found)
    are_codes = all(
        WORDNET_ID.match(name) or whole_number(name) is not None for name in listing.classes.names
    )
    return list_images(source, found) if are_codes else listing


def _loaded_and_found(source: Source, options: ModelOptions) -> tuple[Model, Found]:
    """The model and the images. If the model may need a download, a fault in the data shows before that."""
    if isinstance(options.model, str) and not os.path.exists(options.model):
        check_extra(options.model)
        found = find_labelled(source)
        return load_model(options), found
    return load_model(options), find_labelled(source)


def _matched(source: Source, options: ModelOptions) -> tuple[Model, Examples]:
    """Load the model and list the images, with each label as one of its outputs or a class for a new head."""
    if options.model == DEFAULT_MODEL or not (source.held or source.path.exists()):
        # Before the download, so that a fault in the labels shows at once.
        listing = list_images(source)
        return suited(load_model(options), listing)
    model, found = _loaded_and_found(source, options)
    given = read_class_names(source.class_names, source.encoding) if source.class_names else None
    if model.text_tower and (source.classes != "own" or options.prompt):
        return model, _listed_by_name(source, found)
    if source.classes == "own" or model.recipe.output == "features":
        listing = list_images(replace(source, classes="own") if source.classes == "auto" else source, found)
        return (features, listing) if (features := model.for_head()) else suited(model, listing)
    # --class-names names the outputs, unless they seem to be ImageNet's and a head can serve other classes.
    may_get_head = model.backbone and model.width == 1000
    if given and not model.classes and (len(given.names) == model.width or not may_get_head):
        model = replace(model, classes=imagenet() if named_classes(given.names) == imagenet() else given)
    if with_background := _with_background(model, source, found):
        return with_background
    seems_imagenet = not model.classes and (model.width == 1000 or source.classes == "imagenet")
    if model.classes == imagenet() or seems_imagenet:
        model, listing = suited(model, list_images(source, found))
        if model.recipe.output == "logits" and listing.classes == imagenet():
            log.info("The outputs of %s are read as ImageNet’s, in the usual order.", model.recipe.model)
        return model, listing
    listing = list_images(replace(source, classes="own"), found)
    if not model.classes and listing.own_order and model.width in (None, len(listing.classes.names)):
        log.info("The outputs of %s are read in the order of the data set’s classes.", model.recipe.model)
        return replace(model, classes=listing.classes), listing
    are_numbers = all(whole_number(name) is not None for name in listing.classes.names)
    if not model.classes and are_numbers and not listing.own_order:
        return _by_index(model, listing, source)
    if model.backbone and model.classes and _are_unrelated(model.classes, listing.classes):
        name = model.recipe.model
        note(
            f"No label is among the classes of {name}, which are {first_few(model.classes.titles, 3)}. "
            "So a new head on its features is audited, and not its own answers.",
            name,
        )
        return model.backbone, listing
    return suited(model, listing, None if given else source.label_base)


def needs_head(model: Model) -> bool:
    """Whether some examples must be spent on a head."""
    return model.recipe.output == "features" and not model.text_tower


def open_images(source: Source, options: ModelOptions) -> tuple[Model, Examples]:
    """The model in `options` that gives logits or features, and the labelled images of `source`.

    A training split is among them only if it is to fit a head. What was assumed about the model is tried on
    a few of them first.
    """
    model, listing = _matched(source, options)
    listing = with_parts(listing, source, FOR_HEAD if needs_head(model) else SEARCHED)
    return checked(model, listing), listing
