"""The settings that several commands share, in groups. `calls` says which groups each command takes."""

import math
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Final

from jaxcore.scores import SCORES
from jaxcore.settings.declaring import Settings, setting, synonym
from jaxcore.settings.values import (
    CHANNELS,
    COLUMN,
    DATE,
    ERROR_RATE,
    NAME_OR_FILE,
    NAMED_PATH,
    NUMBER_OR_FIT,
    PATH,
    SHARE,
    TEXT,
    Values,
    between,
    one_of,
    pairs,
    whole,
)

Place = str | PathLike[str]

# The sections of the help, in their order.
SECTIONS = LABELS, FILES, MODEL, CHECKS, SPLIT, METHOD, GROUPS, SHIFT, SITE, RESULTS, GATE, HOSTS = (
    "Labels and classes",
    "Reading files",
    "The model",
    "Checking the data",
    "The split",
    "The method",
    "Patients, hospitals and costly classes",
    "Shift",
    "The site",
    "The results",
    "A gate for CI",
    "Several hosts",
)
DEFAULT_MODEL = "microsoft/resnet-50"
MODEL_KINDS = (
    "a transformers folder or Hugging Face name (a classifier, a backbone or a zero-shot model), an .onnx "
    "file, timm:NAME, a function or a PyTorch module as file.py:NAME, or a ResNet50's .safetensors file"
)
# Where neither a setting nor the model's config says otherwise.
DEFAULT_PREPROCESSING: Final = {"size": 224, "crop": 0.95, "resize": "shorter", "interpolation": "bicubic"}
GRID_STEPS = (100, 200, 400, 500, 1000)
MOST_RESPLITS = 2000
ROLES = ("name", "label", "output", "unit", "split", "category", "measure", "ignored")
FIT = "“fit” tunes it on a fifth of the calibration examples."
ONLY_IF_NAMED = [name for name, score in SCORES.items() if not score.by_default]
FIRST_LEADS = "Of several, the verdict is for the first."


def _from_config(name: str) -> str:
    """In words, the default of a setting that a model's config may give."""
    return "as in the model's config, or " + str(DEFAULT_PREPROCESSING.get(name, "ImageNet's"))


class OutputKind(Settings):
    section = FILES
    kind: str = setting(
        "auto",
        "What the outputs are, where that cannot be told from their values.",
        one_of("auto", "logits", "probabilities"),
    )


class Tables(OutputKind):
    section = FILES
    label_column: str | None = setting(None, "The true labels' column, by heading or position.", COLUMN)
    name_column: str | None = setting(None, "The column that names each row, or 'none'.", COLUMN)
    column: Any = setting(
        None,
        f"Say what a column is, in place of the guess: {', '.join(ROLES)}.",
        pairs(one_of(*ROLES).parse, "dose=measure"),
        metavar="NAME=ROLE",
        several=True,
        in_python="Give a dictionary of roles by name.",
    )
    encoding: str | None = setting(
        None, "The encoding of text files that are not UTF-8, such as cp1252.", TEXT
    )
    skip_unreadable: bool = setting(False, "List unreadable images, and go on without them.")


class OutputFiles(Tables):
    section = FILES
    outputs: str | None = setting(
        None, "The outputs' columns or array: a,b,c or 'prob_*' or a:c.", TEXT, metavar="COLUMNS"
    )


class Labelling(Settings):
    section = LABELS
    class_names: Any = setting(
        None,
        "The classes' names, one a line, in the order of the outputs.",
        PATH,
        in_python="A list will do.",
    )
    classes: str = setting(
        "auto",
        "Use the model's ImageNet outputs, or train a head on any model for your own classes.",
        one_of("auto", "imagenet", "own"),
    )
    label_base: int | None = setting(None, "Whether integer labels count from 0 or from 1.", whole(0, 1))
    unknown: Any = setting(
        (),
        "A label for examples of no known class. They calibrate no set, and are errors if accepted.",
        TEXT,
        metavar="LABEL",
        several=True,
    )
    include: Any = setting(
        (),
        "Use only the files whose names match this pattern, such as '*.jpg'.",
        TEXT,
        metavar="GLOB",
        several=True,
        section=FILES,
    )
    only_present_classes: bool = setting(False, "Drop the outputs of classes with no example.")
    meta: Any = setting(
        None,
        "Further columns such as patient or hospital: a data frame, or values by name, test rows last.",
        python_only=True,
    )


class Places(Settings):
    section = SPLIT
    test: Any = setting(
        None,
        "Your own test set, of the same kind as the source, in place of a split.",
        PATH,
        several=True,
        of_several="Give one for each source.",
    )
    test_labels: Any = setting(
        None, "The true classes of your own test set, in any form that labels take.", PATH
    )
    test_logits: Any = synonym("test")
    store: Any = setting(None, "A folder that keeps the logits of images.", PATH, section=MODEL)


class Rows(Settings):
    section = LABELS
    names: Any = setting(
        None,
        "With arrays: a distinct name for each row, test rows last. It decides the row's part and draws.",
        python_only=True,
    )


class Reporting(Settings):
    section = RESULTS
    progress: Any = setting(
        None,
        "Wraps slow loops, given the items, their number and the task; as `tqdm` might.",
        python_only=True,
    )


class Weights(Settings):
    section = MODEL
    model: Any = setting(
        DEFAULT_MODEL,
        f"The network: {MODEL_KINDS}.",
        NAME_OR_FILE,
        metavar="MODEL",
        several=True,
        of_several="Give several to compare them; NAME=MODEL names one.",
        in_python="A module will do, or a function from uint8 pixels of shape (n, size, size, 3) to logits.",
    )
    precision: str = setting("float32", "The network's number format.", one_of("float32", "tf32", "bfloat16"))


class Network(Weights):
    section = MODEL
    size: int | None = setting(
        None, "The side of the network's input, in pixels.", whole(1, 4096), usually=_from_config("size")
    )
    # Some of timm's models shrink the image, and get a black border.
    crop: float | None = setting(
        None,
        "The share of the side that the centre crop keeps.",
        between(0.25, 1.25, ends=True),
        usually=_from_config("crop"),
    )
    resize: str | None = setting(
        None,
        "Resize the shorter side, or squash both.",
        one_of("shorter", "squash"),
        usually=_from_config("resize"),
    )
    interpolation: str | None = setting(
        None,
        "The filter for resizing.",
        one_of("bicubic", "bilinear", "nearest", "lanczos"),
        usually=_from_config("interpolation"),
    )
    centre: str | None = setting(
        None, "How the crop's place is rounded.", one_of("round", "floor"), python_only=True
    )
    mean: Any = setting(
        None,
        "What to subtract from pixels that run from 0 to 1: one number, or three.",
        CHANNELS,
        usually=_from_config("mean"),
    )
    deviation: Any = setting(
        None,
        "What to divide them by after that.",
        CHANNELS,
        flags=("--deviation", "--std"),
        usually=_from_config("deviation"),
    )
    batch_size: int | None = setting(
        None, "Images in a batch.", whole(1, 16384), usually="to suit the device"
    )
    prompt: str | None = setting(
        None,
        "For a zero-shot model: the text for a class, with {} where its name goes.",
        TEXT,
        usually="a photo of a {}",
    )
    head_fraction: float = setting(0.3, "The share that trains a head for new classes.", SHARE)
    head_inverse_penalty: float = setting(
        0.03,
        "The head's inverse L2 penalty, which scikit-learn calls C.",
        between(0, math.inf, ends=False),
        python_only=True,
    )


class Sampling(Settings):
    section = SPLIT
    seed: int = setting(0, "The seed of the split and of all random draws.", whole(0, 2**32 - 1))
    unit: str = setting(
        "",
        "Split, calibrate and count by this column, such as patient. 'folder', 'prefix' and 'copies' need no "
        "table, and 'none' says that the examples are unrelated.",
        COLUMN,
        section=GROUPS,
    )
    keep_copies: bool = setting(
        False, "Do not look for copies, as for a benchmark's fixed split.", section=CHECKS
    )


class Splitting(Sampling):
    section = SPLIT
    test_fraction: float | None = setting(
        None, "The share of each class kept for testing.", SHARE, usually="0.2; 2 of 50 for ImageNet"
    )
    num_bins: int = setting(
        15, "Bins of the reliability diagrams.", whole(1, 1000), flags=("--bins",), section=RESULTS
    )


class Screening(Settings):
    section = CHECKS
    images: Any = setting(
        None,
        "Where to find the pictures that the rows name.",
        PATH,
        in_python="With arrays, give a path for each row.",
        section=FILES,
    )
    trained_on: Any = setting(
        None,
        "The model's training data: its pictures, outputs or names. Whatever copies it is set aside.",
        PATH,
        several=True,
        in_python="Give a list for several, or a list of names.",
    )
    corrections: Any = setting(
        None,
        "A table of names and new labels, as the Fix page saves it. A row that says keep overrules a copy "
        "or a leak.",
        PATH,
        several=True,
    )


class Methods(Splitting):
    section = METHOD
    epsilon: Any = setting(
        0.1,
        "The error rate ε: 0.1 asks for 90% coverage.",
        ERROR_RATE,
        flags=("--epsilon", "--alpha"),
    )
    scores: Any = setting(
        (),
        f"How a label's strangeness is measured: {', '.join(SCORES)}, or your own FILE.py:NAME. lac is "
        "another name for negprob.",
        NAME_OR_FILE,
        of_several=FIRST_LEADS,
        flags=("--score",),
        metavar="SCORE",
        several=True,
        usually=f"all but {' and '.join(ONLY_IF_NAMED)}, with {next(iter(SCORES))} first",
        in_python="A function will do, or a list, or a dictionary of functions by name.",
    )
    predictors: Sequence[str] = setting(
        (),
        "Whether the promise is for each class, for all examples together, for clusters of classes, "
        "or for the mean over classes.",
        one_of("class-conditional", "marginal", "clustered", "macro"),
        flags=("--predictor",),
        several=True,
        of_several=FIRST_LEADS,
        usually="all but macro",
    )
    smoothed: bool = setting(False, "Break ties at random, so that the error rate is exactly ε.")
    randomized: bool = setting(
        True,
        "Draw the u of APS, RAPS, SAPS and top-k at random, which is the default, or set it to 1.",
        flags=("--randomize/--no-randomize",),
    )
    never_empty: bool = setting(
        False, "Always keep the label with the largest p-value.", flags=("--never-empty/--allow-empty",)
    )
    raps_lambda: float | str | None = setting(
        None,
        f"RAPS's penalty for each rank. {FIT}",
        NUMBER_OR_FIT,
        metavar="λ|fit",
        usually=str(SCORES["raps"].default_lam),
    )
    k_reg: int | None = setting(
        None, "The ranks that RAPS does not penalize.", Values(int), usually="5, or fitted with λ"
    )
    saps_lambda: float | str | None = setting(
        None,
        f"SAPS's penalty for each rank. {FIT}",
        NUMBER_OR_FIT,
        metavar="λ|fit",
        usually=str(SCORES["saps"].default_lam),
    )
    class_counts: Any = setting(
        None,
        "A table of class and count, or the training folder. It gives pas its class mix, and shows which "
        "classes are rare.",
        PATH,
        usually="estimated",
        in_python="Numbers will do, in order or by name.",
    )
    temperature: float | str = setting(
        1.0, f"Divide the logits by this before scoring. {FIT}", NUMBER_OR_FIT, metavar="T|fit"
    )
    by: Sequence[str] = setting(
        (),
        "Report coverage for each value of this column, such as each hospital.",
        COLUMN,
        several=True,
        section=GROUPS,
    )
    within: str = setting(
        "",
        "Calibrate each value of this column by itself, so that each has the promise.",
        COLUMN,
        section=GROUPS,
    )
    class_epsilon: Any = setting(
        None,
        "Give a class, by name or by index, an ε of its own.",
        pairs(SHARE.parse, "malignant=0.01"),
        metavar="CLASS=ε",
        several=True,
        in_python="Give a dictionary.",
        section=GROUPS,
    )
    delta: float | None = setting(
        None,
        "Keep the promise with probability 1 − δ, not just on average. Try 0.05.",
        Values(float, metavar="δ"),
        section=GROUPS,
    )
    max_error: float | None = setting(
        None, "Find how many cases can go without review at this error rate.", SHARE, section=GROUPS
    )
    date: Any = setting(None, "The date that the Summary page, or Markdown, gives.", DATE, section=RESULTS)


class Synonyms(Settings):
    """The names that other libraries, and `conformalize`, use."""

    alpha: float | Iterable[float] | None = synonym("epsilon")
    score: Any = synonym("scores")
    predictor: Sequence[str] | None = synonym("predictors")


class Corrupting(Settings):
    section = SHIFT
    corrupt: Any = setting(
        (),
        "Run the test images again with this damage, at three severities.",
        one_of("noise", "blur", "rotation", "contrast", "jpeg", "all", "none"),
        several=True,
    )


class Shifting(Corrupting):
    section = SHIFT
    shifted: Any = setting(
        None,
        "Also audit these images or logits, with or without labels.",
        NAMED_PATH,
        metavar="NAME=SOURCE",
        several=True,
        of_several="With several sources, logits need one set for each, under the same name.",
        in_python="Give a dictionary by name, of sources or of tuples of logits, labels and meta.",
    )
    shifted_labels: Any = setting(
        None,
        "The true classes of the shifted set of that name, in any form that labels take.",
        NAMED_PATH,
        metavar="NAME=FILE",
        several=True,
        in_python="Give a dictionary by name.",
    )
    load_predictor: Any = setting(
        None, "Audit this saved predictor as it is, on all the examples.", PATH, section=GATE
    )


class Saving(Settings):
    section = RESULTS
    save_predictor: Place | None = setting(
        None, "Save the first method, for predict, monitor and export.", PATH
    )


class Pages(Settings):
    section = SITE
    title: str | None = setting(None, "The site's title.", TEXT)
    no_images: bool = setting(False, "Leave out the pictures, as for data that may not be republished.")
    single_file: bool = setting(False, "Write one HTML file.")
    try_it: bool = setting(False, "Add a page that runs the network on a visitor's photo.")
    show_columns: Sequence[str] = setting(
        (),
        "Publish this column beside each example, as those of --unit, --within and --by are.",
        TEXT,
        flags=("--show-column",),
        metavar="COLUMN",
        several=True,
    )
    max_images: int = setting(
        2000, "Show at most this many test images. Figures use them all.", whole(1, 20_000)
    )
    grid_steps: int = setting(
        GRID_STEPS[0], f"Steps of ε from 0 to 1: one of {', '.join(map(str, GRID_STEPS))}.", Values(int)
    )
    plots: bool = setting(
        True,
        "Offer the Calibration page's diagrams as PNG files, which is the default, or build sooner.",
        flags=("--plots/--no-plots",),
    )
    resplits: int = setting(
        200,
        "Re-splits on the Validity page. Past 50,000 examples, the default is lower.",
        whole(1, MOST_RESPLITS),
    )


class Limits(Settings):
    section = GATE
    require_yes: bool = setting(False, "Fail the check on an unproven finding too.")
    check_classes: bool = setting(False, "Fail the check on a weak class too.")
    check_groups: bool = setting(False, "Fail the check on a weak subgroup or slice too.")
    max_size: float | None = setting(
        None, "Fail the check if the mean set size is over this.", between(0, math.inf, ends=True)
    )
    min_accuracy: float | None = setting(
        None, "Fail the check if top-1 accuracy is under this share.", between(0, 1, ends=True)
    )
    no_worse: bool = setting(False, "Fail the check if a later model is worse than the first.")
