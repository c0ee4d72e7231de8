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
from jaxcore.workflows.keywords import options_of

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
LIMITS = ("require_yes", "check_classes", "check_groups", "max_size", "min_accuracy", "no_worse")


def evaluate(
    paths: tuple[Path, ...],
    form: str | None = None,
    as_json: bool = False,
    check: bool = False,
    save_predictor: Path | None = None,
    **flags: Any,
) -> Outcome:
    from jaxcore.workflows.sites import check_predictor_file, keep_predictor

    if as_json and form not in (None, "json"):
        raise InputError(f"--json and --format {form} cannot both be used.")
    form, limits = (
        "json" if as_json else form or "text",
        {name: flags.pop(name) for name in LIMITS if name in flags},
    )
    if limits.get("no_worse") and len(paths) < 2 and len(flags.get("model", ())) < 2:
        raise InputError("--no-worse compares later models with the first, so give two or more.")
    if save_predictor and "load_predictor" in flags:
        raise InputError(
            "--load-predictor audits the predictor as it is, so --save-predictor does not apply."
        )
    check_predictor_file(save_predictor, max(len(paths), len(flags.get("model", ()))))
    found: Any = jaxcore.evaluate(paths, **{"store": True} | flags, progress=progress)
    answer = found.check(**limits) if check or limits else None
    failed = answer is not None and not answer.passed
    if save_predictor and failed:
        log.warning("The check failed, so %s was not written.", save_predictor)
    elif save_predictor:
        first = found if isinstance(found, jaxcore.Study) else next(iter(found.studies.values()))[0]
        keep_predictor(first.predictor(), save_predictor)
    audits = found.audits()
    if form in ("csv", "latex"):  # a table has no room for them
        for summary in audits.summaries:
            log.info(
                "%s", ": ".join(filter(None, [audits.where(summary), "\n  ".join(text.findings(summary))]))
            )
    if answer is not None and form != "text":
        log.info("%s", "\n  ".join(audits.check_lines(answer._asdict())))
    return Outcome(found.report(form, answer), CHECK_FAILED if failed else 0)


def _site_flags(out: Path, flags: dict[str, Any]) -> dict[str, Any]:
    named = not flags.get("single_file") or out.suffix.lower() in (".html", ".htm")
    return flags | {"out": out if named else Path(f"{out.resolve()}.html"), "progress": progress}


def build(paths: tuple[Path, ...], out: Path, **flags: Any) -> str:
    return f"Open {jaxcore.build_site(paths, **_site_flags(out, {'store': True} | flags)).resolve().as_uri()}"


def demo(name: str, out: Path, **flags: Any) -> str:
    return f"Open {jaxcore.demo(name, **_site_flags(out, flags)).resolve().as_uri()}"


def calibrate(paths: tuple[Path, ...], out: Path, as_json: bool = False, **flags: Any) -> str:
    reports = jaxcore.calibrate(paths, out=out, **{"store": True} | flags, progress=progress)
    log.info("The figures are in %s", out)
    if not as_json:
        tables = {name: printing.calibration_table(report) for name, report in reports.items()}
        return "\n\n".join(f"{name}: {table}" if len(tables) > 1 else table for name, table in tables.items())
    summaries = [{"model": name} | report.summary() for name, report in reports.items()]
    return json.dumps(summaries[0] | ({"models": summaries} if summaries[1:] else {}), indent=1)


def logits(
    path: Path,
    out: Path,
    coordinator: str = "",
    processes: int | None = None,
    process: int | None = None,
    **flags: Any,
) -> str:
    """As `run_images`, but without reading the logits back, which every host would do."""
    from jaxcore.model.hosts import join_hosts
    from jaxcore.sources.photos import fill_store
    from jaxcore.workflows.request import entries_of

    if coordinator:
        join_hosts(coordinator, processes, process)
    (entry,) = entries_of(path, flags | {"store": out})
    fill_store(entry.source, entry.model, options_of(flags), progress)
    return f"The logits are in {out}"


def predict(
    path: Path, inputs: tuple[Path, ...], form: str, as_json: bool = False, **flags: Any
) -> Iterator[str]:
    found: Any = jaxcore.predict(path, inputs, **flags, lazy=True, progress=progress)
    form, summary = "json" if as_json else form, found.about["summary"]
    if form != "text":  # Standard output may go to a file that nobody reads.
        level = logging.WARNING if summary["exchangeability"]["differs"] else logging.INFO
        log.log(level, "%s", predictions.summary_text(summary))
    return predictions.FORMATS[form](found)


def monitor(
    path: Path, inputs: tuple[Path, ...], state: Path | None = None, as_json: bool = False, **flags: Any
) -> Outcome:
    fitted, state = jaxcore.Predictor.load(path), state or path.with_suffix(".monitor.npz")
    watcher = jaxcore.monitor(fitted, inputs, state, **flags, progress=progress)
    answer = {name: getattr(watcher, name) for name in MONITOR_KEYS}
    printed = json.dumps(answer) if as_json else printing.monitor_text(watcher, fitted, state)
    return Outcome(printed, MONITOR_STATUSES[watcher.status])


def export(path: Path, out: Path, **flags: Any) -> str:
    fitted = jaxcore.Predictor.load(path)
    written = (f"  {file} ({file.stat().st_size / 1000:,.0f} kB)" for file in fitted.export(out, **flags))
    return "\n".join([f"Exported {fitted.method.title}, for {len(fitted.classes):,} classes:", *written])
