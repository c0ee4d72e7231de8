"""Where a ResNet50's weights and configs are: in a folder, or on Hugging Face."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.hub import NoSuchFile, Unreachable, download
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.config import AS_A_MODULE, read_json
from jaxcore.settings.table import DEFAULT_MODEL

WEIGHTS_FILE = "model.safetensors"
DEFAULT_REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"
PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl")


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
        return self.local or download(self.repository, WEIGHTS_FILE, self.revision, force_download=again)

    def config(self, file: str) -> dict[str, Any]:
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
        raise InputError(
            f"Model {source}: not a folder or .safetensors file of a ResNet50, a Hugging Face name like "
            f"{DEFAULT_MODEL}, an .onnx file, timm:NAME or file.py:NAME, a function or a PyTorch module."
        )
    return Checkpoint(source, None, named[1], DEFAULT_REVISION if source == DEFAULT_MODEL else named[2])
