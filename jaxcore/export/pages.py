"""Render the pages, as a folder's files or as one file."""

import base64
import hashlib
import mimetypes
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from jaxcore.export import calibration, compare, explore, fix, shift, summary, try_it, validity
from jaxcore.export.page import TEMPLATES, Build, Edition, Page
from jaxcore.export.shards import encode_shard
from jaxcore.threads import map_ahead

# In the order of the navigation. A function returns None where the build has nothing for its page.
PAGES: dict[str, Callable[[Build], Page | None]] = {
    "explore": explore.page,
    "validity": validity.page,
    "calibration": calibration.page,
    "shift": shift.page,
    "compare": compare.page,
    "fix": fix.page,
    "summary": summary.page,
    "try-it": try_it.page,
    "notes": lambda _: Page("Notes"),  # whose text is all in the templates
}
FILES = {name: f"{name}.html" for name in PAGES} | {"explore": "index.html"}
GENERATOR = b'<meta name="generator" content="Conformal Lens">'
# A downloaded chart carries its type, which a page opened from disk can read only from a shard.
CHART_FONTS = {
    "U+0-36F,U+2000-22FF": "vendor/inter-latin-wght-normal.woff2",
    "U+370-3FF": "vendor/inter-greek-wght-normal.woff2",
}
# How the names of the shards that serve all the models begin. Any other has its model's number in front.
SHARED = ("fonts", "pictures-", "calibration-pictures-", "download-", "compare")
Files = Iterable[tuple[str, bytes]]


def templates_digest() -> str:
    """A hash of all the templates, which tells whether a site was built from these."""
    digest = hashlib.sha256()
    for name in _environment().list_templates(filter_func=lambda name: "/." not in f"/{name}"):
        digest.update(name.encode() + (TEMPLATES / name).read_bytes())
    return digest.hexdigest()


@cache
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


def _joined(pages: dict[str, Page], field: str) -> dict[str, Any]:
    """Merge the `files`, the `context` or the `settings` of all the pages."""
    return {key: value for page in pages.values() for key, value in getattr(page, field).items()}


def _numbered(path: str, place: int) -> str:
    """Put a model's number before the name of its file. The first model's files keep their plain names."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}{place + 1}-{name}" if place else path


def _render(editions: list[Edition], link: Callable[[str, bytes], str], **frame: Any) -> Iterator[bytes]:
    """Render the first model's text, with each other's in a <template> for scripts/models.js to swap in."""
    template = _environment().get_template("site.html")

    def variables(place: int) -> dict[str, Any]:
        pages, context, _ = editions[place]
        files = _joined(pages, "files")
        links = {path: link(_numbered(path, place), content) for path, content in files.items()}
        return dict(context | _joined(pages, "context") | frame, pages=pages, links=links, shared=SHARED)

    others = (
        (other["title"], "".join(template.blocks["text"](template.new_context(other))))
        for other in map(variables, range(1, len(editions)))
    )
    return (piece.encode() for piece in template.generate(variables(0), other_texts=others))


def _shard_file(shard: tuple[str, Any]) -> tuple[str, bytes]:
    return f"data/{shard[0]}.js", encode_shard(*shard)


def pages_of(build: Build) -> dict[str, Page]:
    return {name: page for name, make in PAGES.items() if (page := make(build))}


def _shards(editions: list[Edition]) -> Iterator[tuple[str, Any]]:
    fonts = {span: _data_uri(name, (TEMPLATES / name).read_bytes()) for span, name in CHART_FONTS.items()}
    yield "fonts", fonts
    for place, (pages, _, settings) in enumerate(editions):
        site = [("site", settings | _joined(pages, "settings"))]
        for name, content in chain(site, *(page.shards for page in pages.values())):
            if not (place and name.startswith(SHARED)):
                yield _numbered(name, place), content


def shard_files(editions: list[Edition]) -> Files:
    return map_ahead(_shard_file, _shards(editions))


def folder_files(editions: list[Edition]) -> Files:
    """Everything but the pages' shards."""
    yield ".nojekyll", b""
    yield from ((f"assets/{name}", content) for name, content in _assets().items())
    for place, edition in enumerate(editions):
        for plain, content in _joined(edition.pages, "files").items():
            path = _numbered(plain, place)
            yield path, content
            if path.startswith("downloads/"):
                yield _shard_file((f"download-{Path(path).name}", content))
    for name in editions[0].pages:
        pieces = _render(editions, lambda path, _: path, held=[name], files=FILES, inline={})
        yield FILES[name], b"".join(pieces)


def single_file(editions: list[Edition], shards: Files) -> Iterator[bytes]:
    """All the pages, assets and shards in one document, a piece at a time."""
    assets = _assets()
    inline = {name: content.decode() for name, content in assets.items() if not name.endswith(".woff2")}
    for name in assets.keys() - inline.keys():
        inline["lens.css"] = inline["lens.css"].replace(name, _data_uri(name, assets[name]))
    links = dict.fromkeys(editions[0].pages, "")
    scripts = ((Path(name).stem, content.decode()) for name, content in shards)
    return _render(editions, _data_uri, held=list(links), files=links, inline=inline, shards=scripts)
