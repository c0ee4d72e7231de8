// This page's data, as jaxcore/analysis/summary.py makes it. Only the type checker reads this file.

interface SheetAt {
  findings: { level: string; text: string; remedy: string; flags: string[] }[];
  promise: string;
  coverage: number;
  mean_size: number;
  empty: number;
  hardest_classes: {
    name: string;
    test: number;
    accuracy: number;
    mean_size: number;
    coverage: number;
    verdict: string;
  }[];
}

interface Sheet {
  method: string;
  steps: SheetAt[];
  cannotShow: [string, string][];
}
