// Every method's size against its coverage of the rare classes.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, one, put, refresh, svg } from "../dom.js";
import { fixed, percent, targetText } from "../format.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";

const SHARES = /** @type {const} */ (["macro_coverage", "common_coverage", "rare_coverage", "under_half"]);
const SIZES = [0, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 3000, 10000];
/** The room that a letter and a line of a name take, in pixels. */
const [LETTER, LINE] = [7, 15];

/** @typedef {{ audit: Audit, current: boolean, rare: number, interval: Numbers, size: number }} Method */

/** @param {Method} method */
function rareText({ rare, interval }) {
  return `${percent(rare)} (${percent(interval[0], 0)} to ${percent(interval[1], 0)})`;
}

/** What the intervals allow one to conclude. @param {Method[]} methods @param {number} target */
function conclusion(methods, target) {
  const own = /** @type {Method} */ (methods.find(({ current }) => current));
  const short =
    own.interval[1] < target
      ? "less than was asked for, beyond luck"
      : "within luck of what was asked for, or above it";
  const better = methods.filter(({ audit, interval }) => audit.answers && interval[0] > own.interval[1]);
  const best = d3.least(better, ({ size }) => size);
  const others = best
    ? `${best.audit.title} covers them clearly more often, ${rareText(best)}, with ${fixed(best.size, 2)} labels against ${fixed(own.size, 2)}.`
    : "No method here covers them clearly more often, so choose by size.";
  return `This method covers the rarest third ${rareText(own)} of the time, which is ${short}. ${others}`;
}

/** @param {Validity} validity @param {State} view */
export function drawTails({ methods }, view) {
  const step = view.epsilon;
  const points = Object.entries(methods).map(([name, audit]) => ({
    audit,
    current: name === methodOf(view),
    rare: audit.rare_coverage[step],
    interval: audit.rare_intervals[step],
    size: audit.mean_size[step],
  }));
  const target = 1 - step / site.steps;
  const left = Math.max(
    Math.floor(
      20 * Math.min(target, ...points.map(({ rare, current, interval }) => (current ? interval[0] : rare))) -
        0.5,
    ) / 20,
    0,
  );
  const [least = 0, most = 1] = d3.extent(points, ({ size }) => size);
  const [low, high] = [0.75 * least, 1.4 * most + 0.1];
  const [x, y] = [linear(left, 1), d3.scaleSymlog().domain([low, high])];
  put("#tails-story", conclusion(points, target));
  /** @param {(typeof points)[number]} point */
  const reading = ({ audit, rare, size }) => `${audit.title}: ${percent(rare)} with ${fixed(size, 2)} labels`;
  const plot = chart("#tails-chart", {
    height: 360,
    description: `Mean set size against the coverage of the rarest third. ${points.map(reading).join("; ")}.`,
    legend: [
      ["conformal", "dot", "This method, with its 95% interval"],
      ["conformal hollow", "dot", "Other methods"],
      ["model hollow", "dot", `${site.model} set`],
    ],
    x: { scale: x, title: "Coverage of the rarest third of the classes", format: "~%" },
    y: {
      scale: y,
      title: "Mean set size (log axis)",
      ticks: high < 3 ? undefined : SIZES.map((size) => [size, String(size)]),
    },
  });
  plot.line(segment(target, low, target, high), "ink thin dashed");
  plot.note([target, high], `Asked for: ${targetText(step)}`, "ink", 10);
  for (const { interval, size } of points.filter(({ current }) => current))
    plot.line(segment(interval[0], size, interval[1], size), "conformal thin");
  for (const point of d3.sort(points, ({ current }) => current)) {
    const kind = point.audit.answers ? "conformal" : "model";
    const dot = plot.dot(
      [point.rare, point.size],
      point.current ? kind : `${kind} hollow`,
      point.current ? 6.5 : 4.5,
    );
    dot.append(svg("title", {}, reading(point)));
  }
  /** A name is written only where it covers no dot and no other name. */
  const taken = points.map(({ rare, size }) => [x(rare) - 6, x(rare) + 6, y(size) - 6, y(size) + 6]);
  for (const { audit, current, rare, size } of d3.sort(points, ({ current }) => !current)) {
    const note = plot.note([rare, size], audit.title, current ? "conformal" : "ink");
    const [width, bottom] = [LETTER * audit.title.length, Number(note.getAttribute("y"))];
    const start = Number(note.getAttribute("x")) - (note.getAttribute("text-anchor") === "end" ? width : 0);
    const box = [start, start + width, bottom - LINE, bottom + 2];
    if (
      taken.some(([from, to, top, under]) => box[0] < to && box[1] > from && box[2] < under && box[3] > top)
    )
      note.remove();
    else taken.push(box);
  }
  const rows = points.map(({ audit, current, size }, place) =>
    el(
      "tr",
      current ? { "aria-current": "true" } : {},
      el("th", { scope: "row" }, audit.title),
      el("td", {}, fixed(size, 2)),
      ...SHARES.map((field) =>
        el("td", {}, field === "rare_coverage" ? rareText(points[place]) : percent(audit[field][step])),
      ),
    ),
  );
  refresh(one("#tails tbody"), rows);
}
