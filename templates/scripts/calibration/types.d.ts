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
  temperatures: number[];
  before: number;
  after: number;
  fittingNll: Numbers;
  eceIntervals: By<By<[number, number]>>;
  grid: { nll: number; brier: number; readings: By<Diagram> }[];
}

interface State {
  reading: string;
  temperature: number | null;
}
