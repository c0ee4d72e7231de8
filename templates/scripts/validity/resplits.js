// Coverage over other splits, beside what theory predicts.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { one, put } from "../dom.js";
import { count, counted, percent } from "../format.js";
import { site } from "../site.js";
import { render } from "../start.js";

export function resplitChart() {
  let drawn = Infinity;
  let available = 0;
  /** @param {string} selector @param {() => number} next */
  const bind = (selector, next) => {
    one(selector).onclick = () => {
      drawn = next();
      render();
    };
  };
  bind("#draw-one", () => (drawn >= available ? 1 : drawn + 1));
  bind("#draw-all", () => Infinity);
  bind("#draw-none", () => 0);

  /** @param {Audit} audit @param {MethodDetail} detail @param {State} view */
  return (audit, detail, { epsilon: step }) => {
    available = detail.resplits.length;
    const { first, width, mass } = detail.theory[step];
    const every = detail.resplits.map((errors) => errors[step]);
    const errors = every.slice(0, drawn);
    /** @param {number} missed */
    const coverage = (missed) => 1 - missed / site.tested;
    /** @param {number} missed */
    const barOf = (missed) => Math.floor((missed - first) / width);
    /** A bar's edge on the side of fewer errors. @param {number} bar */
    const edge = (bar) => coverage(first + bar * width - 0.5);
    const tallest = Math.max(
      ...mass.map((share) => share * available),
      ...d3.rollup(every, (some) => some.length, barOf).values(),
    );
    const actual = 1 - audit.error[step];
    const bars = [0, mass.length - 1, ...every.map(barOf), barOf(audit.error[step] * site.tested)];
    const expected = percent(1 - Number(audit.chance?.error[step]));
    const story = errors.length
      ? `${drawn < available ? `Draw ${count(drawn)} covers ${percent(coverage(errors[drawn - 1]))}. ` : ""}` +
        `The mean of ${counted(errors.length, "draw")} is ${percent(coverage(Number(d3.mean(errors))))}; theory expects ${expected}.`
      : `Nothing is drawn yet. Theory expects ${expected} on average.`;
    const top = tallest * 1.12;
    const plot = chart("#resplit-chart", {
      height: 290,
      description: `Histogram of coverage over re-splits. ${story}`,
      x: {
        scale: linear(edge(Math.max(...bars) + 2), edge(Math.min(...bars) - 1)),
        title: "Coverage",
        format: ".2~%",
      },
      y: { scale: linear(0, top), title: "Re-splits" },
    });
    for (const [bar, amount] of d3.rollup(errors, (some) => some.length, barOf)) {
      plot.bar(edge(bar + 1), edge(bar), amount, "conformal");
    }
    plot.line(
      [0, ...mass, 0].flatMap((share, at) =>
        segment(edge(at - 1), share * available, edge(at), share * available),
      ),
      "ink",
    );
    plot.line(segment(actual, 0, actual, top), "ink thin dashed");
    plot.note([actual, top], `This split: ${percent(actual)}`, "ink", 10);
    if (drawn > 0 && drawn < available) plot.dot([coverage(errors[drawn - 1]), 0], "conformal", 5);
    put("#resplit-story", story);
  };
}
