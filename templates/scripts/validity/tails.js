// Every method's size against its coverage of the rare classes.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, one, refresh, svg } from "../dom.js";
import { fixed, percent, targetText } from "../format.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";

const SHARES = /** @type {const} */ (["macro_coverage", "common_coverage", "rare_coverage", "under_half"]);
const SIZES = [0, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 3000, 10000];
/** A name needs this much room, as shares of the chart's width and height. */
const [NAME_WIDTH, NAME_HEIGHT] = [0.3, 0.06];

/** @param {Validity} validity @param {State} view */
export function drawTails({ methods }, view) {
  const step = view.epsilon;
  const points = Object.entries(methods).map(([name, audit]) => ({
    audit,
    current: name === methodOf(view),
    rare: audit.rare_coverage[step],
    size: audit.mean_size[step],
  }));
  const target = 1 - step / site.steps;
  const left = Math.max(Math.floor(20 * Math.min(target, ...points.map(({ rare }) => rare)) - 0.5) / 20, 0);
  const [least = 0, most = 1] = d3.extent(points, ({ size }) => size);
  const [low, high] = [0.75 * least, 1.4 * most + 0.1];
  const height = d3.scaleSymlog().domain([low, high]);
  /** @param {(typeof points)[number]} point */
  const reading = ({ audit, rare, size }) => `${audit.title}: ${percent(rare)} with ${fixed(size, 2)} labels`;
  const plot = chart("#tails-chart", {
    height: 360,
    description: `Mean set size against the coverage of the rarest third. ${points.map(reading).join("; ")}.`,
    legend: [
      ["conformal", "dot", "This method"],
      ["conformal hollow", "dot", "Other methods"],
      ["model hollow", "dot", `${site.model} set`],
    ],
    x: { scale: linear(left, 1), title: "Coverage of the rarest third of the classes", format: "~%" },
    y: {
      scale: height.copy(),
      title: "Mean set size (log axis)",
      ticks: high < 3 ? undefined : SIZES.map((size) => [size, String(size)]),
    },
  });
  plot.line(segment(target, low, target, high), "ink thin dashed");
  plot.note([target, high], `Asked for: ${targetText(step)}`, "ink", 10);
  /** @type {typeof points} */
  const named = [];
  for (const point of d3.sort(points, ({ current }) => current)) {
    const kind = point.audit.answers ? "conformal" : "model";
    const dot = plot.dot(
      [point.rare, point.size],
      point.current ? kind : `${kind} hollow`,
      point.current ? 6.5 : 4.5,
    );
    dot.append(svg("title", {}, reading(point)));
  }
  for (const point of d3.sort(points, ({ current }) => !current)) {
    /** @param {typeof point} other */
    const near = ({ rare, size }) =>
      Math.abs(rare - point.rare) < NAME_WIDTH * (1 - left) &&
      Math.abs(height(size) - height(point.size)) < NAME_HEIGHT;
    if (named.some(near)) continue;
    named.push(point);
    plot.note([point.rare, point.size], point.audit.title, point.current ? "conformal" : "ink");
  }
  const rows = points.map(({ audit, current, size }) =>
    el(
      "tr",
      { "aria-current": String(current) },
      el("th", { scope: "row" }, audit.title),
      el("td", {}, fixed(size, 2)),
      ...SHARES.map((field) => el("td", {}, percent(audit[field][step]))),
    ),
  );
  refresh(one("#tails tbody"), rows);
}
