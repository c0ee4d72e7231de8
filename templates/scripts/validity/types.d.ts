// This page's data and fields. Only the type checker reads this file.

interface Audit {
  title: string;
  coverage: Numbers;
  error: Numbers;
  mean_size: Numbers;
  empty: Numbers;
  singletons: Numbers;
  covgap: Numbers;
  sscv: Numbers;
  macro_coverage: Numbers;
  common_coverage: Numbers;
  rare_coverage: Numbers;
  under_half: Numbers;
  /** At each step, the ends of a 95% interval of `rare_coverage`. */
  rare_intervals: Numbers[];
  /** What `chance` is about: `error`, or for a macro promise the mean over the classes. */
  judged_error: Numbers;
  answers: string[] | null;
  chance: { error: Numbers; low: Numbers; high: Numbers; covgap: Numbers } | null;
}

interface Validity {
  methods: By<Audit>;
  /** This and the next two are null where an older saved predictor does not know them. */
  calibrated: Numbers | null;
  /** Each class's count in the stratum that has the fewest, and the smallest ε that this supports. */
  fewest: Numbers | null;
  smallest: Numbers | null;
  accuracy: Numbers;
  /** The error rate over all classes, at each step of ε. */
  promised: Numbers;
}

/** How some classes or subgroups are covered, each by step of ε. */
interface Coverages {
  tested: Numbers;
  /** That of one with c covered is at its `start` plus c. */
  intervals: { start: Numbers; low: Numbers; high: Numbers };
  covered: Numbers[];
  /** With units, `covered` before it is rounded. */
  weighed: Numbers[] | null;
  readings: Numbers[];
}

interface SetDetail {
  sizes: Numbers[];
  coveredSteps: Numbers;
}

/** The words of jaxcore/analysis/verdicts.py. The class's name goes between the two parts of `worst`. */
interface Verdict {
  answer: string;
  reason: string;
  caution: string;
  subgroups: string;
  worst_class: number | null;
  worst: [string, string];
}

interface MethodDetail extends SetDetail {
  classSizes: Numbers[];
  verdicts: Verdict[];
  classes: Coverages;
  /** The weak ones at each step. That of a column which is not shown has no figures. */
  slices: { name: string; coverage: number | null; examples: number }[][];
  singletons: Taken[];
  /** None where the user gave the test set, or units. */
  resplits: Numbers[];
  theory: { first: number; width: number; mass: number[] }[];
}

/** What a rule accepts, and the error among that. */
interface Taken {
  share: number;
  error: number | null;
}

/** `accepted` and `error` weigh units equally, and the other two count single examples. */
interface Accepted {
  accepted: number;
  error: number | null;
  examples_accepted: number;
  examples_error: number | null;
  /** Whether an error is over the limit by more than luck can explain. */
  exceeded: boolean;
}

interface AcceptedClass {
  name: string;
  /** The share of the class that is accepted as another. */
  lost: number | null;
  limit: number;
}

interface AcceptanceRule extends Accepted {
  limit: number;
  delta: number;
  guards: string[];
  /** Those with their own ε, and the worst of the rest. */
  classes: AcceptedClass[];
  /** The worst of those that are over their limit beyond luck, if any is. */
  lostClasses: AcceptedClass[];
  /** log(1 − threshold), or one for each stratum; null where none passes. */
  logDoubts: (number | null)[];
  values: (Accepted & { column: string; value: string; unsafe: boolean })[];
}

interface Acceptance {
  share: Numbers;
  error: Numbers;
  /** One for each of `site.limits`. */
  rules: AcceptanceRule[];
}

interface Subgroups {
  column: string[];
  value: string[];
  /** From 1, or 0 for all the classes. */
  label: Numbers;
}

interface SubgroupFigures extends Coverages {
  /** The worst first, at each step. */
  order: Numbers[];
}

interface Site {
  limits: number[];
  maxError: number;
  /** The predictors whose promise is for the mean over the classes. */
  macro: string[];
  /** Whether the page compares rare classes with common ones. */
  tails: boolean;
  subgroups: number;
  /** The shown examples in each slice that is ever weak. */
  slices: { name: string; images: Numbers }[];
  methodsNamed: boolean;
}

interface State {
  methods: boolean;
  "max-error": number;
  subgroup: string | null;
  subgroups: number;
  show: string;
  class: number | null;
  whole: boolean;
  sort: string;
  descending: boolean;
  search: string;
  rows: number;
  tiles: number;
  draws: number | null;
}
