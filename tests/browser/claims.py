"""What each sentence about a conformal set's size claims, checked against Python's own set."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from tests.browser.reading import number

CLAIMS = {}
NUMBER = r"([\d,.]*\d%?)"


def claim(pattern):
    def register(check):
        CLAIMS[check] = re.compile(pattern)
        return check

    return register


def near(text, value):
    """Whether `text` is `value`, to the digits that it shows."""
    digits = len(text.rstrip("%").partition(".")[2]) + 2 * text.endswith("%")
    return number(text) == pytest.approx(value, abs=0.51 * 10**-digits, rel=0.005)


@dataclass
class Case:
    """One example under one method and ε."""

    fitted: jaxcore.Predictor
    epsilon: float
    logits: np.ndarray
    name: str
    group: str | None
    u: float
    tau: float

    def __post_init__(self):
        self.scores = np.asarray(self.fitted.scores([self.logits], names=[self.name]))[0]
        self.p = self.ask("p_values")
        self.kept = self.ask("sets", self.epsilon)
        self.passed = self.ask("sets", self.epsilon, never_empty=False)
        self.n = np.round(self.ask("numerators") / self.p).astype(int) - 1
        self.probabilities = softmax(np.float64(self.logits))
        self.places = (self.logits >= self.logits[:, None]).sum(axis=1)
        self.edge = np.where(self.passed, self.scores, -np.inf).argmax()
        self.one_threshold = len(set(np.asarray(self.fitted.groups.of_class).tolist())) == 1

    def ask(self, what, *arguments, **options):
        answer = getattr(self.fitted, what)
        return np.asarray(answer([self.logits], *arguments, names=[self.name], groups=self.group, **options))[
            0
        ]

    def label(self, name):
        return self.fitted.classes.index(name)

    def rivals(self, label):
        """The calibration scores that a label is compared with."""
        keys, start, _, _ = self.fitted.groups
        strata = [*self.fitted.strata, self.group]
        first = np.atleast_2d(start)[strata.index(self.group), label]
        return np.asarray(self.fitted.scoring.values(keys.main))[first : first + self.n[label]]

    def cutoffs(self):
        cutoffs = np.asarray(self.fitted.cutoffs([self.epsilon]))[..., 0]
        return np.atleast_2d(cutoffs)[[*self.fitted.strata, self.group].index(self.group)]

    def safe(self):
        """The labels that would stay even if they were stranger than every calibration example."""
        return np.where(self.fitted.smoothed & (self.n > 0), self.tau, 1) > self.cutoffs()

    def is_by_score(self):
        """Whether the set is all the labels up to some score, which a true label reached in calibration."""
        reached = self.rivals(self.edge).max() >= self.scores[self.edge]
        return (
            self.one_threshold and reached and (self.passed == (self.scores <= self.scores[self.edge])).all()
        )


def check(text, case):
    """Check every sentence of `text`, and return the names of its claims. No sentence may go unchecked."""
    made = set()
    for holds, pattern in CLAIMS.items():
        if found := pattern.search(text):
            assert holds(case, *found.groups()), (found[0], case.name, case.epsilon, case.fitted)
            text = text.replace(found[0], "", 1)
            made.add(holds.__name__)
    assert not text.strip()
    return made


@claim(r"No separate clusters were formed, so all classes share one threshold\.")
def unclustered(case):
    return case.one_threshold


@claim(r"Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out\.")
def all_at_zero(case):
    return case.kept.all()


@claim(r"A p-value is never 0, so at ε = 0 only a label with an ε of its own can be ruled out\.")
def own_at_zero(case):
    return set(np.flatnonzero(~case.kept)) <= set(dict(case.fitted.method.target.class_epsilon))


@claim(r"Empty: no p-value can be above ε = 1\.")
def empty_at_one(case):
    return case.epsilon == 1 and not case.kept.any()


@claim(rf"Empty: even the largest p-value, {NUMBER}, is not above ε = {NUMBER}\.")
def empty(case, largest, epsilon):
    return not case.kept.any() and near(largest, case.p.max()) and case.p.max() <= number(epsilon) + 1e-7


@claim(r"Empty: no label’s p-value is above .*?\.(?= |$)")
def empty_at_cuts(case):
    return not case.kept.any()


@claim(rf"\S+ scores the first guess by (.*) a random draw, here u = {NUMBER}\. A small .* have kept it\.")
def unlucky_draw(case, what, u):
    first = case.logits.argmax()
    factor = {"its probability times": case.probabilities[first], "nothing but": 1}[what]
    is_score = case.scores[first] == pytest.approx(factor * case.u, abs=1e-5)
    return near(u, case.u) and is_score and (case.rivals(first) > 0).sum() > case.cutoffs()[first]


@claim(r"Without a random draw, \S+ scores the first guess by its own probability, so a surer .* stranger\.")
def too_sure(case):
    return case.scores[case.logits.argmax()] == pytest.approx(case.probabilities.max(), abs=1e-5)


@claim(r"This example is unusual under every label\.")
def unusual(case):
    return case.p.max() <= 0.05 + 1e-7


@claim(rf"This ε may rule out up to {NUMBER} of true labels, ordinary ones too\.")
def ordinary(case, share):
    return near(share, case.epsilon) and case.p.max() > 0.05


@claim(r"Any ε under that p-value would keep a label\.")
def smaller_epsilon(case):
    return case.ask("sets", round(float(case.p.max()) - 1e-4, 5)).any()


@claim(r"No p-value is above .*; this build then keeps the largest\.")
def only_forced(case):
    return not case.passed.any() and case.p[case.kept].tolist() == [case.p.max()]


@claim(r"This build also keeps (kind \d+), whose p-value is the largest\.")
def also_forced(case, name):
    label = case.label(name)
    return case.kept[label] and not case.passed[label] and case.p[label] == case.p.max()


@claim(r"(No|\d+) labels? can(?:not)? be ruled out(?: at this example’s random draw, τ = ([\d.]+))?:")
def safe(case, amount, tau):
    counted = len(case.kept) if amount == "No" else int(amount)
    return case.safe().sum() == counted and case.kept[case.safe()].all() and (not tau or near(tau, case.tau))


@claim(
    r"(?:this build|its \w+|each one’s \w+) has no calibration examples in hospital (\w+) to compare with\."
)
def nothing_to_compare(case, hospital):
    return hospital == case.group and not case.n[case.safe()].any()


@claim(r"the rarest classes have too few calibration examples(?: in hospital \w+)? to promise this mean\.")
def too_rare(case):
    return case.fitted.predictor == "macro" and case.fitted.shortfall(case.epsilon)


@claim(
    r"(?:this build|its \w+|each one’s \w+) has (only|at most) (\d+) calibration .*?(takes .*?\d)\.(?= |$)"
)
def too_few(case, how, most, takes):
    sizes = case.n[case.safe()]
    needed = [int(one.replace(",", "")) for one in re.findall(r"takes ([\d,]*\d)", takes)]
    return sizes.max() == int(most) < max(needed) and (how == "only") == (sizes.min() == sizes.max())


@claim(r"(\d+) more (?:is|are) not strange enough to rule out\.")
def others(case, amount):
    return (case.passed & ~case.safe()).sum() == int(amount)


@claim(r"Each label whose p-value is above (.*?)\. A p-value says how well .* calibration examples\.")
def by_p_value(case, cut):
    if re.fullmatch(r"ε = [\d.]+", cut):
        return (case.passed == (case.p > np.float32(number(cut)))).all()
    return (case.passed == (case.p > case.cutoffs() / (case.n + 1) + 1e-7)).all()


@claim(r"Every label, as none is strange enough to rule out\.")
def full(case):
    return case.passed.all() and not case.safe().any()


@claim(r"Why so many\?")
def many(case):
    return case.kept.sum() > 5


@claim(
    r"Each (class|cluster of classes) has its own threshold\. The strangest label that stays is (kind \d+): "
    r"of the ([\d,]+) calibration examples [^,]*, (some|[\d,]+) (?:is|are) [a-z ]+\."
)
def own_thresholds(case, group, name, n, stranger):
    label = case.label(name)
    rivals = case.rivals(label)
    score = case.scores[label]
    # The scores are float32, in which more of them tie than of the keys behind them.
    least, most = (rivals > score).sum(), (rivals >= score).sum()
    counted = most > 0 if stranger == "some" else least <= number(stranger) <= most
    named = (group == "class") == (case.fitted.predictor == "class-conditional")
    is_edge = case.passed[label] and score == case.scores[case.edge]
    return not case.one_threshold and named and is_edge and len(rivals) == number(n) and counted


@claim(r"(kind \d+) is less strange, but its threshold is stricter\.")
def skipped(case, name):
    return not case.kept[case.label(name)] and case.scores[case.label(name)] <= case.scores[case.edge]


@claim(
    rf"A label stays unless it is stranger than about {NUMBER} of the true labels in calibration[a-zA-Z ]*\."
)
def one_threshold(case, share):
    rivals = case.rivals(case.edge)
    room = 1 / len(rivals) + 0.001
    outdone = (rivals < case.scores[:, None]).mean(axis=1) - number(share)
    matched = (rivals <= case.scores[:, None]).mean(axis=1) - number(share)
    return (
        case.is_by_score() and (outdone[case.passed] < room).all() and (matched[~case.passed] > -room).all()
    )


@claim(
    rf"Some of those looked so unlikely that here a probability of (under )?{NUMBER} is enough"
    rf"(?:, and the model spreads its bets: its best label has only {NUMBER})?\."
)
def negprob(case, under, least, best):
    smallest = case.probabilities[case.passed].min()
    spreads = near(best, case.probabilities.max()) if best else case.probabilities.max() >= 0.5
    return spreads and (smallest < number(least) if under else near(least, smallest))


@claim(rf"Some of those trailed the first guess so far that .* it is {NUMBER} times less likely\.")
def ratio(case, times):
    return near(times, case.probabilities.max() / case.probabilities[case.passed].min())


@claim(rf"Margin sees only the gap .* a gap of {NUMBER} points is allowed\.")
def margin(case, points):
    return near(points, 100 * (case.probabilities.max() - case.probabilities[case.passed].min()))


@claim(rf"(?:APS|RAPS|SAPS) [^.]*\. Here the label in place (\d+) scores {NUMBER}, and some .* as high\.")
def adaptive(case, place, score):
    return int(place) == case.passed.sum() == case.places[case.edge] and near(score, case.scores[case.edge])


@claim(rf"PAS divides each probability by .* here {NUMBER} times that share is enough\.")
def pas(case, times):
    return near(times, (case.probabilities / np.exp(case.fitted.scoring.log_prior))[case.passed].min())


@claim(r"Top-k sees only a label’s place, however sure the model is\. Some .* in place (\d+) or later\.")
def top_k(case, place):
    return int(place) == case.passed.sum() <= np.ceil(case.rivals(case.edge).max())
