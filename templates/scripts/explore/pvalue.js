// One label's p-value: the ECDF that it is read from, and its fraction.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { className, el, put } from "../dom.js";
import { count, counted, epsilonText, pText } from "../format.js";
import { site } from "../site.js";
import { scoreAxis, scoreText } from "./score-axis.js";

/** @import { Point } from "../chart.js" */
/** @import { Example } from "./page.js" */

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

/** @param {Float32Array} group @param {number} key @param {number} p @param {State} view @param {string} name */
function drawEcdf(group, key, p, view, name) {
  const every = Math.ceil(group.length / MOST_ECDF_STEPS);
  const drawn = [...d3.range(0, group.length, every || 1), group.length - 1].flatMap((at) => group[at] ?? []);
  const { axis, place } = scoreAxis(view.score, [...drawn, key]);
  const [[low, high], level] = [axis.scale.domain(), 1 - view.epsilon / site.steps];
  const plot = chart("#ecdf", {
    height: 340,
    description: `ECDF of ${counted(group.length + 1, "score")}. As ${name}, the test ${site.noun} has the p-value ${pText(p)}.`,
    x: axis,
    y: { scale: linear(0, 1), title: "Share of scores (ECDF)" },
    right: { scale: linear(1, 0), title: "p-value" },
  });
  const at = place(key);
  plot.area([...segment(low, 1, high, 1), ...segment(high, level, low, level)], "bad");
  plot.line(segment(low, level, high, level), "bad dashed epsilon");
  plot.note([low, level], `ε = ${epsilonText(view.epsilon)}`, "bad", level < 0.1 ? -8 : 16);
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
  const rank = example.labels.indexOf(label);
  const [n, start, group] = [groups.size[label], groups.start[label], groups.group[label]];
  const [key, numerator, p] = [example.keys[rank], example.numerators[rank], example.p[rank]];
  drawEcdf(groups.keys.subarray(start, start + n), key, p, view, site.classes[label]);

  const { usesU } = site.scores[view.score];
  const classes = Array.from(groups.group).filter((other) => other === group).length;
  const whose =
    group === 0
      ? "of all classes"
      : classes === 1
        ? "of this class"
        : `in its cluster of ${count(classes)} classes`;
  const members = `${counted(n, `calibration ${site.noun}`)} ${whose}`;
  const stranger = example.above ? example.above[rank] : numerator - 1;
  put(
    "#ecdf-count",
    "As ",
    className(label),
    `, this ${site.noun} scores ${scoreText(view.score, key)}${usesU ? ` (u = ${example.u.toFixed(3)})` : ""}. `,
    `Of the ${members}, ${count(stranger)} ${stranger === 1 ? "is" : "are"} `,
    example.above
      ? `stranger. Ties, itself included, count τ = ${example.tau.toFixed(3)} each.`
      : "at least as strange. It counts itself too.",
  );
  const itself = example.above
    ? `τ·${count(Math.max(1, Math.round((numerator - stranger) / example.tau)))}`
    : "1";
  put(
    "#fraction",
    "p = ",
    fraction(`${count(stranger)} + ${itself}`, `${count(n)} + 1`),
    " = ",
    fraction(d3.format(",.3~f")(numerator), count(n + 1)),
    ` ${Number(pText(p)) === p ? "=" : "≈"} ${pText(p)}`,
  );
  const inside = example.byP.indexOf(rank) < example.sizes[view.epsilon];
  const forced = inside && p <= view.epsilon / site.steps;
  put(
    "#ecdf-verdict",
    `That is ${inside && !forced ? "" : "not "}above ε = ${epsilonText(view.epsilon)}, ${forced ? "but as the best label" : "so"} `,
    className(label),
    " is ",
    el("strong", {}, inside ? "in the set" : "out of the set"),
    ".",
  );
  put(
    "#ecdf-caption",
    `The scores of the ${members}, together with this ${site.noun} supposed to be `,
    className(label),
    `. The dot sits ${site.smoothed ? "on" : "at the foot of"} its step: read across for the p-value. `,
    "In the shaded zone, a label is ruled out.",
  );
}
