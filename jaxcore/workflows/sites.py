"""Build a site: of the user's own data, or of a demo's."""

import logging
import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.analysis.study import run_study
from jaxcore.analysis.summary import audit_date
from jaxcore.conformal import Predictor
from jaxcore.data import demos
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.export import writing
from jaxcore.export.rule import check_score
from jaxcore.export.site import export_site, scaled_down
from jaxcore.files import SITE_MARKER, cache_dir
from jaxcore.reports import audits, text
from jaxcore.settings.calls import BuildSettings, DemoSettings
from jaxcore.settings.keywords import takes
from jaxcore.sources.photos import fill_store
from jaxcore.sources.rivals import Entry
from jaxcore.workflows.request import Request

log = logging.getLogger(__name__)
Place = str | PathLike[str]
# build/judge_demo.py judges these over many seeds.
FASHION_MODEL: dict[str, Any] = {"size": 96, "crop": 1.0, "head_fraction": 0.375, "head_inverse_penalty": 100}
FASHION_TEST_SHARE = 0.32
# Here the monitor catches the first and misses the second. More would take the first run past 150 s.
FASHION_CORRUPTIONS = ("rotation", "noise")
FASHION_SETTINGS = (
    "To make the lesson plain, the head was trained to convergence with almost no penalty, as networks often "
    "are, which leaves it too sure of itself. Its own 90% set fell short under each of 40 seeds. With the "
    "default penalty it covered more than it was asked to, and the conformal set kept its promise either way."
)


def check_predictor_file(path: Place | None, models: int) -> None:
    """Files of logits end in .npz too, so only a predictor is replaced."""
    if path and models > 1:
        raise InputError(
            "--save-predictor keeps one model's predictor. Give that model alone, with the same --seed."
        )
    if path and Path(path).exists() and Path(path).stat().st_size:
        try:
            Predictor.load(path)
        except InputError as error:
            raise InputError(f"{error} It was left alone: choose another --save-predictor.") from error


def keep_predictor(fitted: Predictor, path: Place) -> None:
    fitted.save(path)
    log.info("Saved the predictor (%s) as %s", fitted.method.title, path)


@dataclass(frozen=True)
class _Site:
    """Where a site goes, and in what form."""

    out: Path
    single_file: bool
    title: str | None
    no_images: bool
    try_it: bool
    save_predictor: Place | None

    @staticmethod
    def of(settings: BuildSettings) -> "_Site":
        out = Path(settings.out)
        single_file = settings.single_file or out.suffix.lower() in (".html", ".htm")
        return _Site(
            out, single_file, settings.title, settings.no_images, settings.try_it, settings.save_predictor
        )

    def check(self, request: Request) -> None:
        """Refuse what cannot work before the long run."""
        out, (entry, *others) = self.out.resolve(), request.entries
        writing.check_target(self.out, self.single_file)
        check_predictor_file(self.save_predictor, len(request.entries))
        if self.save_predictor:
            saved = Path(self.save_predictor).resolve()
            if (saved.is_relative_to(out) and (self.single_file or saved.suffix != ".npz")) or saved == Path(
                f"{out}.store"
            ):
                raise InputError(
                    f"--save-predictor {self.save_predictor} clashes with the site or its store."
                )
        if (
            (store := entry.source.store)
            and store.resolve().is_relative_to(out)
            and not (out / SITE_MARKER).exists()
        ):
            raise InputError(f"--store {store} lies in the site, and would be published. Choose another.")
        request.options.grid()
        audit_date(request.options.date)
        if not self.try_it:
            return
        from jaxcore.model.to_onnx import check_model  # ONNX is an extra

        if self.single_file:
            raise InputError("--try-it adds a whole network to the site, so --out must be a folder.")
        if others:
            raise InputError("--try-it runs one model in the browser. Give that model alone.")
        for scoring in request.options.scorings:
            check_score(scoring.score)
        model = entry.model.model
        check_model(
            str(model), callable(model) or bool(re.search(r"^timm:|\.py:", str(model))), entry.model.precision
        )

    def write(self, runs: dict[str, Run], options: Options, entry: Entry) -> Path:
        run, network = next(iter(runs.values())), None
        if self.try_it:
            from jaxcore.model.to_onnx import network_onnx

            log.info("Writing the network for the browser.")
            network = network_onnx(run.recipe, run.head, run.columns, entry.given_model, half=True)
        if run.images and run.classes.ids and not self.no_images:
            log.warning(
                "The site will hold thumbnails, and ImageNet's may not be republished: "
                "--no-images leaves them out."
            )
        log.info("Building the site.")
        studies = [run_study(name, one, options, options.grid()) for name, one in runs.items()]
        export_site(studies, self.out, self.title, not self.no_images, self.single_file, network)
        if self.save_predictor:
            keep_predictor(studies[0].predictor(), self.save_predictor)
        log.info(
            "%s; top-1 accuracy %s on the test part.",
            audits.outline(studies[0].summary),
            f"{studies[0].test.run.top1:.1%}",
        )
        for study in studies:
            log.info(
                "%s%s",
                f"{study.model}: " if studies[1:] else "",
                "\n  ".join(text.findings(study.headline, study.findings)),
            )
        return self.out if self.single_file else self.out / "index.html"


@takes(BuildSettings)
def build_site(settings: BuildSettings) -> Path:
    """Audit labelled examples and write the results as a static site, as the `build` command does.

    Returns:
        The page to open.
    """
    if settings.out is None:
        raise InputError('Say where the site goes, as in build_site("photos", out="my-site").')
    site = _Site.of(settings)
    request = Request.of(settings, seeded=True)
    if settings.store is True and not request.options.saved:  # which stands for a store beside the site
        store = Path(f"{settings.out}.store")
        request = replace(
            request,
            entries=[replace(one, source=replace(one.source, store=store)) for one in request.entries],
        )
    site.check(request)
    runs = request.runs()
    return site.write(
        runs, scaled_down(request.options, list(runs.values()), settings.given), request.entries[0]
    )


@takes(DemoSettings)
def demo(settings: DemoSettings) -> Path:
    """Build a demo's site, as the `demo` command does. The logits are kept in the cache.

    Returns:
        The page to open.
    """
    name = settings.name
    own: dict[str, Any] = {"keep_copies": True}  # a benchmark, in which each class needs all ten images
    if fashion := name == "fashion-mnist":
        usual = {"test_fraction": FASHION_TEST_SHARE, "corrupt": FASHION_CORRUPTIONS}
        own = {key: value for key, value in usual.items() if key not in settings.given} | FASHION_MODEL
        name = f"{name}-{settings.seed}"  # a store for each seed, as a store keeps its first head
    folder = cache_dir() / "demo"
    build = settings.into(
        BuildSettings, logits=folder, out=settings.out, store=folder / f"{name}.store", **own
    )
    request = Request.of(build)
    site = _Site.of(build)
    site.check(request)
    entry, *others = request.entries
    if others:
        raise InputError("The demo runs one model.")
    examples = demos.fashion_mnist() if fashion else demos.imagenet_v2()
    examples = replace(examples, about=examples.about | ({"settings": FASHION_SETTINGS} if fashion else {}))
    run = fill_store(entry.source, entry.model, request.options, request.progress, examples).load()
    return site.write(request.runs({run.recipe.title if run.recipe else name: run}), request.options, entry)
