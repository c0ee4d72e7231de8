// This page's data and fields. Only the type checker reads this file.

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
  fitted: boolean;
  fittingNll: Numbers;
  /** By stage and reading. */
  eceIntervals: By<By<[number, number]>>;
  ifPerfect: By<By<{ mean: number; high: number; distinct: boolean }>>;
  grid: { nll: number; brier: number; readings: By<Diagram> }[];
}

interface Site {
  /** The slider's temperatures, and the places of T = 1 and of the fitted one. */
  temperatures: { values: number[]; before: number; after: number };
}

interface State {
  reading: string;
  temperature: number | null;
}
