"""Writing a site: the same bytes, atomically, and with nothing of its maker's machine."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxcore.analysis.options import Options
from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from jaxcore.export import folders, writing
from jaxcore.export.pages import templates_digest
from jaxcore.export.site import scaled_down
from tests.support import ROOT, command, contents, quick_site, read_shard, seeded, slow, sweep
from tests.support.scenes import ONE

QUICK = ["--score", "ratio", "--predictor", "marginal", "--resplits", 5]


def test_the_committed_site_is_as_new_as_the_templates():
    made_from = json.loads((ROOT / "site" / ".conformal-lens").read_text())["templates"]
    assert made_from == templates_digest(), "run `python build/make_site.py`"


@slow
def test_the_same_inputs_give_the_same_bytes(run):
    np.savez("z.npz", **dict(zip(("logits", "labels"), seeded(900, 20), strict=True)))
    flags = ["build", "z.npz", "--score", "raps", "--resplits", 5, "--out"]
    run(*flags, "one")
    subprocess.run(command(*flags, "two"), check=True, capture_output=True)
    assert contents("one") == contents("two")
    run(*flags, "two", "--seed", 1)
    assert contents("one") != contents("two")


def test_a_site_tells_nothing_of_the_machine(run, photos, engine, tmp_path):
    folder = photos(["red", "green", "blue"], each=10)
    run("build", folder, "--out", "site", *QUICK)
    logits, labels = seeded(30, 3)
    np.savez("z.npz", logits=logits, labels=labels, files=[str(path) for path in sorted(folder.glob("*/*"))])
    first = sorted(folder.glob("*/*"))[0]
    Path("fix.csv").write_text(f"name,label\n{first},{(labels[0] + 1) % 3}\n")
    how = {"images": folder, "corrections": tmp_path / "fix.csv", "resplits": 5, **ONE}
    quick_site(tmp_path / "z.npz", out="other", **how)
    assert json.loads(Path("other/downloads/validity.json").read_text())["relabelled"] == 1
    for site in ("site", "other"):
        assert read_shard(Path(site, "data", "pictures-0.js")).count(b"WEBP") >= 4
        for name, content in contents(site).items():
            content = read_shard(Path(site, name)) if name.startswith("data/") else content
            assert tmp_path.name.encode() not in content
            assert bytes(ROOT) not in content


@pytest.mark.parametrize("shown", sweep(["camera"], [], ["camera", "lamp"]))
def test_a_weak_pair_keeps_its_values_off_the_site_unless_both_columns_are_named(shown, tmp_path):
    logits, labels = seeded(2000, 3)
    rng = np.random.default_rng(1)
    meta = {
        "camera": rng.choice(["Cam1", "Cam2", "Cam3"], 2000),
        "lamp": rng.choice(["Hush1", "Hush2"], 2000),
    }
    inside = (meta["camera"] == "Cam1") & (meta["lamp"] == "Hush2")
    logits[inside, labels[inside]] -= 4
    site = quick_site(
        logits, labels, tmp_path / "site", meta=meta, show_columns=shown, resplits=2, **ONE
    ).parent
    found = json.loads((site / "downloads" / "validity.json").read_text())
    (finding,) = (one for one in found["findings"] if one["kind"] == "slice")
    assert (finding["level"], finding["subject"]) == ("weak", ["camera", "lamp"])
    (row,) = found["slices"]
    assert (row["column"], row["examples"]) == ("camera and lamp", inside.sum() if "lamp" in shown else None)
    assert [column["name"] for column in found["columns"]] == shown
    files = contents(site)
    whole = b"".join(read_shard(site / name) if name.startswith("data/") else files[name] for name in files)
    assert (b"Cam1" in whole, b"Hush2" in whole) == ("camera" in shown, "lamp" in shown)


@slow
def test_pictures_must_match_their_logits_or_be_left_out(run, photos, engine):
    run("logits", photos(["tench", "goldfish"], each=5), "--out", "store")
    photos(["tench", "goldfish"], each=5, seed=1)
    run("build", "store", "--out", "site", *QUICK, fails="has changed since")
    run("build", "store", "--out", "site", *QUICK, "--no-images", "--no-plots")
    assert not list(Path("site").rglob("*.png"))
    assert ".png" not in Path("site/calibration.html").read_text("utf-8")
    assert not list(Path("site/data").glob("pictures*"))


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_rebuild_replaces_ours_and_keeps_the_users(can_exchange, tmp_path, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(folders, "_exchange", lambda *_: False)
    writing.write_folder(tmp_path / "site", [("data/old.js", b"old")])
    (tmp_path / "site" / "CNAME").write_text("example.org")
    writing.write_folder(tmp_path / "site", [("data/new.js", b"new")])
    assert set(contents(tmp_path)) == {"site/.conformal-lens", "site/CNAME", "site/data/new.js"}


def test_a_full_disk_or_kill_9_leaves_the_last_site(tmp_path):
    site = tmp_path / "site"
    writing.write_folder(site, [("index.html", b"old")])
    before = contents(site)

    def until_full():
        yield "index.html", b"new"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match=r"No space left.*site"):
        writing.write_folder(site, until_full())
    assert (contents(site), list(tmp_path.iterdir())) == (before, [site])
    code = f"""
import os, pathlib
from jaxcore.export.writing import write_folder
def files():
    yield "index.html", b"new"
    os.kill(os.getpid(), 9)
write_folder(pathlib.Path({str(site)!r}), files())
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert contents(site) == before
    writing.write_folder(site, [("index.html", b"new")])
    assert (contents(site)["index.html"], list(tmp_path.iterdir())) == (b"new", [site])


@pytest.mark.parametrize("single_file", [False, True])
def test_nothing_of_the_users_is_overwritten(single_file, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(ValueError, match="did not make it"):
        quick_site(
            *seeded(50, 3), tmp_path / "index.html" if single_file else tmp_path, single_file=single_file
        )
    assert contents(tmp_path) == {"index.html": b"mine"}


@pytest.mark.parametrize(
    ("rows", "named", "resplits"),
    [(50_000, [], 200), (200_000, [], 50), (2_000_000, [], 20), (2_000_000, ["resplits"], 200)],
)
def test_a_large_site_draws_fewer_resplits_unless_they_are_named(rows, named, resplits):
    logits = np.broadcast_to(np.float32([0, 1]), (rows, 2))
    run = Run(logits=logits, labels=np.zeros(rows, int), classes=numbered(2))
    assert scaled_down(Options(), [run], named).resplits == resplits
