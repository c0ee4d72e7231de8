"""What gave a run or a predictor its logits, so that further examples can be given theirs in the same way."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxcore.conformal import Predictor
from jaxcore.data.classes import Classes, imagenet, numbered
from jaxcore.data.run import Run
from jaxcore.errors import InputError, first_few
from jaxcore.model.loading import model_of
from jaxcore.model.model import Model
from jaxcore.recipe import Head, Recipe
from jaxcore.sources.matching import has_names, in_class_order


@dataclass(frozen=True, eq=False)
class Classifier:
    owner: str  # whose it is, for messages
    classes: Classes
    outputs: Classes | None  # of all the model's outputs, where they are known
    recipe: Recipe | None
    head: Head | None
    columns: tuple[int, ...] | None
    given_model: Any = None  # where the model has moved, or is code

    @staticmethod
    def of_run(run: Run, model: Any = None) -> "Classifier":
        outputs = run.outputs if run.columns else run.classes
        return Classifier("the calibration set", run.classes, outputs, **run.origin, given_model=model)

    @staticmethod
    def of_predictor(fitted: Predictor, model: Any = None) -> "Classifier":
        classes = Classes(list(fitted.classes))
        columns = fitted.columns
        outputs = None if columns else classes
        if max(columns or [0]) < len(imagenet().names):
            # A predictor keeps only titles, while labels may be ImageNet's ids or indices.
            with_ids = imagenet().subset(columns) if columns else imagenet()
            if with_ids.titles == classes.names:
                classes = with_ids
                outputs = imagenet()
        return Classifier("the predictor", classes, outputs, fitted.recipe, fitted.head, columns, model)

    @property
    def known(self) -> Classes:
        """The classes that labels are read in."""
        return self.outputs or self.classes

    @cached_property
    def model(self) -> Model:
        assert self.recipe is not None
        return model_of(self.recipe, self.given_model)

    def of_known(self, logits: Float32[np.ndarray, "n outputs"]) -> Float32[np.ndarray, "n k"]:
        """The columns of the `known` classes, from the logits of all the model's outputs."""
        return logits if self.outputs or not self.columns else logits.take(self.columns, axis=1)

    def conformed(self, run: Run, name: object) -> Run:
        """A run with this classifier's classes, in their order. Those of another model are refused."""
        if run.recipe and self.recipe and run.recipe.key != self.recipe.key:
            raise InputError(f"{name} holds the logits of another model or preprocessing than {self.owner}.")
        if run.head and not (self.head and np.array_equal(run.head.weights, self.head.weights)):
            raise InputError(f"{name} has a head of its own, so its logits are not those of {self.owner}.")
        width = run.logits.shape[1]
        columns = list(self.columns or ())
        if width != len(run.classes.names):
            run = replace(run, classes=numbered(width))
        has_all_outputs = width > len(columns) or run.classes == self.outputs or not has_names(run.classes)
        if columns and width > max(columns) and has_all_outputs:
            if self.outputs:
                run = in_class_order(run, str(name), self.outputs, "the model")
            if run.labels is not None and len(others := np.setdiff1d(run.labels, columns)):
                listed = first_few([run.classes.titles[label] for label in others], 3)
                raise InputError(f"{name} has examples of classes that {self.owner} leaves out: {listed}.")
            run = run.with_columns(columns)
        elif width != len(self.classes.names):
            raise InputError(
                f"{name} has {width:,} columns, but {self.owner} has {len(self.classes.names):,} classes."
            )
        run = in_class_order(run, str(name), self.classes, self.owner)
        return replace(run, recipe=self.recipe, head=self.head, columns=columns or None, outputs=self.outputs)
