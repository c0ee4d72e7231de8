"""What the Fix page lists as tasks, and what a review must keep off a site."""

from dataclasses import replace

import numpy as np
import pytest

from jaxcore.analysis.findings.data import NeverWrong, Relabelled
from jaxcore.analysis.findings.labels import MixedUpClasses, SuspectLabels
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.export.fix import tasks_among
from tests.support import contents, quick_site, read_shard, seeded, slow
from tests.support.scenes import ONE

NAMES = [f"JaneDoe{row}.jpg" if row < 40 else f"{row}.jpg" for row in range(400)]


def test_only_what_is_left_to_do_is_a_task():
    grave = NeverWrong(examples=60)
    mixed = MixedUpClasses(pairs=(("cat", "dog", 75),))
    repeated = replace(grave, repeats=True)
    reviewed = SuspectLabels(suspects=3, examples=60)  # No card of theirs is undecided.
    findings = [grave, repeated, Relabelled(subject=("a.jpg",), gain=0.01), reviewed, mixed]
    assert tasks_among(findings, [], []) == [grave, mixed]


@slow
@pytest.mark.parametrize(
    "marks", [{"meta": {"split": ["train"] * 40 + ["val"] * 360}}, {"trained_on": NAMES[:40]}]
)
def test_corrections_put_no_training_rows_name_on_a_site(marks, tmp_path):
    logits, labels = seeded(400, 4)
    rows = ["name,label", f"{NAMES[0]},drop", f"{NAMES[1]},{(labels[1] + 1) % 4}", "50.jpg,drop"]
    (tmp_path / "c.csv").write_text("\n".join(rows))
    how = {"names": NAMES, "corrections": tmp_path / "c.csv", "resplits": 2, **marks, **ONE}
    site = quick_site(logits, labels, tmp_path / "site", **how).parent
    assert "50.jpg" in (site / "downloads/copies.csv").read_text("utf-8")
    for name, content in contents(site).items():
        assert b"JaneDoe" not in (read_shard(site / name) if name.startswith("data/") else content), name


@slow
def test_the_suspects_of_several_models_are_found_once(tmp_path, monkeypatch):
    logits, labels = seeded(400, 4)
    sources = [tmp_path / f"{name}.npz" for name in "abc"]
    for seed, path in enumerate(sources, 1):
        np.savez(path, logits=logits + seeded(400, 4, seed, signal=0)[0], labels=labels)
    averaged = []
    find = Suspects.of
    monkeypatch.setattr(Suspects, "of", lambda models: averaged.append(len(models)) or find(models))
    site = quick_site(sources, out=tmp_path / "site", resplits=2, **ONE).parent
    assert [count for count in averaged if count > 1] == [3]
    lists = [path.read_text("utf-8") for path in site.glob("downloads/*suspects.csv")]
    assert (len(lists), len(set(lists))) == (3, 1)
