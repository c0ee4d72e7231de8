"""Patients, hospitals, δ, a class's own ε and automation: the pages' numbers are Python's."""

import csv
import json
import re
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import jaxcore
from tests.browser.reading import cells, go, members, number, on_p_axis, settle
from tests.support import contents, patients, quick_site, read_shard, slow, small_groups

pytestmark = [slow, small_groups]
CLASSES = ["normal", "benign", "malignant"]
METHODS = {"scores": "negprob", "class_names": CLASSES}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Every option at once, and a test set of its own with a hospital that calibration never saw."""
    (z, y, patient, hospital), (new, truth, new_patient, new_hospital) = patients(900), patients(60, seed=1)
    new_hospital[:8] = "East"
    meta = {"patient": [*patient, *(new_patient + 1000)], "hospital": [*hospital, *new_hospital]}
    target = {"delta": 0.1, "class_epsilon": {"malignant": 0.03}}
    arguments = {"test_logits": new, "test_labels": truth, "meta": meta, **METHODS, **target}
    arguments |= {"unit": "patient", "within": "hospital"}
    site = tmp_path_factory.mktemp("clinic") / "site"
    quick_site(z, y, site, **arguments)
    study = jaxcore.evaluate(z, y, **arguments)
    return SimpleNamespace(site=site, study=study, new=new, truth=truth, meta=meta, hospital=new_hospital)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """One hospital is much harder, and is named by a path. Few examples are shown."""
    z, y, patient, hospital = patients(3000, each=1, harder=1.5)
    hospital = np.where(hospital == "West", np.where(patient % 4, "South", "<b>West"), hospital)
    z[hospital == "South"] = patients(3000, each=1)[0][hospital == "South"]
    meta = {
        "hospital": [f"/home/someone/{name}" for name in hospital],
        "scanner": [f"C:\\someone\\{row % 2}\\scanner" for row in patient],
        "surname": ["Confidential"] * len(y),
    }
    arguments = {"meta": meta, "by": "hospital", "predictors": "marginal", "max_error": 0.03, **METHODS}
    site = tmp_path_factory.mktemp("audited") / "site"
    quick_site(z, y, site, max_images=48, resplits=2, show_columns="scanner", **arguments)
    return SimpleNamespace(site=site, study=jaxcore.evaluate(z, y, **arguments), z=z, y=y)


def test_sets_follow_each_labels_own_cut(clinic, visit):
    fitted, page = clinic.study.predictor(), visit(clinic.site / "index.html")
    p = np.asarray(fitted.p_values(clinic.new, groups=clinic.hospital))
    out_of_order = 0
    for epsilon in (0, 0.1, 0.5, 1):
        sets = np.asarray(fitted.sets(clinic.new, epsilon, groups=clinic.hospital))
        # Where a member has a smaller p-value than an outsider, or p > ε would give another set.
        odd = np.where(sets, p, 2).min(axis=1) < np.where(sets, -1, p).max(axis=1)
        out_of_order += odd.sum()
        for row in [0, *np.flatnonzero(odd)[:3], *np.flatnonzero((sets != (p > epsilon)).any(axis=1))[-2:]]:
            go(page, image=row + 1, epsilon=epsilon)
            assert sorted(members(page, "conformal")) == np.flatnonzero(sets[row]).tolist()
            assert ("Holds" in page.inner_text("#conformal-set .verdict")) == sets[row, clinic.truth[row]]
            assert not re.search("undefined|NaN|Infinity", page.inner_text("main"))
    assert out_of_order


def test_an_example_is_compared_with_its_own_hospital(clinic, visit):
    fitted, page = clinic.study.predictor(), visit(clinic.site / "index.html")
    p, calibrating = fitted.p_values(clinic.new, groups=clinic.hospital), len(clinic.study.parts.calibration)
    known = list(zip(*clinic.meta.values(), clinic.study.run.labels, strict=True))
    for name, (label, rate) in product(["North", "West"], [(0, 0.2), (2, 0.03)]):
        row = np.argmax(clinic.hospital == name)
        n = len({unit for unit, *cell in known[:calibrating] if cell == [name, label]})
        cutoff = int((stats.binom.cdf(np.arange(n), n, rate) <= 0.1).sum())
        go(page, image=row + 1, epsilon=0.2, label=label)
        assert f"{n} calibration examples of this class in hospital {name}" in page.inner_text("#ecdf-count")
        assert f"the cut at {cutoff}/{n + 1}" in page.inner_text("#ecdf-verdict")
        assert f"ε = {rate} with 90% confidence" in page.inner_text("#ecdf-verdict")
        assert on_p_axis(page, ".epsilon") == pytest.approx(cutoff / (n + 1), abs=1e-4)
        assert on_p_axis(page, ".marker") == pytest.approx(float(p[row, label]), abs=1e-4)
        assert page.locator("#example-columns dd").all_inner_texts() == [
            str(known[calibrating + row][0]),
            name,
        ]
    assert "no calibration examples in hospital East" in go(page, image=1).inner_text("#conformal-set .why")


@small_groups
def test_the_counts_are_of_units_and_each_class_has_its_target(clinic, visit):
    study, page = clinic.study, visit(clinic.site / "validity.html")
    verdict, audit = study.lead.verdicts[study.step], study.lead.audit
    assert page.text_content("#validity-story") == f"{verdict.answer}. {verdict.reason}"
    assert page.text_content("#worst-subgroups") == study.summary["verdict"]["subgroups"]
    go(page, epsilon=0.3)
    at_30 = study.predictor().audit(
        clinic.new, clinic.truth, 0.3, groups=clinic.hospital, units=clinic.meta["patient"][-480:]
    )
    for label, (row, target) in enumerate(zip(study.class_table(), (70, 70, 97), strict=True)):
        style = page.get_attribute(f"#classes [data-label='{label}'] .interval", "style")
        assert float(re.search(r"--target: ([\d.]+)", style)[1]) == pytest.approx(target)
        smallest = number(cells(page, f"#classes [data-label='{label}']")[-1])
        fewest = int(study.predictor().group_sizes[:-1, label].min())
        assert [smallest, row["smallest_epsilon"]] == pytest.approx([1 - 0.1 ** (1 / fewest)] * 2, rel=1e-3)
        assert cells(page, f"#classes [data-label='{label}']")[0] == f"{at_30.class_coverage[label, 0]:.1%}"
    assert "each of the 60 test units" in page.inner_text("main")
    page = visit(clinic.site / "index.html", "tour=6")
    held = np.asarray(study.lead.outcomes.covered).sum(axis=0)[study.step]
    assert "Of the 60 test units" in page.inner_text("#tour-text")
    assert page.locator("#tally-story strong").last.inner_text() == f"{audit.coverage[study.step]:.1%}"
    assert audit.coverage[study.step] == pytest.approx(held / 480)
    assert "of the 480 test examples" in page.inner_text("#typical")
    assert "too narrow" in visit(clinic.site / "calibration.html").inner_text(".notice:visible")


@pytest.mark.parametrize("name", ["clinic", "audited"])
def test_the_table_of_subgroups_and_its_download_are_pythons(name, request, visit):
    built = request.getfixturevalue(name)
    page, table = visit(built.site / "validity.html", "subgroups=12"), built.study.subgroup_table()
    for place, row in enumerate(table[:12], 1):
        assert cells(page, f"#subgroups tbody tr:nth-child({place})") == [
            f"{row['coverage']:.1%}",
            row["verdict"],
            f"{row['test']:,}",
            f"{row['low']:.0%} to {row['high']:.0%}",
        ]
    with page.expect_download() as download:
        page.click("#subgroups-csv")
    saved = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["value"], row["label"], float(row["coverage"])) for row in saved] == [
        (row["value"].split("/")[-1], row["label"] or "", row["coverage"]) for row in table
    ]


def test_the_worst_hospital_leads_to_its_misses(audited, visit):
    page = visit(audited.site / "validity.html")
    assert page.inner_text("#subgroups tbody th") == "hospital <b>West"
    assert "hospital <b>West" in page.inner_text("#worst-subgroups")
    page.click("#subgroups tbody button")
    # A random 48 of the test examples would hold one or two.
    assert settle(page).locator("#gallery li").count() >= 6
    page = visit(page.url.split("#")[0], page.url.split("#")[1])
    assert page.input_value("#gallery-subgroup") == "hospital: <b>West"
    page.locator("#gallery a").last.click()
    page.wait_for_selector("#example-columns dd")
    assert page.inner_text("#example-columns dd") == "<b>West"
    assert re.fullmatch(r"scanner( \(2\))?", page.locator("#example-columns dd").last.inner_text())
    assert "Misses" in page.inner_text("#conformal-set .verdict")


def test_a_site_holds_no_path_and_no_column_that_was_not_named(audited):
    for name, content in contents(audited.site).items():
        plain = read_shard(audited.site / name) if name.startswith("data/") else content
        assert not re.search(b"someone|Confidential|surname", plain), name


def test_automation_is_pythons_at_each_limit_and_epsilon(audited, visit):
    (calibration, test, _), page = audited.study.parts, visit(audited.site / "validity.html")
    z, y = audited.z[test], audited.y[test]
    assert page.input_value("#max-error") == "0.03"
    for limit, epsilon in [(0.03, 0.02), (0.1, 0.3)]:
        rule = jaxcore.automation(audited.z[calibration], audited.y[calibration], limit)
        accepted, sets = rule.accepts(z), np.asarray(audited.study.predictor().sets(z, epsilon))
        told = go(page, **{"max-error": limit, "epsilon": epsilon}).inner_text("#automation-story")
        assert told.startswith(f"{accepted.mean():.1%} of the test examples")
        assert (f"above {rule.threshold:.6g}." if rule.threshold else "always") in told
        assert f"{(z.argmax(axis=1) != y)[accepted].mean():.1%} are wrong" in told
        single = sets.sum(axis=1) == 1
        wrong = ~sets[np.arange(len(y)), y][single]
        figures = f"{single.mean():.1%} of the sets, and {wrong.mean():.1%} of them"
        assert figures in page.inner_text("#singleton-story")
    top = np.exp(z.astype(float)).max(axis=1) / np.exp(z.astype(float)).sum(axis=1)
    curve = np.loadtxt(
        audited.site / "downloads/risk-coverage.csv", delimiter=",", skiprows=1, usecols=range(3)
    )
    # Rows that differ only in float32's last bits may be tied or not, so points next to them are passed over.
    clear = [point for point in curve if np.count_nonzero(np.abs(top - point[0]) < 1e-6) == 1]
    assert len(clear) > 50
    for lowest, share, error in clear:
        taken = top > lowest - 1e-6
        assert (share, error) == pytest.approx((taken.mean(), (z.argmax(axis=1) != y)[taken].mean()))


def test_each_hospital_has_its_own_threshold(clinic, visit):
    page = visit(clinic.site / "validity.html")
    thresholds = json.loads((clinic.site / "downloads/validity.json").read_text())["automation"]["threshold"]
    assert thresholds == clinic.study.automation.threshold
    accepted = clinic.study.automation.accepts(clinic.new, groups=clinic.hospital)
    assert accepted.any()
    for place, name in enumerate(["East", "North", "South", "West"], 1):
        threshold, share, _ = cells(page, f"#accepted-values tbody tr:nth-child({place})")
        assert threshold == ("none passes" if thresholds.get(name, 1) == 1 else f"{thresholds[name]:.6g}")
        assert share == f"{accepted[clinic.hospital == name].mean():.1%}"


def test_the_calculator_is_calibration_size(audited, visit):
    page, rng = visit(audited.site / "notes.html"), np.random.default_rng(0)
    assert "854 calibration examples" in page.inner_text("#plan-answer")
    drawn = np.round(rng.uniform([0.005, 0.001, 0.01], [0.6, 0.5, 0.1], (20, 3)), 3).tolist()
    for asked in [*drawn, [0.01, 0.05, 0.02], [0.95, 0.1, 0.2], [0.1, 0.0001, 0.003], [0.5, 0.5, 0.6]]:
        go(page, **dict(zip(["plan-epsilon", "plan-delta", "plan-tolerance"], asked, strict=True)))
        size = max(jaxcore.calibration_size(*asked), int(np.ceil(1 / asked[0])) - 1)
        assert page.inner_text("#plan-answer strong").split()[0] == f"{size:,}"
    go(page).fill("#plan-tolerance", "0.0001")
    assert "past 2,000,000" in settle(page).inner_text("#plan-answer")
    assert "plan-tolerance=0.0001" in page.url


def test_terms_and_sections_appear_only_where_the_build_has_them(clinic, audited, visit):
    notes = [visit(built.site / "notes.html").text_content("article") for built in (clinic, audited)]
    for term in ["Units.", "Calibration within each", "0.03 for malignant", "With confidence 1 − δ"]:
        assert [term in text for text in notes] == [True, False]
    assert "22 calibration units in each hospital" in notes[0]
