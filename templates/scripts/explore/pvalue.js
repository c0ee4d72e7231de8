// One label's p-value: the ECDF that it is read from, and its fraction.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { className, el, put } from "../dom.js";
import { count, counted, pText } from "../format.js";
import { site } from "../site.js";
import { scoreAxis } from "./score-axis.js";
import { howRanked, howStrange, inOrOut, standing } from "./sentences.js";

/** @import { Point } from "../chart.js" */
/** @import { Example } from "./example.js" */
/** @import { Standing } from "./sentences.js" */

const MOST_ECDF_STEPS = 600;

/**
 * The ECDF of a group's scores and the test score. A large group is drawn at evenly spaced ranks.
 * @param {Float32Array} group @param {number} key @param {(key: number) => number} placeOf @param {number[]} ends
 */
function ecdfPoints(group, key, placeOf, [low, high]) {
  const [total, place] = [group.length + 1, d3.bisectLeft(group, key)];
  const ranks = new Set([...d3.range(0, total, Math.ceil(total / MOST_ECDF_STEPS)), place, total - 1]);
  /** @type {Point[]} */
  const points = [[low, 0]];
  for (const rank of d3.sort(ranks)) {
    const at = placeOf(rank === place ? key : group[rank < place ? rank : rank - 1]);
    points.push([at, rank / total], [at, (rank + 1) / total]);
  }
  points.push([high, 1]);
  return points;
}

/** @param {Float32Array} group @param {Standing} standing @param {State} view */
function drawEcdf(group, { key, p, cut, label }, view) {
  const every = Math.ceil(group.length / MOST_ECDF_STEPS);
  const drawn = [...d3.range(0, group.length, every || 1), group.length - 1].flatMap((at) => group[at] ?? []);
  const { axis, place } = scoreAxis(view.score, [...drawn, key]);
  const [[low, high], level] = [axis.scale.domain(), 1 - cut.level];
  const plot = chart("#ecdf", {
    height: 340,
    description: `ECDF of ${counted(group.length + 1, "score")}. As ${site.classes[label]}, the test ${site.noun} has the p-value ${pText(p)}.`,
    x: axis,
    y: { scale: linear(0, 1), title: "Share of scores (ECDF)" },
    right: { scale: linear(1, 0), title: "p-value" },
  });
  const at = place(key);
  plot.area([...segment(low, 1, high, 1), ...segment(high, level, low, level)], "bad");
  plot.line(segment(low, level, high, level), "bad dashed epsilon");
  plot.note([low, level], cut.name, "bad", level < 0.1 ? -8 : 16);
  plot.line(ecdfPoints(group, key, place, [low, high]), "ink curve");
  plot.line([...segment(at, 0, at, 1 - p), [high, 1 - p]], "conformal thin dashed");
  plot.dot([at, 1 - p], "conformal marker", 6);
  plot.note([at, 1 - p], `p = ${pText(p)}`, "conformal", p > 0.9 ? -10 : 20);
}

/** @param {string} top @param {string} bottom */
function fraction(top, bottom) {
  const slash = el("span", { class: "unseen" }, " / ");
  return el("span", { class: "fraction" }, el("span", {}, top), slash, el("span", {}, bottom));
}

/** @param {Example} example @param {Groups} groups @param {State} view @param {number} label */
export function drawPValue(example, groups, view, label) {
  const ranked = standing(example, groups, label, view.epsilon);
  const { n, numerator, p, stranger, members } = ranked;
  drawEcdf(groups.keys.subarray(groups.start[label], groups.start[label] + n), ranked, view);
  put("#ecdf-count", ...howStrange(example, ranked, view), howRanked(example, ranked));
  const itself =
    example.above && n ? `τ·${count(Math.max(1, Math.round((numerator - stranger) / example.tau)))}` : "1";
  put(
    "#fraction",
    "p = ",
    fraction(`${count(stranger)} + ${itself}`, `${count(n)} + 1`),
    " = ",
    fraction(d3.format(",.3~f")(numerator), count(n + 1)),
    ` ${Number(pText(p)) === p ? "=" : "≈"} ${pText(p)}`,
  );
  put("#ecdf-verdict", "That is ", ...inOrOut(example, ranked, view));
  put(
    "#ecdf-caption",
    `The scores of the ${members}, together with this ${site.noun} supposed to be `,
    className(label),
    `. The dot sits ${site.smoothed ? "on" : "at the foot of"} its step: read across for the p-value. `,
    "In the shaded zone, a label is ruled out.",
  );
}
