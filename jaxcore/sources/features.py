"""Embeddings in place of logits: they get a head, or go through a predictor's."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from jaxcore.data.classes import indices_in
from jaxcore.data.examples import Examples
from jaxcore.data.images.choosing import included
from jaxcore.data.parts import FOR_HEAD, with_parts
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.unknown import with_known_classes
from jaxcore.errors import InputError
from jaxcore.model.head import head_of_features
from jaxcore.model.options import ModelOptions
from jaxcore.sources.classifier import Classifier


def _fields(examples: Examples) -> dict[str, Any]:
    """What they are made from, without any outputs."""
    return {field.name: getattr(examples, field.name) for field in fields(Examples)}


def with_head(read: Run, source: Source, model: ModelOptions) -> Run:
    """Fit a head on part of a run that was `read` with features for logits. The rest get its logits."""
    if source.include and read.names:
        read = read.take(included(read.names, source.include, source.path))
    read = replace(read, places=None if read.names else read.row_names, no_units=source.no_units)
    read = with_known_classes(read, source.unknown_labels)
    features = read.logits
    examples = with_parts(Examples(**_fields(read)), source, FOR_HEAD)
    head, part = head_of_features(examples, features, model)
    if not len(rest := np.setdiff1d(np.arange(examples.count), part)):
        raise InputError(f"All the rows of {source.path} went to fit the head. Each class needs more.")
    run = Run(**_fields(examples), logits=features, head=head).mapped(head.logits)
    return replace(run.take(rest.tolist()), head_part=replace(run.take(part.tolist()), unknown=None))


def through_head(read: Run, like: Classifier, source: Source) -> Run:
    """A run that was `read` with features for logits, with the logits and classes of `like`."""
    if like.head is None:
        raise InputError(f"{like.owner.capitalize()} has no head, so it takes logits, and not features.")
    if (width := read.logits.shape[1]) != len(like.head.weights):
        raise InputError(
            f"{source.path} has {width:,} columns, but the head of {like.owner} takes "
            f"{len(like.head.weights):,} features. If they are that head's logits, pass --kind logits."
        )
    labels = read.labels
    if labels is not None:
        texts = [read.classes.names[label] for label in labels]
        places = [f"{source.path}, {name}" for name in read.row_names]
        labels = indices_in(
            like.known, texts, places, source.label_base if read.classes != like.known else None
        )
    return replace(read.mapped(like.head.logits).mapped(like.of_known), labels=labels, classes=like.known)
