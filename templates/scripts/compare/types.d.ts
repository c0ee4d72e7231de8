// This page's data and fields. Only the type checker reads this file.

/** In mean size from another model's, at each step of ε. */
interface Difference {
  mean: Numbers;
  low: Numbers;
  high: Numbers;
}

interface Compared {
  models: { top1: number; ece: number; guesses: Numbers; weakest: Rival["weakest"] }[];
  /** For each model, against each one before it, by method. */
  differences: By<Difference>[][];
  /** For each of those pairs in turn, of each shown example. */
  distances: Numbers[];
}

/** One model under the chosen method. */
interface Rival {
  place: number;
  weakest: { name: string; accuracy: number } | null;
  name: string;
  /** The class that gives it its colour. */
  tone: string;
  top1: number;
  ece: number;
  guesses: Numbers;
  audit: Audit;
  sets: SetDetail;
  /** From the model that is chosen as before. */
  difference?: Difference;
  headline: Headline;
}

/** A row of jaxcore/analysis/fixes/changes.py. */
interface Change {
  scope: string;
  name: string;
  examples: number;
  fixed: number;
  broken: number;
  before: number;
  after: number;
  verdict: string;
}

/** Those that some models get right and others wrong. */
interface ChangedExamples {
  names: string[];
  labels: Numbers;
  guesses: Numbers[];
  /** Each one's place among the shown examples, from 1; or 0. */
  shownAt: Numbers;
  /** The places of those in each subgroup or slice that is listed. */
  subsets: [string, Numbers][];
}

interface Site {
  /** The places of the two best models. */
  bestPair: number[];
}

interface State {
  changes: number;
  changed: string;
  before: string;
  after: string;
  differ: string;
  listed: number;
}
