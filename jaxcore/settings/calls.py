"""What each public function takes, and so each command: its own arguments, and groups from `table`."""

from dataclasses import KW_ONLY
from typing import Any

from jaxcore.settings import table
from jaxcore.settings.declaring import Settings, argument, declared, like, setting, synonym
from jaxcore.settings.values import PATH, SHARE, TEXT, one_of, whole

AS_SAVED = "as saved"


class _Labelled(Settings, kw_only=False):
    """A base that stands last, so that its two arguments come first."""

    logits: Any = argument(
        "A folder of images, a store, a file of outputs, a `Run`, or an (n, k) array of logits or "
        "probabilities. For several models, a dictionary of those by name, or a list of paths.",
        PATH,
        metavar="SOURCE...",
        several=True,
    )
    labels: Any = setting(
        None,
        "The true classes, where the source does not hold them: a table of file and label, a list, class "
        "folders, or the ImageNet devkit.",
        PATH,
        in_python="With arrays, give an array.",
        section=table.LABELS,
    )


class _Opening(
    table.Reporting,
    table.Rows,
    table.Screening,
    table.Splitting,
    table.Places,
    table.Network,
    table.OutputFiles,
    table.Labelling,
    _Labelled,
):
    """All that it takes to get from sources to labelled runs."""


class AuditSettings(table.Synonyms, table.Shifting, table.Methods, _Opening):
    """What `evaluate` and `build_site` share."""


class EvaluateSettings(AuditSettings):
    section = table.RESULTS
    epsilon: Any = like(table.Methods, "epsilon", several=True, in_python="Give a list for several.")
    resplits: int | None = setting(
        None, "Give the mean and deviation of every figure over this many splits.", whole(2, 2000)
    )


class BuildSettings(table.Saving, table.Pages, AuditSettings, kw_only=False):
    out: Any = setting(None, "The site's folder, or one .html file.", PATH)


class DemoSettings(
    table.Reporting,
    table.Synonyms,
    table.Saving,
    table.Pages,
    table.Corrupting,
    table.Methods,
    table.Weights,
    kw_only=False,
):
    name: str = argument(
        '"fashion-mnist", which is built in, or "imagenet-v2", which downloads 1.26 GB.',
        one_of("fashion-mnist", "imagenet-v2"),
        "fashion-mnist",
    )
    out: Any = like(BuildSettings, "out", "conformal-lens-demo")


class CalibrateSettings(_Opening, kw_only=False):
    out: Any = setting(None, "The diagrams' folder. Several models each get a folder within it.", PATH)


class _Images(Settings, kw_only=False):
    images: Any = argument(
        "A folder or an archive, with a subfolder for each class unless --labels is given.",
        PATH,
        metavar="SOURCE",
    )


class ImagesSettings(
    table.Reporting,
    table.Sampling,
    table.Places,
    table.Network,
    table.Tables,
    table.Labelling,
    _Images,
    kw_only=False,
):
    model: Any = like(table.Weights, "model", several=False)
    _: KW_ONLY
    labels: Any = like(_Labelled, "labels")


class _NewInputs(table.Reporting, table.Rows, table.OutputFiles, kw_only=False):
    section = table.MODEL
    fitted: Any = argument("A predictor, or its file.", PATH, metavar="PREDICTOR")
    _: KW_ONLY
    model: Any = setting(
        None, "The predictor's model, if it has moved or is code.", TEXT, metavar="MODEL", usually=AS_SAVED
    )


class PredictSettings(_NewInputs, kw_only=False):
    section = table.METHOD
    photos: Any = argument(
        "An image or a folder, or a list of them; or a file of outputs, an array or a `Run`.",
        PATH,
        metavar="INPUTS...",
        several=True,
    )
    epsilon: Any = like(table.Methods, "epsilon", ..., usually=AS_SAVED)
    _: KW_ONLY
    alpha: Any = synonym("epsilon")
    never_empty: bool | None = like(table.Methods, "never_empty", None, usually=AS_SAVED)
    delta: Any = like(table.Methods, "delta", ..., usually=AS_SAVED)
    class_epsilon: Any = like(table.Methods, "class_epsilon", ..., usually=AS_SAVED)
    groups: Any = setting(
        None,
        "The inputs' hospital or the like, if the predictor had --within and they have no such column.",
        TEXT,
        flags=("--group",),
        metavar="VALUE",
        in_python="Give one value for all, or one for each row.",
        section=table.GROUPS,
    )
    score: Any = setting(None, "Your own score, if the predictor uses one.", TEXT, metavar="FILE.py:NAME")
    lazy: bool = setting(
        False, "Make the rows only as they are iterated over, as a large batch needs.", flags=()
    )


class MonitorSettings(_NewInputs, kw_only=False):
    section = table.SHIFT
    inputs: Any = argument(
        "Images, a folder, a file of outputs, an array or a `Run`; or a list of paths.",
        PATH,
        metavar="INPUTS...",
        several=True,
    )
    state: Any = setting(
        None,
        "The file that keeps the monitor's state. A run that fails leaves it unchanged.",
        PATH,
        usually="NAME.monitor.npz, beside the predictor's file",
    )
    _: KW_ONLY
    false_alarm: float | None = setting(
        None, "The chance of ever raising an alarm without a shift.", SHARE, usually="0.01"
    )
    shuffle: bool = setting(False, "Shuffle each file's rows, if they are not in their order of arrival.")
    count_repeats: bool = setting(False, "Count even the examples that were given before.")


def flag_of(name: str) -> str:
    """The flag of an audit's setting, such as --bins for num_bins."""
    flags = declared(BuildSettings)[name].flags
    return flags[0].partition("/")[0] if flags else f"--{name.replace('_', '-')}"
