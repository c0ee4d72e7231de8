// This page's data, as jaxcore/export/summary.py makes it. Only the type checker reads this file.

interface SheetAt {
  findings: {
    kind: string;
    level: string;
    headline: string;
    text: string;
    remedy: string;
    flags: string[];
    evidence: Partial<State>;
  }[];
  uses: string[];
  limits: { failure: string }[];
  promise: string;
  coverage: number;
  mean_size: number;
  empty: number;
  hardest_classes: {
    name: string;
    examples: number;
    test: number;
    accuracy: number;
    mean_size: number | null;
    coverage: number | null;
    verdict: string;
  }[];
}

interface Sheet {
  method: string;
  steps: SheetAt[];
  cannotShow: [string, string][];
}

interface Site {
  /** Whether the build asked for automation. */
  automates: boolean;
}

interface State {
  details: boolean;
}
