// This page's data, as jaxcore/analysis/summary.py makes it. Only the type checker reads this file.

interface SheetAt {
  verdict: { answer: string; reason: string; worst: string; caution: string; subgroups: string };
  coverage: number;
  mean_size: number;
  empty: number;
  singletons: number;
  singletons_right: number | null;
  worst_classes: { name: string; covered: number; test: number; verdict: string }[];
}

interface Sheet {
  method: string;
  steps: SheetAt[];
  cannotShow: string[];
}
