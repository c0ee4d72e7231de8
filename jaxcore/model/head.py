"""A linear head on frozen features, for classes that are not ImageNet's."""

import logging
import warnings
from dataclasses import replace

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.columns import Column, as_units, folded
from jaxcore.data.examples import EVERY_COLUMN, Examples
from jaxcore.data.run import Run
from jaxcore.data.schema.further import training_rows
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.kin import Kin
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Head, Recipe
from jaxcore.screening.copies import picture_copies
from jaxcore.screening.groups import COPIES, linked, with_unit
from jaxcore.screening.related import candidates, strongest_relation
from jaxcore.split import choose_part

log = logging.getLogger(__name__)
UNSEEN_LOGIT = -30.0
MOST_OF_ELIGIBLE = 0.75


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


def _units(listing: Examples, unit: str) -> Column:
    """Each row's unit; or without one, the row itself."""
    if not unit:
        return Column(tuple(listing.row_names), np.arange(listing.count))
    return as_units(f"The column {unit}", with_unit(listing, unit).column(unit), listing.count)


def _marked_part(listing: Examples) -> Int[np.ndarray, " n"] | None:
    """The rows that a column marks for training, if they hold every class and leave some rows."""
    marked = np.flatnonzero(training_rows(listing))
    return (
        marked if len(marked) < listing.count and set(listing.labels[marked]) == set(listing.labels) else None
    )


def _drawn(listing: Examples, kin: Kin, share: float, seed: int) -> Int[np.ndarray, " n"]:
    """A share of each class's groups, and at least one."""
    rows = np.flatnonzero(kin.eligible(listing))
    labels = listing.labels[rows]
    # The head is made no smaller by the relatives of test examples, which it passes over.
    passed_over = max(np.sum(~listing.tested & ~kin.barred) / max(len(rows), 1), 1)
    share = min(share * passed_over, max(share, MOST_OF_ELIGIBLE))
    return rows[choose_part(kin.names, labels, share, seed, "head", round_up=True, units=kin.groups[rows])]


def head_part(listing: Examples, share: float, seed: int, unit: str = "") -> Int[np.ndarray, " n"]:
    """The rows that fit the head if only a `unit` relates them: some of every class, and none of a test set.

    Rows that a column marks for training are all taken, if they hold every class.
    """
    marked = _marked_part(listing)
    return _drawn(listing, Kin.of_units(_units(listing, unit)), share, seed) if marked is None else marked


def _reusable(
    store: Store, recipe: Recipe, listing: Examples, kin: Kin, part: Int[np.ndarray, " n"]
) -> tuple[Head, Int[np.ndarray, " rows"]] | None:
    """The stored head and its rows, if it took as many whole groups as this `part`, and only what it may."""
    head, fitted_on = store.saved_head(recipe, listing.classes) or (None, [])
    examples = list(zip(listing.digests or [], listing.labels.tolist(), strict=True))
    fitted = set(fitted_on)
    rows = np.flatnonzero([example in fitted for example in examples])
    eligible = kin.eligible(listing)
    taken = np.unique(kin.groups[rows[eligible[rows]]])
    whole = np.flatnonzero(eligible & np.isin(kin.groups, taken))
    suits = fitted == {examples[row] for row in whole} and len(taken) == len(np.unique(kin.groups[part]))
    return (head, whole) if head and suits else None


def _fitted(
    store: Store,
    recipe: Recipe,
    listing: Examples,
    features: Float32[np.ndarray, "n features"],
    part: Int[np.ndarray, " rows"],
    options: ModelOptions,
) -> Head:
    """Fit a head on these rows, and save it."""
    log.info("Fitting a linear head on %s images, which will neither calibrate nor test.", f"{len(part):,}")
    head = fit_head(
        features[part], listing.labels[part], len(listing.classes.names), options.head_inverse_penalty
    )
    store.save_head(
        recipe,
        listing.classes,
        head,
        [((listing.digests or [])[row], int(listing.labels[row])) for row in part],
    )
    return head


def ensure_head(store: Store, recipe: Recipe, listing: Examples, options: ModelOptions) -> None:
    """Fit a head on whole groups and save it in the `store`, unless the head there suits these examples."""
    features = store.values(recipe, listing.digests or [])

    def ensured(kin: Kin, part: Int[np.ndarray, " rows"]) -> tuple[Head, Int[np.ndarray, " _"]]:
        stored = _reusable(store, recipe, listing, kin, part)
        return stored or (_fitted(store, recipe, listing, features, part, options), part)

    if (marked := _marked_part(listing)) is not None:
        # As one group that alone is eligible, so that no other stored head will do.
        is_marked = np.isin(np.arange(listing.count), marked)
        ensured(Kin(np.zeros(listing.count, int), [""], ~is_marked, strict=True), marked)
        return
    guesses = not (options.unit or options.keep_copies or EVERY_COLUMN in listing.no_units)
    if not options.keep_copies or folded(options.unit) == COPIES:
        listing = replace(listing, copies=linked(listing.count, picture_copies([listing])))
    kin = Kin.of_units(_units(listing, options.unit)).with_copies(listing)
    tried = candidates(listing, listing.no_units) if guesses else {}
    if guesses:
        kin = kin.with_alike(listing, features, tried.values())
    head, part = ensured(kin, _drawn(listing, kin, options.head_fraction, options.seed))
    # The audit will test the same groups by how they fare, and must find none cut that it calls related.
    rest = np.setdiff1d(np.arange(listing.count), part).tolist()
    if tried and rest:
        audited = Run(**vars(listing.take(rest)), logits=head.logits(features[rest]))
        relation = strongest_relation(audited, listing.no_units)
        groups = tried.get(relation.unit) if relation else None
        if groups is not None and np.isin(groups[rest], groups[part]).any():
            kin = kin.joined(groups, listing.labels)
            ensured(kin, _drawn(listing, kin, options.head_fraction, options.seed))
