// What jaxcore/export writes, as the page's scripts see it. Only the type checker reads this file.

/** A typed array. One with two axes arrives as an array of its rows. */
type Numbers = ArrayLike<number> & Iterable<number>;
type By<T> = Record<string, T>;

interface Site {
  model: string;
  noun: string;
  steps: number;
  classes: string[];
  scores: By<{ title: string; scale: string; usesU: boolean }>;
  predictors: By<string>;
  smoothed: boolean;
  names: string[];
  labels: Numbers;
  tested: number;
  examplesPerShard: number;
  picturesPerShard: number;
  opening: { image: number; step: number; score: string; predictor: string };
  cases: { title: string; image: number; step?: number }[];
}

/** Arrays over labels are in the model's order, most probable first. */
interface Examples {
  order: Numbers[];
  u: Numbers;
  tau: Numbers;
  logP: By<Numbers[]>;
  keys: By<Numbers[]>;
  numerators: By<Numbers[]>;
  above: By<Numbers[]>;
  sizes: By<Numbers[]>;
}

interface Groups {
  keys: Float32Array;
  start: Numbers;
  size: Numbers;
  group: Numbers;
}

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

interface Diagram {
  edges: Numbers;
  counts: Numbers;
  accuracy: Numbers;
  confidence: Numbers;
  low: Numbers;
  high: Numbers;
  ece: number;
  mce: number;
}

interface Calibration {
  temperatures: number[];
  before: number;
  after: number;
  fittingNll: Numbers;
  eceIntervals: By<By<[number, number]>>;
  grid: { nll: number; brier: number; readings: By<Diagram> }[];
}

interface State {
  page: string;
  image: number;
  epsilon: number;
  score: string;
  predictor: string;
  label: number | null;
  scaled: boolean;
  reading: string;
  temperature: number | null;
  show: string;
  class: number | null;
  section: string | null;
}

/** Loads what a state needs, and returns the function that draws it. */
type View = (state: State) => Promise<() => void>;

/** What a page's `page.js` exports. */
interface PageScript {
  start(): View;
}

declare const MathJax: { startup: { promise: Promise<void> }; typesetPromise(nodes: Element[]): Promise<void> };
