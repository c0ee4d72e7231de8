// What jaxcore/export/shift.py writes. Every `Numbers` has an entry for each step of ε, unless it says otherwise.

interface Site {
  /** `shares` has each choice of classes, with its share of the test examples. */
  shift: {
    names: string[];
    shares: [string, number][];
    labelled: number[];
    opening: { name: string; severity: number; grow: string };
  };
}

interface State {
  shift: string;
  severity: number;
  specimen: number;
  grow: string;
  share: number;
  seen: number | null;
  labelled: number;
}

interface ShiftCurves {
  /** Null for a set without labels. */
  coverage: Numbers | null;
  mean_size: Numbers;
}

/** The head of one example's list of labels. */
interface ShiftList {
  places: Numbers;
  labels: Numbers;
  values: Numbers;
  /** For how many steps of ε each listed label stays in the set. */
  steps: Numbers;
  sizes: Numbers;
  holds: Numbers | null;
}

/** What no method changes. The first set is the clean one. */
interface ShiftSet {
  name: string;
  title: string;
  severity: number | null;
  wording: string | null;
  examples: number;
  top1: number | null;
  /** These three are null where the exchangeability test cannot be run. */
  mean_top_probability: number | null;
  p_value: number | null;
  differs: boolean | null;
  truths: Numbers | null;
  model: ShiftCurves;
  specimens: ShiftList[];
  /** How many clean examples begin the stream. */
  change: number;
  bounds: number[];
  /** Its logarithm to base 10, after each example of the stream. */
  evidence: Numbers;
  alarm: number | null;
}

interface ShiftOverview {
  sets: ShiftSet[];
  gamma: number;
  falseAlarm: number;
}

/** One set under one method. */
interface ShiftAudit extends ShiftCurves {
  empty: Numbers;
  coverage_low: Numbers | null;
  coverage_high: Numbers | null;
  answer: string[] | null;
  faults?: Fault[];
  /** Over all examples, where `coverage` may be the mean of the classes. */
  overall?: Numbers;
  specimens: ShiftList[];
  stream: { missedFrom: Numbers; adaptiveMissed: Numbers[]; adaptive: ShiftCurves } | null;
}

/** For the chosen classes, and for the rest. */
type ShiftMix = Record<"marginal" | "class-conditional" | "mean" | "variance", Numbers[]> & {
  tested: Numbers;
  /** The size of the marginal predictor's group. */
  calibrated: number;
};

interface ShiftRecalibration extends ShiftCurves {
  labelled: number;
  judged: number;
  low: Numbers;
  high: Numbers;
}

interface ShiftByScore {
  mixes: By<ShiftMix>;
  recalibrations: ShiftRecalibration[][];
}
