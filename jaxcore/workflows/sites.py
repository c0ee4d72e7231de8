"""Build a site: of the user's own data, or of a demo's."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxcore.analysis.comparison import Comparison, in_training_order, with_changes
from jaxcore.analysis.study import run_study
from jaxcore.analysis.summary import audit_date
from jaxcore.data import demos
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.export import writing
from jaxcore.export.rule import check_score
from jaxcore.export.site import export_site, scaled_down
from jaxcore.files import SITE_MARKER, cache_dir
from jaxcore.model.loading import EXTRAS, kind_of_model
from jaxcore.reports import audits, text
from jaxcore.settings.calls import FASHION_MNIST, BuildSettings, DemoSettings
from jaxcore.settings.keywords import takes
from jaxcore.settings.table import Limits
from jaxcore.sources.photos import fill_store
from jaxcore.sources.rivals import named
from jaxcore.workflows.request import Request
from jaxcore.workflows.saving import check_predictor_file, keep_predictor

log = logging.getLogger(__name__)
# build/judge_demo.py judges these over many seeds.
FASHION_MODEL = {"size": 64, "crop": 1.0, "head_fraction": 0.25, "head_inverse_penalty": 100}
FASHION_TEST_SHARE = 0.25
# One kind that moves the picture, and one that does not. Each more would add a sixth to the first run.
FASHION_CORRUPTIONS = ("rotation", "noise")
FASHION_SETTINGS = (
    "To make the lesson plain, the head was trained to convergence with almost no penalty, as networks often "
    "are, which leaves it too sure of itself. Its own 90% set fell short under each of 40 seeds. With the "
    "default penalty it covered more than it was asked to, and the conformal set kept its promise either way."
)


def names_html(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")


def _check_places(settings: BuildSettings, request: Request, out: Path, single_file: bool) -> None:
    """Refuse a site, a predictor and a store that would overwrite or publish each other, or anything else."""
    writing.check_target(out, single_file)
    check_predictor_file(settings.save_predictor, len(request.entries))
    out = out.resolve()
    if settings.save_predictor:
        saved = Path(settings.save_predictor).resolve()
        in_site = saved.is_relative_to(out) and (single_file or saved.suffix != ".npz")
        if in_site or saved == Path(f"{out}.store"):
            raise InputError(
                f"--save-predictor {settings.save_predictor} clashes with the site or its store."
            )
    store = request.entries[0].source.store
    if store and store.resolve().is_relative_to(out) and not (out / SITE_MARKER).exists():
        raise InputError(f"--store {store} lies in the site, and would be published. Choose another.")


def _check_try_it(request: Request, single_file: bool) -> None:
    """Refuse a Try-it page whose model or scores a browser could not run."""
    from jaxcore.model.to_onnx import check_exportable  # ONNX is an extra

    if single_file:
        raise InputError("--try-it adds a whole network to the site, so --out must be a folder.")
    if request.entries[1:]:
        raise InputError("--try-it runs one model in the browser. Give that model alone.")
    for scoring in request.options.scorings:
        check_score(scoring.score)
    saved = request.options.saved
    check_exportable(request.entries[0].model, saved.recipe if saved else None)


def _build(
    settings: BuildSettings,
    request: Request,
    open_runs: Callable[[], dict[str, Run]],
    check: bool = False,
    opening: str = "summary",
) -> tuple[Path, bool]:
    """Check all that can be checked, then `open_runs`, which may take long, and write their site.

    Returns:
        The page to open, and whether the audit passes the gate, if that was asked for.
    """
    out = Path(settings.out or "")
    single_file = settings.single_file or names_html(out)
    _check_places(settings, request, out, single_file)
    request.options.grid()
    audit_date(settings.date)
    if settings.try_it:
        _check_try_it(request, single_file)

    runs = open_runs()
    options = scaled_down(request.options, list(runs.values()), settings.given)
    first = next(iter(runs.values()))
    network = None
    if settings.try_it:
        from jaxcore.model.to_onnx import network_onnx

        log.info("Writing the network for the browser.")
        given_model = request.entries[0].given_model
        network = network_onnx(first.recipe, first.head, first.columns, given_model, half=True)
    if first.images and first.classes.ids and not settings.no_images:
        log.warning(
            "The site will hold thumbnails, and ImageNet's may not be republished: "
            "--no-images leaves them out."
        )
    log.info("Building the site.")
    models, baseline = in_training_order(list(runs))
    alone = {name: run_study(name, runs[name], options, options.grid()) for name in models}
    studies = {name: [with_changes(study, alone[baseline], len(models) - 1)] for name, study in alone.items()}
    results = Comparison(studies, [alone[baseline].table()], [options.seed])
    answer = results.check() if check or results.limits != Limits() else None
    if len(models) >= audits.MANY_MODELS:  # No one Summary speaks for a training run.
        opening = "compare"
    if first.classes.ids and "ILSVRC2012_val" in first.row_names[0]:  # ImageNet's own site is a lesson too.
        opening = "explore"
    page = export_site(
        [study for (study,) in studies.values()],
        out,
        settings.title,
        not settings.no_images,
        single_file,
        network,
        opening,
    )
    judged = results.audits()
    log.info("%s.", audits.outline(judged.summaries[0]))
    text.log_answers(judged)
    if answer is not None:
        log.info("%s", "\n  ".join(judged.check_lines(answer)))
    passed = answer is None or answer.passed
    if settings.save_predictor and passed:
        keep_predictor(alone[baseline].predictor(), settings.save_predictor)
    elif settings.save_predictor:
        log.warning("The check failed, so %s was not written.", settings.save_predictor)
    return page, passed


def checked_site(settings: BuildSettings, check: bool = False) -> tuple[Path, bool]:
    """`build_site`, and whether the audit passes any limits, and with `check` has no broken finding."""
    if settings.out is None:
        raise InputError('Say where the site goes, as in build_site("photos", out="my-site").')
    request = Request.of(settings, seeded=True)
    if settings.store is True and not request.options.saved:  # which stands for a store beside the site
        store = Path(f"{settings.out}.store")
        entries = [replace(entry, source=replace(entry.source, store=store)) for entry in request.entries]
        request = replace(request, entries=entries)
    return _build(settings, request, request.runs, check)


@takes(BuildSettings)
def build_site(settings: BuildSettings) -> Path:
    """Audit labelled examples and write the results as a static site, as the `build` command does.

    Returns:
        The page to open.
    """
    return checked_site(settings)[0]


def _fashion_model(model: Any) -> dict[str, Any]:
    """The demo's settings for this `model`. One of transformers keeps its processor, and the usual head."""
    kind = kind_of_model(named(model[0] if isinstance(model, list | tuple) else model)[1])
    return {} if EXTRAS.get(kind.name) == "transformers" else FASHION_MODEL


@takes(DemoSettings)
def demo(settings: DemoSettings) -> Path:
    """Build a demo's site, as the `demo` command does. The logits are kept in the cache.

    Returns:
        The page to open.
    """
    is_fashion = settings.name == FASHION_MNIST
    usual: dict[str, Any] = {"keep_copies": True}  # ImageNetV2's classes each need all ten of their images
    name = settings.name
    if is_fashion:
        usual = {"test_fraction": FASHION_TEST_SHARE, "corrupt": FASHION_CORRUPTIONS}
        usual |= _fashion_model(settings.model)
        name = f"{name}-{settings.seed}"  # a store for each seed, as a store keeps its first head
    usual = {key: value for key, value in usual.items() if key not in settings.given}
    folder = cache_dir() / "demo"
    store = folder / f"{name}.store"
    build = settings.into(BuildSettings, logits=folder, out=settings.out, store=store, **usual)
    request = Request.of(build)
    entry, *others = request.entries
    if others:
        raise InputError("The demo runs one model.")

    def open_runs() -> dict[str, Run]:
        examples = demos.fashion_mnist() if is_fashion else demos.imagenet_v2()
        if is_fashion and "head_fraction" in usual:
            examples = replace(examples, about=examples.about | {"settings": FASHION_SETTINGS})
        run = fill_store(entry.source, entry.model, request.options, request.progress, examples).load()
        return request.runs({run.recipe.title if run.recipe else name: run})

    return _build(build, request, open_runs, opening="explore")[0]
