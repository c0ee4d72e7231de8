"""What commands take besides the settings of their functions: how to print, and where to write."""

from dataclasses import MISSING
from typing import Any

from jaxcore.settings import calls, table
from jaxcore.settings.declaring import Settings, like, setting
from jaxcore.settings.table import Place
from jaxcore.settings.values import PATH, TEXT, one_of, whole

REPORT_FORMATS = ("text", "json", "csv", "markdown", "latex")


class Json(Settings):
    section = table.RESULTS
    as_json: bool = setting(False, "Print JSON.", flags=("--json",))


class Gate(Settings):
    check: bool = setting(False, "Exit with status 3 if a finding is broken.", section=table.GATE)


class EvaluateFlags(Gate, table.Saving, Json):
    section = table.RESULTS
    format: str = setting(
        "text", "Markdown begins with a summary, for a pull request.", one_of(*REPORT_FORMATS)
    )


class BuildFlags(Gate):
    out: Place = setting(
        MISSING, "The site's folder, or one .html file. The logits of images go to OUT.store.", PATH
    )


class CalibrateFlags(Json):
    out: Place = like(calls.CalibrateSettings, "out", default="calibration-figures")


class LogitsFlags(Settings):
    section = table.HOSTS
    out: Place = setting(MISSING, "The store's folder.", PATH, flags=("--out", "--store"))
    coordinator: str = setting(
        "", "Share the work between hosts; process 0 listens here.", TEXT, metavar="HOST:PORT|auto"
    )
    processes: int | None = setting(None, "How many processes take part.", whole(1, 2**16))
    process: int | None = setting(None, "This process's number, from 0.", whole(0, 2**16))


class PredictFlags(Json):
    section = table.RESULTS
    format: str = setting("text", "CSV and JSON hold every label's p-value.", one_of("text", "csv", "json"))


class ExportFlags(Settings):
    fitted: Any = like(calls.NewInputs, "fitted")
    out: Place = setting(MISSING, "The rule's folder.", PATH)
    onnx: bool = setting(False, "Add the network, a README, and predict.py for photos.")
    model: Any = like(calls.NewInputs, "model")
