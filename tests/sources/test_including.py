"""--include, and the masks that lie beside pictures."""

from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.errors import InputError
from tests.support.dark_photos import COLOURS, colours
from tests.support.scenes import picture, write


def with_masks(folder, photo, mask, seed=0):
    rng = np.random.default_rng(seed)
    names = [(COLOURS["class_names"][row % 3], row) for row in range(30)]
    write(folder, {form.format(*name): picture(rng) for name in names for form in (photo, mask)})
    return sorted(photo.format(*name) for name in names)


@pytest.mark.parametrize(
    ("photo", "mask", "glob"),
    [
        ("{}/{}.jpg", "{}/{}.png", "*.JPG"),
        ("{}/scan ({}).png", "{}/scan ({})_mask.png", "*).png"),
        ("{}/images/{}.png", "{}/masks/{}.png", "images/*"),
    ],
)
def test_masks_are_asked_about(photo, mask, glob, tmp_path):
    names = with_masks(tmp_path, photo, mask)
    with pytest.raises(InputError, match=r"30 pictures .* mask.*include"):
        jaxcore.evaluate(tmp_path, model=colours, **COLOURS)
    assert jaxcore.evaluate(tmp_path, model=colours, include=glob, **COLOURS).run.names == names


def test_include_holds_for_every_kind_of_source(run):
    names = with_masks("old", "{}/{}.jpg", "{}/{}.png")
    with_masks("new", "{}/{}.jpg", "{}/{}.png", seed=1)
    how = {"model": colours, "store": "store", **COLOURS}
    study = jaxcore.evaluate("old", include=["*.jpg", "*.tif"], shifted={"later": "new"}, **how)
    assert study.run.names == study.shifted[0].run.names == names
    assert ("--include",) in [one.subject for one in study.findings]
    saved = {"load_predictor": study.predictor(), "model": colours}
    assert jaxcore.evaluate("new", include="*.jpg", **saved).run.names == names
    with pytest.raises(InputError, match="mask"):
        jaxcore.evaluate("new", **saved)
    rows = [f"{path.relative_to('old').as_posix()},{path.parent.name}" for path in Path("old").glob("*/*")]
    Path("labels.csv").write_text("\n".join(["file,label", *rows]))
    assert jaxcore.evaluate("old", labels="labels.csv", include="*.jpg", **how).run.names == names
    assert jaxcore.evaluate("old", include="*", **how).run.count == 60
    said = run("evaluate", "store", "--include", "red/*", "--include", "blue/*", "--json").stdout
    assert '"found": 40' in said
    run("evaluate", "store", "--include", "*.gif", fails="*.gif matches nothing")
