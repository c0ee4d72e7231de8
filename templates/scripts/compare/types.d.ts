// This page's data and fields. Only the type checker reads this file.

/** In mean size from the first model's, at each step of ε. */
interface Difference {
  mean: Numbers;
  low: Numbers;
  high: Numbers;
}

interface Compared {
  models: { top1: number; ece: number; guesses: Numbers }[];
  /** For each model but the first, by method. */
  differences: By<Difference>[][];
  distances: Numbers;
}

/** One model under the chosen method. */
interface Rival {
  name: string;
  /** The class that gives it its colour. */
  tone: string;
  top1: number;
  ece: number;
  guesses: Numbers;
  audit: Audit;
  sets: SetDetail;
  difference?: Difference;
  headline: { lead: string; rest: string; level: string };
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

interface State {
  before: string;
  after: string;
  differ: string;
  listed: number;
}
