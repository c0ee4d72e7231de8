// The Calibration page: reliability diagrams over a grid of temperatures.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, input, one, put, svg } from "../dom.js";
import { numberIn, oneOf } from "../fields.js";
import { count, counted, percent } from "../format.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { update } from "../state.js";

/** @import { Tick } from "../chart.js" */

/** Three figures, since all-class ECE is often a few thousandths of a percent. @param {number} share */
function gapText(share) {
  return `${d3.format(".3r")(100 * share)}%`;
}

/** @param {string} id @param {Calibration["grid"][number]} figures @param {string} reading */
function drawDiagram(id, { nll, brier, readings }, reading) {
  const { edges, counts, accuracy, confidence, low, high, ece, mce } = readings[reading];
  const texts = { ece: gapText(ece), mce: gapText(mce), nll: nll.toFixed(4), brier: brier.toFixed(4) };
  for (const [name, text] of Object.entries(texts)) put(`#${id}-${name}`, text);
  const used = d3.range(edges.length).filter((bin) => counts[bin]);
  const points = used.map((bin) => `${percent(accuracy[bin])} at ${percent(confidence[bin])}`);
  const plot = chart(`#${id}-diagram`, {
    height: 320,
    description: `Reliability diagram, ${reading}. Accuracy at each confidence: ${points.join(", ")}.`,
    x: { scale: linear(0, 1), title: `Confidence (${reading})` },
    y: { scale: linear(0, 1), title: "Accuracy" },
  });
  const most = Math.max(...counts);
  const wide = most > 100 * Number(d3.median(used, (bin) => counts[bin]));
  const histogram = chart(`#${id}-counts`, {
    height: 96,
    description: `Forecasts in each bin: ${Array.from(counts, count).join(", ")}.`,
    x: { scale: linear(0, 1), title: "", ticks: [] },
    y: {
      scale: wide ? d3.scaleSymlog().domain([0, most]) : linear(0, most),
      title: `Forecasts in each bin${wide ? " (log axis)" : ""}`,
      ticks: [0, most].map((at) => [at, d3.format(at < 1e4 ? "," : ".2~s")(at)]),
    },
  });
  for (const bin of used) {
    const [from, to, at] = [edges[bin - 1] ?? 0, edges[bin], confidence[bin]];
    const hint = `${counted(counts[bin], "forecast")}: accuracy ${percent(accuracy[bin])}, confidence ${percent(at)}`;
    plot.bar(from, to, accuracy[bin], "pale").append(svg("title", {}, hint));
    histogram.bar(from, to, counts[bin], "").append(svg("title", {}, hint));
  }
  plot.line(segment(0, 0, 1, 1), "ink thin dashed");
  for (const bin of used) {
    plot.line(segment(confidence[bin], low[bin], confidence[bin], high[bin]), "thin");
    plot.dot([confidence[bin], accuracy[bin]], "");
  }
}

/** @param {Calibration} calibration @param {number} chosen */
function drawNll({ temperatures, grid, fittingNll, after }, chosen) {
  const curves = { model: grid.map((figures) => figures.nll), conformal: Array.from(fittingNll) };
  const [low = 0, high = 1] = d3.extent(Object.values(curves).flat());
  const y = linear(Math.max(low - 0.1 * (high - low), 0), high || 1).nice();
  const x = d3.scaleLog().domain([temperatures[0], temperatures[temperatures.length - 1]]);
  const doublings = d3.ticks(Math.log2(x.domain()[0]), Math.log2(x.domain()[1]), 6).filter(Number.isInteger);
  /** @type {Tick[]} */
  const ticks = doublings.map((power) => [2 ** power, d3.format(".3~g")(2 ** power)]);
  const best = `T = ${d3.format(".4~r")(temperatures[after])}`;
  const plot = chart("#nll-chart", {
    height: 400,
    description: `NLL against temperature. The fit is ${best}, where NLL is ${fittingNll[after].toFixed(4)} on the calibration part.`,
    x: { scale: x, title: "Temperature T (log axis)", ticks },
    y: { scale: y, title: "Negative log-likelihood" },
  });
  plot.line(segment(temperatures[chosen], y.domain()[0], temperatures[chosen], y.domain()[1]), "guide thin");
  for (const [kind, values] of Object.entries(curves)) {
    plot.line(
      values.map((nll, at) => [temperatures[at], nll]),
      `${kind} series`,
    );
    plot.dot([temperatures[chosen], values[chosen]], kind);
  }
  plot.dot([temperatures[after], fittingNll[after]], "ink", 3);
  plot.note([temperatures[after], fittingNll[after]], `Fitted, ${best}`, "ink", 20);
}

/** @param {Calibration} calibration @param {string} reading */
function tellCalibration({ grid, before, after, temperatures, eceIntervals }, reading) {
  const [was, is] = [before, after].map((at) => gapText(grid[at].readings[reading].ece));
  const best = temperatures[after];
  const change =
    best === 1 ? "leaves them as they are" : `makes the model ${best > 1 ? "less" : "more"} sure`;
  put(
    "#calibration-story",
    `In the ${reading} reading, the model’s probabilities are off by `,
    el("strong", {}, was),
    ` on average (ECE). The fitted temperature, ${d3.format(".4~r")(best)}, ${change}; the figure is then `,
    el("strong", {}, is),
    ".",
    grid[after].readings[reading].ece > grid[before].readings[reading].ece &&
      ` It can rise, because the fit minimizes NLL on other ${site.noun}s.`,
  );
  put(
    "#reading-note",
    reading === "top-label"
      ? `One forecast for each ${site.noun}: its largest probability, against whether that label was right.`
      : `All ${count(site.classes.length)} probabilities of each ${site.noun}. Most are rightly near 0, so with many classes this ECE is tiny for any model.`,
  );
  for (const [stage, intervals] of Object.entries(eceIntervals)) {
    const [low, high] = intervals[reading].map(gapText);
    put(
      `#${stage}-interval`,
      `95% bootstrap interval for ECE: ${low} to ${high}. Noise only adds to ECE, so it leans high.`,
    );
  }
}

/** @returns {By<Field>} */
export function fields() {
  return {
    reading: oneOf(["top-label", "all-class"]),
    temperature: {
      initial: null,
      allows: "a positive number",
      read: (text) => numberIn(text, 1e-300, 1e300),
    },
  };
}

/** @returns {View} */
export function start() {
  const slider = input("#temperature");
  return async ({ reading, temperature }) => {
    /** @type {Calibration} */
    const calibration = await loadShard("calibration");
    const { temperatures, grid, before, after } = calibration;
    return () => {
      const chosen = temperature === null ? after : d3.bisectCenter(temperatures, temperature);
      /** @param {number} at */
      const choose = (at) => update({ temperature: at === after ? null : temperatures[at] }, true);
      slider.oninput = () => choose(slider.valueAsNumber);
      one("#temperature-one").onclick = () => choose(before);
      one("#temperature-best").onclick = () => choose(after);
      slider.max = String(grid.length - 1);
      slider.value = String(chosen);
      slider.ariaValueText = `T = ${d3.format(".4~r")(temperatures[chosen])}`;
      put("#temperature-value", slider.ariaValueText);
      tellCalibration(calibration, reading);
      for (const [id, at] of Object.entries({ before, after, live: chosen }))
        drawDiagram(id, grid[at], reading);
      drawNll(calibration, chosen);
    };
  };
}
