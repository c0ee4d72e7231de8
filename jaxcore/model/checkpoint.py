"""Where a ResNet50's weights and configs are: in a folder, or on Hugging Face."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxcore.data.hub import NoSuchFile, Unreachable, download
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.config import Json, read_config, read_json
from jaxcore.model.recipes import as_flags
from jaxcore.settings.table import DEFAULT_MODEL, MODEL_KINDS

WEIGHTS_FILE = "model.safetensors"
DEFAULT_REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"
PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl")
AS_A_MODULE = (
    "For any PyTorch network, write a file mine.py that builds it as `net` and loads its weights, "
    "and give --model mine.py:net."
)
# Settings that change what a ResNet50 computes, but not the shapes of its tensors.
PLAIN_RESNET50 = {
    "model_type": "resnet",
    "downsample_in_bottleneck": False,
    "downsample_in_first_stage": False,
    "hidden_act": "relu",
    "layer_type": "bottleneck",
    "architecture": "resnet50",
    "global_pool": "avg",
    "model_args": {},
}


class Checkpoint(NamedTuple):
    name: str
    local: Path | None = None  # the file of weights
    repository: str = ""
    revision: str | None = None

    @property
    def pinned(self) -> bool:
        """Whether the name always means the same weights."""
        return bool(re.fullmatch("[0-9a-f]{40}", self.revision or ""))

    def weights(self, again: bool = False) -> Path:
        """The file of weights, downloaded if need be. `again` replaces a copy in the hub's cache."""
        return self.local or download(self.repository, WEIGHTS_FILE, self.revision, force_download=again)

    def config(self, file: str) -> Json:
        """One of the JSON files beside the weights; empty if there is none."""
        if self.local:
            return read_json(self.local.with_name(file))
        try:
            return read_json(download(self.repository, file, self.revision))
        except NoSuchFile:
            return {}
        except Unreachable:
            self.weights()  # Only weights that are at hand can do without.
            note(f"Hugging Face is out of reach, so {self.name} is taken to have no {file}.", self.name)
            return {}


def locate(source: str) -> Checkpoint:
    """The checkpoint that `source` names: a folder, a .safetensors file, or OWNER/NAME[@REVISION]."""
    path = Path(source)
    if path.is_dir():
        files = list(path.glob(WEIGHTS_FILE)) or list(path.glob("[!.]*.safetensors"))
        if len(files) != 1:
            raise InputError(f"Model {source}: the folder must hold one .safetensors file, not {len(files)}.")
        return Checkpoint(path.resolve().name, files[0])
    if path.suffix.lower() == ".safetensors" and path.is_file():
        return Checkpoint(path.name, path)
    if path.suffix.lower() in PICKLES and path.is_file():
        raise InputError(
            f"Model {source}: a pickle can run code, so it is never loaded. {AS_A_MODULE} "
            "A ResNet50's state_dict can also be converted: "
            f'safetensors.torch.save_file(torch.load("{path.name}"), "{path.stem}.safetensors").'
        )
    named = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?", source)
    if path.exists() or not named or path.suffix.lower() in (".safetensors", *PICKLES):
        raise InputError(f"Model {source}: not a folder, file or name of a model. Give {MODEL_KINDS}.")
    return Checkpoint(source, None, named[1], DEFAULT_REVISION if source == DEFAULT_MODEL else named[2])


def _how_else_to_run(read: Callable[[str], Json], source: str) -> str:
    """Advice on how to run a checkpoint that is not a ResNet50."""
    folder = Path(source).parent if Path(source).is_file() else Path(source)
    if "architecture" in read("config.json"):
        return f"Give --model timm:{f'local-dir:{folder}' if folder.is_dir() else f'hf-hub:{source}'}."
    name, _, revision = (folder.as_posix(), "", "") if folder.is_dir() else source.partition("@")
    arguments = f"{name!r}, revision={revision!r}" if revision else repr(name)
    flags = ""
    with suppress(InputError):
        flags = as_flags(read_config(read, source).preprocessing)
    return (
        "With transformers and torch installed, write these two lines to mine.py:\n"
        "  from transformers import AutoModelForImageClassification\n"
        f"  net = AutoModelForImageClassification.from_pretrained({arguments})\n"
        f"Then give --model mine.py:net {flags}"
    ).strip()


def check_plain_resnet50(read: Callable[[str], Json], source: str) -> None:
    """Refuse the model `source` if its config, which `read` gives, describes another network."""
    config = read("config.json")
    for setting, plain in PLAIN_RESNET50.items():
        if config.get(setting) not in (None, plain):
            raise InputError(
                f"Model {source}: not a plain ResNet50, as its config.json says {setting}: "
                f"{json.dumps(config[setting])}. {_how_else_to_run(read, source)}"
            )
