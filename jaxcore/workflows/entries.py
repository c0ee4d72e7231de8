"""From what a user gave as sources and models to an entry for each model that is to be audited."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from jaxcore.data.run import Run
from jaxcore.data.schema.roles import Role
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.class_names import classes_from
from jaxcore.errors import InputError
from jaxcore.model.options import ModelOptions
from jaxcore.settings.calls import AuditSettings, flag_of
from jaxcore.settings.declaring import Settings
from jaxcore.sources.opening import holds_images
from jaxcore.sources.rivals import Entry, named
from jaxcore.sources.shifts import corruptions
from jaxcore.workflows.options import unit_of

# What may be a path, or with arrays an array.
FILES = ("labels", "test", "test_labels", "images", "store")
# The settings that --column stands for, where it gives these roles.
ROLE_SETTINGS = {Role.NAME: "name_column", Role.LABEL: "label_column", Role.OUTPUT: "outputs"}
Named = list[tuple[str | None, Any]]


def is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike)


def _with_named_columns(source: Source) -> Source:
    """With the name, label and outputs that --column gives, as if their own flags had."""
    settings = {}
    for role, name in ROLE_SETTINGS.items():
        if columns := ",".join(heading for heading, given in source.roles.items() if given == role):
            if getattr(source, name) not in (None, columns):
                raise InputError(f"{flag_of(name)} and --column name different columns. Give one of them.")
            settings[name] = columns
    return source.into(Source, **settings)


def source_of(given: Any, settings: Settings, what: str = "logits", **own: Any) -> Source:
    """A path, a `Run` or an array, with the `settings` that say how to read it, or its `own` in their place."""
    further = {name: own.pop(name, getattr(settings, name, None)) for name in (*FILES, "names")}
    paths: dict[str, Path | None] = {
        name: Path(further[name]) if is_path(further[name]) else None for name in FILES
    }
    arrays = {name: None if paths.get(name) else value for name, value in further.items()}
    if (names := getattr(settings, "class_names", None)) is not None:
        own["class_names"] = Path(names) if is_path(names) else classes_from("class_names", names)
    if is_path(given):
        if wrong := [name for name, value in arrays.items() if value is not None]:
            raise InputError(
                f"{given} is a path, so {flag_of(wrong[0])} cannot be an array. Give a file, or arrays for all."
            )
        return _with_named_columns(settings.into(Source, path=Path(given), **paths, **own))
    if not isinstance(given, Run) and (wrong := [name for name in FILES[:3] if paths[name]]):
        raise InputError(f"The {what} are an array, so {flag_of(wrong[0])} must be one too.")
    held = Held(given, *(arrays[name] for name in ("labels", "test", "test_labels", "names", "images")))
    return _with_named_columns(settings.into(Source, path=Path(what), held=held, **paths, **own))


def _several(given: Any) -> Named | None:
    """The names and values in a dictionary, or in a list of paths or runs; None for anything else."""
    if isinstance(given, Mapping):
        if not given or len({str(name).strip() for name in given} - {""}) < len(given):
            raise InputError("A dictionary of logits needs one or more models, each with a name of its own.")
        return [(str(name), value) for name, value in given.items()]
    if (
        isinstance(given, list | tuple)
        and given
        and all(is_path(one) or isinstance(one, Run) for one in given)
    ):
        return list(map(named, given))
    return None


def _share_of(flag: str, given: Any, place: int, sources: Named) -> Any:
    """One source's part of an argument that has an entry for each."""
    if isinstance(given, Mapping):
        if set(map(str, given)) != {name for name, _ in sources}:
            raise InputError(f"{flag} must be a dictionary with the same models as logits.")
        return {str(name): value for name, value in given.items()}[sources[place][0] or ""]
    each = given if _several(given) else [given]
    if len(each) != len(sources):
        raise InputError(f"Give one {flag} for each SOURCE, in order: {len(sources)}, not {len(each)}.")
    return each[place]


def _by_name(setting: str, given: Any) -> dict[str, Any]:
    """A dictionary as it is; or the flag's pairs of name and path, with a list for a name that is repeated."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if not all(isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in given):
        raise InputError(f'{setting} must be a dictionary by name, as in {{"winter": (logits, labels)}}.')
    paths = {name: [path for other, path in given if other == name] for name, _ in given}
    return {name: some if some[1:] else some[0] for name, some in paths.items()}


def _shifted(settings: AuditSettings, place: int, sources: Named, models: int) -> dict[str, Source]:
    """The shifted sets of one source. Images serve every model. Outputs are one model's, so each needs its own."""
    sets = _by_name("shifted", settings.shifted)
    labels = _by_name("shifted_labels", settings.shifted_labels)
    if strays := set(labels) - set(sets):
        raise InputError(f"--shifted-labels names {strays.pop()}, but no --shifted does.")
    if twice := [
        name
        for name, given in labels.items()
        if _several(given) and all(isinstance(one, Path) for one in given)
    ]:
        raise InputError(f"{twice[0]} is given two files of labels.")
    found = {}
    for name, given in sets.items():
        for_each = len(_several(given) or ()) > 1 or isinstance(given, Mapping)
        if for_each:
            given = _share_of(f"--shifted {name}", given, place, sources)
        elif _several(given):
            given = given[0]
        values, *rest = given if isinstance(given, tuple) else (given, labels.get(name))
        own = dict.fromkeys((*FILES, "names", "meta")) | dict(zip(("labels", "meta"), rest, strict=False))
        source = source_of(values, settings, f"shifted[{name!r}]", **own)
        if not holds_images(source) and (models > 1 or (sources[1:] and not for_each)):
            raise InputError(
                f"{source.path} holds one model's outputs, so it cannot serve several. Give images, "
                f"or --shifted {name} once for each SOURCE."
            )
        found[str(name)] = source
    return found


def entries_of(settings: AuditSettings) -> list[Entry]:
    """Images go through each model, and any other source is one model's outputs."""
    sources = _several(settings.logits) or [named(settings.logits)]
    models = _several(settings.model) or list(
        map(named, settings.model if isinstance(settings.model, list | tuple) else [settings.model])
    )
    unit = unit_of(settings.unit, settings.column)
    entries = []
    for place, (name, given) in enumerate(sources):
        own = {}
        if settings.test is not None:
            own["test"] = _share_of("--test", settings.test, place, sources)
        if settings.store is True:  # which stands for a store in the working directory
            keeps = is_path(given) and settings.load_predictor is None
            own["store"] = f"{Path(given).resolve().name}.store" if keeps else None
        source = source_of(given, settings, **own)
        shifted = _shifted(settings, place, sources, len(models))
        for model_name, model in models if holds_images(source) else [(None, models[0][1])]:
            title = model_name or (name if len(models) == 1 or not holds_images(source) else None)
            options = settings.into(ModelOptions, model=model, unit=unit)
            entries.append(Entry(title, source, options, corruptions(settings.corrupt), shifted))
    if models[1:] and not any(holds_images(entry.source) for entry in entries):
        raise InputError("Several --model need a SOURCE of images. Logits are one model's already.")
    return entries
