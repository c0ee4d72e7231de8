"""Nothing of the user's is lost where we write, and a place that cannot work is refused first."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import textwrap
from contextlib import nullcontext
from pathlib import Path

import pytest

import jaxcore
from jaxcore import files
from jaxcore.export import folders, writing
from jaxcore.export.shards import encode_shard
from jaxcore.files import atomic_file
from tests.support import ROOT, contents, quick_site, seeded, slow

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


def put(site, added):
    for name, content in added.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def without_marker(site):
    return {
        name: content
        for name, content in contents(site).items()
        if name not in (".conformal-lens", ".gitignore")
    }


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
    with atomic_file(page) as long:
        writing.write_file(page, [b"quick"])
        long.write(b"slow")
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


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_what_is_private_stays_so_even_while_it_is_written(tmp_path):
    site, page, saved = (tmp_path / name for name in ("site", "page.html", "p.npz"))
    fitted = jaxcore.conformalize(*seeded(100, 3), predictor="marginal")
    meanwhile = []

    def write():
        def watched(pieces, pattern):
            yield from pieces
            meanwhile.extend(map(mode, tmp_path.glob(pattern)))

        writing.write_folder(site, watched(OLD.items(), ".site.*"))
        writing.write_file(page, watched([b"page"], ".page.*"))
        fitted.save(saved)
        fitted.export(tmp_path / "rule")

    write()
    (tmp_path / "plain").touch()
    assert mode(saved) == mode(tmp_path / "plain"), "a new file follows the umask"
    modes = {
        site: 0o700,
        site / "data": 0o750,
        site / "downloads/classes.csv": 0o600,
        page: 0o640,
        saved: 0o600,
    }
    modes |= {tmp_path / "rule": 0o700, tmp_path / "rule/rule.json": 0o600}
    for path, private in modes.items():
        path.chmod(private)
        os.utime(path, (0, 0))
    write()
    assert ({path: mode(path) for path in modes}, meanwhile[2:]) == (modes, [0o700, 0o600])
    assert all(path.stat().st_mtime for path in modes), "a web server must see that they are new"


@pytest.mark.skipif(sys.platform == "win32", reason="needs groups")
def test_a_file_whose_group_cannot_be_kept_is_closed_to_the_new_one(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    (page := tmp_path / "page.html").touch(0o640)
    monkeypatch.setattr(os, "chown", refuse)
    writing.write_file(page, [b"new"])
    assert mode(page) == 0o600


def test_saving_follows_a_link(tmp_path):
    link, target = tmp_path / "latest.npz", tmp_path / "models" / "v1.npz"
    link.symlink_to("models/v1.npz")
    fitted = jaxcore.conformalize(*seeded(100, 3), predictor="marginal")
    for epsilon in (0.25, 0.5):
        fitted.aimed(epsilon=epsilon).save(link)
        assert (link.is_symlink(), jaxcore.Predictor.load(target).method.target.epsilon) == (True, epsilon)
    target.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only file"):
        fitted.save(link)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        fitted.save(tmp_path / "pipe")


@pytest.mark.parametrize("refusals", [2, 100])
@pytest.mark.parametrize("refused", [".building", "site", ".partial"])
def test_a_rename_that_windows_refuses_is_tried_again_and_loses_nothing(
    refused, refusals, tmp_path, monkeypatch
):
    site, page, left = tmp_path / "site", tmp_path / "page.html", iter(range(refusals))

    def as_windows(source, target, rename=os.rename):
        if str(source).endswith(refused) and next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    def write(content):
        if refused == ".partial":
            return writing.write_file(page, [content])
        writing.write_folder(site, [("index.html", content)])

    write(b"old")
    put(site, {"CNAME": b"mine"})
    monkeypatch.setattr(folders, "_exchange", lambda *_: False)
    monkeypatch.setattr(files, "RETRY_SECONDS", (0, 0, 0))
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, as_windows)
    with nullcontext() if refusals == 2 else pytest.raises(PermissionError):
        write(b"new")
    found = {name: content for name, content in contents(tmp_path).items() if name != "site/.conformal-lens"}
    written = "page.html" if refused == ".partial" else "site/index.html"
    assert found == {"site/CNAME": b"mine", written: b"new" if refusals == 2 else b"old"}


def test_a_sites_own_gitignore_stays_in_force(tmp_path):
    site = tmp_path / "site"
    for _ in range(2):
        writing.write_folder(site, OLD.items())
        assert (site / ".gitignore").read_bytes() == writing.GITIGNORE
    put(site, {".gitignore": b"secret.npz\n"})
    writing.write_folder(site, OLD.items())
    assert [path.read_bytes() for path in site.glob(".gitignore*")] == [b"secret.npz\n"]


@slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs Git")
def test_the_steps_for_pages_commit_the_whole_site_under_pythons_usual_gitignore(run):
    def shell(lines):
        return subprocess.run(["bash", "-e", "-c", lines], capture_output=True, text=True)

    def checked_out():
        shutil.rmtree("clone", ignore_errors=True)
        return shell(f"git checkout-index --all --prefix=clone/; cd clone; {check}")

    steps = re.search(r"^ +printf .*\n +git add .*", (ROOT / "docs/publishing.md").read_text("utf-8"), re.M)[
        0
    ]
    workflow = (ROOT / ".github/workflows/pages.yml").read_text("utf-8")
    check = textwrap.dedent(re.search(r"whole site.*\n +run: \|\n((?: {10}.*\n)+)", workflow)[1])
    quick_site(*seeded(200, 3), "site", score="lac", predictor="marginal", resplits=5)
    Path(".gitignore").write_text("build/\ndownloads/\nlib/\n*.log\n/site")
    put(Path("site"), {"private.log": b""})
    assert not shell(f"git init\n{steps}").returncode
    assert not checked_out().returncode
    assert set(contents("clone/site")) == set(contents("site")) - {"private.log"}
    shell("git rm -r --cached site/data")
    lacking = checked_out()
    assert (lacking.returncode, "site/data/" in lacking.stderr) == (1, True)
