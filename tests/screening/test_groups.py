"""Groups from links and from names."""

import numpy as np
import pytest

from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.screening.groups import derived_units, linked, numbered


def test_linked_rows_are_those_that_a_chain_reaches():
    for seed in range(10):
        pairs = np.random.default_rng(seed).integers(60, size=(2, 40))
        reach = np.eye(60)
        reach[tuple(pairs)] = reach[tuple(pairs[::-1])] = 1
        np.testing.assert_array_equal(
            linked(60, pairs), (np.linalg.matrix_power(reach, 60) > 0).argmax(axis=1)
        )


@pytest.mark.parametrize(
    ("unit", "form"),
    [
        ("prefix", "{label}/{group}-{version}.png"),
        ("prefix", "{label}/{label}_{group}_aug{version}.png"),
        ("prefix", "{label}/IMG_{group:04}_jpg.rf.{version}f{group}.jpg"),
        ("prefix", "{label}/{within}_{version}.png"),
        ("prefix", "{label}/img_{group}{flip}.png"),
        ("prefix", "C:\\scans\\P{group}_{side}_{version}.png"),
        ("folder", "{label}/{within}/{version}.png"),
        ("folder", "patient{group}/{version}.png"),
    ],
)
def test_what_names_say_of_groups(unit, form):
    groups = np.repeat(np.arange(24), 4)
    names = [
        form.format(
            label="abc"[group % 3],
            group=group,
            within=group // 3,
            version=row % 4,
            flip=f"_flip{row % 4}" * bool(row % 4),
            side="LR"[row % 2],
        )
        for row, group in enumerate(groups)
    ]
    examples = Examples(labels=groups % 3, classes=Classes(list("abc")), names=names)
    np.testing.assert_array_equal(numbered(derived_units(examples, unit)), 4 * groups)
