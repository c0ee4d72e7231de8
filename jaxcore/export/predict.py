"""Give the conformal sets of photos: python predict.py photo.jpg

It needs NumPy, Pillow and ONNX Runtime, and the other files of its folder. README.md says what it promises.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import conformal_photos
import conformal_rule
import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
WORD = 2**32 - 1


def _fold_in(key: list[int], word: int) -> list[int]:
    """JAX's `fold_in`: Threefry-2x32 with 20 rounds (Salmon et al. 2011)."""
    keys = [*key, key[0] ^ key[1] ^ 0x1BD11BDA]
    x = keys[0]
    y = (word + keys[1]) & WORD
    for step in range(1, 6):
        for turn in (13, 15, 26, 6) if step % 2 else (17, 29, 16, 24):
            x = (x + y) & WORD
            y = ((y << turn | y >> 32 - turn) & WORD) ^ x
        x = (x + keys[step % 3]) & WORD
        y = (y + keys[(step + 1) % 3] + step) & WORD
    return [x, y]


def _draws(seed: list[int], name: str) -> dict[str, list[float]]:
    """The u and τ that Conformal Lens draws, so that a photo gets the same set here, and every time."""
    for word in np.frombuffer(hashlib.sha256(name.encode()).digest()[:8], "<u4").tolist():
        seed = _fold_in(seed, word)
    u, tau = (((word >> 9) + 0.5) / 2**23 for word in seed)
    return {"u": [u], "tau": [tau]}


def predict(photos: Iterable[str | Path], group: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield each photo's `name`, `set` and `p_values`; with automation, its `top` label and `accepted`.

    Args:
        photos: The files.
        group: The hospital or the like that they are from, if the rule was calibrated within groups.
    """
    rule = conformal_rule.load(HERE / "rule.json")
    if (group is None) != (rule.groups is None):
        raise ValueError(
            f"Say which group the photos are from, with --group: {', '.join(rule.groups)}."
            if rule.groups
            else "This rule was calibrated without groups, so --group does not apply."
        )
    model = rule.model
    network = (HERE / model["file"]).read_bytes()
    if hashlib.sha256(network).hexdigest() != model["sha256"]:
        raise ValueError(f"{model['file']} is damaged, or is not the network that was calibrated.")
    session = onnxruntime.InferenceSession(network, providers=["CPUExecutionProvider"])
    # The half keeps rounding from taking a pixel off.
    crop = model["size"] / (model["resize_to"] + 0.5)
    steps = model["size"], crop, model["interpolation"], model["resize"], model["centre"]
    copies: Counter[str] = Counter()
    for photo in photos:
        content = Path(photo).read_bytes()
        pixels = conformal_photos.model_pixels(conformal_photos.decode(content, photo), *steps)
        (logits,) = session.run([model["output"]], {model["input"]: pixels[None]})
        digest = hashlib.sha256(content).hexdigest()[:32]
        draws = _draws(model["seed"], f"{digest} {copies[digest]}" if copies[digest] else digest)
        copies[digest] += 1
        (p,) = rule.p_values(logits, groups=group, **draws)
        (inside,) = rule.sets(logits, groups=group, **draws)
        labels = [y for y in np.lexsort((-logits[0], -p)).tolist() if inside[y]]
        members = [{"class": y, "name": rule.classes[y], "p_value": float(p[y])} for y in labels]
        answer = {"name": str(photo), "set": members, "p_values": p.tolist()}
        if model["automated"]:
            accepted = bool(rule.accepts(logits, groups=group)[0])
            answer |= {"accepted": accepted, "top": rule.classes[logits.argmax()]}
        yield answer


def _text(answer: dict[str, Any]) -> str:
    lines = [f"p = {label['p_value']:.4f}  {label['name']}" for label in answer["set"]]
    lines = lines or ["empty set: no label fits"]
    if "accepted" in answer:
        lines.insert(0, f"accepted as {answer['top']}" if answer["accepted"] else "for review")
    return "\n  ".join([answer["name"], *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="an image file")
    parser.add_argument("--group", help="the hospital or the like, if the rule was calibrated within groups")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each photo")
    given = parser.parse_args()
    try:
        # Buffered, so that a write that the disk takes only in part is an error.
        with open(
            sys.stdout.fileno(), "w", encoding="utf-8", errors="backslashreplace", closefd=False
        ) as out:
            for answer in predict(given.photos, given.group):
                print(json.dumps(answer) if given.json else _text(answer), file=out, flush=True)
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
