// This page's data and fields. Only the type checker reads this file.

/** Where a promise fails, if it does: `faults` in jaxcore/analysis/details.py. */
type Fault = "" | "overall" | "class" | "within";

/** Arrays over labels are in the model's order, most probable first. */
interface Examples {
  order: Numbers[];
  u: Numbers;
  tau: Numbers;
  logP: By<Numbers[]>;
  keys: By<Numbers[]>;
  /** 0, or absent for a whole method, where counting the keys gives them. */
  numerators: By<Numbers[] | undefined>;
  above: By<Numbers[]>;
  modelSizes: By<Numbers[]>;
}

/** One row of `Examples`, under one method. */
interface ExampleRow {
  truth: number | null;
  order: Numbers;
  u: number;
  tau: number;
  logP: Numbers;
  keys: Numbers;
  numerators: Numbers;
  above?: Numbers;
  /** At each step of ε. */
  modelSizes: Numbers;
}

interface Groups {
  keys: Float32Array;
  start: Numbers;
  size: Numbers;
  group: Numbers;
  /** The distinct rows of cutoffs, one for each step of ε, and each label's row. */
  cutoffs: Numbers[];
  cutoffRow: Numbers;
  /** For each key, the number of its calibration picture, from 1, or 0. */
  pictured: Numbers;
  /** Words for the stratum, once `groupsIn` has picked one. */
  where?: string;
}

interface Site {
  calibrationPicturesPerShard: number;
  cases: { title: string; image: number }[];
}

interface State {
  label: number | null;
  scaled: boolean;
  expand: string;
  find: string;
  tour: number | null;
}
