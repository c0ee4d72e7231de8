"""A file of class names: one a line, with or without an index or a WordNet id, or JSON."""

import csv
import json
import re
from pathlib import Path

from jaxcore.data.classes import Classes
from jaxcore.data.files import check_file, utf8_lines
from jaxcore.data.tables.text import LABEL_HEADERS, heading
from jaxcore.errors import InputError

HEADERS = {*LABEL_HEADERS, "name", "names", "classes", "classnames"}
KEYED = re.compile(r'"?(n\d{8}|\d+)"?(?:\s*[,;:|\t]\s*|\s+)(.+)')


def _unquoted(text: str) -> str:
    return next(csv.reader([text]))[0].strip() if text.startswith('"') else text


def _from_json(path: Path, text: str) -> Classes:
    try:
        data = json.loads(text)
        data = data.get("id2label", data) if isinstance(data, dict) else data
        entries = data if isinstance(data, list) else [data[key] for key in sorted(data, key=int)]
        if all(isinstance(entry, list) for entry in entries):
            return Classes([str(name) for _, name in entries], [str(wnid) for wnid, _ in entries])
        return Classes([str(entry) for entry in entries])
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{path} must hold a JSON list of names, or an object from index to name."
        ) from error


def _from_lines(path: Path, text: str) -> Classes:
    lines = [line.strip().strip(",;").strip() for line in text.splitlines() if not line.startswith("# ")]
    lines = [line for line in lines if line]
    # What stands above a header is a title.
    headers = [i for i, line in enumerate(lines[:5]) if heading(re.split(r"[,;|\t]", line)[-1]) in HEADERS]
    lines = lines[headers[0] + 1 :] if headers else lines
    keyed = [match.groups() for line in lines if (match := KEYED.fullmatch(line))]
    keys, names = [key for key, _ in keyed], [_unquoted(name) for _, name in keyed]
    if keyed and len(keyed) == len(lines) and all(key.startswith("n") for key in keys):
        return Classes(names, keys)
    numbers = [int(key) for key in keys if key.isdigit()]
    if 2 * len(numbers) > len(lines) and min(numbers) <= 1:
        if len(numbers) < len(lines) or sorted(numbers) != list(
            range(min(numbers), min(numbers) + len(numbers))
        ):
            raise InputError(
                f"{path}: most lines start with a class index, but not each with its own, in a run."
            )
        return Classes([name for _, name in sorted(zip(numbers, names, strict=True))])
    return Classes([_unquoted(line) for line in lines])


def read_class_names(path: Path) -> Classes:
    check_file(path, 2**25)
    with utf8_lines(path) as file:
        classes = (_from_json if path.suffix.lower() == ".json" else _from_lines)(path, file.read())
    if len(classes.names) < 2:
        raise InputError(f"{path} must name two or more classes, one a line.")
    return classes
