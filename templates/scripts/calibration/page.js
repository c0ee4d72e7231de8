// The Calibration page: reliability diagrams over a grid of temperatures.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, input, one, put, svg } from "../dom.js";
import { numberIn, oneOf } from "../fields.js";
import { count, counted, percent, temperatureText } from "../format.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { endGesture, update } from "../state.js";

/** @import { Tick } from "../chart.js" */

/** Three figures, since all-class ECE is often a few thousandths of a percent. @param {number} share */
function gapText(share) {
  return `${d3.format(".3r")(100 * share)}%`;
}

/** @param {string} id @param {Calibration["grid"][number]} figures @param {string} reading @param {number} temperature */
function drawDiagram(id, { nll, brier, readings }, reading, temperature) {
  const { edges, counts, accuracy, confidence, low, high, ece, mce } = readings[reading];
  const texts = { ece: gapText(ece), mce: gapText(mce), nll: nll.toFixed(4), brier: brier.toFixed(4) };
  for (const [name, text] of Object.entries(texts)) put(`#${id}-${name}`, text);
  const used = d3.range(edges.length).filter((bin) => counts[bin]);
  const points = used.map((bin) => `${percent(accuracy[bin])} at ${percent(confidence[bin])}`);
  const plot = chart(`#${id}-diagram`, {
    height: 320,
    description: `Reliability diagram, ${reading}. Accuracy at each confidence: ${points.join(", ")}.`,
    x: { scale: linear(0, 1), title: `Confidence (${reading})` },
    y: { scale: linear(0, 1), title: `Accuracy, at T = ${temperatureText(temperature)} (ECE ${texts.ece})` },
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
function drawNll({ grid, fittingNll, fitted }, chosen) {
  const { values: temperatures, after } = site.temperatures;
  const curves = { model: grid.map((figures) => figures.nll), conformal: Array.from(fittingNll) };
  const [low = 0, high = 1] = d3.extent(Object.values(curves).flat());
  const y = linear(Math.max(low - 0.1 * (high - low), 0), high || 1).nice();
  const x = d3.scaleLog().domain([temperatures[0], temperatures[temperatures.length - 1]]);
  const doublings = d3.ticks(Math.log2(x.domain()[0]), Math.log2(x.domain()[1]), 6).filter(Number.isInteger);
  /** @type {Tick[]} */
  const ticks = doublings.map((power) => [2 ** power, d3.format(".3~g")(2 ** power)]);
  const best = `T = ${temperatureText(temperatures[after])}`;
  const plot = chart("#nll-chart", {
    height: 400,
    description: `NLL against temperature. At ${best}, NLL is ${fittingNll[after].toFixed(4)} on the calibration part.`,
    legend: [
      ["conformal series", "line", "Calibration part"],
      ["model series", "line", "Test part"],
    ],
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
  if (!fitted) return;
  plot.dot([temperatures[after], fittingNll[after]], "ink", 3);
  plot.note([temperatures[after], fittingNll[after]], `Fitted, ${best}`, "ink", 20);
}

/** Which way the first guesses' probabilities err. It is one way only if that makes up most of the ECE.
 * @param {Diagram} diagram */
function leaning({ counts, accuracy, confidence, ece }) {
  const [claimed, right] = [confidence, accuracy].map(
    (shares) => d3.sum(counts, (forecasts, bin) => forecasts * shares[bin]) / d3.sum(counts),
  );
  if (Math.abs(claimed - right) < ece / 2)
    return " The model is too sure of some answers, and not sure enough of others.";
  return ` The model is ${claimed > right ? "too sure of itself" : "not sure enough"}: on average it gives its first guess ${percent(claimed)}, and is right ${percent(right)} of the time.`;
}

/** @param {Calibration} calibration @param {string} reading */
function tellCalibration({ grid, fitted, eceIntervals, ifPerfect }, reading) {
  const { values, before, after } = site.temperatures;
  const [was, is] = [before, after].map((at) => grid[at].readings[reading].ece);
  const { mean, distinct } = ifPerfect.before[reading];
  const tested = counted(site.tested, `test ${site.noun}`);
  one("#calibration-answer").className = `answer ${distinct ? "bad" : "guide"}`;
  put(
    "#calibration-story",
    el("strong", {}, distinct ? (site.unit ? "Probably not." : "No.") : "No miscalibration found."),
    distinct && reading === "top-label" && leaning(grid[before].readings[reading]),
    distinct
      ? ` ${reading === "top-label" ? "Its" : "The model’s"} probabilities are off by ${gapText(was)} on average, which is called the expected calibration error (ECE). Perfect ones would show about ${gapText(mean)} on ${tested}, ${site.unit ? "if they were unrelated. Those of one unit are not, so read this as a warning" : "so luck does not explain it"}.`
      : ` The model’s probabilities are off by ${gapText(was)} on average, which is called the expected calibration error (ECE). Perfect ones would show about ${gapText(mean)} on ${tested}, and the two cannot be told apart. A smaller fault would take more ${site.noun}s to find.`,
  );
  const change = `makes the model ${values[after] > 1 ? "less" : "more"} sure`;
  const remains = ifPerfect.after[reading].distinct
    ? `is more than luck explains${site.unit ? ` among unrelated ${site.noun}s` : ""}`
    : "cannot be told from perfect";
  put(
    "#scaling-story",
    fitted
      ? `Temperature scaling adjusts every probability with one number. The fitted one, T = ${temperatureText(values[after])}, ${change}. ECE is then ${gapText(is)}, which ${remains}.`
      : "No temperature could be fitted.",
    fitted &&
      is > was &&
      ` It has risen, as T is fitted on other ${site.noun}s, and to another measure, NLL.`,
  );
  put(
    "#reading-note",
    reading === "top-label"
      ? `One forecast for each ${site.noun}: its largest probability, against whether that label was right.`
      : `All ${count(site.classes.length)} probabilities of each ${site.noun}. Most are rightly near 0, so with many classes this ECE is tiny for any model.`,
  );
  for (const [stage, intervals] of Object.entries(eceIntervals)) {
    const [perfect, [low, high]] = [ifPerfect[stage][reading], intervals[reading].map(gapText)];
    put(
      `#${stage}-interval`,
      `If perfectly calibrated: ECE about ${gapText(perfect.mean)}, and 19 times in 20 under ${gapText(perfect.high)}. `,
      // Around an ECE that is all noise, the bootstrap's interval would only exclude the truth.
      perfect.distinct
        ? `The measured one is larger. Its 95% bootstrap interval, which leans high, is ${low} to ${high}.`
        : "The measured one cannot be told from that.",
    );
  }
}

/** @returns {By<Field>} */
export function fields() {
  const { values } = site.temperatures;
  return {
    reading: oneOf(["top-label", "all-class"]),
    temperature: {
      initial: null,
      allows: `one of the slider’s values, from ${temperatureText(values[0])} to ${temperatureText(values[values.length - 1])}`,
      read(text) {
        const asked = numberIn(text, 1e-300, 1e300);
        return asked && values[d3.bisectCenter(values, asked)];
      },
      write: (temperature) => String(Number(temperature.toPrecision(4))),
    },
  };
}

/** @returns {View} */
export function start() {
  const slider = input("#temperature");
  const { values, before, after } = site.temperatures;
  /** @param {number} at @param {unknown} from */
  const choose = (at, from = null) => update({ temperature: at === after ? null : values[at] }, from);
  slider.max = String(values.length - 1);
  slider.oninput = () => choose(slider.valueAsNumber, slider);
  slider.onpointerdown = slider.onblur = endGesture;
  one("#temperature-one").onclick = () => choose(before);
  one("#temperature-best").onclick = () => choose(after);
  return async ({ reading, temperature }) => {
    /** @type {Calibration} */
    const calibration = await loadShard("calibration");
    return () => {
      const chosen = temperature === null ? after : values.indexOf(temperature);
      slider.value = String(chosen);
      slider.ariaValueText = `T = ${temperatureText(values[chosen])}`;
      put("#temperature-value", slider.ariaValueText);
      tellCalibration(calibration, reading);
      for (const [id, at] of Object.entries({ before, after, live: chosen }))
        drawDiagram(id, calibration.grid[at], reading, values[at]);
      drawNll(calibration, chosen);
    };
  };
}
