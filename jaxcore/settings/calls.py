"""What each public function takes, and so each command: its own arguments, and groups from `table`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any

from jaxcore.settings import table
from jaxcore.settings.declaring import Settings, argument, declared, like, setting, synonym
from jaxcore.settings.table import Place
from jaxcore.settings.values import NAME_OR_FILE, PATH, SHARE, TEXT, one_of, whole

AS_SAVED = "as saved"
FALSE_ALARM = 0.01
DEMOS = FASHION_MNIST, IMAGENET_V2 = ("fashion-mnist", "imagenet-v2")


class _Labelled(Settings, kw_only=False):
    """The source and its labels. Inherit from this last, so that they are a function's first arguments."""

    logits: Any = argument(
        "A folder of images, a store, a file of outputs, a `Run`, or an (n, k) array of logits or "
        "probabilities.",
        PATH,
        metavar="SOURCE...",
        in_python="For several models, give a dictionary of those by name, or a list of paths.",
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


class AuditSettings(table.Synonyms, table.Limits, table.Shifting, table.Methods, _Opening):
    """What `evaluate` and `build_site` share."""


class EvaluateSettings(AuditSettings):
    section = table.RESULTS
    epsilon: float | Iterable[float] = like(table.Methods, "epsilon", several=True)
    resplits: int | None = setting(
        None,
        "Give the mean and deviation of every figure over this many splits.",
        whole(2, table.MOST_RESPLITS),
    )


class BuildSettings(table.Saving, table.Pages, AuditSettings, kw_only=False):
    out: Place | None = setting(None, "The site's folder, or one .html file.", PATH)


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
        f"{FASHION_MNIST}, the default, is built in. {IMAGENET_V2} downloads 1.26 GB of photographs in 1,000 "
        "classes.",
        one_of(*DEMOS),
        FASHION_MNIST,
    )
    out: Place = like(BuildSettings, "out", default="conformal-lens-demo")
    _: KW_ONLY
    model: Any = like(table.Weights, "model", several=False)


class CalibrateSettings(_Opening, kw_only=False):
    out: Place | None = setting(
        None, "The diagrams' folder. Several models each get a folder within it.", PATH
    )


class _Images(Settings, kw_only=False):
    """The first argument of `run_images`."""

    images: Any = argument(
        "A folder or an archive, with a subfolder for each class unless labels are given.",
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
    labels: Any = like(_Labelled, "labels", in_python="")
    test: Any = like(table.Places, "test", several=False)


class NewInputs(table.Reporting, table.Rows, table.OutputFiles, kw_only=False):
    """What `predict` and `monitor` share."""

    section = table.MODEL
    fitted: Any = argument("A predictor, or its file.", PATH, metavar="PREDICTOR")
    _: KW_ONLY
    model: Any = setting(
        None,
        "The predictor's model, if it has moved or is code.",
        NAME_OR_FILE,
        metavar="MODEL",
        usually=AS_SAVED,
    )


class PredictSettings(NewInputs, kw_only=False):
    section = table.METHOD
    photos: Any = argument(
        "A file of outputs, an array, a `Run`, an image or a folder.",
        PATH,
        metavar="INPUTS...",
        several=True,
        in_python="A list of images and folders will do.",
    )
    epsilon: Any = like(table.Methods, "epsilon", default=..., usually=AS_SAVED)
    _: KW_ONLY
    alpha: float | None = synonym("epsilon")
    never_empty: bool | None = like(table.Methods, "never_empty", default=None, usually=AS_SAVED)
    delta: Any = like(table.Methods, "delta", default=..., usually=AS_SAVED)
    class_epsilon: Any = like(table.Methods, "class_epsilon", default=..., usually=AS_SAVED)
    groups: Any = setting(
        None,
        "The inputs' hospital or the like, if the predictor was calibrated within each and no column says.",
        TEXT,
        flags=("--group",),
        metavar="VALUE",
        in_python="Give one value for all, or one for each row.",
        section=table.GROUPS,
    )
    score: Any = setting(
        None, "Your own score, if the predictor uses one.", NAME_OR_FILE, metavar="FILE.py:NAME"
    )
    lazy: bool = setting(
        False,
        "Make the rows only as they are iterated over, as a large batch needs.",
        python_only=True,
        section=table.RESULTS,
    )


class MonitorSettings(NewInputs, kw_only=False):
    section = table.SHIFT
    inputs: Any = argument(
        "A file of outputs, an array, a `Run`, an image or a folder.",
        PATH,
        metavar="INPUTS...",
        several=True,
        in_python="A list of paths will do.",
    )
    state: Place | None = setting(
        None,
        "The file that keeps the monitor's state. A run that fails leaves it unchanged.",
        PATH,
        usually="NAME.monitor.npz, beside the predictor's file",
    )
    _: KW_ONLY
    false_alarm: float | None = setting(
        None,
        "The chance of ever raising an alarm without a shift.",
        SHARE,
        usually=f"as the state began, or {FALSE_ALARM}",
    )
    shuffle: bool = setting(False, "Shuffle each file's rows, if they are not in their order of arrival.")
    count_repeats: bool = setting(False, "Count even the examples that were given before.")


def flag_of(name: str) -> str:
    """The flag of an audit's setting, such as --bins for num_bins."""
    return declared(BuildSettings)[name].flag
