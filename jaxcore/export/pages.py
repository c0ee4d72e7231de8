"""Render the pages, as a folder's files or as one file."""

import base64
import hashlib
import mimetypes
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
PAGES = {
    "explore": "index.html",
    "validity": "validity.html",
    "calibration": "calibration.html",
    "notes": "notes.html",
}
GENERATOR = b'<meta name="generator" content="Conformal Lens">'
Files = Iterable[tuple[str, bytes]]


def templates_digest() -> str:
    digest = hashlib.sha256()
    for name in _environment().list_templates(filter_func=lambda name: "/." not in f"/{name}"):
        digest.update(name.encode() + (TEMPLATES / name).read_bytes())
    return digest.hexdigest()


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = "{:.1%}".format
    return environment


def _joined(pattern: str) -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted(TEMPLATES.glob(pattern)))


def _assets() -> dict[str, bytes]:
    vendor = {f"vendor/{path.name}": path.read_bytes() for path in sorted(TEMPLATES.glob("vendor/[!.]*"))}
    script = (TEMPLATES / "lens.js").read_bytes()
    return {**vendor, "lens.js": script, "lens.css": _joined("styles/*.css").encode()}


def _data_uri(name: str, content: bytes) -> str:
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def folder_files(context: dict[str, Any], downloads: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Everything but the shards."""
    yield ".nojekyll", b""
    yield from ((f"assets/{name}", content) for name, content in _assets().items())
    yield from ((f"downloads/{name}", content) for name, content in downloads.items())
    template, links = (
        _environment().get_template("site.html"),
        {name: f"downloads/{name}" for name in downloads},
    )
    for page, name in PAGES.items():
        yield name, template.render(context, pages=[page], files=PAGES, downloads=links, inline=None).encode()


def single_file(context: dict[str, Any], downloads: dict[str, bytes], shards: Files) -> Iterator[bytes]:
    """All the pages, assets and shards in one document, a piece at a time."""
    assets = _assets()
    inline = {name: content.decode() for name, content in assets.items() if not name.endswith(".woff2")}
    for name in assets.keys() - inline.keys():
        inline["lens.css"] = inline["lens.css"].replace(name, _data_uri(name, assets[name]))
    links = {name: _data_uri(name, content) for name, content in downloads.items()}
    pieces = (
        _environment()
        .get_template("site.html")
        .generate(
            context,
            pages=list(PAGES),
            files=dict.fromkeys(PAGES, ""),
            downloads=links,
            inline=inline,
            shards=((Path(name).stem, content.decode()) for name, content in shards),
        )
    )
    return (piece.encode() for piece in pieces)
