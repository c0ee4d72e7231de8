"""Several sources, or several --model, as named runs of the same examples."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxcore.analysis.matching import matched
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.commands.inputs import open_run
from jaxcore.commands.shifted import check_shared_shifts
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.store import is_store
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.errors import InputError
from jaxcore.model.options import ModelOptions


def named(given: Any) -> tuple[str | None, Any]:
    """NAME=THING, unless the whole is a file's name, as in epoch=3.npz."""
    parts = re.fullmatch(r"([^=/\\]+)=(.+)", str(given)) if isinstance(given, str | Path) else None
    if not parts or os.path.exists(re.sub(r"(?<=\.py):\w+$", "", str(given))):
        return None, given
    return parts[1].strip(), type(given)(parts[2])


def holds_images(path: Path) -> bool:
    return not (is_store(path) or is_outputs_file(path))


def _short_names(paths: list[str]) -> list[str]:
    """Each one's last part without its suffix, or as much more as tells them apart."""
    whole = [Path(os.path.abspath(path) if os.path.exists(path) else path).parts or ("",) for path in paths]
    bare = [(*parts[:-1], re.sub(r"\.[A-Za-z][A-Za-z0-9]*$|^timm:", "", parts[-1])) for parts in whole]
    for depth in range(1, max(map(len, whole), default=0) + 1):
        for choice in (bare, whole):
            names = ["/".join(parts[-depth:]) for parts in choice]
            if len(set(names)) == len(set(whole)):
                return names
    return paths


@dataclass(frozen=True)
class Entry:
    name: str | None
    source: Source
    model: ModelOptions

    @property
    def origin(self) -> str:
        return str(self.model.model if holds_images(self.source.path) else self.source.path)


@dataclass(frozen=True)
class Rivals:
    """The flags that repeat. Their first values are in `Source` and `ModelOptions` too."""

    more_paths: tuple[Path, ...] = ()
    models: tuple[Any, ...] = ()
    tests: tuple[Path, ...] = ()

    def entries(self, source: Source, model: ModelOptions) -> list[Entry]:
        """Images go through each model, and any other source is one model's outputs."""
        paths = [named(path) for path in (source.path, *self.more_paths)]
        if self.tests and len(self.tests) != len(paths):
            raise InputError(
                f"Give one --test for each SOURCE, in order: {len(paths)}, not {len(self.tests)}."
            )
        if self.models[1:] and not any(holds_images(path) for _, path in paths):
            raise InputError("Several --model need a SOURCE of images. Logits are one model's already.")
        found = []
        for (name, path), test in zip(paths, self.tests or [source.test] * len(paths), strict=True):
            models = self.models if self.models and holds_images(path) else [model.model]
            for own_name, one in map(named, models):
                own_name = own_name if holds_images(path) else None
                title = own_name or (name if len(models) == 1 else None)
                found.append(Entry(title, replace(source, path=path, test=test), replace(model, model=one)))
        return found


def open_runs(entries: list[Entry], options: Options, beside: Path | None = None) -> dict[str, Run]:
    """By name, and matched. The first is the one that the others are compared with."""
    short = iter(_short_names([one.origin for one in entries if not one.name]))
    names = [one.name or next(short) for one in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two models are called {twice[0]}. Name each, as in old=a.npz or --model old=a.onnx."
        )
    if entries[1:] and (lost := [one.source.path for one in entries if not one.source.path.exists()]):
        raise InputError(f"{lost[0]} does not exist.")
    check_shared_shifts([one.source for one in entries])
    runs = {}
    for name, entry in zip(names, entries, strict=True):
        run = open_run(entry.source, entry.model, options, beside)
        if entry.name or entries[1:]:
            run = replace(run, about=run.about | {"model": name})
        elif run.recipe:
            name = run.recipe.title
        if run.head and options.unit:
            split_dataset(run, options)  # The shared split would check only the first model's head.
        runs[name] = run
    return matched(runs)


def check_one(entries: list[Entry], save_predictor: Path | None) -> None:
    if save_predictor and entries[1:]:
        raise InputError(
            "--save-predictor keeps one model's predictor. Give that model alone, with the same --seed."
        )
