"""From the arguments of a public function to runs that are ready to audit."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.conformal import Predictor
from jaxcore.data.run import Run
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.class_names import classes_from
from jaxcore.errors import InputError, check_choice
from jaxcore.model.options import ModelOptions
from jaxcore.sources.opening import holds_images, holds_logits_of_images, noting
from jaxcore.sources.rivals import Entry, named, open_runs, ready
from jaxcore.sources.screened import Screening
from jaxcore.sources.shifts import corruptions
from jaxcore.threads import Progress, quietly
from jaxcore.workflows.keywords import METHODS, MODEL, changed, flag_of, options_of, picked, scorings_of

log = logging.getLogger(__name__)
Keywords = Mapping[str, Any]
# What a saved predictor leaves open. Any other option would split or calibrate.
OPEN = (
    "epsilon",
    "never_empty",
    "delta",
    "class_epsilon",
    "scores",
    "unit",
    "within",
    "by",
    "date",
    "num_bins",
)
FILES = ("labels", "test", "test_labels", "images", "store")


def is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike)


def source_of(given: Any, keywords: Keywords, what: str = "logits") -> Source:
    """A path, a `Run` or an array, with the keywords that say how to read it."""
    how = picked(Source, keywords)
    check_choice("classes", how.get("classes", "auto"), ("auto", "imagenet", "own"))
    if (names := how.get("class_names")) is not None:
        how["class_names"] = Path(names) if is_path(names) else classes_from("class_names", names)
    paths: dict[str, Any] = {name: Path(how.pop(name)) for name in FILES if is_path(how.get(name))}
    arrays = {name: how.pop(name, None) for name in FILES}
    if is_path(given):
        if wrong := [
            name for name, one in (arrays | {"names": keywords.get("names")}).items() if one is not None
        ]:
            raise InputError(
                f"{given} is a path, so {flag_of(wrong[0])} cannot be an array. Give a file, "
                "or arrays for all."
            )
        return Source(Path(given), **how, **paths)
    if not isinstance(given, Run) and (wrong := [name for name in FILES[:3] if name in paths]):
        raise InputError(f"The {what} are an array, so {flag_of(wrong[0])} must be one too.")
    held = Held(
        given,
        arrays["labels"],
        arrays["test"],
        arrays["test_labels"],
        keywords.get("names"),
        arrays["images"],
    )
    return Source(Path(what), **how, **paths, held=held)


def _several(given: Any) -> list[tuple[str | None, Any]] | None:
    """The names and values in a dictionary, or in a list of paths or runs; None for anything else."""
    if isinstance(given, Mapping):
        if not given or len({str(name).strip() for name in given} - {""}) < len(given):
            raise InputError("A dictionary of logits needs one or more models, each with a name of its own.")
        return [(str(name), one) for name, one in given.items()]
    if (
        isinstance(given, list | tuple)
        and given
        and all(is_path(one) or isinstance(one, Run) for one in given)
    ):
        return list(map(named, given))
    return None


def _share_of(flag: str, given: Any, place: int, sources: list[tuple[str | None, Any]]) -> Any:
    """One source's part of an argument that has an entry for each."""
    if isinstance(given, Mapping):
        if set(map(str, given)) != {name for name, _ in sources}:
            raise InputError(f"{flag} must be a dictionary with the same models as logits.")
        return {str(name): one for name, one in given.items()}[sources[place][0] or ""]
    each = given if _several(given) else [given]
    if len(each) != len(sources):
        raise InputError(f"Give one {flag} for each SOURCE, in order: {len(sources)}, not {len(each)}.")
    return each[place]


def _shifted(keywords: Keywords, place: int, sources: list[Any], models: int) -> dict[str, Source]:
    """Images serve every model. Outputs are one model's, so each source needs its own."""
    sets, labels, found = keywords.get("shifted", {}), dict(keywords.get("shifted_labels", {})), {}
    if not isinstance(sets, Mapping):
        raise InputError('shifted must be a dictionary by name, as in {"winter": (logits, labels)}.')
    if strays := set(labels) - set(sets):
        raise InputError(f"--shifted-labels names {strays.pop()}, but no --shifted does.")
    how = {name: one for name, one in keywords.items() if name not in (*FILES, "names", "meta")}
    for name, given in sets.items():
        for_each = len(_several(given) or ()) > 1 or isinstance(given, Mapping)
        given = (
            _share_of(f"--shifted {name}", given, place, sources)
            if for_each
            else given[0]
            if _several(given)
            else given
        )
        values, *rest = given if isinstance(given, tuple) else (given, labels.get(name))
        one = source_of(values, how | dict(zip(("labels", "meta"), rest, strict=False)), f"shifted[{name!r}]")
        if not holds_images(one) and (models > 1 or (sources[1:] and not for_each)):
            raise InputError(
                f"{one.path} holds one model's outputs, so it cannot serve several. Give images, "
                f"or --shifted {name} once for each SOURCE."
            )
        found[str(name)] = one
    return found


def entries_of(given: Any, keywords: Keywords) -> list[Entry]:
    """Images go through each model, and any other source is one model's outputs."""
    sources, models = _several(given) or [named(given)], keywords.get("model", ModelOptions.model)
    models = _several(models) or list(map(named, models if isinstance(models, list | tuple) else [models]))
    settings, corrupt, entries = picked(ModelOptions, keywords), corruptions(keywords.get("corrupt")), []
    for place, (name, one) in enumerate(sources):
        own = {"test": _share_of("--test", keywords["test"], place, sources)} if "test" in keywords else {}
        # True stands for a store in the working directory.
        if keywords.get("store") is True:
            own["store"] = f"{Path(one).resolve().name}.store" if is_path(one) else None
        source = source_of(one, {**keywords, **own})
        for model_name, model in models if holds_images(source) else [(None, models[0][1])]:
            title = model_name or (name if len(models) == 1 or not holds_images(source) else None)
            shifted = _shifted(keywords, place, sources, len(models))
            entries.append(
                Entry(title, source, ModelOptions(**settings | {"model": model}), corrupt, shifted)
            )
    if models[1:] and not any(holds_images(entry.source) for entry in entries):
        raise InputError("Several --model need a SOURCE of images. Logits are one model's already.")
    return entries


def _with_saved(keywords: Keywords, entries: list[Entry], seeded: bool) -> tuple[Predictor, Options]:
    """The predictor to audit, and the options that it stands for. What would change it is refused."""
    if entries[1:]:
        raise InputError("--load-predictor takes one SOURCE, and the one model that it was calibrated with.")
    given, scorings = keywords["load_predictor"], scorings_of(keywords.get("scores", ()))
    own = [one.function for one in scorings if one.function]
    fitted = given if isinstance(given, Predictor) else Predictor.load(given, own[0] if own else None)
    fixed = [name for name in METHODS if name not in OPEN and not (name == "seed" and seeded)]
    refused = changed(keywords, [*fixed, "test", "only_present_classes"])
    refused += ["scores"] if len(own) < len(scorings) else []
    refused += ["within"] if keywords.get("within") and not fitted.strata else []
    if refused:
        raise InputError(
            f"--load-predictor audits the predictor as it is, so {flag_of(refused[0])} does not apply."
        )
    fitted = fitted.aimed(
        **{name: keywords[name] for name in ("never_empty", "delta", "class_epsilon") if name in keywords}
    )
    method, scoring = fitted.method, fitted.scoring
    implied = {
        **vars(method.target),
        **{"smoothed": method.smoothed, "randomized": scoring.randomized, "temperature": scoring.temperature},
        **{
            "within": method.within,
            "unit": method.unit,
            "max_error": fitted.automation and fitted.automation.max_error,
        },
    }
    fixed_too = {
        "scores": [scoring],
        "predictors": [method.predictor],
        "class_epsilon": dict(method.target.class_epsilon),
    }
    return fitted, options_of(implied | dict(keywords) | fixed_too)


def _say_what_is_unused(keywords: Keywords, entries: list[Entry], options: Options, saved: bool) -> None:
    """No argument is ignored in silence."""
    sources = [source for entry in entries for source in (entry.source, *entry.shifted.values())]
    images, kept = any(map(holds_images, sources)), any(map(holds_logits_of_images, sources))
    fresh = any(holds_images(entry.source) for entry in entries) and not saved
    files = any(not holds_images(one) and not holds_logits_of_images(one) and not one.held for one in sources)
    settings = {name for one in options.scorings for name in one.kind.settings}
    scores = [one.score for one in options.scorings]
    needs = {
        "no model is run": [] if images or kept else ["model"],
        "no model is set up anew": []
        if fresh
        else [name for name in MODEL if name not in ("model", "seed", "unit", "kind", "keep_copies")],
        "no image is run": []
        if images or keywords.get("corrupt") or keywords.get("store") is True
        else ["store"],
        "no file of outputs is read": [] if files else ["outputs"],
        "no score in use has it": [f"{name}_lambda" for name in options.lambdas if name not in scores]
        + ([] if "k_reg" in settings else ["k_reg"]),
    }
    for reason, names in needs.items():
        for name in changed(keywords, names):
            log.warning("%s has no effect here, as %s.", flag_of(name), reason)


def _screening(keywords: Keywords, source: Source, no_unit: bool) -> Screening:
    trained, corrections = keywords.get("trained_on"), keywords.get("corrections")
    if corrections is not None and not is_path(corrections):
        raise InputError("--corrections must be the path of a table with the columns name and label.")
    if lost := [path for path in (trained, corrections) if is_path(path) and not Path(str(path)).exists()]:
        raise InputError(f"{lost[0]}: no such folder or file.")
    how = {"kind": source.kind, "encoding": source.encoding, "store": source.store or source.path}
    return Screening(
        None if trained is None else source_of(trained, how, "trained_on"),
        corrections and Path(corrections),
        bool(keywords.get("keep_copies")),
        no_unit,
    )


@dataclass(frozen=True)
class Request:
    """Checked arguments, of which nothing slow has been done yet."""

    entries: list[Entry]
    options: Options
    screening: Screening
    saved: Predictor | None
    progress: Progress
    notes: tuple[str, ...]

    @staticmethod
    def of(given: Any, keywords: Keywords, seeded: bool = False) -> "Request":
        """`seeded` says that the seed matters even for a saved predictor."""
        if "load_predictor" in keywords and keywords.get("store") is True:
            keywords = {name: one for name, one in keywords.items() if name != "store"}
        if no_unit := str(keywords.get("unit")).casefold() == "none" and "unit" in keywords:
            keywords = {**keywords, "unit": ""}
        entries, saved = entries_of(given, keywords), None
        if "load_predictor" in keywords:
            saved, options = _with_saved(keywords, entries, seeded or bool(entries[0].corrupt))
        else:
            options = options_of(keywords)
        with noting() as notes:
            _say_what_is_unused(keywords, entries, options, saved is not None)
        screening = _screening(keywords, entries[0].source, no_unit)
        return Request(entries, options, screening, saved, keywords.get("progress", quietly), tuple(notes))

    def runs(self, opened: dict[str, Run] | None = None) -> dict[str, Run]:
        """Each model's run, ready to audit. They are opened here, unless they are `opened` already."""
        opened = opened or open_runs(self.entries, self.options, self.progress, self.saved)
        found = ready(opened, self.entries, self.options, self.screening, self.progress, self.saved)
        return {name: replace(run, notes=(*self.notes, *run.notes)) for name, run in found.items()}
