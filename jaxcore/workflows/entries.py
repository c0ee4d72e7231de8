"""From what a user gave as sources and models to an entry for each model that is to be audited."""

from collections.abc import Mapping
from dataclasses import replace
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
from jaxcore.workflows.options import no_units_of, unit_of

# Settings that are arrays if the source is one, and paths if it is a path.
LIKE_THE_SOURCE = ("labels", "test", "test_labels")
PATHS_OR_ARRAYS = (*LIKE_THE_SOURCE, "images", "store")
# The settings that --column stands for, where it gives these roles.
ROLE_SETTINGS = {Role.NAME: "name_column", Role.LABEL: "label_column", Role.OUTPUT: "outputs"}
# Sources or models, each with the name that the user gave it, if any.
Named = list[tuple[str | None, Any]]


def is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike)


def each_input(given: Any) -> list[Any]:
    """A list of paths as it is, and anything else, such as a list of rows, as a list of one."""
    return list(given) if isinstance(given, list | tuple) and all(map(is_path, given)) else [given]


def _with_named_columns(source: Source) -> Source:
    """The `source` with the name, label and outputs that --column gives, as if their own flags had."""
    changes: dict[str, Any] = {}
    for role, name in ROLE_SETTINGS.items():
        if columns := ",".join(heading for heading, given in source.roles.items() if given == role):
            if getattr(source, name) not in (None, columns):
                raise InputError(f"{flag_of(name)} and --column name different columns. Give one of them.")
            changes[name] = columns
    return replace(source, **changes)


def source_of(given: Any, settings: Settings, what: str = "logits", **changes: Any) -> Source:
    """A path, a `Run` or an array as a `Source`, which is read as `settings` and any `changes` to them say.

    `what` is what messages call an array.
    """
    arrays = {name: changes.pop(name, getattr(settings, name, None)) for name in (*PATHS_OR_ARRAYS, "names")}
    for name in PATHS_OR_ARRAYS:
        changes[name] = Path(arrays.pop(name)) if is_path(arrays[name]) else None
    if (names := getattr(settings, "class_names", None)) is not None:
        changes["class_names"] = Path(names) if is_path(names) else classes_from("class_names", names)
    if is_path(given):
        if wrong := [name for name, value in arrays.items() if value is not None]:
            raise InputError(
                f"{given} is a path, so {flag_of(wrong[0])} cannot be an array. "
                "Give a file, or arrays for all."
            )
        return _with_named_columns(settings.into(Source, path=Path(given), **changes))
    if not isinstance(given, Run) and (wrong := [name for name in LIKE_THE_SOURCE if changes[name]]):
        raise InputError(f"The {what} are an array, so {flag_of(wrong[0])} must be one too.")
    held = Held(given, *map(arrays.get, (*LIKE_THE_SOURCE, "names", "images")))
    return _with_named_columns(settings.into(Source, path=Path(what), held=held, **changes))


def _named_items(given: Any) -> Named | None:
    """The names and values in a dictionary, or in a list of paths or runs; None for anything else."""
    if isinstance(given, Mapping):
        if not given or len({str(name).strip() for name in given} - {""}) < len(given):
            raise InputError("A dictionary of logits needs one or more models, each with a name of its own.")
        return [(str(name), value) for name, value in given.items()]
    if isinstance(given, list | tuple) and all(is_path(item) or isinstance(item, Run) for item in given):
        return list(map(named, given)) or None
    return None


def _for_source(flag: str, given: Any, place: int, sources: Named) -> Any:
    """Of a setting that is `given` once for each source, the value for the source at this `place`."""
    if isinstance(given, Mapping):
        if set(map(str, given)) != {name for name, _ in sources}:
            raise InputError(f"{flag} must be a dictionary with the same models as logits.")
        return {str(name): value for name, value in given.items()}[sources[place][0] or ""]
    each = given if _named_items(given) else [given]
    if len(each) != len(sources):
        raise InputError(f"Give one {flag} for each SOURCE, in order: {len(sources)}, not {len(each)}.")
    return each[place]


def _by_name(setting: str, given: Any) -> Mapping[str, Any]:
    """A dictionary as it is; or a flag's pairs of name and path, with a list for a name that is repeated."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    if not all(isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in given):
        raise InputError(f'{setting} must be a dictionary by name, as in {{"winter": (logits, labels)}}.')
    paths = {name: [path for other, path in given if other == name] for name, _ in given}
    return {name: some if some[1:] else some[0] for name, some in paths.items()}


def _shifted(settings: AuditSettings, place: int, sources: Named, models: int) -> dict[str, Source]:
    """The shifted sets of the source at this `place`, by name.

    Images serve every model. Outputs are one model's, so each source needs its own.
    """
    sets = _by_name("shifted", settings.shifted)
    labels = _by_name("shifted_labels", settings.shifted_labels)
    if strays := set(labels) - set(sets):
        raise InputError(f"--shifted-labels names {strays.pop()}, but no --shifted does.")
    for name, files in labels.items():
        if _named_items(files) and all(isinstance(file, Path) for file in files):
            raise InputError(f"{name} is given two files of labels.")
    shifted = {}
    for name, given in sets.items():
        for_each = len(_named_items(given) or ()) > 1 or isinstance(given, Mapping)
        if for_each:
            given = _for_source(f"--shifted {name}", given, place, sources)
        elif _named_items(given):
            given = given[0]
        outputs, *rest = given if isinstance(given, tuple) else (given, labels.get(name))
        # What goes with the main source's rows does not go with these.
        changes = dict.fromkeys((*PATHS_OR_ARRAYS, "names", "meta"))
        changes.update(zip(("labels", "meta"), rest, strict=False))
        source = source_of(outputs, settings, f"shifted[{name!r}]", **changes)
        if not holds_images(source) and (models > 1 or (sources[1:] and not for_each)):
            raise InputError(
                f"{source.path} holds one model's outputs, so it cannot serve several. Give images, "
                f"or --shifted {name} once for each SOURCE."
            )
        shifted[str(name)] = source
    return shifted


def entries_of(settings: AuditSettings) -> list[Entry]:
    """An entry for each model to audit. Images go through each model; any other source is one model's."""
    sources = _named_items(settings.logits) or [named(settings.logits)]
    listed = settings.model if isinstance(settings.model, list | tuple) else [settings.model]
    models = _named_items(settings.model) or list(map(named, listed))
    unit = unit_of(settings.unit, settings.column)
    entries = []
    for place, (name, given) in enumerate(sources):
        changes: dict[str, Any] = {"no_units": no_units_of(settings)}
        if settings.test is not None:
            changes["test"] = _for_source("--test", settings.test, place, sources)
        if settings.store is True:  # which stands for a store in the working directory
            keeps = is_path(given) and settings.load_predictor is None
            changes["store"] = f"{Path(given).resolve().name}.store" if keeps else None
        source = source_of(given, settings, **changes)
        shifted = _shifted(settings, place, sources, len(models))
        for model_name, model in models if holds_images(source) else [(None, models[0][1])]:
            title = model_name or (name if len(models) == 1 or not holds_images(source) else None)
            options = settings.into(ModelOptions, model=model, unit=unit)
            entries.append(Entry(title, source, options, corruptions(settings.corrupt), shifted))
    if models[1:] and not any(holds_images(entry.source) for entry in entries):
        raise InputError("Several --model need a SOURCE of images. Logits are one model's already.")
    return entries
