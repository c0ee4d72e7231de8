"""The data of the two demos."""

import io
from dataclasses import replace
from importlib.resources import files

import numpy as np
from PIL import Image

from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.hub import download
from jaxcore.data.images.sources import ImageFile, digest
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.files import atomic_file, cache_dir

FASHION_CLASSES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
IMAGENET_V2 = "vaishaal/ImageNetV2", "imagenetv2-matched-frequency.tar.gz"
IMAGENET_V2_REVISION = "d626240be2538720e83103a0e1178d24aca8b12c"


def fashion_mnist() -> Examples:
    """The images that ship in the package, as PNGs end to end in one file in the cache."""
    with (files("jaxcore.data") / "assets" / "fashion-mnist.npz").open("rb") as file, np.load(file) as sample:
        pixels = sample["pixels"]
        labels = sample["labels"]
        names = [f"t10k-{row:05d}" for row in sample["rows"]]
    packed = io.BytesIO()
    spans = []
    for image in pixels:
        start = packed.tell()
        # Dark on light, like the photographs that the network knows.
        Image.fromarray(255 - image).save(packed, "PNG")
        spans.append((start, packed.tell() - start))
    path = cache_dir().resolve() / "demo" / f"fashion-mnist-{digest(packed.getvalue())[:12]}.bin"
    with atomic_file(path) as file:
        file.write(packed.getvalue())
    about = {
        "title": "Fashion-MNIST",
        "demo": "fashion-mnist",
        "description": f"{len(names):,} images from the test file of Fashion-MNIST "
        "(Xiao, Rasul and Vollgraf 2017; © Zalando SE, MIT licence), inverted to dark on light.",
    }
    images = [ImageFile(str(path), name, *span) for name, span in zip(names, spans, strict=True)]
    classes = Classes(FASHION_CLASSES.split(","))
    return Examples(names=names, images=images, labels=labels.astype(np.int32), classes=classes, about=about)


def imagenet_v2() -> Examples:
    """Download ImageNetV2 from its makers, once. It is 1.26 GB."""
    try:
        archive = download(*IMAGENET_V2, IMAGENET_V2_REVISION, repo_type="dataset")
    except InputError as error:
        raise InputError(
            f"{error} Or fetch {IMAGENET_V2[1]} yourself, for `conformal-lens build`."
        ) from error
    about = {
        "title": "ImageNetV2",
        "description": "The matched-frequency set of ImageNetV2 (Recht, Roelofs, Schmidt and Shankar 2019).",
    }
    return replace(list_images(Source(archive, classes="imagenet")), about=about)
