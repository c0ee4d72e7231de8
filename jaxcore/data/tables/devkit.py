"""The labels of ImageNet's validation set, from the ILSVRC2012 devkit."""

import io
import tarfile
from pathlib import Path

from jaxcore.errors import InputError

DEVKIT_FILES = ("meta.mat", "ILSVRC2012_validation_ground_truth.txt")


def _devkit_files(path: Path) -> list[bytes]:
    """The content of each of `DEVKIT_FILES`, from a folder, a packed devkit, or the path of one of them."""
    if path.is_dir() or path.name in DEVKIT_FILES:
        folder = path if path.is_dir() else path.parent
        files = (file for name in DEVKIT_FILES for file in (folder / name, *folder.glob(f"**/data/{name}")))
        contents = {file.name: file.read_bytes() for file in files if file.is_file()}
    else:
        contents = {}
        with tarfile.open(path) as archive:
            for member in archive:
                if Path(member.name).name in DEVKIT_FILES and (file := archive.extractfile(member)):
                    contents[Path(member.name).name] = file.read()
    if len(contents) < len(DEVKIT_FILES):
        raise InputError(f"{path}: the devkit needs both {' and '.join(DEVKIT_FILES)}, to map its own ids.")
    return [contents[name] for name in DEVKIT_FILES]


def devkit_labels(path: Path) -> dict[str, str]:
    """Each image's WordNet id. The devkit's own ids count from 1, in another order; `meta.mat` maps them."""
    from scipy.io import loadmat, matlab

    try:
        meta, truth = _devkit_files(path)
        synsets = loadmat(io.BytesIO(meta), squeeze_me=True)["synsets"]
        wordnet = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
        return {f"ILSVRC2012_val_{i:08d}": wordnet[int(n)] for i, n in enumerate(truth.split(), 1)}
    except InputError:
        raise
    except (tarfile.TarError, EOFError, matlab.MatReadError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not the ILSVRC2012 devkit, or is damaged ({error!r}).") from error


def is_devkit(path: Path) -> bool:
    if path.is_dir():
        folders = ("", "data/", "*/data/")
        return any(any(path.glob(folder + name)) for folder in folders for name in DEVKIT_FILES)
    return path.name in DEVKIT_FILES or path.name.endswith((".tar", ".tar.gz", ".tgz"))
