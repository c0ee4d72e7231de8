// Coverage over other splits, beside what theory predicts.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { one, put } from "../dom.js";
import { count, counted, percent } from "../format.js";
import { isMacro } from "../promise.js";
import { site } from "../site.js";
import { state, update } from "../state.js";

export function resplitChart() {
  let available = 0;
  one("#draw-one").onclick = () =>
    update({ draws: (state.draws ?? available) >= available ? 1 : Number(state.draws) + 1 });
  one("#draw-all").onclick = () => update({ draws: null });
  one("#draw-none").onclick = () => update({ draws: 0 });

  /** @param {Audit} audit @param {MethodDetail} detail @param {State} view */
  return (audit, detail, { epsilon: step, draws, predictor }) => {
    available = detail.resplits.length;
    const { first, width, mass } = detail.theory[step];
    const every = detail.resplits.map((errors) => errors[step]);
    const errors = every.slice(0, draws ?? available);
    /** @param {number} missed */
    const coverage = (missed) => 1 - missed / site.testedUnits;
    /** @param {number} missed */
    const barOf = (missed) => Math.floor((missed - first) / width);
    /** A bar's edge on the side of fewer errors. @param {number} bar */
    const edge = (bar) => coverage(first + bar * width - 0.5);
    const scale = available || 1;
    const tallest = Math.max(
      ...mass.map((share) => share * scale),
      ...d3.rollup(every, (some) => some.length, barOf).values(),
    );
    const actual = isMacro(predictor) ? 1 - audit.judged_error[step] : audit.coverage[step];
    const bars = [
      0,
      mass.length - 1,
      ...every.map(barOf),
      barOf(audit.judged_error[step] * site.testedUnits),
    ];
    const expected = percent(1 - Number(audit.chance?.error[step]));
    const latest = draws === null ? undefined : errors.at(-1);
    const drawn = errors.length
      ? `${latest === undefined ? "" : `Draw ${count(errors.length)} covers ${percent(coverage(latest))}. `}` +
        `The mean of ${counted(errors.length, "draw")} is ${percent(coverage(Number(d3.mean(errors))))}; theory expects ${expected}.`
      : `Nothing is drawn yet. Theory expects ${expected} on average.`;
    const story = available
      ? drawn
      : `Theory expects ${expected} on average; your test set gives ${percent(actual)}.`;
    const top = tallest * 1.12;
    const plot = chart("#resplit-chart", {
      height: 290,
      description: `The distribution of coverage. ${story}`,
      x: {
        scale: linear(edge(Math.max(...bars) + 2), edge(Math.min(...bars) - 1)),
        title: isMacro(predictor) ? "Mean coverage over the classes" : "Coverage",
        format: ".2~%",
      },
      y: { scale: linear(0, top), title: available ? "Re-splits" : "Probability" },
      legend: available
        ? [
            ["conformal", "bar", "Re-splits"],
            ["ink", "line", "Theory"],
          ]
        : [["ink", "line", "Theory, for test sets like the calibration set"]],
    });
    for (const [bar, amount] of d3.rollup(errors, (some) => some.length, barOf)) {
      plot.bar(edge(bar + 1), edge(bar), amount, "conformal");
    }
    plot.line(
      [0, ...mass, 0].flatMap((share, at) => segment(edge(at - 1), share * scale, edge(at), share * scale)),
      "ink",
    );
    plot.line(segment(actual, 0, actual, top), "ink thin dashed");
    plot.note([actual, top], `${available ? "This split" : "Your test set"}: ${percent(actual)}`, "ink", 10);
    if (latest !== undefined) plot.dot([coverage(latest), 0], "conformal", 5);
    put("#resplit-story", story);
  };
}
