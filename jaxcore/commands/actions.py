"""Each command: call the public function with the flags that were given, and return what to print."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jaxcore
from jaxcore.commands import predictions, printing
from jaxcore.commands.messages import progress
from jaxcore.errors import InputError
from jaxcore.reports import text
from jaxcore.settings.calls import BuildSettings, ImagesSettings
from jaxcore.settings.commands import EvaluateFlags
from jaxcore.settings.table import Limits
from jaxcore.workflows.unused import note_unused

log = logging.getLogger(__name__)
CHECK_FAILED = 3
MONITOR_STATUSES = {"quiet": 0, "alarm": 4, "frozen": 5}
MONITOR_KEYS = "status alarm examples log10_evidence false_alarm added watches change frozen"


class Outcome(NamedTuple):
    printed: str | Iterable[str]  # a text, or its pieces as they are made
    status: int = 0


def _format(format: str | None, as_json: bool) -> str:
    """The format that --format and --json ask for."""
    if as_json and format not in (None, "json"):
        raise InputError(f"--json and --format {format} cannot both be used.")
    return "json" if as_json else format or EvaluateFlags.format


def evaluate(
    format: str | None = None,
    as_json: bool = False,
    check: bool = False,
    save_predictor: Path | None = None,
    store: Path | bool = True,  # Unlike a function, a command keeps the logits of images unasked.
    **flags: Any,
) -> Outcome:
    """Audit, then apply any gate, and save the predictor unless the gate fails."""
    from jaxcore.workflows.sites import check_predictor_file, keep_predictor

    format = _format(format, as_json)
    models = max(len(flags["logits"]), len(flags.get("model", ())))
    if save_predictor and "load_predictor" in flags:
        raise InputError(
            "--load-predictor audits the predictor as it is, so --save-predictor does not apply."
        )
    check_predictor_file(save_predictor, models)
    if "date" in flags and format != "markdown":
        note_unused(["--date"], "only --format markdown gives a date")
    results = jaxcore.evaluate(**flags, store=store, progress=progress)
    answer = results.check() if check or results.limits != Limits() else None
    failed = answer is not None and not answer.passed
    if save_predictor and failed:
        log.warning("The check failed, so %s was not written.", save_predictor)
    elif save_predictor:
        first = results if isinstance(results, jaxcore.Study) else next(iter(results.studies.values()))[0]
        keep_predictor(first.predictor(), save_predictor)
    audits = results.audits()
    if format in ("csv", "latex"):  # a table has no room for the findings
        text.log_answers(audits)
    if answer is not None and format != "text":
        log.info("%s", "\n  ".join(audits.check_lines(answer)))
    printed = (
        text.report(audits.without_logged(), answer) if format == "text" else results.report(format, answer)
    )
    return Outcome(printed, CHECK_FAILED if failed else 0)


def _site_place(out: Path, flags: dict[str, Any]) -> Path:
    """With --single-file, `out` gets the suffix .html if it lacks one."""
    from jaxcore.workflows.sites import names_html

    return Path(f"{out.resolve()}.html") if flags.get("single_file") and not names_html(out) else out


def build(out: Path, check: bool = False, store: Path | bool = True, **flags: Any) -> Outcome:
    """Build the site, whether or not it passes any gate."""
    from jaxcore.workflows.sites import checked_site

    settings = BuildSettings.of(out=_site_place(out, flags), **flags, store=store, progress=progress)
    page, passed = checked_site(settings, check)
    return Outcome(f"Open {page.resolve().as_uri()}", 0 if passed else CHECK_FAILED)


def demo(out: Path, **flags: Any) -> Outcome:
    page = jaxcore.demo(out=_site_place(out, flags), **flags, progress=progress)
    return Outcome(f"Open {page.resolve().as_uri()}")


def calibrate(out: Path, as_json: bool = False, store: Path | bool = True, **flags: Any) -> Outcome:
    reports = jaxcore.calibrate(out=out, **flags, store=store, progress=progress)
    log.info("The figures are in %s", out)
    if as_json:
        summaries = [{"model": name} | report.summary() for name, report in reports.items()]
        return Outcome(json.dumps(summaries[0] | ({"models": summaries} if summaries[1:] else {}), indent=1))
    tables = [
        (f"{name}: " if len(reports) > 1 else "") + printing.calibration_table(report)
        for name, report in reports.items()
    ]
    return Outcome("\n\n".join(tables))


def logits(
    out: Path, coordinator: str = "", processes: int | None = None, process: int | None = None, **flags: Any
) -> Outcome:
    """As `run_images`, but without reading the logits back, which every host would do."""
    from jaxcore.model.hosts import join_hosts
    from jaxcore.workflows.auditing import store_logits

    if coordinator:
        join_hosts(coordinator, processes, process)
    elif (processes, process) != (None, None):
        raise InputError("--processes and --process need --coordinator, at which the processes meet.")
    store_logits(ImagesSettings.of(**flags, store=out, progress=progress))
    return Outcome(f"The logits are in {out}")


def predict(format: str | None = None, as_json: bool = False, **flags: Any) -> Outcome:
    format = _format(format, as_json)
    answers: Any = jaxcore.predict(**flags, lazy=True, progress=progress)
    summary = answers.about["summary"]
    if format != "text":  # Standard output may go to a file that nobody reads.
        level = logging.WARNING if summary["exchangeability"]["differs"] else logging.INFO
        log.log(level, "%s", predictions.summary_text(summary))
    return Outcome(predictions.FORMATS[format](answers))


def monitor(fitted: Path, state: Path | None = None, as_json: bool = False, **flags: Any) -> Outcome:
    from jaxcore.workflows.monitoring import state_file

    predictor = jaxcore.Predictor.load(fitted)
    state = state_file(fitted, state)
    watcher = jaxcore.monitor(predictor, state=state, **flags, progress=progress)
    answer = {name: getattr(watcher, name) for name in MONITOR_KEYS.split()}
    printed = json.dumps(answer) if as_json else printing.monitor_text(watcher, predictor, state)
    return Outcome(printed, MONITOR_STATUSES[watcher.status])


def export(fitted: Path, out: Path, onnx: bool = False, model: Any = None) -> Outcome:
    predictor = jaxcore.Predictor.load(fitted)
    if model and not onnx:
        note_unused(["--model"], "the network is exported only with --onnx")
    lines = [f"Exported {predictor.method.title}, for {len(predictor.classes):,} classes:"]
    for file in predictor.export(out, onnx=onnx, model=model):
        lines.append(f"  {file} ({file.stat().st_size / 1000:,.0f} kB)")
    return Outcome("\n".join(lines))
