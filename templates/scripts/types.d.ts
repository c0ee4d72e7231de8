// What jaxcore/export writes, as the page's scripts see it. Only the type checker reads this file.

/** A typed array. One with two axes arrives as an array of its rows. */
type Numbers = ArrayLike<number> & Iterable<number>;
type By<T> = Record<string, T>;

interface Site {
  model: string;
  noun: string;
  /** What downloads call the model. */
  source: string;
  steps: number;
  classes: string[];
  /** From each score's entry in jaxcore/scores.py. A user's own score has no `meaning` or `topLabel`. */
  scores: By<{
    title: string;
    scale: string;
    meaning: string;
    topLabel: "doubt" | "share" | "";
    usesU: boolean;
    temperature?: number;
  }>;
  predictors: By<string>;
  smoothed: boolean;
  neverEmpty: boolean;
  names: string[];
  labels: Numbers;
  /** Each example's top label. */
  guesses: Numbers;
  tested: number;
  examplesPerShard: number;
  picturesPerShard: number;
  /** The page on which a single file opens. */
  firstPage: string;
  opening: { image: number; step: number; score: string; predictor: string };
  /** These two count units, or examples where there are none. */
  classTested: Numbers;
  testedUnits: number;
  /** The names of two columns, or empty. */
  unit: string;
  within: string;
  /** The values of `within` that calibrated, and each example's place among them. */
  strata: string[];
  stratumOf: Numbers | null;
  delta: number | null;
  /** At each step of ε, the smallest group that can rule a label out. */
  needed: number[];
  classEpsilon: By<{ rate: number; needed: number }>;
  /** Each example's value is `values[codes[image]]`. */
  columns: { name: string; audited: boolean; values: string[]; codes: Numbers }[];
}

/** How often one kind of set holds the truth, at each step of ε. The model's own sets have only the first five fields. */
interface Coverage {
  classCovered: Numbers[];
  /** With units, whose counts above are rounded. */
  classCoverage: Numbers[] | null;
  meanSize: Numbers;
  coverage: Numbers;
  /** Counts examples, even where those above weigh units. */
  held: Numbers;
  /** With the model's set, before and after scaling. */
  bothCovered: By<Numbers>;
  /** 1 where the sets miss more often than the promise and luck allow. */
  failed: Numbers;
  /** An example with such a set, from 1, or 0 where none is telling. */
  largest: Numbers;
  empty: Numbers;
}

interface State {
  page: string;
  /** Only where the site has several. */
  model?: string;
  image: number;
  epsilon: number;
  score: string;
  predictor: string;
  section: string | null;
}

/** Loads what a state needs, and returns the function that draws it. */
type View = (state: State) => Promise<() => void>;

/** One value of the view, as the address holds it. */
interface Field {
  initial: any;
  /** Gives undefined for what makes no sense. */
  read(text: string): any;
  write?(value: any): string;
  /** For the message when a link asks for something else. */
  allows: string;
  title?: string;
  /** In every link, even at its initial value. */
  always?: boolean;
  /** Fields whose change takes this one back to its initial value. */
  resetBy?: string[];
}

/** What a page's `page.js` exports. */
interface PageScript {
  fields?(): By<Field>;
  start(): View;
}

declare const MathJax: any;

/** The parts of jaxcore/analysis/headline.py. */
interface Headline {
  decision: string;
  figures: string;
  warning: string;
  colour: string;
}
