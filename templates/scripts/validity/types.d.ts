// This page's data and fields. Only the type checker reads this file.

interface Audit {
  title: string;
  error: Numbers;
  mean_size: Numbers;
  empty: Numbers;
  singletons: Numbers;
  covgap: Numbers;
  sscv: Numbers;
  chance: { error: Numbers; low: Numbers; high: Numbers; covgap: Numbers } | null;
}

interface Validity {
  methods: By<Audit>;
  tested: Numbers;
  calibrated: Numbers;
  intervals: { start: Numbers; low: Numbers; high: Numbers };
}

interface SetDetail {
  sizes: Numbers[];
  coveredSteps: Numbers;
  classCovered: Numbers[];
}

interface MethodDetail extends SetDetail {
  verdicts: Numbers[];
  resplits: Numbers[];
  theory: { first: number; width: number; mass: number[] }[];
}

interface State {
  show: string;
  class: number | null;
}
