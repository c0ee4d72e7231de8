"""The Fix page, its review, and the comparison of two models before and after."""

import csv
import re

import numpy as np
import pytest
from PIL import Image, ImageOps

import jaxcore
from jaxcore.analysis.findings.labels import SuspectLabels
from jaxcore.analysis.findings.weak import HiddenSlice, WeakSlice
from tests.analysis.conftest import of_kind
from tests.browser.reading import cells, go, settle
from tests.support import contents, quick_site, read_shard, seeded, slow
from tests.support.dark_photos import COLOURS, colours, dark_folder, retrained
from tests.support.scenes import ONE

MODELS = {"old": colours, "new": retrained}


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    photos = dark_folder((folder := tmp_path_factory.mktemp("untidy")) / "photos")
    for number in range(3, 60, 6):
        (photos / f"red/{number}.png").rename(photos / f"blue/{number}.png")
    ImageOps.mirror(Image.open(photos / "green/1.png")).save(photos / "green/<b>twin.png")
    quick_site(photos, out=folder / "site", model=MODELS, resplits=5, **COLOURS)
    return folder


@pytest.mark.parametrize("width", [390, 1280])
def test_it_opens_with_what_to_do_and_its_pictures(untidy, visit, width):
    page = visit(untidy / "site" / "fix.html", width=width)
    (study,) = jaxcore.evaluate(untidy / "photos", model=MODELS, **COLOURS).studies["old"]
    first, second, *_ = page.locator("#fix-tasks > li").all()
    assert study.findings[0].name == "the darkest tenth"
    assert first.inner_text().startswith(study.findings[0].text)
    (suspects,) = of_kind(study, SuspectLabels)
    assert second.inner_text().startswith(suspects.text)
    page.wait_for_function("document.querySelectorAll('#fix-tasks > li:first-child img').length == 6")
    assert all(
        int(re.findall(r"\d+", name)[0]) % 10 == 0 for name in first.locator(".file").all_inner_texts()
    )
    assert f"{study.slices()[0]['accuracy']:.1%}" in page.inner_text(".fix-slice")
    assert sorted(page.locator("#copies .file").all_inner_texts()) == ["green/1.png", "green/<b>twin.png"]
    blue = study.run.labels == 2
    assert cells(page, "#fix-classes tbody tr:first-child")[:2] == [
        f"{np.mean(study.run.guesses[blue] == 2):.1%}",
        str(blue.sum()),
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    first.locator("a").click()
    assert settle(page).evaluate("document.activeElement.id") == "section-fix-slices"


@slow
def test_a_review_survives_a_reload_and_its_file_corrects_the_audit(untidy, visit, tmp_path):
    page = visit(untidy / "site" / "fix.html")
    names = page.locator("#suspects .file").all_inner_texts()
    assert names == [
        row["name"] for row in jaxcore.evaluate(untidy / "photos", model=MODELS, **COLOURS).suspects()[:12]
    ]
    page.locator("#suspects > li").first.focus()
    for key in ("s", "k", "d", "ArrowRight", "o"):
        page.keyboard.press(key)
    page.select_option("#other-label", label="green")
    page.click("#suspects > li:nth-child(6) [data-key=d]")
    page.click("#suspects > li:nth-child(6) [data-key=d]")
    page.reload()
    assert settle(page).inner_text("#review-count") == "4 reviewed: 2 relabelled, 1 dropped."
    with page.expect_download() as saved:
        page.click("#save-corrections")
    how = {"model": colours, "corrections": saved.value.path(), **COLOURS}
    run = jaxcore.evaluate(untidy / "photos", **how).run
    given = dict(zip(run.names, run.labels.tolist(), strict=True))
    assert [given.get(name) for name in names[:6]] == [0, 2, None, 2, 1, 2]
    # The next site's file must keep these decisions.
    page = visit(
        quick_site(untidy / "photos", out=tmp_path / "site", resplits=5, **how).with_name("summary.html")
    )
    assert "The corrections changed 2 labels." in page.text_content("#findings")
    page = visit(tmp_path / "site" / "fix.html")
    with page.expect_download() as again:
        page.click("#save-corrections")
    kept = {
        row["name"]: row["decision"]
        for row in csv.DictReader(again.value.path().read_text("utf-8-sig").splitlines())
    }
    assert kept == {names[0]: "relabel", names[2]: "drop", names[4]: "relabel"}


@slow
def test_the_reader_chooses_the_two_models(untidy, visit):
    page = visit(untidy / "site" / "compare.html")
    whole = jaxcore.evaluate(untidy / "photos", model=MODELS, **COLOURS).changes()[0]
    assert f"new fixes {whole['fixed']} of the 401 images and breaks {whole['broken']}." in page.inner_text(
        "#changes-story"
    )
    told = go(page, before="new", after="old").inner_text("#changes-story")
    assert f"old fixes {whole['broken']} of the 401" in told
    assert "It is worse in the darkest" in told


@slow
def test_a_column_that_no_flag_names_keeps_its_values_off_the_site(tmp_path, visit):
    (logits, labels), clinic = (
        seeded(2000, 1000, signal=6),
        np.array(["Open", "Hushed"])[1 * (np.arange(2000) % 8 == 0)],
    )
    worse = logits - 5 * (clinic == "Hushed")[:, None] * np.eye(1000, dtype="f4")[labels]
    how = {"meta": {"clinic": clinic}, "resplits": 5, "max_images": 20, **ONE}
    quick_site({"a": worse, "b": logits}, labels, tmp_path / "site", **how)
    for name, content in contents(tmp_path / "site").items():
        assert b"Hushed" not in (
            read_shard(tmp_path / "site" / name) if name.startswith("data/") else content
        ), name
    page = visit(tmp_path / "site" / "fix.html")
    hidden = HiddenSlice(subject=("clinic",), name="part of the column clinic")
    assert hidden.text in page.inner_text("#fix-tasks")
    assert "--show-column clinic" in page.locator("#fix-tasks code").all_inner_texts()
    assert not page.locator(".fix-slice .strip").count()
    assert page.locator("#fix-classes tbody tr").count() == 12
    assert go(page, find=f"class {labels[0]}").locator("#fix-classes tbody tr").count() in range(1, 12)
    quick_site(worse, labels, tmp_path / "site", show_columns="clinic", **how)
    (weak,) = of_kind(jaxcore.evaluate(worse, labels, meta=how["meta"], **ONE), WeakSlice)
    assert weak.where == "clinic = Hushed"
    assert weak.text in visit(tmp_path / "site" / "fix.html").inner_text("#fix-tasks")
