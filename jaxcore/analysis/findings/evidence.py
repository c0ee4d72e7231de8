"""Findings on promises that rest on too few examples, to calibrate or to test."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from jaxcore.analysis.advice import TOO_MANY_LABELS, TooSmallAhead, small_classes
from jaxcore.analysis.findings.promise import OfThePromise, remedy_for
from jaxcore.analysis.findings.rows import related_by
from jaxcore.analysis.findings.view import LISTED, NAMED, Problem, View
from jaxcore.analysis.subgroups import TOO_LOW
from jaxcore.analysis.verdicts import could_hide, too_few_to_tell
from jaxcore.conformal import MARGINAL, Shortfall
from jaxcore.errors import counted, first_few
from jaxcore.findings import Level, Use, Words
from jaxcore.screening.groups import COPIES


class UncalibratedValues(Problem):
    """Test examples come from a hospital or the like that calibration never saw."""

    kind = "subgroup"
    on_shifted_sets = True
    level: Level = Level.UNPROVEN
    column: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        trial = view.trial
        if within := trial.fitted.method.within:
            values, codes = trial.cohort.columns[within]
            unseen = np.unique(codes[trial.cohort.cases.strata == len(trial.fitted.strata)])
            if len(unseen):
                yield cls(subject=tuple(values[code] for code in unseen), column=within)

    def words(self) -> Words:
        named = first_few(self.subject, NAMED)
        return Words(
            f"No calibration example is from {self.column} {first_few(self.subject, LISTED)}, "
            "so those sets have every label.",
            f"Calibrate on examples from each {self.column}.",
            headline=f"Unproven in {self.column} {named}, where every set has every label.",
        )


class LabelsInEverySet(OfThePromise):
    """Some labels are in every set, because too few examples calibrate them."""

    shortfall: Shortfall
    marginal_would_serve: bool

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        evidence = view.evidence
        if evidence.all_full or not (shortfall := evidence.shortfall):
            return
        own_rates = dict(evidence.method.target.class_epsilon)
        serious = len(shortfall.labels) > TOO_MANY_LABELS * len(evidence.classes)
        yield cls(
            level=Level.UNPROVEN if serious or own_rates.keys() & set(shortfall.labels) else Level.NOTE,
            subject=shortfall.names,
            row_sets=view.class_rows(shortfall.labels) if shortfall.names else (),
            shortfall=shortfall,
            marginal_would_serve=bool(shortfall.names and not own_rates),
        )

    def words(self) -> Words:
        remedy, settings = remedy_for(self.shortfall)
        if self.marginal_would_serve:
            remedy = "Calibrate on more examples, or promise only the average over all of them."
            settings = (Use("predictor", MARGINAL.name),)
        headline = "" if self.level == Level.NOTE else self.shortfall.effect
        return Words(str(self.shortfall), remedy, settings, headline)


class SmallClasses(Problem):
    """Why the class-conditional predictor, which is also audited, is of little use."""

    kind = "input"
    about_input = True
    shortfall: Shortfall
    lead: str  # the predictor that leads

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        options = view.population.options
        counts = view.population.fitting.class_counts
        trial = view.trial
        is_chosen = trial is view.population.exam.lead and view.evidence.epsilon == float(options.epsilon)
        is_said = any(isinstance(note, TooSmallAhead) for note in view.population.fitting.run.notes)
        if is_said or not is_chosen or trial.promise.each_class or counts is None:
            return
        if shortfall := small_classes(counts, trial.fitted.classes, options):
            yield cls(subject=shortfall.names, shortfall=shortfall, lead=trial.promise.name)

    def words(self) -> Words:
        return Words(
            f"The promise is {self.lead}: an average, and not one for each class. "
            f"{counted(len(self.shortfall.labels), 'class')} would be too small for that.",
            f"To have it, calibrate on more examples of {first_few(self.subject, NAMED)}.",
        )


class BarelyTestedClass(Problem):
    """A class with an ε of its own has too few test examples to show that it keeps it."""

    kind = "class"
    on_shifted_sets = True
    level: Level = Level.UNPROVEN
    promised: float
    coverage: float
    lowest_passing: float  # the coverage that chance would let pass
    tested: int
    noun: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        evidence = view.evidence
        in_every_set = evidence.shortfall.labels if evidence.shortfall else ()
        for label, rate in view.trial.target.class_epsilon:
            low, high = view.trial.class_bands[:, label, view.step]
            is_reported = label in in_every_set or evidence.readings[label] == TOO_LOW
            if not is_reported and could_hide(1 - evidence.coverage[label], low, high, float(rate)):
                yield cls(
                    subject=view.names([label]),
                    row_sets=view.class_rows([label]),
                    promised=float(1 - rate),
                    coverage=float(evidence.coverage[label]),
                    lowest_passing=float(1 - high),
                    tested=int(evidence.tested[label]),
                    noun=evidence.method.noun,
                )

    def words(self) -> Words:
        (name,) = self.subject
        tested = counted(self.tested, f"test {self.noun}")
        text = f"{name} is promised {100 * self.promised:g}%, and has {tested}."
        lack = "no test example"
        if self.tested:
            text += f" It is covered at {self.coverage:.1%}, and chance allows {self.lowest_passing:.1%}."
            lack = "too few test examples"
        return Words(text, f"Test on more examples of {name}.", (), f"Unproven for {name}: it has {lack}.")


class UntestedClasses(Problem):
    """The promise counts every class, and some have no test example."""

    kind = "class"
    on_shifted_sets = True
    classes: int

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        evidence = view.evidence
        # Other findings report the classes that have their own ε, or are in every set.
        reported = set(dict(evidence.method.target.class_epsilon))
        if evidence.shortfall and evidence.shortfall.names:
            reported.update(evidence.shortfall.labels)
        untested = [label for label in np.flatnonzero(evidence.tested == 0).tolist() if label not in reported]
        classes = len(evidence.classes)
        excused = view.trial.promise.excuses_untested(len(untested) / classes, evidence.epsilon)
        if untested and excused is not None and not evidence.all_full:
            level = Level.NOTE if excused else Level.UNPROVEN
            yield cls(level=level, subject=view.names(untested), classes=classes)

    def words(self) -> Words:
        headline = f"Unproven for {first_few(self.subject, NAMED)}, with no test example."
        return Words(
            f"The promise counts every class, and {len(self.subject):,} of {self.classes:,} have no test "
            f"example: {first_few(self.subject, LISTED)}.",
            "Test on examples of every class.",
            headline="" if self.level == Level.NOTE else headline,
        )


class OnlyInTraining(Problem):
    """The data's training split has classes on which nothing judges the model, whatever is promised."""

    kind = "class"
    level: Level = Level.UNPROVEN

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        trained = view.population.fitting.run.trained
        if not trained or any(one.level == Level.UNPROVEN for one in UntestedClasses.find(view)):
            return
        judged = view.population.run
        present = {judged.classes.titles[label] for label in np.unique(judged.labels)}
        learnt = (trained.classes.titles[label] for label in np.unique(trained.labels))
        if absent := tuple(title for title in learnt if title not in present):
            yield cls(subject=absent)

    def words(self) -> Words:
        return Words(
            f"The training split has {first_few(self.subject, LISTED)}, but no test example does.",
            "Test on examples of every class.",
            headline=f"Unproven for {first_few(self.subject, NAMED)}, with no test example.",
        )


class BarelyTestedValues(Problem):
    """Each value that was calibrated by itself has the promise, and some have too few test examples."""

    kind = "subgroup"
    on_shifted_sets = True
    level: Level = Level.UNPROVEN
    column: str
    tested: tuple[int, ...]
    noun: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        method = view.evidence.method
        if not method.within:
            return
        tested, *curves = view.trial.strata
        too_few = np.flatnonzero(could_hide(*(curve[:, view.step] for curve in curves)) | (tested == 0))
        if len(too_few):
            values = tuple(view.trial.fitted.strata[stratum] for stratum in too_few)
            counts = tuple(tested[too_few].tolist())
            yield cls(subject=values, column=method.within, tested=counts, noun=method.noun)

    def words(self) -> Words:
        column = self.column
        listed = first_few(list(map("{} ({:,})".format, self.subject, self.tested)), LISTED)
        return Words(
            f"Each {column} has the promise, and a failure could hide in so few test {self.noun}s: {listed}.",
            f"Test on more examples from each {column}.",
            headline=f"Unproven in {column} {first_few(self.subject, NAMED)}, with too few test examples.",
        )


class RelatedExamples(Problem):
    """Examples that share a patient or the like fare alike, so they are less evidence than their number."""

    kind = "related"
    examples: int
    worth: int  # in unrelated examples

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if not (relation := view.population.relation):
            return
        evidence = view.evidence
        calibrated = round(evidence.calibrated / relation.effect)
        tested = round(evidence.total / relation.effect)
        examples = view.population.fitting.run.count
        yield cls(
            level=Level.UNPROVEN if too_few_to_tell(calibrated, tested, evidence.promised) else Level.NOTE,
            subject=(relation.unit,),
            examples=examples,
            worth=int(float(f"{examples / relation.effect:.2g}")),
        )

    def words(self) -> Words:
        (unit,) = self.subject
        count = f"these {self.examples:,} examples count as about {self.worth:,}"
        return Words(
            f"{related_by(unit)} fare alike, so {count}.",
            f"Count each {'group of copies' if unit == COPIES else unit} once.",
            (Use("unit", unit),),
            "" if self.level == Level.NOTE else f"Too few to tell: {count}.",
        )
