// Coverage as some classes take a larger or smaller share of the examples.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, put } from "../dom.js";
import { percent, targetText } from "../format.js";
import { site } from "../site.js";
import { TONES } from "./sentences.js";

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

/** What chance allows marginal sets whose two sides both kept the promise. @param {ShiftMix} mix @param {number} rate @param {number} share */
function marginalBand({ tested, calibrated }, rate, share) {
  const [chosen, rest] = [share / tested[0], (1 - share) / tested[1]];
  const variance = rate * (1 - rate) * (share * chosen + (1 - share) * rest + 1 / (calibrated + 2));
  // Half an example's weight more, as a few examples move in steps.
  const reach = 1.96 * Math.sqrt(variance) + Math.max(chosen, rest) / 2;
  return [Math.max(1 - rate - reach, 0), Math.min(1 - rate + reach, 1)];
}

/** As `_answer` in jaxcore/analysis/verdicts.py. @param {number} coverage @param {number[]} band @param {number} rate */
function answerOf(coverage, [low, high], rate) {
  if (rate === 0 || rate === 1) return "Yes";
  if (coverage < Math.min(low, 1 - rate) - 1e-9) return "No";
  const couldHide = 1 - rate - low >= Math.min(rate, 0.1) && coverage <= high + 1e-9;
  return couldHide || low === 1 ? "Too few to tell" : "Yes";
}

/** @param {string} name @param {number} coverage @param {number[]} band @param {string} answer */
function verdict(name, coverage, band, answer) {
  return [
    el("strong", { class: `shift-answer ${TONES[answer] ?? ""}` }, `${name}: ${answer}.`),
    " It covers ",
    el("strong", {}, percent(coverage)),
    `, where chance allows about ${percent(band[0])} to ${percent(band[1])}.`,
  ];
}

/** @param {ShiftMix} mix @param {State} view */
export function drawMix(mix, { epsilon, grow, share: points }) {
  const [share, tested] = [points / 100, Number(new Map(site.shift.shares).get(grow))];
  const [now, was] = [share, tested].map((at) => mixed(mix, epsilon, at));
  /** @param {keyof typeof now} field @returns {Point[]} */
  const curve = (field) => d3.ticks(0, 1, 50).map((at) => [at, mixed(mix, epsilon, at)[field]]);
  const rate = epsilon / site.steps;
  const lowest = Math.min(
    1 - rate,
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
      ["ink thin dashed", "line", `The promise, ${targetText(epsilon)}`],
    ],
    x: { scale: linear(0, 1), title: `Share of all ${site.noun}s`, format: ".0%" },
    y: { scale: y, title: "Coverage", format: "~%" },
  });
  plot.area([...curve("low"), ...curve("high").reverse()], "conformal");
  plot.line(segment(tested, y.domain()[0], tested, 1), "guide thin dashed");
  plot.note([tested, y.domain()[0]], "As tested", "guide");
  plot.line(segment(share, y.domain()[0], share, 1), "guide thin");
  plot.line(segment(0, 1 - rate, 1, 1 - rate), "ink thin dashed target");
  plot.line(curve("marginal"), "bad series dashed");
  plot.line(curve("conditional"), "conformal series");
  plot.dot([share, now.marginal], "bad", 6);
  plot.dot([share, now.conditional], "conformal", 6);
  const [band, allowed] = [marginalBand(mix, rate, share), [now.low, now.high]];
  const marginal = answerOf(now.marginal, band, rate);
  // Nothing is promised of marginal sets on a new mix, so a fall under the line gets no benefit of the doubt.
  const fell = now.marginal < Math.min(1 - rate - 1e-6, was.marginal - 0.005);
  const [chosen, rest] = mix.marginal.map((side) => percent(side[epsilon]));
  put("#shift-share-value", `${points}%`);
  put("#shift-mix-story", `At a share of ${points}%, does coverage keep to ${targetText(epsilon)}?`);
  put(
    "#shift-mix-marginal",
    ...verdict("Marginal", now.marginal, band, fell && marginal === "Yes" ? "Too few to tell" : marginal),
    ` At the tested share of ${percent(tested)}, it covers ${percent(was.marginal)}: ${chosen} of the part that you vary, and ${rest} of the rest.`,
  );
  put(
    "#shift-mix-conditional",
    ...verdict("Class-conditional", now.conditional, allowed, answerOf(now.conditional, allowed, rate)),
    was.low === 1 &&
      epsilon > 0 &&
      ` Its classes have so few calibration ${site.noun}s that none of them can be ruled out.`,
  );
}
