"""Adapters for the peer libraries."""

import sys
from importlib import import_module, util

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


def torchcp(part):
    """A part of `torchcp.classification`, without the heavy packages that its other parts import."""
    if "torchcp" not in sys.modules and not util.find_spec("torchcp"):
        raise ModuleNotFoundError("No module named 'torchcp'", name="torchcp")
    for package in ("torchcp", "torchcp.classification"):
        if package not in sys.modules:
            sys.modules[package] = util.module_from_spec(util.find_spec(package))
    return import_module(f"torchcp.classification.{part}")


class Probabilities(ClassifierMixin, BaseEstimator):
    """A classifier whose inputs are its answers."""

    def fit(self, probabilities, labels):
        self.classes_, self.n_features_in_ = np.arange(probabilities.shape[1]), probabilities.shape[1]
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)
