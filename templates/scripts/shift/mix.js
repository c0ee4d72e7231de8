// Coverage as some classes take a larger or smaller share of the examples.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, put } from "../dom.js";
import { percent } from "../format.js";
import { site } from "../site.js";

/** @import { Point } from "../chart.js" */

/** @param {ShiftMix} mix @param {number} step @param {number} share */
function mixed(mix, step, share) {
  /** @param {Numbers[]} sides */
  const weigh = ([chosen, rest], power = 1) =>
    share ** power * chosen[step] + (1 - share) ** power * rest[step];
  const [mean, reach] = [weigh(mix.mean), 1.96 * Math.sqrt(weigh(mix.variance, 2))];
  return {
    marginal: weigh(mix.marginal),
    conditional: weigh(mix["class-conditional"]),
    low: Math.max(mean - reach, 0),
    high: Math.min(mean + reach, 1),
  };
}

/** @param {ShiftMix} mix @param {State} view */
export function drawMix(mix, { epsilon, grow, share: points }) {
  const [share, tested] = [points / 100, Number(new Map(site.shift.shares).get(grow))];
  const [now, was] = [share, tested].map((at) => mixed(mix, epsilon, at));
  /** @param {keyof typeof now} field @returns {Point[]} */
  const curve = (field) => d3.ticks(0, 1, 50).map((at) => [at, mixed(mix, epsilon, at)[field]]);
  const lowest = Math.min(
    ...[curve("marginal"), curve("conditional"), curve("low")].flat().map(([, y]) => y),
  );
  const y = linear(Math.max(lowest - 0.03, 0), 1).nice(5);
  const plot = chart("#shift-mix-chart", {
    height: 300,
    description: `At a share of ${points}%, marginal coverage is ${percent(now.marginal)}, and class-conditional ${percent(now.conditional)}.`,
    legend: [
      ["conformal series", "line", "Class-conditional"],
      ["conformal", "area", "What chance allows it"],
      ["bad series dashed", "line", "Marginal"],
    ],
    x: { scale: linear(0, 1), title: `Share of all ${site.noun}s`, format: ".0%" },
    y: { scale: y, title: "Coverage", format: "~%" },
  });
  plot.area([...curve("low"), ...curve("high").reverse()], "conformal");
  plot.line(segment(tested, y.domain()[0], tested, 1), "guide thin dashed");
  plot.note([tested, y.domain()[0]], "As tested", "guide");
  plot.line(segment(share, y.domain()[0], share, 1), "guide thin");
  plot.line(curve("marginal"), "bad series dashed");
  plot.line(curve("conditional"), "conformal series");
  plot.dot([share, now.marginal], "bad", 6);
  plot.dot([share, now.conditional], "conformal", 6);
  const where =
    now.conditional < now.low - 1e-9 ? "under" : now.conditional > now.high + 1e-9 ? "over" : "within";
  put("#shift-share-value", `${points}%`);
  put(
    "#shift-mix-story",
    `At a share of ${points}%, marginal coverage is `,
    el("strong", {}, percent(now.marginal)),
    `; at the tested ${percent(tested)} it is ${percent(was.marginal)}. Class-conditional coverage is `,
    el("strong", {}, percent(now.conditional)),
    `, ${where} what chance allows it (about ${percent(now.low)} to ${percent(now.high)}).`,
    was.low === 1 &&
      epsilon > 0 &&
      ` But its classes have so few calibration ${site.noun}s that every set has every label.`,
  );
}
