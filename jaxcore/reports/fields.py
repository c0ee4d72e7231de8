"""The plain values that the JSON holds, and that the reports and the gate read. See docs/formats.md."""

from typing import NotRequired, TypedDict

from jaxcore.display import Table
from jaxcore.findings import FindingFields
from jaxcore.shift.exchangeability import BatchResult


class Estimate(TypedDict):
    value: float | None
    interval: list[float]


class ModelFigures(TypedDict):
    top1: float
    top5: float
    ece: float
    ece_scaled: float | None
    temperature: float | None


class TailFigures(TypedDict):
    macro_coverage: float
    common_coverage: float
    rare_coverage: float
    under_half: float
    imbalance: float


class SetFigures(TypedDict):
    """One kind of set at one ε. What chance allows is None for the model's own sets, and on re-splits."""

    method: str
    score: str
    predictor: str | None
    lam: float | None
    epsilon: float
    coverage: float
    error: float
    mean_size: float
    empty: float
    singletons: float
    covgap: float
    sscv: float
    judged_error: float | None
    expected_error: float | None
    error_low: float | None
    error_high: float | None
    covgap_by_chance: float | None
    verdict: str | None


class MethodRow(SetFigures, ModelFigures, TailFigures):
    model: str
    method_difference: float | None
    method_difference_low: float | None
    method_difference_high: float | None
    size_difference: NotRequired[float | None]
    difference_low: NotRequired[float | None]
    difference_high: NotRequired[float | None]


class ClassRow(TypedDict):
    name: str
    test: int  # the examples that judge its coverage
    covered: int
    coverage: float | None
    examples: int  # those that judge its accuracy
    accuracy: float | None
    mean_size: float | None
    verdict: str
    calibration: NotRequired[int | None]
    smallest_epsilon: NotRequired[float | None]


class SubgroupRow(TypedDict):
    column: str
    value: str
    label: str | None
    test: int
    coverage: float
    low: float
    high: float
    verdict: str


class SliceRow(TypedDict):
    """On a site, a slice of a column that is not shown has only its name and column."""

    name: str
    column: str | None
    examples: int | None
    coverage: float | None
    coverage_interval: list[float] | None
    accuracy: float | None
    accuracy_interval: list[float] | None
    accuracy_elsewhere: float | None
    p_value: float | None


class SuspectRow(TypedDict):
    name: str
    label: str
    suggested: str
    probability: float | None  # None for a copy whose labels disagree
    suggested_probability: float | None


class ConfusionRow(TypedDict):
    name: str
    taken_for: str
    count: int
    examples: int
    back: int


class ChangeRow(TypedDict):
    """On a site, a slice of a column that is not shown has no figures."""

    scope: str
    name: str
    examples: int | None
    fixed: int | None
    broken: int | None
    before: float | None
    after: float | None
    p_value: float | None
    verdict: str
    overlaps: str | None
    model: NotRequired[str]
    against: NotRequired[str]


class ShiftOutline(TypedDict):
    name: str
    severity: int | None
    title: str
    examples: int
    top1: float | None
    mean_top_probability: float | None
    p_value: float | None
    differs: bool | None


class ShiftRow(ShiftOutline):
    coverage: float | None
    mean_size: float
    empty: float
    coverage_low: float | None
    coverage_high: float | None
    answer: str | None
    model_coverage: float | None


class Accepted(TypedDict):
    """What a rule accepts of some examples. With units, the first two weigh every unit equally."""

    accepted: float | None
    error: float | None
    examples_accepted: float
    examples_error: float | None
    error_high: float | None
    exceeded: bool


class AcceptedInValue(Accepted):
    column: str
    value: str
    unsafe: bool  # whether its error is far over the limit, even if luck could explain that


class AcceptedInClass(TypedDict):
    """What a rule does to one class."""

    name: str
    epsilon: float
    guarded: bool
    test: int  # its examples, or units
    accepted: float | None  # the share of it that is accepted, rightly or not
    error: float | None  # the share of those that is wrong
    lost: float | None  # the share of it that is accepted as another class
    limit: float  # on `lost`: its ε where that is promised, and otherwise a half
    exceeded: bool


class AutomationFields(Accepted):
    max_error: float
    delta: float
    threshold: float | dict[str, float]
    singletons: float
    singleton_error: float | None
    ships: bool
    aim: str
    steps: list[str]
    results: list[str]
    by_value: list[AcceptedInValue]
    by_class: list[AcceptedInClass]


class Diagnostics(TypedDict):
    name: str
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate


class ConfusedPair(TypedDict):
    name: str
    taken_for: str
    count: int
    test: int


class SetAsideRow(TypedDict):
    name: str
    reason: str
    match: str | None
    like: str


class Counts(TypedDict):
    """The examples that were `found` are the sum of all the others."""

    found: int
    audited: int
    head: int
    training: int
    calibration: int
    copy: int
    dropped: int
    unshared: int
    unknown: int


class Restored(TypedDict):
    """The figures that the gate's limits judge, with the examples whose removal raised the accuracy."""

    examples: int
    top1: float
    mean_size: float


class UnknownFields(TypedDict):
    """The examples of no known class, and the shares of them that get no label, get one, or are accepted."""

    examples: int
    empty: float
    singletons: float
    accepted: float | None  # of those that test a rule for automation


class ColumnRow(TypedDict):
    name: str
    role: str
    why: str


class VerdictFields(TypedDict):
    answer: str
    reason: str
    subgroups: str
    worst: str
    caution: str


class AtEpsilon(TypedDict):
    """The fields of a summary that depend on the method and on ε."""

    epsilon: float
    headline: str
    colour: str
    findings: list[FindingFields]
    promise: str
    verdict: VerdictFields
    coverage: float
    mean_size: float
    singletons: float
    empty: float
    singletons_right: float | None
    worst_classes: list[ClassRow]
    hardest_classes: list[ClassRow]


class Summary(AtEpsilon, ModelFigures, TailFigures):
    model: str
    data: str | None
    method: str
    predictor: str
    calibration_examples: int
    test_examples: int
    calibration_units: int | None
    test_units: int | None
    macro: bool
    top1_interval: list[float]
    unit: str | None
    within: str | None
    delta: float | None
    class_epsilon: dict[str, float]
    automation: AutomationFields | None
    diagnostics: list[Diagnostics]
    confused: list[ConfusedPair]
    smallest_sets: str | None
    cannot_show: list[str]
    warnings: list[str]
    columns: list[ColumnRow]
    classes: Table[ClassRow]
    subgroups: Table[SubgroupRow]
    slices: Table[SliceRow]
    slices_tried: int
    counts: Counts
    set_aside: list[SetAsideRow]
    with_set_aside: Restored | None
    unknown: UnknownFields | None
    relabelled: int
    exchangeability: NotRequired[BatchResult]
    shifted: NotRequired[Table[ShiftRow]]


class CheckRow(TypedDict):
    model: str
    epsilon: float
    rule: str
    message: str
