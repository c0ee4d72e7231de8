"""The `build` and `demo` commands."""

import csv
import tarfile
from pathlib import Path

import huggingface_hub

from tests.support import slow
from tests.support.networks import QUICK


@slow
def test_imagenet_thumbnails_come_with_a_warning(run, photos, engine):
    flags = ["build", photos(["tench", "goldfish"], each=10), *QUICK, "--no-plots", "--out", "one.html"]
    assert "may not be republished" in run(*flags).stderr
    assert "may not be republished" not in run(*flags, "--no-images").stderr
    assert Path("one.html").is_file()


@slow
def test_the_imagenet_v2_demo_from_a_local_archive(run, photos, engine, monkeypatch):
    with tarfile.open("v2.tar.gz", "w:gz") as archive:
        archive.add(photos(["0", "2", "10", "999"], each=5), "imagenetv2-matched-frequency-format-val")
    asked = []

    def download(*arguments, **options):
        asked.append((*arguments, options))
        if len(asked) == 1:
            raise ConnectionError("the connection was reset")
        return "v2.tar.gz"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    run("demo", "imagenet-v2", fails="the connection was reset")
    assert "1,000 classes; 16 calibration and 4 test" in run("demo", "imagenet-v2", *QUICK).stderr
    assert asked[1] == (
        "vaishaal/ImageNetV2",
        "imagenetv2-matched-frequency.tar.gz",
        {"repo_type": "dataset", "revision": "d626240be2538720e83103a0e1178d24aca8b12c"},
    )
    with open("conformal-lens-demo/downloads/classes.csv", encoding="utf-8") as file:
        assert [row["class"] for row in csv.DictReader(file) if row["test"] == "5"] == ["0", "2", "10", "999"]
