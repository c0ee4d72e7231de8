"""Nothing of the user's is lost where we write, and a place that cannot work is refused first."""

import json
import os
import stat
import sys
from pathlib import Path

import pytest

from jaxcore.export import folders, writing
from jaxcore.export.shards import encode_shard
from jaxcore.files import atomic_file
from tests.support import contents

OLD = {
    "index.html": b"old\n",
    "data/pictures-7.js": encode_shard("pictures-7", []),
    "assets/vendor/d3.min.js": b"d3",
    "downloads/classes.csv": b"a,b\n",
}
USERS = {
    "data/o.npz": b"logits",
    "data/examples-2.js": b"my own script",
    "assets/logo.png": b"logo",
    "assets/mine/deep.css": b"style",
    "downloads/paper.pdf": b"paper",
    ".git/objects/ab/cd": b"object",
}


def put(site, files):
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def without_marker(site):
    return {name: content for name, content in contents(site).items() if name != ".conformal-lens"}


@pytest.mark.parametrize("released", [False, True])
def test_a_build_removes_only_what_a_build_wrote(released, tmp_path):
    site = tmp_path / "site"
    writing.write_folder(site, OLD.items())
    if released:
        (site / ".conformal-lens").write_text(json.dumps({"templates": "0" * 64}))
    # As a checkout on Windows may leave it.
    put(site, USERS | {"index.html": b"old\r\n"})
    (site / ".git" / "refs").mkdir()
    (site / "data" / "link").symlink_to("../assets/mine")
    for _ in range(2):
        writing.write_folder(site, [("index.html", b"new")])
        assert without_marker(site) == USERS | {"index.html": b"new"}
    assert (site / ".git" / "refs").is_dir()
    assert (site / "data" / "link").readlink() == Path("../assets/mine")
    assert not (site / "assets" / "vendor").exists()


def test_a_users_file_under_a_name_that_the_build_needs_is_set_aside(tmp_path):
    site = tmp_path / "site"
    writing.write_folder(site, OLD.items())
    put(
        site, {"downloads/classes.csv": b"edited", "downloads/classes.yours.csv": b"earlier", "more": b"file"}
    )
    writing.write_folder(site, [("downloads/classes.csv", b"new"), ("more/x", b"x")])
    found = without_marker(site)
    assert sorted(found.values()) == [b"earlier", b"edited", b"file", b"new", b"x"]
    assert (found["downloads/classes.csv"], found["downloads/classes.yours.csv"]) == (b"new", b"edited")


def test_a_site_with_read_only_files_rebuilds_on_a_stand_in_for_windows(tmp_path, monkeypatch):
    def unlink(path, *, dir_fd=None, unlink=os.unlink):
        if not os.stat(path, dir_fd=dir_fd).st_mode & stat.S_IWUSR:
            raise PermissionError(13, "Access is denied")
        unlink(path, dir_fd=dir_fd)

    site = tmp_path / "site"
    writing.write_folder(site, OLD.items())
    put(site, USERS)
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unlink)
        patch.setattr(folders, "sys", type(sys)("sys"))
        folders.sys.platform = "win32"
        for _ in range(3):
            (site / ".git/objects/ab/cd").chmod(0o444)
            writing.write_folder(site, [])
    assert (without_marker(site), list(tmp_path.iterdir())) == (USERS, [site])


def test_what_a_killed_run_left_goes_and_a_running_one_is_left_alone(tmp_path):
    page = tmp_path / "r[1].html"
    put(tmp_path, {f".r[1].html.{'a' * 32}.partial": b"half", ".mine.partial": b"mine"})
    with atomic_file(page) as slow:
        writing.write_file(page, [b"quick"])
        slow.write(b"slow")
    assert contents(tmp_path) == {"r[1].html": b"slow", ".mine.partial": b"mine"}


def test_a_site_too_large_for_github_pages_gets_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writing, "GITHUB_PAGES_BYTES", 10)
    writing.write_folder(tmp_path / "site", [("a", b"12345"), ("b", b"12345")])
    assert not caplog.text
    writing.write_folder(tmp_path / "site", [("a", b"12345"), ("b", b"123456")])
    assert "GitHub Pages serves 1 GB" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("build --out file/site", "file is not a folder"),
        ("build --out file/deep/r.html", "file is not a folder"),
        ("build --out report.pdf", "print it from a browser"),
        ("build --out site.zip", "named like a file"),
        (f"build --out {'x' * 300}", "File name too long"),
        ("build --out site --save-predictor site", "clashes"),
        ("build --out site/a --save-predictor site", "clashes"),
        ("build --out r.html --save-predictor ./r.html", "clashes"),
        ("build --out r --single-file --save-predictor r.html", "clashes"),
        ("build --out site --save-predictor site.store", "clashes"),
        ("build --out site --save-predictor site/index.html", "clashes"),
        ("build --out site --store site", "clashes"),
        ("build --out site --store site/store", "lies in the site"),
        ("build --out site --store file", "is a file"),
        ("evaluate --save-predictor file/p.npz", "file is not a folder"),
        ("evaluate --save-predictor photos", "is a folder"),
        ("evaluate --store s --save-predictor s/store.json", "clashes"),
        ("calibrate --out file", "is a file"),
        ("calibrate --out figure.png", "named like a file"),
        ("logits --out file/store", "file is not a folder"),
        ("logits --out logits.npz", "named like a file"),
    ],
)
def test_a_place_that_cannot_work_is_refused_before_any_image_is_run(flags, message, run, photos, engine):
    Path("file").write_text("mine")
    run(*flags.split(), photos(["red", "green"], each=1), fails=message)
    assert (engine.images_seen, sorted(os.listdir())) == (0, ["file", "photos"])


def test_no_picture_outlives_a_build_without_pictures(tmp_path):
    site, shards = tmp_path / "site", ["data/pictures-0.js", "data/shift-pictures-3.js", "data/examples-0.js"]
    writing.write_folder(site, [(name, b"receiveShard()") for name in shards])
    put(site, dict.fromkeys(shards, b"// formatted\nreceiveShard()"))
    writing.write_folder(site, [])
    assert list(without_marker(site)) == ["data/examples-0.js"]
