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
  answers: string[] | null;
  chance: { error: Numbers; low: Numbers; high: Numbers; covgap: Numbers } | null;
}

interface Validity {
  methods: By<Audit>;
  calibrated: Numbers;
  intervals: { start: Numbers; low: Numbers; high: Numbers };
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
  worst_class: number | null;
  worst: [string, string];
}

interface MethodDetail extends SetDetail {
  verdicts: Verdict[];
  readings: Numbers[];
  /** None where the user gave the test set. */
  resplits: Numbers[];
  theory: { first: number; width: number; mass: number[] }[];
}

interface State {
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
