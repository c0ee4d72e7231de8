"""What `calibrate` and `monitor` print."""

from pathlib import Path

from jaxcore.calibration.bins import READINGS
from jaxcore.calibration.report import AtTemperature, Report
from jaxcore.conformal import Predictor
from jaxcore.errors import counted
from jaxcore.reports import text
from jaxcore.shift import Monitor
from jaxcore.shift.bursts import BY_UNIT, bursts_text
from jaxcore.shift.changes import moves_text
from jaxcore.shift.levels import CUT, ONE_WATCH, caveats, rounding_text


def calibration_table(report: Report) -> str:
    """The figures before and after temperature scaling, side by side."""

    def column(at: AtTemperature) -> dict[str, str]:
        cells = {
            "Temperature": f"{at.temperature:.4f}",
            "NLL": f"{at.nll:.4f}",
            "Brier score": f"{at.brier:.4f}",
        }
        for reading in READINGS:
            title = reading.capitalize()
            binned = at.readings[reading]
            low, high = at.ece_intervals[reading]
            cells[f"{title} ECE"] = f"{100 * binned.ece:.3g}% ({100 * low:.3g}–{100 * high:.3g})"
            perfect = at.if_perfect[reading]
            verdict = "lower" if perfect.distinct else "no different"
            cells[f"{title} ECE if perfect"] = f"{100 * perfect.mean:.3g}% ({verdict})"
            cells[f"{title} MCE"] = f"{100 * binned.mce:.3g}%"
        return cells

    before = column(report.before)
    after = column(report.after)
    table = text.table([["", "Before", "After"], *([name, before[name], after[name]] for name in before)])
    failure = "" if report.fit.success else f"\n{report.fit.message}"
    parts = (
        f"Temperature fitted on {report.fitted_on:,} examples; "
        f"figures on {len(report.before.sample.rows):,} others"
    )
    return f"{parts}, with 95% intervals.\n\n{table}{failure}"


def _change_text(watcher: Monitor) -> str:
    """After an alarm: when the change began, what moved, and which examples to look at."""
    if (change := watcher.change) is None:
        return "The model's confidence is not what it was in calibration."
    moves = moves_text(change["confidence"], change["classes"], change["measures"])
    return (
        f"The change began at about example {change['began']:,}. In the {change['examples']:,} from there, "
        f"{moves or 'the mix of predicted classes moved, though no one class stands out'}.\n"
        f"Look at: {'; '.join(change['names'])}."
    )


def _allowances(watcher: Monitor) -> list[str]:
    """What the monitor allowed for: related examples, and outputs that were rounded or cut."""
    lines = []
    if watcher.stride > 1:
        doubt = " Bursts can also raise a false alarm before they show." if watcher.alarm else ""
        lines.append(f"{bursts_text(watcher.stride)}{doubt} {BY_UNIT}")
    if watcher.state.units:
        lines.append(
            f"One example stands for each unit, when it first comes: {watcher.counted:,} have counted."
        )
    if watcher.state.is_cut:
        lines.append(CUT.strip())
    elif watcher.rounding:
        doubt = (
            " Check that the logging did not change, and that it rounds to the nearest."
            if watcher.alarm
            else ""
        )
        lines.append(rounding_text(watcher.rounding).strip() + doubt)
    return lines


def monitor_text(watcher: Monitor, fitted: Predictor, state: Path) -> str:
    """The monitor's status, and what to do about it. `state` is its file."""
    evidence = (
        f"{watcher.evidence:,.3g}" if watcher.log10_evidence < 3 else f"10^{watcher.log10_evidence:.0f}"
    )
    opening = {
        "quiet": "No alarm.",
        "frozen": "FROZEN.",
        "alarm": f"ALARM, raised at example {watcher.alarm or 0:,}.",
    }
    lines = [
        f"{opening[watcher.status]} {counted(watcher.examples, 'example')} so far, {watcher.added:,} of them "
        f"in this run. The evidence of a shift is {evidence}; an alarm takes {1 / watcher.false_alarm:,.4g}."
    ]
    if frozen := watcher.frozen:
        lines.append(
            f"{frozen['examples']:,} examples are the same picture or have the same outputs, such as "
            f"{frozen['name']}. Check the camera, or whatever feeds the model. If they are the frames of one "
            "burst, name the bursts with --unit."
        )
    if watcher.alarm:
        lines += [
            _change_text(watcher),
            "The sets' promise may not hold. Label some new examples to see whether it does. The alarm stays "
            f"until you delete {state}.{caveats(fitted, len(watcher.reference.levels))}",
        ]
    elif not frozen:
        lines.append("The monitor sees no labels, so it can miss a shift that costs coverage.")
    lines += _allowances(watcher)
    if fitted.guess_counts is None:
        lines.append(f"{ONE_WATCH} That takes a new state.")
    elif "classes" not in watcher.watches:
        lines.append(
            f"Only the model's confidence is watched, as {state} began without the predicted classes. "
            "A new state watches those too."
        )
    return "\n".join(lines)
