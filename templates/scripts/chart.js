// A chart's frame and marks, as SVG sized to its container.

/** @import { Child } from "./dom.js" */
import * as d3 from "d3";
import { one, refresh, svg } from "./dom.js";
import { offerDownloads } from "./downloads.js";

/**
 * @typedef {d3.ScaleContinuousNumeric<number, number>} Scale
 * @typedef {[at: number, text: string]} Tick
 * @typedef {{ scale: Scale, title: string, ticks?: Tick[], format?: string }} Axis
 * @typedef {[x: number, y: number]} Point
 * @typedef {[kind: string, shape: "line" | "area" | "bar" | "dot", words: string]} LegendEntry
 */

/** @type {WeakMap<Element, [window: number, chart: number]>} */
const chartWidths = new WeakMap();

/** Measuring forces a layout, so do it once for each width of the window. @param {HTMLElement} holder */
function chartWidth(holder) {
  const [measuredAt, width] = chartWidths.get(holder) ?? [];
  if (measuredAt !== innerWidth || !width) chartWidths.set(holder, [innerWidth, holder.clientWidth]);
  return chartWidths.get(holder)?.[1] ?? 0;
}

/** @param {Axis} axis @param {number} most @returns {Tick[]} */
function ticksOf(axis, most) {
  const [low, high] = d3.extent(axis.scale.domain()).map(Number);
  const ticks = axis.ticks ?? axis.scale.ticks(most).map((at) => [at, d3.format(axis.format ?? "~f")(at)]);
  return /** @type {Tick[]} */ (ticks).filter(([at]) => at >= low && at <= high);
}

/** The legend is part of the drawing, so that a download has it too. @param {LegendEntry[]} entries @param {number} width */
function legendMarks(entries, width) {
  let [x, y] = [0, 10];
  const marks = entries.flatMap(([kind, shape, words]) => {
    const length = 28 + words.length * 6.3;
    if (x && x + length > width) [x, y] = [0, y + 19];
    const swatch =
      shape === "line"
        ? svg("path", { d: `M${x},${y}h21` })
        : shape === "dot"
          ? svg("circle", { cx: x + 14, cy: y, r: 5 })
          : svg("rect", { x, y: y - 6, width: 21, height: 12 });
    const entry = svg("g", { class: "key" }, swatch, svg("text", { x: x + 27, y: y + 4 }, words));
    swatch.setAttribute("class", `${shape} ${kind}`);
    x += length + 14;
    return entry;
  });
  return {
    marks: marks.length ? [svg("g", { class: "keys" }, ...marks)] : [],
    height: marks.length && y + 20,
  };
}

/**
 * Draw the axes into a container, and return the means to add marks in the data's units.
 * @param {string} selector
 * @param {{ height: number, description: string, x: Axis, y: Axis, right?: Axis, legend?: LegendEntry[], left?: number }} layout
 */
export function chart(selector, layout) {
  const { description, x: xAxis, y: yAxis, right, left = 46 } = layout;
  const holder = one(selector);
  const width = chartWidth(holder);
  const legend = legendMarks(layout.legend ?? [], width);
  const height = layout.height + legend.height;
  const box = {
    left,
    right: width - (right ? 40 : 14),
    top: legend.height + 28,
    bottom: height - (xAxis.title ? 44 : 8),
  };
  const x = xAxis.scale.range([box.left, box.right]);
  const y = yAxis.scale.range([box.bottom, box.top]);
  let root = svg("svg", {
    viewBox: `0 0 ${width} ${height}`,
    height,
    role: "img",
    "aria-label": description,
  });
  /** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
  const add = (tag, attributes, ...children) => root.appendChild(svg(tag, attributes, ...children));
  /** @param {string} words @param {number} atX @param {number} atY @param {string} anchor */
  const text = (words, atX, atY, anchor, kind = "") =>
    add("text", { x: atX, y: atY, "text-anchor": anchor, class: kind }, words);

  for (const [at, words] of ticksOf(yAxis, 5)) {
    add("line", { class: "grid", x1: box.left, x2: box.right, y1: y(at), y2: y(at) });
    const room = Math.floor((left - 8) / 6.3);
    // Long names often begin alike, so the end stays too.
    const ending = Math.floor(room / 3);
    const cut = layout.left && words.length > room;
    const label = text(
      cut ? `${words.slice(0, room - ending - 1)}…${words.slice(-ending)}` : words,
      box.left - 8,
      y(at) + 4,
      "end",
    );
    if (cut) label.append(svg("title", {}, words));
  }
  /** @type {Point[]} */
  const taken = [];
  for (const [at, words] of ticksOf(xAxis, width / 90)) {
    const half = words.length * 3.6 + 5;
    const crowded = taken.some(([from, to]) => x(at) + half > from && x(at) - half < to);
    if (crowded || x(at) - half < 0 || x(at) + half - 8 > width) continue;
    taken.push([x(at) - half, x(at) + half]);
    add("line", { class: "axis", x1: x(at), x2: x(at), y1: box.bottom, y2: box.bottom + 4 });
    text(words, x(at), box.bottom + 18, "middle");
  }
  add("line", { class: "axis", x1: box.left, x2: box.right, y1: box.bottom, y2: box.bottom });
  text(xAxis.title, (box.left + box.right) / 2, height - 6, "middle", "title");
  text(yAxis.title, 0, legend.height + 12, "start", "title");
  if (right) {
    right.scale.range([box.bottom, box.top]);
    for (const [at, words] of ticksOf(right, 5)) {
      text(words, box.right + 8, right.scale(at) + 4, "start", "right");
    }
    text(right.title, width, legend.height + 12, "end", "title right");
  }
  root.append(...legend.marks);
  if (!holder.firstChild) offerDownloads(holder);
  // The axes seldom change, and their text is slow to lay out.
  const drawn = holder.querySelector("svg");
  if (drawn?.getAttribute("viewBox") === root.getAttribute("viewBox")) {
    drawn.ariaLabel = description;
    refresh(drawn, [...root.children]);
    root = drawn;
  } else holder.replaceChildren(root);

  /** @param {Point[]} points */
  const path = (points) => `M${points.map(([a, b]) => `${x(a).toFixed(2)},${y(b).toFixed(2)}`).join("L")}`;
  return {
    /** @param {Point[]} points @param {string} kind */
    line: (points, kind) => add("path", { class: `line ${kind}`, d: path(points) }),
    /** @param {Point[]} outline @param {string} kind */
    area: (outline, kind) => add("path", { class: `area ${kind}`, d: `${path(outline)}Z` }),
    /** @param {Point} at @param {string} kind */
    dot: ([a, b], kind, r = 4) => add("circle", { class: `dot ${kind}`, cx: x(a), cy: y(b), r }),
    /** @param {number} from @param {number} to @param {number} top @param {string} kind */
    bar: (from, to, top, kind) =>
      add("rect", {
        class: `bar ${kind}`,
        x: x(from) + 0.5,
        width: Math.max(x(to) - x(from) - 1, 0.5),
        y: y(top),
        height: box.bottom - y(top),
      }),
    /** Words beside a point, on whichever side has room. @param {Point} at @param {string} words */
    note: ([a, b], words, kind = "", down = -8) => {
      const flip = x(a) + words.length * 7 + 10 > box.right && x(a) > width / 2;
      return text(words, x(a) + (flip ? -8 : 8), y(b) + down, flip ? "end" : "start", `note ${kind}`);
    },
  };
}

/** @param {number} low @param {number} high */
export function linear(low, high) {
  return d3.scaleLinear().domain([low, high]);
}

/** @param {number} a @param {number} b @param {number} c @param {number} d @returns {Point[]} */
export function segment(a, b, c, d) {
  return [
    [a, b],
    [c, d],
  ];
}
