"""Render the pages, as a folder's files or as one file."""

import base64
import hashlib
import mimetypes
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from jaxcore.export import calibration, explore, notes, validity
from jaxcore.export.page import Build, Page
from jaxcore.export.shards import encode_shard
from jaxcore.threads import map_ahead

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
# In the order of the navigation. A function returns None where the build has nothing for its page.
PAGES: dict[str, Callable[[Build], Page | None]] = {
    "explore": explore.page,
    "validity": validity.page,
    "calibration": calibration.page,
    "notes": notes.page,
}
FILES = {name: f"{name}.html" for name in PAGES} | {"explore": "index.html"}
GENERATOR = b'<meta name="generator" content="Conformal Lens">'
# A downloaded chart carries its type, which a page opened from disk can read only from a shard.
CHART_FONTS = {
    "U+0-36F,U+2000-22FF": "vendor/inter-latin-wght-normal.woff2",
    "U+370-3FF": "vendor/inter-greek-wght-normal.woff2",
}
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
    environment.filters["temperature"] = "{:,.4g}".format
    return environment


def _assets() -> dict[str, bytes]:
    vendor = {f"vendor/{path.name}": path.read_bytes() for path in sorted(TEMPLATES.glob("vendor/[!.]*"))}
    styles = b"\n".join(path.read_bytes() for path in sorted(TEMPLATES.glob("styles/*.css")))
    return {**vendor, "lens.js": (TEMPLATES / "lens.js").read_bytes(), "lens.css": styles}


def _data_uri(name: str, content: bytes) -> str:
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _joined(pages: dict[str, Page], part: str) -> dict[str, Any]:
    return {key: value for page in pages.values() for key, value in getattr(page, part).items()}


def _render(pages: dict[str, Page], context: dict[str, Any], **frame: Any) -> Iterator[bytes]:
    template = _environment().get_template("site.html")
    pieces = template.generate(context | _joined(pages, "context"), pages=pages, **frame)
    return (piece.encode() for piece in pieces)


def _shard_file(shard: tuple[str, Any]) -> tuple[str, bytes]:
    return f"data/{shard[0]}.js", encode_shard(*shard)


def pages_of(build: Build) -> dict[str, Page]:
    return {name: page for name, make in PAGES.items() if (page := make(build))}


def shard_files(pages: dict[str, Page], settings: dict[str, Any]) -> Files:
    fonts = {span: _data_uri(name, (TEMPLATES / name).read_bytes()) for span, name in CHART_FONTS.items()}
    shared = {"site": settings | _joined(pages, "settings"), "fonts": fonts}
    return map_ahead(_shard_file, chain(shared.items(), *(page.shards for page in pages.values())))


def folder_files(pages: dict[str, Page], context: dict[str, Any]) -> Files:
    """Everything but the pages' shards."""
    yield ".nojekyll", b""
    yield from ((f"assets/{name}", content) for name, content in _assets().items())
    for path, content in _joined(pages, "files").items():
        yield path, content
        if path.startswith("downloads/"):
            yield _shard_file((f"download-{Path(path).name}", content))
    links = {path: path for path in _joined(pages, "files")}
    for name in pages:
        yield FILES[name], b"".join(_render(pages, context, held=[name], files=FILES, links=links, inline={}))


def single_file(pages: dict[str, Page], context: dict[str, Any], shards: Files) -> Iterator[bytes]:
    """All the pages, assets and shards in one document, a piece at a time."""
    assets = _assets()
    inline = {name: content.decode() for name, content in assets.items() if not name.endswith(".woff2")}
    for name in assets.keys() - inline.keys():
        inline["lens.css"] = inline["lens.css"].replace(name, _data_uri(name, assets[name]))
    return _render(
        pages,
        context,
        held=list(pages),
        files=dict.fromkeys(pages, ""),
        links={path: _data_uri(path, content) for path, content in _joined(pages, "files").items()},
        inline=inline,
        shards=((Path(name).stem, content.decode()) for name, content in shards),
    )
