"""The `evaluate` command."""

import logging
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.analysis import paper
from jaxcore.analysis.comparison import Comparison, check_resplits, compare, model_figures
from jaxcore.analysis.gate import Gate
from jaxcore.analysis.options import Options
from jaxcore.analysis.saved import saved_table, try_saved
from jaxcore.analysis.shift.batch import shift_fields, try_test
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date, smallest_sets, summarize, trial_of
from jaxcore.commands import reports
from jaxcore.commands.messages import Outcome, counting
from jaxcore.commands.predict import check_target, keep_predictor
from jaxcore.commands.printing import audit_table, further_findings
from jaxcore.commands.rivals import Entry, Rivals, check_one, open_runs
from jaxcore.commands.saved import load_as_it_is, open_batch
from jaxcore.commands.shift_text import shift_notes
from jaxcore.conformal import exact
from jaxcore.data.source import Source
from jaxcore.display import Table
from jaxcore.errors import InputError
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)
CHECK_FAILED = 3


@dataclass(frozen=True)
class Request:
    epsilons: tuple[float, ...] = ()
    splits: int | None = None
    form: str | None = None
    as_json: bool = False
    save_predictor: Path | None = None
    load_predictor: Path | None = None
    # For that predictor, whose own hold unless these were given.
    never_empty: bool | None = None
    models: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.as_json and self.form not in (None, "json"):
            raise InputError(f"--json and --format {self.form} cannot both be used.")


class Findings(NamedTuple):
    summaries: list[reports.Summary]  # of the leading method, for each model and ε
    table: Table
    text: str
    fields: dict[str, Any]  # for JSON


def _summary(study: Study, model: str) -> reports.Summary:
    own, whole = summarize(trial_of(study), study.step, model), study.summary([])
    classes = [counts | found for counts, found in zip(whole["classes"], own["classes"], strict=True)]
    rest = {key: value for key, value in whole.items() if key != "methods"}
    return (
        own
        | rest
        | shift_fields(study)
        | model_figures(study)
        | {"smallest_sets": smallest_sets(study), "classes": classes}
    )


def _text(found: Comparison, summaries: list[reports.Summary]) -> str:
    if len(found.studies) == len(found.splits) == 1:
        return "\n\n".join(audit_table(study) for studies in found.studies.values() for study in studies)
    note = f"On the first split, that of --seed {found.seeds[0]}:" if found.splits[1:] else ""
    more = [further_findings(study) for studies in found.studies.values() for study in studies]
    return reports.comparison_text(found.to_text(), summaries, note, more)


def _study(entries: list[Entry], options: Options, request: Request) -> Findings:
    check_target(request.save_predictor)
    check_one(entries, request.save_predictor)
    check_resplits(request.splits, bool(entries[0].source.test))
    found = compare(open_runs(entries, options), options, request.epsilons, request.splits, counting)
    keep_predictor(next(iter(found.studies.values()))[0], request.save_predictor)
    summaries = [_summary(study, model) for model, studies in found.studies.items() for study in studies]
    resplits = {"resplits": {"seeds": found.seeds, "methods": found.table()}} if request.splits else {}
    return Findings(
        summaries, found.table(), _text(found, summaries), {"methods": found.splits[0], **resplits}
    )


def _audit_saved(path: Path, entries: list[Entry], options: Options, request: Request) -> Findings:
    shifts = {"corrupt": entries[0].source.corrupt, "shifted": entries[0].source.shifted}
    unused = {"resplits": request.splits, "save_predictor": request.save_predictor}
    fitted = load_as_it_is(path, entries, options, **shifts, **unused).aimed(request.never_empty)
    epsilons, model = request.epsilons or [fitted.method.target.epsilon], entries[0].name or path.name
    run = open_batch(entries[0], fitted, bool(request.models))
    trial = try_saved(fitted, run, epsilons, options)
    test = {"exchangeability": try_test(fitted, run.logits, options.unit)}
    for warning in trial.warnings:
        log.warning("%s", warning)
    steps = dict.fromkeys(trial.epsilons.index(exact(one)) for one in epsilons)
    summaries = [summarize(trial, step, model) | test for step in steps]
    table = saved_table(trial, model, options.num_bins)
    text = reports.comparison_text(paper.text(table, 0), summaries)
    return Findings(summaries, table, text, {"methods": table})


def evaluate(
    source: Source,
    model: ModelOptions,
    rivals: Rivals,
    options: Options,
    request: Request,
    gate: Gate,
) -> Outcome:
    entries, form = rivals.entries(source, model), "json" if request.as_json else request.form or "text"
    date = audit_date(options.date) if form == "markdown" else None
    if gate.check_groups and not (options.by or options.within or request.load_predictor):
        raise InputError("--check-groups needs a column to audit: give --by or --within.")
    if request.load_predictor:
        found = _audit_saved(request.load_predictor, entries, options, request)
    else:
        found = _study(entries, options, request)
    splits = 0 if request.load_predictor else request.splits or 1
    check = gate.judge(found.summaries) if gate.asked else None
    if check and (source.corrupt or source.shifted):
        log.warning("The check leaves out the shifted sets. To check one, give it as --test.")
    outcome = "\n  ".join(reports.check_lines(check, found.summaries)) if check else ""
    shifts = shift_notes(found.summaries, form == "markdown", found.text if form == "text" else "")
    if form == "text":
        printed = "\n\n".join(filter(None, [found.text, shifts, outcome]))
    elif form == "json":
        printed = reports.as_json(found.summaries, **found.fields, check=check)
    elif form == "markdown":
        table, day = paper.markdown(found.table, splits), date or f"{datetime.now():%Y-%m-%d}"
        printed = reports.markdown(table, found.summaries, check, day) + (
            shifts and f"\n\n## Shift\n\n{shifts}"
        )
    else:
        printed = paper.csv(found.table) if form == "csv" else paper.latex(found.table, splits)
    if shifts and form in ("csv", "latex"):
        log.info("%s", shifts)
    if outcome and form != "text":
        log.info("%s", outcome)
    return Outcome(printed, CHECK_FAILED if check and not check["passed"] else 0)
