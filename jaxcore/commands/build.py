"""The `build` command."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.analysis.summary import audit_date
from jaxcore.commands.export import check_try_it, try_it_network
from jaxcore.commands.predict import check_target, keep_predictor
from jaxcore.commands.printing import outline
from jaxcore.commands.rivals import Rivals, check_one, open_runs
from jaxcore.data.files import SITE_MARKER
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.export import writing
from jaxcore.export.site import export_site, with_room
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


@dataclass
class Target:
    """Where a site goes, and in what form."""

    out: Path
    title: str | None = None
    no_images: bool = False
    single_file: bool = False
    save_predictor: Path | None = None
    try_it: bool = False
    model: Any = None  # this and the precision, for the network of `try_it`
    precision: str = "float32"

    def __post_init__(self) -> None:
        if self.out.suffix.lower() in (".html", ".htm"):
            self.single_file = True
        elif self.single_file:
            self.out = Path(f"{self.out.resolve()}.html")

    def check(self, options: Options) -> None:
        """Refuse what cannot work before the long run."""
        writing.check_target(self.out, self.single_file)
        check_target(self.save_predictor)
        if self.save_predictor:
            saved, out = self.save_predictor.resolve(), self.out.resolve()
            is_page = saved.is_relative_to(out) and (self.single_file or saved.suffix != ".npz")
            if is_page or saved == Path(f"{out}.store"):
                raise InputError(
                    f"--save-predictor {self.save_predictor} clashes with the site or its store."
                )
        options.grid()
        audit_date(options.date)
        if self.try_it:
            check_try_it(self.single_file, options, self.model, self.precision)

    def write(self, run: Run, options: Options, rivals: Sequence[Run] = ()) -> str:
        network = try_it_network(run, self.model) if self.try_it else None
        log.info("Building the site.")
        study = export_site(
            run, self.out, options, self.title, not self.no_images, self.single_file, rivals, network
        )
        keep_predictor(study, self.save_predictor)
        if run.images and run.classes.ids and not self.no_images:
            log.warning(
                "The site holds thumbnails. ImageNet's may not be republished: --no-images leaves them out."
            )
        page = self.out if self.single_file else self.out / "index.html"
        first = f"{run.about['model']}, the first of {len(rivals) + 1} models: " if rivals else ""
        return f"{first}{outline(study)}\nOpen {page.resolve().as_uri()}"


def build(
    target: Target,
    source: Source,
    model: ModelOptions,
    rivals: Rivals,
    options: Options,
    max_images: int | None,
) -> str:
    target.check(options)
    entries = rivals.entries(source, model)
    check_one(entries, target.save_predictor)
    if target.try_it and entries[1:]:
        raise InputError("--try-it runs one model in the browser. Give that model alone.")
    if entries[1:] and (source.corrupt or source.shifted):
        raise InputError(
            "The Shift page shows one model. Build a site for each, or compare them with evaluate."
        )
    store = (source.store or Path(f"{target.out}.store")).resolve()
    if store.is_relative_to(target.out.resolve()) and not (target.out / SITE_MARKER).exists():
        raise InputError(f"--store {source.store} lies in the site, and would be published. Choose another.")
    run, *others = open_runs(entries, options, beside=target.out).values()
    return target.write(run, options if max_images else with_room(options, others), others)
