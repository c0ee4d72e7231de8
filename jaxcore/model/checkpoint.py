"""Where a checkpoint's weights and configs are: in a folder, or on Hugging Face."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from jaxcore.data.hub import NoSuchFile, Unreachable, download
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.config import Json, read_json
from jaxcore.settings.table import DEFAULT_MODEL, MODEL_KINDS

WEIGHTS_FILE = "model.safetensors"
# Names the files of weights, where there are several.
INDEX_FILE = f"{WEIGHTS_FILE}.index.json"
DEFAULT_REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"
PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl")
AS_A_MODULE = (
    "For any PyTorch network, write a file mine.py that builds it as `net` and loads its weights, "
    "and give --model mine.py:net."
)
NO_PICKLES = "a pickle can run code, so it is never loaded."
CONVERT = (
    "If you trust the model, load it with transformers, and save_pretrained will write it as safetensors."
)
# What the config of a ResNet50 says, if it says anything. Some of these change no tensor's shape.
PLAIN_RESNET50 = {
    "model_type": "resnet",
    "depths": [3, 4, 6, 3],
    "hidden_sizes": [256, 512, 1024, 2048],
    "downsample_in_bottleneck": False,
    "downsample_in_first_stage": False,
    "hidden_act": "relu",
    "layer_type": "bottleneck",
    "architecture": "resnet50",
    "global_pool": "avg",
    "model_args": {},
}


class Checkpoint(NamedTuple):
    source: str  # as the user gave it
    name: str  # to show, so never a path
    local: Path | None = None  # a folder, or a file of weights
    repository: str = ""
    revision: str | None = None

    @property
    def pinned(self) -> bool:
        """Whether the name always means the same weights."""
        return bool(re.fullmatch("[0-9a-f]{40}", self.revision or ""))

    @property
    def folder(self) -> Path | None:
        """That of a local checkpoint."""
        return self.local and (self.local if self.local.is_dir() else self.local.parent)

    @property
    def location(self) -> str:
        """Where a local checkpoint is, for its recipe."""
        return str(self.local.absolute()) if self.local else ""

    def file(self, name: str, again: bool = False) -> Path:
        """One of its files, downloaded if need be. `again` replaces a copy in the hub's cache."""
        if self.folder:
            return self.folder / name
        return download(self.repository, name, self.revision, force_download=again)

    def weights(self, again: bool = False) -> Path:
        """The one file of weights."""
        if not self.local:
            try:
                return self.file(WEIGHTS_FILE, again)
            except NoSuchFile as error:
                raise NoSuchFile(f"{error} It may have only a pickle, but {NO_PICKLES} {CONVERT}") from error
        if self.local.is_file():
            return self.local
        files = list(self.local.glob(WEIGHTS_FILE)) or list(self.local.glob("[!.]*.safetensors"))
        if len(files) == 1:
            return files[0]
        if not files and any(file.suffix.lower() in PICKLES for file in self.local.iterdir()):
            raise InputError(f"Model {self.source}: it has no .safetensors file, and {NO_PICKLES} {CONVERT}")
        within = max(self.local.glob(f"*/{WEIGHTS_FILE}"), default=None)
        hint = f" Give one of the folders in it, such as {within.parent}." if within else ""
        raise InputError(
            f"Model {self.source}: the folder must hold one .safetensors file, not {len(files)}.{hint}"
        )

    def shards(self) -> list[Path]:
        """The files of weights: the one, or else those that an index names."""
        try:
            return [self.weights()]
        except InputError:
            if not isinstance(places := self.rare_config(INDEX_FILE).get("weight_map"), dict):
                raise
        return [self.file(name) for name in sorted({PurePath(str(file)).name for file in places.values()})]

    def rare_config(self, file: str) -> Json:
        """As `config`, for a file that most checkpoints lack: it is not missed without a network."""
        with suppress(NoSuchFile, Unreachable):
            return read_json(self.file(file))
        return {}

    def config(self, file: str) -> Json:
        """One of the JSON files beside the weights; empty if there is none."""
        try:
            return read_json(self.file(file))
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
        return Checkpoint(source, path.resolve().name, path)
    if path.suffix.lower() == ".safetensors" and path.is_file():
        return Checkpoint(source, path.name, path)
    if path.suffix.lower() in PICKLES and path.is_file():
        if path.with_name("config.json").exists():
            raise InputError(f"Model {source}: {NO_PICKLES} {CONVERT}")
        raise InputError(
            f"Model {source}: {NO_PICKLES} {AS_A_MODULE} A ResNet50's state_dict can also be converted: "
            f'safetensors.torch.save_file(torch.load("{path.name}"), "{path.stem}.safetensors").'
        )
    named = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?", source)
    if path.exists() or not named or path.suffix.lower() in (".safetensors", *PICKLES):
        raise InputError(f"Model {source}: not a folder, file or name of a model. Give {MODEL_KINDS}.")
    return Checkpoint(
        source, source, None, named[1], DEFAULT_REVISION if source == DEFAULT_MODEL else named[2]
    )


def unlike_resnet50(config: Json) -> str:
    """The first setting in a config.json that a ResNet50's would not have, or ""."""
    others = (
        setting for setting, plain in PLAIN_RESNET50.items() if config.get(setting) not in (None, plain)
    )
    return next(others, "")


def check_plain_resnet50(checkpoint: Checkpoint) -> None:
    """Refuse a checkpoint whose config describes another network."""
    config = checkpoint.config("config.json")
    if setting := unlike_resnet50(config):
        place = f"local-dir:{checkpoint.folder}" if checkpoint.folder else f"hf-hub:{checkpoint.source}"
        advice = f"Give --model timm:{place}." if "architecture" in config else AS_A_MODULE
        raise InputError(
            f"Model {checkpoint.source}: not a plain ResNet50, as its config.json says {setting}: "
            f"{json.dumps(config[setting])}. {advice}"
        )
