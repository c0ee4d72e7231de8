"""A further column gets its role from its values, and no heading hides a finding."""

import logging

import numpy as np
import pandas as pd
import pytest

import jaxcore
from jaxcore.analysis.findings.evidence import RelatedExamples
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.columns import as_column
from jaxcore.errors import InputError
from jaxcore.findings import InputNote, Level
from tests.support import simulation, sweep
from tests.support.scenes import ONE
from tests.support.tables import columns, drawn, findings, roles, save, with_columns

ROWS = 3000
HARD = np.random.default_rng(0).random(ROWS) < 0.1


def true_coverage(logits, labels, rows):
    """That of some rows, under the threshold that covers 90% of all."""
    true = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))[np.arange(len(labels)), labels]
    return (true >= np.quantile(true, 0.1))[rows].mean()


def saved(logits, labels, meta):
    return save({"label": labels} | columns(logits, "logit_{}") | meta)


@pytest.mark.parametrize("heading", ["prednisone", "mass_margins", "glossy"])
def test_a_weak_group_is_found_under_any_heading(heading):
    outputs = drawn(np.where(HARD, 0.5, 3))
    study = jaxcore.evaluate(*outputs, meta={heading: np.where(HARD, "yes", "no")}, **ONE)
    (weak,) = findings(study, WeakSlice)
    assert (weak.subject, weak.rows.tolist()) == ((heading,), np.flatnonzero(HARD).tolist())
    assert weak.coverage == pytest.approx(true_coverage(*outputs, HARD), abs=0.03)
    assert not study.check(check_groups=True).passed


def test_a_measurement_that_drives_the_errors_is_a_weak_slice():
    clarity = np.random.default_rng(1).uniform(0, 8, ROWS).round(3)
    outputs = drawn(clarity)
    weak = findings(jaxcore.evaluate(*outputs, meta={"snr": clarity}, **ONE), WeakSlice)[0]
    assert weak.subject == ("snr",)
    assert clarity[weak.rows].max() < np.delete(clarity, weak.rows).min()
    assert weak.coverage == pytest.approx(true_coverage(*outputs, weak.rows), abs=0.03)
    assert weak.coverage < 0.7


def test_weak_pairs_of_two_columns_are_found():
    camera, lamp = np.random.default_rng(1).integers(5, size=(2, ROWS))
    outputs = drawn(np.where(camera == lamp, 0.3, 4))
    meta = {"camera": np.take(list("abcde"), camera), "lamp": np.take(list("vwxyz"), lamp)}
    weak = findings(jaxcore.evaluate(*outputs, meta=meta, **ONE), WeakSlice)
    assert [finding.subject for finding in weak] == [("camera", "lamp")] * 3
    for finding in weak:
        assert (camera == lamp)[finding.rows].all()
        assert finding.coverage == pytest.approx(true_coverage(*outputs, finding.rows), abs=0.03)


@pytest.mark.parametrize("missing", ["NaN", "NA", "null", ""])
def test_the_rows_without_a_measurement_are_a_slice(missing):
    dose = np.where(HARD, missing, np.char.mod("%.4f", np.random.default_rng(1).random(ROWS)))
    study = jaxcore.evaluate(saved(*drawn(np.where(HARD, 0, 3)), {"dose": dose}), **ONE)
    assert roles(study.run)["dose"] == "measure"
    assert not findings(study, RelatedExamples)
    assert findings(study, WeakSlice)[0].rows.tolist() == np.flatnonzero(HARD).tolist()


@pytest.mark.parametrize("missing", ["NA", "NaN", "null", ""])
def test_a_missing_unit_is_no_patient(missing):
    patient = [missing if row >= 1500 else str(row // 4) for row in range(ROWS)]
    with pytest.raises(InputError, match=r"patient is \w+ in row 1500"):
        jaxcore.evaluate(saved(*drawn(), {"patient": patient}), unit="patient", **ONE)


def test_na_is_a_value_among_categories():
    region = np.take(["NA", "EU", "SA"], np.arange(ROWS) % 3)
    run = with_columns(*drawn(), region=region, answer=np.where(HARD, "none", "unknown"))
    assert [(column.role, column.why) for column in run.schema] == [("category", "it holds text")] * 2
    assert as_column("region", region, ROWS).values == ("EU", "NA", "SA")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "12,25", "3", "NA"], [0.5, 12.25, 3, np.nan]),
        (["1,200", "950", "1,000,000"], [1200, 950, 1e6]),
        (["1.200,5", "950,25", "2.000", "1\u00a0300,5"], [1200.5, 950.25, 2000, 1300.5]),
        (["1,250", "2,125"], [1.25, 2.125]),
    ],
)
def test_a_measure_may_have_commas(cells, numbers):
    np.testing.assert_array_equal(as_column("dose", cells, len(cells)).numbers(), numbers)


def gestational_age(rng, rows):
    return rng.normal(39, 2.5, rows).round().clip(24, 43).astype(int)


def test_by_gives_ranges_of_an_amount_and_each_value_of_a_code():
    rng = np.random.default_rng(0)
    meta = {"gestational_age": gestational_age(rng, ROWS), "genus": rng.integers(101, 116, ROWS)}
    study = jaxcore.evaluate(*drawn(), meta=meta, by=list(meta), **ONE)
    table = [row for row in study.subgroup_table() if not row["label"]]
    ages, genera = ({row["value"]: row["test"] for row in table if row["column"] == name} for name in meta)
    assert genera == {str(genus): np.sum(meta["genus"] == genus) for genus in range(101, 116)}
    assert list(study.run.edges) == ["gestational_age"]
    assert sorted(ages.values()) == sorted(
        np.bincount(np.digitize(meta["gestational_age"], study.run.edges["gestational_age"]))
    )


@simulation
@pytest.mark.parametrize("rows", sweep(3000, 50_000))
def test_whole_numbers_are_told_apart_by_their_counts(rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        amounts = {
            "steep": gestational_age(rng, rows),
            "even": rng.integers(20, 90, rows),
            "skewed": 3 + rng.poisson(6, rows),
            "in_fives": 5 * rng.integers(8, 30, rows),
        }
        codes = {
            "sparse": rng.choice(rng.choice(10_000, 30, replace=False), rows),
            "unequal": 100 + rng.choice(40, rows, p=rng.dirichlet(np.ones(40))),
            "from_zero": rng.integers(30, size=rows),
        }
        run = with_columns(*drawn(rows=rows), **amounts, **codes)
        assert roles(run) == dict.fromkeys(amounts, "measure") | dict.fromkeys(codes, "category")


def test_the_findings_do_not_depend_on_logging():
    logits, labels = drawn(np.where(HARD, 0.5, 3))
    how = {"meta": {"ward": np.where(HARD, "a", "b")}, "size": 64, **ONE}
    expected = jaxcore.evaluate(logits, labels, **how).findings
    assert {InputNote, WeakSlice} <= set(map(type, expected))
    root = logging.getLogger()
    level = root.level
    root.setLevel(logging.ERROR)
    try:
        assert jaxcore.evaluate(logits, labels, **how).findings == expected
    finally:
        root.setLevel(level)


HEADINGS = ["prednisone", "glossy", "mode", "is_valid", "station", "pred_id", "mass_margins", "encounter"]
HEADINGS += ["stage", "error_code", "Corrected QT", "age"]


def innocent_columns(rng):
    """Outputs, and columns of which two mark weak slices and one relates examples."""
    patient = np.arange(ROWS) // 20
    blur = rng.random(ROWS).round(3)
    ward = rng.choice(["bus", "car", "train"], ROWS, p=[0.45, 0.45, 0.1])
    clarity = 3 + rng.normal(0, 0.8, ROWS)[patient] - 2.5 * (ward == "train") - 2.5 * (blur > 0.9)
    cells = [ward, blur, [f"P{number}" for number in patient]]
    cells += [rng.choice(["yes", "no"], ROWS), rng.integers(18, 90, ROWS), rng.integers(1, 5, ROWS)]
    return drawn(clarity, seed=rng.integers(100)), cells


def without_headings(study, headings):
    """Each finding's class, level, rows and numbers, with the place of each column in its subject."""
    return [
        (
            type(finding),
            finding.level,
            {headings.index(name) if name in headings else name for name in finding.subject},
            finding.rows.tolist(),
            {name: value for name, value in finding.figures.items() if isinstance(value, int | float)},
        )
        for finding in study.findings
    ]


@simulation
@pytest.mark.parametrize("in_file", [False, True], ids=["meta", "csv"])
@pytest.mark.parametrize("seed", sweep(0, 1, 2))
def test_renaming_and_reordering_columns_changes_no_finding(seed, in_file):
    rng = np.random.default_rng(seed)
    (logits, labels), cells = innocent_columns(rng)

    def audit(headings):
        meta = {headings[place]: cells[place] for place in rng.permutation(len(cells))}
        if not in_file:
            return jaxcore.evaluate(logits, labels, meta=meta, **ONE)
        table = pd.DataFrame({"label": labels} | columns(logits, "logit_{}") | meta)
        return jaxcore.evaluate(save(table[rng.permutation(table.columns)]), **ONE)

    plain = list("abcdef")
    expected = without_headings(audit(plain), plain)
    for wanted in ((WeakSlice, Level.WEAK, {0}), (WeakSlice, Level.WEAK, {1})):
        assert wanted in [finding[:3] for finding in expected]
    assert (RelatedExamples, {2}) in [(finding[0], finding[2]) for finding in expected]
    # Over the three seeds, each heading stands above each column.
    for shift in range(4 * seed, 4 * seed + 4):
        headings = np.roll(HEADINGS, shift)[: len(cells)].tolist()
        assert without_headings(audit(headings), headings) == expected, headings
