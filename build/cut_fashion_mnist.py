"""Cut the demo's images from Fashion-MNIST's test file, as Debian's `dataset-fashion-mnist` installs it."""

import gzip
import sys
from pathlib import Path

import numpy as np

PER_CLASS = 400
ASSETS = Path(__file__).resolve().parents[1] / "jaxcore" / "data" / "assets"


def main(folder: Path) -> None:
    def read(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_bytes)

    pixels = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("t10k-labels-idx1-ubyte.gz", 8)
    rows = np.sort(np.concatenate([np.flatnonzero(labels == label)[:PER_CLASS] for label in range(10)]))
    np.savez_compressed(ASSETS / "fashion-mnist.npz", pixels=pixels[rows], labels=labels[rows], rows=rows)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "/usr/share/datasets/fashion-mnist"))
