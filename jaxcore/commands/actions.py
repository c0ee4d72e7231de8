"""Each command: call the public function with the flags that were given, and return what to print."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxcore
from jaxcore.commands import predictions, printing
from jaxcore.commands.messages import Outcome, progress
from jaxcore.errors import InputError
from jaxcore.reports import text
from jaxcore.settings.calls import ImagesSettings
from jaxcore.settings.declaring import declared
from jaxcore.settings.table import Limits

log = logging.getLogger(__name__)
CHECK_FAILED = 3
MONITOR_STATUSES = {"quiet": 0, "alarm": 4, "frozen": 5}
MONITOR_KEYS = (
    "status",
    "alarm",
    "examples",
    "log10_evidence",
    "false_alarm",
    "added",
    "watches",
    "change",
    "frozen",
)


def _format(flags: dict[str, Any]) -> str:
    """Take --format and --json out of the flags."""
    as_json = flags.pop("as_json", False)
    form = flags.pop("format", "json" if as_json else "text")
    if as_json and form != "json":
        raise InputError(f"--json and --format {form} cannot both be used.")
    return form


def _storing(flags: dict[str, Any]) -> dict[str, Any]:
    """A command keeps the logits of images unasked. True stands for its usual place."""
    return {"store": True} | flags


def evaluate(check: bool = False, save_predictor: Path | None = None, **flags: Any) -> Outcome:
    from jaxcore.analysis.gate import check_models
    from jaxcore.workflows.sites import check_predictor_file, keep_predictor

    form = _format(flags)
    limits = {name: flags.pop(name) for name in declared(Limits) if name in flags}
    models = max(len(flags["logits"]), len(flags.get("model", ())))
    check_models(Limits(**limits), models)
    if save_predictor and "load_predictor" in flags:
        raise InputError(
            "--load-predictor audits the predictor as it is, so --save-predictor does not apply."
        )
    check_predictor_file(save_predictor, models)
    found = jaxcore.evaluate(**_storing(flags), progress=progress)
    answer = found.check(**limits) if check or limits else None
    failed = answer is not None and not answer.passed
    if save_predictor and failed:
        log.warning("The check failed, so %s was not written.", save_predictor)
    elif save_predictor:
        first = found if isinstance(found, jaxcore.Study) else next(iter(found.studies.values()))[0]
        keep_predictor(first.predictor(), save_predictor)
    audits = found.audits()
    if form in ("csv", "latex"):  # a table has no room for the findings
        for summary, findings in zip(audits.summaries, audits.findings, strict=True):
            lines = "\n  ".join(text.findings(summary["headline"], findings))
            log.info("%s", ": ".join(filter(None, [audits.where(summary), lines])))
    if answer is not None and form != "text":
        log.info("%s", "\n  ".join(audits.check_lines(answer)))
    return Outcome(found.report(form, answer), CHECK_FAILED if failed else 0)


def _site_flags(out: Path, flags: dict[str, Any]) -> dict[str, Any]:
    named = not flags.get("single_file") or out.suffix.lower() in (".html", ".htm")
    return flags | {"out": out if named else Path(f"{out.resolve()}.html"), "progress": progress}


def build(out: Path, **flags: Any) -> str:
    return f"Open {jaxcore.build_site(**_site_flags(out, _storing(flags))).resolve().as_uri()}"


def demo(out: Path, **flags: Any) -> str:
    return f"Open {jaxcore.demo(**_site_flags(out, flags)).resolve().as_uri()}"


def calibrate(out: Path, as_json: bool = False, **flags: Any) -> str:
    reports = jaxcore.calibrate(out=out, **_storing(flags), progress=progress)
    log.info("The figures are in %s", out)
    if not as_json:
        tables = {name: printing.calibration_table(report) for name, report in reports.items()}
        return "\n\n".join(f"{name}: {table}" if len(tables) > 1 else table for name, table in tables.items())
    summaries = [{"model": name} | report.summary() for name, report in reports.items()]
    return json.dumps(summaries[0] | ({"models": summaries} if summaries[1:] else {}), indent=1)


def logits(
    out: Path,
    coordinator: str = "",
    processes: int | None = None,
    process: int | None = None,
    **flags: Any,
) -> str:
    """As `run_images`, but without reading the logits back, which every host would do."""
    from jaxcore.analysis.options import Options
    from jaxcore.model.hosts import join_hosts
    from jaxcore.sources.photos import fill_store
    from jaxcore.workflows.auditing import entry_of

    if coordinator:
        join_hosts(coordinator, processes, process)
    entry = entry_of(ImagesSettings.of(**flags, store=out))
    fill_store(entry.source, entry.model, entry.model.into(Options), progress)
    return f"The logits are in {out}"


def predict(**flags: Any) -> Iterator[str]:
    form = _format(flags)
    found: Any = jaxcore.predict(**flags, lazy=True, progress=progress)
    summary = found.about["summary"]
    if form != "text":  # Standard output may go to a file that nobody reads.
        level = logging.WARNING if summary["exchangeability"]["differs"] else logging.INFO
        log.log(level, "%s", predictions.summary_text(summary))
    return predictions.FORMATS[form](found)


def monitor(fitted: Path, state: Path | None = None, as_json: bool = False, **flags: Any) -> Outcome:
    from jaxcore.workflows.monitoring import state_of

    predictor = jaxcore.Predictor.load(fitted)
    state = state_of(fitted, state)
    watcher = jaxcore.monitor(predictor, state=state, **flags, progress=progress)
    answer = {name: getattr(watcher, name) for name in MONITOR_KEYS}
    printed = json.dumps(answer) if as_json else printing.monitor_text(watcher, predictor, state)
    return Outcome(printed, MONITOR_STATUSES[watcher.status])


def export(fitted: Path, out: Path, **flags: Any) -> str:
    predictor = jaxcore.Predictor.load(fitted)
    written = (f"  {file} ({file.stat().st_size / 1000:,.0f} kB)" for file in predictor.export(out, **flags))
    return "\n".join(
        [f"Exported {predictor.method.title}, for {len(predictor.classes):,} classes:", *written]
    )
