"""An exported folder: the rule, its two readers, and any network with a script that runs it."""

import hashlib
import json
import logging
import os
import shutil
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.export import conformal_rule
from jaxcore.export.folders import replace_folder
from jaxcore.export.ownership import checksum
from jaxcore.export.page import TEMPLATES
from jaxcore.export.readme import readme
from jaxcore.export.rule import NETWORK_FILE, rule_of, rule_text
from jaxcore.files import atomic_file

log = logging.getLogger(__name__)
PHOTO_FILES = ("README.md", "predict.py", "conformal_photos.py")
# The checksums of the files that an export wrote, by which the next one knows what was edited since.
RECORD = ".conformal-rule"
# Edits that make this package's decoder run by itself, so that an exported photo gets the same pixels.
STANDALONE = {
    "import io\n": "from __future__ import annotations\n\nimport io\n",
    "from jaxtyping import UInt8\n": "",
    "from jaxcore.data.images.sources import UnreadableImage\n": "UnreadableImage = ValueError\n",
}


def _earlier_files(out: Path) -> list[str]:
    """What an earlier export wrote there, besides the readers."""
    try:
        earlier = json.loads((out / "rule.json").read_bytes())
        if earlier["format"] != conformal_rule.FORMAT:
            return []
        network = [NETWORK_FILE, *earlier["model"].get("files", ())] if earlier["model"] else []
        return ["rule.json", *network]
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _check_out(out: Path, with_network: bool) -> None:
    """Refuse a folder in which the export would overwrite a file that no earlier export wrote."""
    if out.is_file():
        raise InputError(f"{out} is a file. --out names a folder.")
    ours = _earlier_files(out)
    for name in ["rule.json", NETWORK_FILE, *PHOTO_FILES] if with_network else ["rule.json"]:
        if name not in ours and (out / name).exists():
            raise InputError(
                f"{out / name} exists, and is no part of an exported rule. Choose another --out."
            )


def _photo_files(fitted: Predictor) -> dict[str, bytes]:
    """The README, the script that answers for photos, and its decoder."""
    decoder = (files("jaxcore.data.images") / "decode.py").read_text("utf-8")
    for line, replacement in STANDALONE.items():
        decoder = decoder.replace(line, replacement, 1)
    texts = readme(fitted), (files("jaxcore.export") / "predict.py").read_text("utf-8"), decoder
    return {name: text.encode(errors="replace") for name, text in zip(PHOTO_FILES, texts, strict=True)}


def _recorded(out: Path) -> dict[str, int]:
    """The checksums of an earlier export's files. Without a record, those that the rule vouches for."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((out / RECORD).read_bytes()))
    sound = {}
    with suppress(OSError, ValueError, LookupError, TypeError):
        rule = json.loads(text := (out / "rule.json").read_bytes())
        if rule["checksum"] == conformal_rule.checksum(rule):
            sound["rule.json"] = checksum(text)
        if (
            rule["model"]["sha256"]
            == hashlib.sha256(network := (out / NETWORK_FILE).read_bytes()).hexdigest()
        ):
            sound[NETWORK_FILE] = checksum(network)
    return sound


def _keep_edits(out: Path, names: list[str], written: dict[str, int]) -> None:
    """Copy aside each of these files that is neither as an export left it, nor as it will be `written`."""
    recorded = _recorded(out)
    for path in (out / name for name in names):
        if path.is_file() and checksum(path.read_bytes()) not in (
            recorded.get(path.name),
            written.get(path.name),
        ):
            place = path
            while os.path.lexists(place):
                place = place.with_stem(f"{place.stem}.yours")
            shutil.copy2(path, place)
            log.warning("%s may hold your edits, so it is kept as %s.", path, place.name)


def write_rule(
    rule: dict[str, Any], out: Path, network: bytes | None, more: dict[str, bytes] | None = None
) -> list[Path]:
    """Write a rule, its two readers, any network and `more` files into `out`, and return their paths."""
    contents = {
        **({NETWORK_FILE: network} if network else {}),
        **(more or {}),
        "conformal_rule.py": (files("jaxcore.export") / "conformal_rule.py").read_bytes(),
        "conformal-rule.js": (TEMPLATES / "scripts" / "conformal-rule.js").read_bytes(),
        "rule.json": rule_text(rule).encode(),
    }
    # An earlier network, or a README with an earlier promise, must not stay beside this rule.
    stale = {NETWORK_FILE, *PHOTO_FILES}.intersection(_earlier_files(out)).difference(contents)
    paths = [out / name for name in reversed(contents)]
    written = {name: checksum(content) for name, content in contents.items()}
    _keep_edits(out, [*contents, *stale], written)
    contents[RECORD] = json.dumps(written, indent=0).encode() + b"\n"
    if Path.cwd().is_relative_to(out.resolve()) or any(map(Path.is_symlink, paths)):
        # The working directory and links must stay, so the files are replaced once all are on disk.
        with ExitStack() as stack:
            for name, content in contents.items():
                file = stack.enter_context(atomic_file(out / name))
                file.write(content)
                file.flush()
        for name in stale:
            (out / name).unlink(missing_ok=True)
    else:
        ours = {out.resolve() / name for name in (*contents, *stale)}
        replace_folder(out, contents.items(), lambda _: ours.__contains__)
    return paths


def export_rule(fitted: Predictor, out: Path, onnx: bool, model: Any) -> list[Path]:
    """Write a predictor as a rule in the folder `out`; with `onnx`, its network and a script too."""
    rule = rule_of(fitted, onnx)
    network = more = None
    _check_out(out, onnx)
    if onnx:
        from jaxcore.model.to_onnx import network_onnx  # ONNX is an extra

        network = network_onnx(fitted.recipe, fitted.head, fitted.columns, model)
        more = _photo_files(fitted)
        rule["model"] |= {
            "sha256": hashlib.sha256(network).hexdigest(),
            "seed": fitted.seed.tolist(),
            "automated": bool(fitted.automation),
            "files": PHOTO_FILES,
        }
    if shortfall := fitted.shortfall(fitted.method.target.epsilon):
        log.warning("%s", shortfall)
    return write_rule(rule, out, network, more)
