"""The `logits` command."""

from pathlib import Path


def test_many_absent_images_take_one_line(run, photos, engine):
    present = [f"{label}/{number}.png,{label}" for label in ("tench", "goldfish") for number in range(4)]
    Path("labels.csv").write_text("\n".join(present + [f"gone{number}.png,tench" for number in range(500)]))
    flags = ["logits", photos(["tench", "goldfish"]), "--labels", "labels.csv", "--out", "store"]
    run(*flags, fails="nor are 499 more")
    assert "gone19.png and 480 more." in run(*flags, "--skip-unreadable").stderr
