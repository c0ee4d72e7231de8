"""A linear head on frozen features, for classes that are not ImageNet's."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.columns import as_units
from jaxcore.data.examples import Examples
from jaxcore.data.schema.further import training_rows
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Head, Recipe
from jaxcore.screening.groups import screen
from jaxcore.split import choose_part

log = logging.getLogger(__name__)
UNSEEN_LOGIT = -30.0


def fit_head(
    features: Float32[np.ndarray, "n features"],
    labels: Int[np.ndarray, " n"],
    classes: int,
    inverse_penalty: float = ModelOptions.head_inverse_penalty,
) -> Head:
    """Multinomial logistic regression with an L2 penalty, on standardized features."""
    from sklearn.linear_model import LogisticRegression

    if len(set(labels)) < 2:
        raise InputError("A head needs readable calibration images of two or more classes.")
    mean = features.mean(axis=0)
    deviation = features.std(axis=0)
    # A feature that is nearly constant here must not be blown up on other images.
    scale = deviation + 0.1 * deviation.mean() + 1e-6
    # Smaller features are a stronger penalty, which scikit-learn's releases name in different ways.
    scale /= inverse_penalty**0.5
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(max_iter=2000).fit((features - mean) / scale, labels)
    # With two classes the library fits the second against the first.
    both = np.array([[-0.5], [0.5]]) if len(model.classes_) == 2 else np.ones((1, 1))
    slopes = model.coef_ * both / scale
    weights = np.zeros((features.shape[1], classes), np.float32)
    weights[:, model.classes_] = slopes.T
    bias = np.full(classes, UNSEEN_LOGIT, np.float32)
    bias[model.classes_] = model.intercept_ * both[:, 0] - slopes @ mean
    return Head(weights, bias)


def head_part(listing: Examples, share: float, seed: int, unit: str = "") -> Int[np.ndarray, " n"]:
    """The rows that fit the head: at least one of every class, and none of the user's test set.

    Rows that a column marks for training are all taken, if they hold every class.
    """
    marked = np.flatnonzero(training_rows(listing))
    if len(marked) < listing.count and set(listing.labels[marked]) == set(listing.labels):
        return marked
    rows = np.arange(len(listing.labels)) if listing.is_test is None else np.flatnonzero(~listing.is_test)
    part = listing.take(rows.tolist())
    names: Sequence[str] = part.row_names
    units = None
    if unit:
        names, units = as_units(f"The column {unit}", part.column(unit), part.count)
    return rows[choose_part(names, part.labels, share, seed, "head", round_up=True, units=units)]


def ensure_head(store: Store, recipe: Recipe, listing: Examples, options: ModelOptions) -> None:
    """Fit a head and save it in the `store`, unless the head that is there suits these examples."""
    digests = listing.digests or []
    # Each group of copies is one example, which either fits the head or is audited.
    kept = screen(listing, options.seed, options.unit, options.keep_copies)[0] | training_rows(listing)
    usable = np.flatnonzero(kept)
    part = usable[head_part(listing.take(usable.tolist()), options.head_fraction, options.seed, options.unit)]
    examples = list(zip(digests, listing.labels.tolist(), strict=True))
    allowed = {examples[row] for row in usable if listing.is_test is None or not listing.is_test[row]}
    if options.unit or training_rows(listing).any():
        # Any other part may cut through a unit, or take rows that were held out.
        allowed = {examples[row] for row in part}
    head, fitted_on = store.saved_head(recipe, listing.classes) or (None, [])
    if head and len(fitted_on) == len(part) and allowed.issuperset(fitted_on):
        return
    log.info("Fitting a linear head on %s images, which will neither calibrate nor test.", f"{len(part):,}")
    features = store.values(recipe, [digests[row] for row in part])
    head = fit_head(features, listing.labels[part], len(listing.classes.names), options.head_inverse_penalty)
    store.save_head(recipe, listing.classes, head, [examples[row] for row in part])
