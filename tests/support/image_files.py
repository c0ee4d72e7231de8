"""Folders and archives of pictures, for the tests that read them."""

import io
import tarfile

from jaxcore.data.listing import list_images
from jaxcore.data.source import Source


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(name.encode())
    return folder


def labels_of(folder, **source):
    listing = list_images(Source(folder, **source))
    return dict(zip(listing.names, listing.labels.tolist(), strict=True))


def pack(folder, archive, mode="w", inside=""):
    with tarfile.open(archive, mode) as tar:
        tar.add(folder, inside)
    return archive


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()
