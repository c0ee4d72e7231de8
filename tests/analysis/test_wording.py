"""The one place that asserts what findings, headlines and verdicts say. Other tests assert their figures."""

from dataclasses import replace

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings import (
    automation,
    chance,
    classes,
    data,
    evidence,
    labels,
    promise,
    rows,
    shift,
    weak,
)
from jaxcore.analysis.findings.kinds import KINDS
from jaxcore.analysis.findings.view import Covered
from jaxcore.analysis.gate import Limit
from jaxcore.analysis.headline import headline
from jaxcore.analysis.subgroups import TOO_LOW, WITHIN_CHANCE
from jaxcore.analysis.verdicts import Answer, Evidence, judge
from jaxcore.conformal import CLASS_CONDITIONAL, MACRO, MARGINAL, Method, Scoring, Shortfall, Target
from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from jaxcore.findings import Level, Use, Words
from jaxcore.shift.exchangeability import BatchResult
from tests.support import seeded

CAT = Covered("cat", 0.743, 498)
WEST = Covered("hospital West", 0.54, 1200)
FEW_CATS = Shortfall((0,), ("cat",), "It takes 9.", "example", "", False, from_absent_classes=False)
OVERALL = {"coverage": 0.81, "promised": 0.9, "promise": MARGINAL, "failed": (), "in_values": True}
FAILS = promise.PromiseFails(**OVERALL, random_split=False, reason="The reason.")
UNTOLD = promise.PromiseUntold(answer=Answer.TOO_FEW, reason="The reason.", shortfall=None)
IN_EVERY_SET = evidence.LabelsInEverySet(subject=("cat",), shortfall=FEW_CATS, marginal_would_serve=True)
BARELY_TESTED = evidence.BarelyTestedClass(
    subject=("cat",), promised=0.98, coverage=0.95, lowest_passing=0.9, tested=20, noun="example"
)
RELATED = evidence.RelatedExamples(subject=("patient",), examples=600, worth=60)
SUBGROUPS = weak.WeakSubgroups(
    level=Level.WEAK,
    covered=(WEST,),
    tried=12,
    column="hospital",
    one_class=False,
    within="",
    promise=MARGINAL,
)
IN_WEST = automation.ErrorsInSubgroups(
    level=Level.WEAK, subject=("hospital West",), limit=0.05, errors=(0.2,), column="hospital"
)
LOST = automation.LostClass(level=Level.BROKEN, subject=("cat",), limit=0.02, lost=0.1, guarded=False)
SLICE_FIGURES = {
    "coverage": 0.51,
    "promised": 0.9,
    "tested": 300,
    "accuracy": 0.4,
    "accuracy_elsewhere": 0.85,
}
SLICE = weak.WeakSlice(subject=("steroid",), name="", where="steroid = yes", noun="example", **SLICE_FIGURES)
CLASSES = classes.WeakClasses(subject=("cat",), covered=(CAT,))
OTTER = classes.Hard("otter", 0.31, 100, "seal", mostly=True)
HARD = classes.HardClasses(subject=("otter",), hard=(OTTER,), missed=())
THREE = {"subject": ("cat", "dog", "fox"), "lost": 0.9, "others": ((0.8, 0.5), (0.7, 0.5))}

MOVED = {"classes_p_value": None, "calibration_top": 0.9, "new_top": 0.7, "classes": None}
DIFFER = shift.OutputsDiffer(
    subject=("night",),
    test=dict.fromkeys(BatchResult.__annotations__) | MOVED | {"message": ""},
    labelled=False,
)
COPIES = rows.SetAside(
    subject=("b.png",),
    reason="copy",
    originals=("a.png",),
    shifted_set="",
    exact=0,
    alike=0,
    related=0,
    accuracy=None,
    accuracy_without=None,
    accuracy_with=None,
)

# A finding; its text and remedy, as the command prints them; and its headline.
FINDINGS = [
    (
        automation.MostlyLost(level=Level.BROKEN, limit=0.5, guarded=False, **THREE),
        "90.0% of the cat cases are accepted as another class, and too many of dog (80.0%), fox (70.0%). "
        "That is over half, by more than luck can explain. Do not use this rule. Calibrate again for each "
        "class, with enough examples to guard every one (--predictor class-conditional).",
        "No: 90.0% of the cat cases are accepted as another class, and too many of dog (80.0%) and 1 more.",
    ),
    (
        automation.LostClass(level=Level.UNPROVEN, limit=0.02, guarded=False, **THREE),
        "The rule for automation was not made to keep cat, dog, fox to their own limits, so it may accept "
        "them as another class. Calibrate again with both limits, which guards cat, dog, fox (--max-error "
        "--class-epsilon).",
        "Unproven for cat, dog and 1 more: automation does not guard them.",
    ),
    (
        automation.NoGuard(subject=("cat",), limit=0.5),
        "There are too few calibration examples to guard cat, so it may be accepted as another class. "
        "Label more examples of it.",
        "Unproven for cat: automation does not guard it.",
    ),
    (
        automation.OtherSets(limit=0.5),
        "These sets are larger than those that the rule for automation was made for, so beside them every "
        "case goes for review. Calibrate again with these settings.",
        "Unproven for automation: its rule was made for smaller sets.",
    ),
    (
        chance.AtChance(side="test", accuracy=0.09, by_chance=0.1, cause=Words("The cause.", "The remedy.")),
        "Top-1 accuracy is 9.0% on the test examples, where chance gives 10.0%. The cause. The remedy.",
        "Do not trust this audit: the model is right 9.0% of the time, which is no better than chance.",
    ),
    (
        FAILS,
        "The promise fails. The reason. Calibrate again, on labelled examples like these.",
        "No: the sets hold the truth 81.0% of the time, where 90% is promised.",
    ),
    (
        replace(FAILS, failed=(CAT,), in_values=False, random_split=True),
        "The promise fails. The reason. Audit it on new examples. If several share a patient or a video, "
        "count them as one "
        "(--unit).",
        "No: the sets hold the truth too seldom for cat (74%).",
    ),
    (
        replace(FAILS, failed=(WEST,) * 3),
        "The promise fails. The reason. Calibrate again, on labelled examples like these.",
        "No: the sets hold the truth too seldom in hospital West (54%), hospital West (54%) and 1 more.",
    ),
    (
        replace(FAILS, promise=MACRO, condition="night", audit="old"),
        "old: On night: The promise fails. The reason. Calibrate again, on labelled examples like these.",
        "old: On night, no: the sets hold the truth 81.0% of the time on average over the classes, where "
        "90% is promised.",
    ),
    (
        UNTOLD,
        "Too few to tell. The reason. Label more examples, or allow a larger error rate.",
        "Too few to tell: a failure could hide in so small a test.",
    ),
    (
        replace(UNTOLD, shortfall=replace(FEW_CATS, names=(), from_absent_classes=True)),
        "Too few to tell. The reason. Too few calibration examples, so every label is in every set. It "
        "takes 9. Calibrate on more examples of the rarest classes, or leave out those that never occur "
        "(--only-present-classes).",
        "Too few to tell: every set has every label.",
    ),
    (
        replace(UNTOLD, answer=Answer.YES),
        "Yes. The reason. Choose an error rate between 0 and 1.",
        "Nothing is shown, as such a promise is empty.",
    ),
    (
        evidence.UncalibratedValues(subject=("East",), column="hospital"),
        "No calibration example is from hospital East, so those sets have every label. Calibrate on "
        "examples from each hospital.",
        "Unproven in hospital East, where every set has every label.",
    ),
    (
        IN_EVERY_SET,
        "Too few calibration examples of cat, so it is in every set. It takes 9. Calibrate on more "
        "examples, or promise only the average over all of them (--predictor marginal).",
        "",
    ),
    (
        replace(IN_EVERY_SET, level=Level.UNPROVEN, marginal_would_serve=False),
        "Too few calibration examples of cat, so it is in every set. It takes 9. Calibrate on more "
        "examples, or allow a larger error rate.",
        "Too few calibration examples of cat, so it is in every set.",
    ),
    (
        promise.Caution(remark="The remark."),
        "The remark.",
        "",
    ),
    (
        BARELY_TESTED,
        "cat is promised 98%, and has 20 test examples. It is covered at 95.0%, and chance allows 90.0%. "
        "Test on more examples of cat.",
        "Unproven for cat: it has too few test examples.",
    ),
    (
        replace(BARELY_TESTED, tested=0),
        "cat is promised 98%, and has 0 test examples. Test on more examples of cat.",
        "Unproven for cat: it has no test example.",
    ),
    (
        evidence.UntestedClasses(level=Level.UNPROVEN, subject=("cat", "dog", "fox"), classes=1000),
        "The promise counts every class, and 3 of 1,000 have no test example: cat, dog, fox. Test on "
        "examples of every class.",
        "Unproven for cat, dog and 1 more, with no test example.",
    ),
    (
        evidence.BarelyTestedValues(subject=("East",), column="hospital", tested=(7,), noun="unit"),
        "Each hospital has the promise, and a failure could hide in so few test units: East (7). Test on "
        "more examples from each hospital.",
        "Unproven in hospital East, with too few test examples.",
    ),
    (
        RELATED,
        "Examples with the same patient fare alike, so these 600 examples count as about 60. Count each "
        "patient once (--unit patient).",
        "",
    ),
    (
        replace(RELATED, level=Level.UNPROVEN),
        "Examples with the same patient fare alike, so these 600 examples count as about 60. Count each "
        "patient once (--unit patient).",
        "Too few to tell: these 600 examples count as about 60.",
    ),
    (
        SUBGROUPS,
        "The sets hold the truth too seldom in hospital West (54.0% of 1,200). Calibrate each hospital by "
        "itself, as nothing is promised there now (--within hospital).",
        "Its sets hold the truth only 54% of the time in hospital West.",
    ),
    (
        replace(
            SUBGROUPS, covered=(CAT._replace(name="cat in hospital West"),), one_class=True, within="hospital"
        ),
        "The sets hold the truth too seldom for cat in hospital West (74.3% of 498). Calibrate each hospital "
        "by itself, as nothing is promised there now (--predictor class-conditional).",
        "Its sets hold the truth only 74% of the time for cat in hospital West.",
    ),
    (
        replace(SUBGROUPS, level=Level.NOTE),
        "Coverage is low in hospital West (54.0% of 1,200). Among 12 subgroups that could be luck. Test "
        "more of those examples before you rely on them.",
        "",
    ),
    (
        promise.MixedClusters(subject=("cat",)),
        "This predictor compares its rare classes with all examples, so overall coverage can fall short. "
        "Calibrate it again, which gives them a group of their own.",
        "",
    ),
    (
        automation.NothingAccepted(limit=0.05, aim="an error of at most 5%"),
        "Nothing can go without review at an error of at most 5%. More calibration data, or a better model, "
        "may help.",
        "",
    ),
    (
        automation.TooManyErrors(limit=0.05, error=0.12),
        "12.0% of the cases that are accepted without review are wrong. That is over the limit of 5% by "
        "more than luck can explain. Do not use this rule. Calibrate it again, on labelled examples like "
        "these.",
        "No: 12.0% of the cases that are accepted without review are wrong, where the limit is 5%.",
    ),
    (
        automation.FewAccepted(limit=0.05, error=0.04, highest=0.2),
        "4.0% of the cases that are accepted without review are wrong, but so few were tested that the "
        "truth could be 20.0%, against a limit of 5%. Test on more examples.",
        "Unproven for automation: too few accepted cases were tested.",
    ),
    (
        IN_WEST,
        "Accepted cases are wrong beyond the limit of 5% in hospital West (20.0%). Calibrate each hospital "
        "by itself, as nothing is promised there now (--within hospital).",
        "Too many accepted cases are wrong in hospital West (20.0%).",
    ),
    (
        replace(IN_WEST, level=Level.BROKEN),
        "Accepted cases are wrong beyond the limit of 5% in hospital West (20.0%). Do not use this rule. "
        "Calibrate it again, on labelled examples like these.",
        "No: too many accepted cases are wrong in hospital West (20.0%).",
    ),
    (
        LOST,
        "10.0% of the cat cases are accepted as another class, where the limit is 2%. That is more than "
        "luck can explain. Calibrate again with both limits, which guards cat (--max-error "
        "--class-epsilon).",
        "No: 10.0% of the cat cases are accepted as another class, where the limit is 2%.",
    ),
    (
        replace(LOST, guarded=True),
        "10.0% of the cat cases are accepted as another class, where the limit is 2%. That is more than "
        "luck can explain. Do not use this rule. Calibrate it again, on labelled examples like these.",
        "No: 10.0% of the cat cases are accepted as another class, where the limit is 2%.",
    ),
    (
        replace(LOST, level=Level.UNPROVEN),
        "The rule for automation was not made to keep cat to 2%, so it may accept it as another class. "
        "Calibrate again with both limits, which guards cat (--max-error --class-epsilon).",
        "Unproven for cat: automation does not guard it.",
    ),
    (
        SLICE,
        "Where steroid = yes, the sets hold the truth 51% of the time, not 90% (300 examples). Accuracy "
        "there is 40.0%, against 85.0% elsewhere. Train on more examples where steroid = yes, or calibrate "
        "each value of steroid by itself (--within steroid).",
        "Its sets hold the truth only 51% of the time where steroid = yes.",
    ),
    (
        replace(SLICE, subject=("camera", "lamp"), where="camera = a and lamp = v"),
        "Where camera = a and lamp = v, the sets hold the truth 51% of the time, not 90% (300 examples). "
        "Accuracy there is 40.0%, against 85.0% elsewhere. Train on more examples like those where "
        "camera = a and lamp = v, or send such cases for review.",
        "Its sets hold the truth only 51% of the time where camera = a and lamp = v.",
    ),
    (
        replace(SLICE, subject=("brightness",), name="the darkest tenth", where=""),
        "In the darkest tenth, the sets hold the truth 51% of the time, not 90% (300 examples). Accuracy "
        "there is 40.0%, against 85.0% elsewhere. Train on more examples like those in the darkest tenth, or "
        "send such cases for review.",
        "Its sets hold the truth only 51% of the time in the darkest tenth.",
    ),
    (
        weak.HiddenSlice(subject=("camera", "lamp"), name="part of the columns camera and lamp"),
        "The sets miss too often in part of the columns camera and lamp, whose values this site does not "
        "show. Find out which part that is, in an audit that may show those values (--show-column "
        "camera --show-column lamp).",
        "Its sets hold the truth too seldom in part of the columns camera and lamp.",
    ),
    (
        CLASSES,
        "The sets hold the truth too seldom for cat (74.3% of 498). Calibrate each class by itself, as the "
        "present promise is only an average (--predictor class-conditional).",
        "Its sets hold the truth only 74% of the time for cat.",
    ),
    (
        classes.UnknownClasses(examples=400, empty=0.03, singletons=0.55, accepted=0.13),
        "Of 400 examples of no known class, 3% get an empty set, and 55% a single label, which is wrong. The "
        "rule for automation accepts 13%, and those count as errors. If such examples are common, train the "
        "model with a class for them.",
        "",
    ),
    (
        HARD,
        "It gets only 31% of the 100 examples of otter right, and takes most of the rest for seal. Check the "
        "labels of otter, and train on more such examples. Until then, rely on the sets and not on the first "
        "guess.",
        "It gets only 31% of the 100 examples of otter right, and takes most of the rest for seal.",
    ),
    (
        classes.HardClasses(
            subject=("cat", "otter"), hard=(classes.Hard("cat", 0, 498, "dog", False), OTTER), missed=(CAT,)
        ),
        "It gets none of the 498 examples of cat right, and most often takes them for dog. It also does "
        "poorly on otter (31%). The sets miss too often as well: they cover cat (74.3% of 498). Check the "
        "labels of cat, otter, and train on more such examples. Until then, calibrate each class by itself "
        "(--predictor class-conditional).",
        "It gets none of the 498 examples of cat right, and most often takes them for dog. It also does "
        "poorly on otter (31%).",
    ),
    (
        DIFFER,
        "On night, the outputs differ from those in calibration: the mean top probability fell from 90.0% "
        "to 70.0%. Label some of them, to see if the promise holds.",
        "",
    ),
    (
        replace(DIFFER, labelled=True),
        "On night, the outputs differ from those in calibration: the mean top probability fell from 90.0% "
        "to 70.0%. Audit again as the data changes.",
        "",
    ),
    (
        shift.FailsWhenCorrupted(subject=("noise", "blur"), tried=6),
        "The promise fails under 2 of the 6 corruptions: noise, blur. If real images can be like those, "
        "calibrate on such images too.",
        "",
    ),
    (
        evidence.SmallClasses(subject=("cat",), shortfall=FEW_CATS, lead="marginal"),
        "The promise is marginal: an average, and not one for each class. 1 class would be too small for "
        "that. To have it, calibrate on more examples of cat.",
        "",
    ),
    (
        classes.LongTail(
            imbalance=14.2,
            small=40,
            classes=100,
            rare_coverage=0.6,
            mean_size=2.5,
            better=(Use("score", "pas"),),
        ),
        "The classes have a long tail: the commonest third has 14 times the examples of the rarest, and 40 "
        "of 100 are too small for a promise of their own. These sets cover the rarest third at 60.0%, with "
        "2.50 labels on average. Try the methods that are made for rare classes and small sets (--score "
        "pas).",
        "",
    ),
    (
        data.NamedForTraining(subject=("train",)),
        "The data is called train. If it trained the model, every figure here flatters it. Audit on held-out "
        "data. If this is held out, give it another name.",
        "Unproven: the model seems to have been trained on this data.",
    ),
    (
        evidence.OnlyInTraining(subject=("cat",)),
        "The training split has cat, but no test example does. Test on examples of every class.",
        "Unproven for cat, with no test example.",
    ),
    (
        data.NeverWrong(examples=2000),
        "The model is right on all 2,000 examples, so nothing shows what the sets do when it errs. Check "
        "that it was not trained on them, and that the labels are not its own answers.",
        "Unproven: the model is never wrong here, which is suspect.",
    ),
    (
        COPIES,
        "Set aside 1 example as copies that flatter the model: b.png (like a.png). Remove them from the "
        "data, or keep them all for a benchmark (--keep-copies).",
        "",
    ),
    (
        replace(COPIES, reason="training", shifted_set="night"),
        "Set aside 1 example of night that trained the model, or are like one that did: b.png (like a.png). "
        "Audit on held-out data alone.",
        "",
    ),
    (
        replace(COPIES, reason="calibration"),
        "Set aside 1 example that the calibration has seen already: b.png (like a.png). Test on new "
        "examples alone.",
        "",
    ),
    (
        replace(
            COPIES,
            reason="calibration",
            exact=3,
            alike=1,
            accuracy=1.0,
            accuracy_without=0.5,
            accuracy_with=0.6,
        ),
        "Set aside 1 example that the calibration has seen already (3 exact, 1 look-alike): b.png (like "
        "a.png). Accuracy is 100.0% on them, 50.0% on the rest and 60.0% on both. Test on new examples "
        "alone.",
        "",
    ),
    (
        rows.Conflicts(subject=("a.png", "b.png"), originals=("b.png", "a.png")),
        "The audit counts 2 examples that have a copy with another label: a.png (like b.png), b.png (like "
        "a.png). Review their labels (--corrections).",
        "",
    ),
    (
        rows.Copies(subject=("b.png",), originals=("a.png",)),
        "The audit counts 1 copy of other examples: b.png (like a.png).",
        "",
    ),
    (
        replace(COPIES, reason="dropped", originals=("b.png",), level=Level.UNPROVEN),
        "Set aside 1 example that the corrections drop: b.png. Such examples will still come, so relabel all "
        "that you can.",
        "Unproven: the audit leaves out 1 example that the corrections drop.",
    ),
    (
        data.Relabelled(subject=("a.png",), gain=0.012),
        "The corrections changed 1 label. Those that now agree with the model add 1.2 points to its "
        "accuracy. Labels that were checked only where the model objects flatter it, so check some others "
        "too.",
        "",
    ),
    (
        data.ZeroProbabilities(examples=12),
        "12 examples give their true label a probability of exactly 0. No temperature changes that, so it "
        "is fitted without them. They stay in every other figure, and dominate NLL, where each counts as a "
        "logit of -1000. Give logits, or probabilities that are not rounded.",
        "",
    ),
    (
        labels.SuspectLabels(suspects=30, examples=2000),
        "30 labels of 2,000 are suspect, as the model finds another class 20 times as probable. They may "
        "be wrong labels or confident mistakes, and only a review can tell which. Review them on a "
        "site's Fix page, and audit again with the file that it saves (--corrections).",
        "",
    ),
    (
        labels.MixedUpClasses(subject=("cat", "dog"), pairs=(("cat", "dog", 75),)),
        "The model takes these for each other in a fifth of their examples or more: cat and dog (75 times). "
        "Check that their labels mean different things, or merge them.",
        "",
    ),
]


def test_no_kind_of_finding_is_left_out():
    assert {type(finding) for finding, *_ in FINDINGS} >= set(KINDS)


@pytest.mark.parametrize(
    ("finding", "told", "its_headline"), FINDINGS, ids=[type(row[0]).__name__ for row in FINDINGS]
)
def test_a_finding(finding, told, its_headline):
    assert finding.told() == told
    assert finding.headline == its_headline
    assert bool(finding.headline) == (finding.level != Level.NOTE)
    assert "--" not in finding.text + finding.remedy + finding.headline


LOGITS, LABELS = seeded(3000, 4)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (
            (LOGITS[:, ::-1], LABELS),
            "The outputs seem to be in reverse order: read as class 3, class 2, class 1, class 0, they are "
            "right 90.3% of the time. If that is the model's order, list the classes in it, and write the "
            "labels as those names.",
        ),
        (
            (LOGITS, np.roll(LABELS, 1)),
            "The labels seem to be listed one row down: mended, they match 90.3%. Give outputs and labels a "
            "column of file names, so that they are matched by name.",
        ),
        (
            (seeded(3000, 4, signal=0)[0] + np.float32([30, 0, 0, 0]), LABELS),
            "The model calls 100% of the examples class 0, as when its inputs are scaled wrongly. Check the "
            "model's preprocessing, and that outputs and labels list the examples in one order.",
        ),
        (
            (seeded(3000, 4, signal=0)[0], LABELS),
            "No other order of the classes does better. Check the model's preprocessing, and that outputs "
            "and labels list the examples in one order.",
        ),
    ],
)
def test_the_cause_of_a_model_at_chance(outputs, cause):
    (finding,) = chance.AtChance.find_in(Run(logits=outputs[0], labels=outputs[1], classes=numbered(4)))
    assert f"{finding.cause.text} {finding.cause.remedy}" == cause


EVIDENCE = Evidence(
    method=Method(Scoring(), MARGINAL.name, False, Target()),
    classes=("cat", "dog"),
    epsilon=0.1,
    calibrated=8000,
    total=2000,
    error=0.1,
    overall_error=0.1,
    low=0.085,
    high=0.115,
    tested=np.array([1000, 1000]),
    coverage=np.array([0.89, 0.91]),
    readings=np.array([WITHIN_CHANCE] * 2),
)


MET = Limit("accuracy", "right at least 70% of the time", "")
FAILED = Limit("size", "", "The mean size is 2.31, over 1.5.")
SWITCH = Limit("check_classes", "no weak class", "")


@pytest.mark.parametrize(
    ("findings", "limits", "sentence", "colour"),
    [
        ([], [], "Figures.", "neutral"),
        ([RELATED], [SWITCH], "Figures.", "neutral"),
        (
            [],
            [MET, SWITCH],
            "Meets its limits: right at least 70% of the time; no weak class. Figures.",
            "green",
        ),
        (
            [CLASSES, SLICE],
            [MET],
            "Figures. Weak: its sets hold the truth only 74% of the time for cat.",
            "amber",
        ),
        (
            [BARELY_TESTED, replace(SUBGROUPS, condition="night")],
            [],
            "Figures. Unproven for cat: it has too few test examples. Weak: on night, its sets hold the "
            "truth only 54% of the time in hospital West.",
            "amber",
        ),
        ([SLICE], [MET, FAILED], "Fails its limits: the mean size is 2.31, over 1.5. Figures.", "red"),
        (
            [FAILS, SLICE],
            [MET],
            "No: the sets hold the truth 81.0% of the time, where 90% is promised. Figures.",
            "red",
        ),
    ],
)
def test_the_headline(findings, limits, sentence, colour):
    answer = headline("Figures.", findings, limits)
    assert (str(answer), answer.colour) == (sentence, colour)


ONE = {"score": "lac", "predictor": "marginal"}


@pytest.mark.parametrize(
    ("classes", "signal", "figures"),
    [
        (
            100,
            1.2,
            "Right 10% of the time. To hold the truth 90% of the time, it needs 56 of the 100 labels.",
        ),
        (4, 6, "Right 100% of the time. To hold the truth 90% of the time, it needs one label at most."),
        (
            2,
            1,
            "Right on 75% of the class 1 examples (sensitivity), and on 81% of the class 0 ones "
            "(specificity). To hold the truth 90% of the time, it needs both labels for 29% of the cases.",
        ),
    ],
)
def test_the_models_figures(classes, signal, figures):
    assert jaxcore.evaluate(*seeded(3000, classes, signal=signal), **ONE).answer.figures == figures


EACH_CLASS = replace(EVIDENCE.method, predictor=CLASS_CONDITIONAL.name)
CAT_TOO_LOW = {"coverage": np.array([0.8, 1]), "readings": np.array([TOO_LOW, WITHIN_CHANCE])}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {},
            "Yes. At ε = 0.1, the conformal sets hold the truth for 90.0% of 2,000 test examples, where 90% "
            "is promised. That is within what chance allows (88.5% to 91.5%).",
        ),
        (
            {"error": 0.2},
            "No. At ε = 0.1, the conformal sets hold the truth for 80.0% of 2,000 test examples, where 90% "
            "is promised. That is less than chance allows (88.5% to 91.5%). A valid method does that at "
            "most 1 time in 40. The test examples are probably not exchangeable with the calibration "
            "examples: look for a shift, such as another camera, site or season.",
        ),
        (
            {"error": 0.2, "random_split": True},
            "No. At ε = 0.1, the conformal sets hold the truth for 80.0% of 2,000 test examples, where 90% "
            "is promised. That is less than chance allows (88.5% to 91.5%). A valid method does that at "
            "most 1 time in 40. The split was random, so suspect bad luck or related examples.",
        ),
        (
            {"error": 0.05},
            "Yes. At ε = 0.1, the conformal sets hold the truth for 95.0% of 2,000 test examples, where 90% "
            "is promised. That is even more than chance allows (88.5% to 91.5%). Tied scores, easier test "
            "examples or luck can do that.",
        ),
        (
            {"low": 0, "high": 0.25},
            "Too few to tell. At ε = 0.1, the conformal sets hold the truth for 90.0% of 2,000 test "
            "examples, where 90% is promised. With 8,000 calibration examples and 2,000 to test, chance "
            "allows so much (75.0% to 100.0%) that a failure could hide in it.",
        ),
        (
            {"error": 0, "all_full": True},
            "Too few to tell. At ε = 0.1, the conformal sets hold the truth for 100.0% of 2,000 test "
            "examples, where 90% is promised. Every set has all 2 labels, so there is nothing to test.",
        ),
        (
            {"method": EACH_CLASS, **CAT_TOO_LOW},
            "No. At ε = 0.1, the conformal sets hold the truth for 90.0% of 2,000 test examples, where 90% "
            "is promised. But the promise is for each class, and 1 class is covered less than chance "
            "allows. A valid method does that at most 1 time in 20. The test examples are probably not "
            "exchangeable with the calibration examples: look for a shift, such as another camera, site or "
            "season.",
        ),
        (
            {"method": replace(EACH_CLASS, target=Target(0.1, delta=0.1, class_epsilon=[(1, 0.05)]))},
            "Yes. At ε = 0.1, the conformal sets hold the truth for 90.0% of 2,000 test examples, where 90% "
            "is promised (95% for dog) with 90% confidence. That is within what chance allows (88.5% to "
            "91.5%). The confidence is for each group by itself. For all groups at once, divide δ by their "
            "number.",
        ),
    ],
)
def test_the_verdict(changes, reason):
    verdict = judge(replace(EVIDENCE, **changes))
    assert f"{verdict.answer}. {verdict.reason} {verdict.caution}".strip() == reason


@pytest.mark.parametrize(
    ("missed", "worst", "subgroups"),
    [
        (
            12,
            "The worst class is cat, with 88 of 100 covered (88.0%). Luck can explain that.",
            "By site, luck can explain all 4 subgroups; the lowest is site West (88.0% of 100). A small "
            "subgroup can hide a failure.",
        ),
        (
            18,
            "The worst class is cat, with 82 of 100 covered (82.0%). That is less than chance allows. The "
            "marginal predictor promises nothing for a single class.",
            "Coverage is low in site West (82.0% of 100). Among 4 subgroups that could still be luck, so "
            "test more of its examples before you rely on it.",
        ),
        (
            30,
            "The worst class is cat, with 70 of 100 covered (70.0%). That is less than chance allows. The "
            "marginal predictor promises nothing for a single class.",
            "Covered less than chance allows, among 4 subgroups: site West (70.0% of 100), cat in site West "
            "(70.0% of 100).",
        ),
    ],
)
def test_the_worst_class_and_subgroup(missed, worst, subgroups):
    test_labels = np.repeat([0, 1], 100)
    test = (np.where(np.arange(200) < missed, -9, 9) + np.arange(200) / 100)[:, None] * np.eye(2)[test_labels]
    sites = {"site": np.repeat(["East", "West", "East"], [600, 100, 100])}
    study = jaxcore.evaluate(
        *seeded(600, 2),
        test=test,
        test_labels=test_labels,
        class_names=["cat", "dog"],
        by="site",
        meta=sites,
        **ONE,
    )
    verdict = study.summary["verdict"]
    assert (verdict["worst"], verdict["subgroups"]) == (worst, subgroups)
