// A stream that turns from clean to shifted: the monitor's evidence, and the running error.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, input, one, put } from "../dom.js";
import { count, counted, fromLog, percent } from "../format.js";
import { site } from "../site.js";
import { drift, endGesture, state, update } from "../state.js";
import { subject } from "./sentences.js";

/** @import { Axis, LegendEntry, Point, Tick } from "../chart.js" */

const WINDOW = 100;
const PLAY_MILLISECONDS = 8000;
/** The evidence's axis, in powers of ten. The line leaves it at the top. */
const [FLOOR, CEILING] = [-4, 6];

/** The share of misses among the last `WINDOW`, after each example. @param {number[]} misses @returns {Point[]} */
function runningError(misses) {
  const total = d3.cumsum(misses);
  return misses.map((_, t) => [t + 1, (total[t] - (total[t - WINDOW] ?? 0)) / Math.min(t + 1, WINDOW)]);
}

/** Whether the adaptive ε missed each example. @param {Numbers} packed @param {number} length */
export function unpacked(packed, length) {
  return d3.range(length).map((t) => (packed[t >> 3] >> (7 - (t & 7))) & 1);
}

/** @param {string} id @param {ShiftSet} set @param {Axis} y @param {LegendEntry[]} legend @param {string} description */
function streamChart(id, set, y, legend, description) {
  const [end, [low, high]] = [set.evidence.length, y.scale.domain()];
  const shifted = set.name !== "clean";
  const plot = chart(id, {
    height: 260,
    description,
    legend: shifted ? [...legend, ["bad", "area", "Shifted"]] : legend,
    x: {
      scale: linear(0, end),
      title: `${site.noun[0].toUpperCase()}${site.noun.slice(1)}s seen`,
      format: ",~f",
    },
    y,
  });
  if (shifted)
    plot.area([...segment(set.change, low, end, low), ...segment(end, high, set.change, high)], "bad");
  return plot;
}

/** @param {ShiftSet} set @param {number} seen @param {number} falseAlarm */
function drawEvidence(set, seen, falseAlarm) {
  const [evidence, level] = [Array.from(set.evidence).slice(0, seen), -Math.log10(falseAlarm)];
  /** @type {Tick[]} */
  const ticks = d3
    .range(FLOOR, CEILING + 1, 2)
    .map((power) => [power, fromLog(power * Math.LN10).replace("10,000", "10⁴")]);
  const y = { scale: linear(FLOOR, CEILING), title: "Evidence of a shift (needs no labels)", ticks };
  const now = fromLog(evidence[seen - 1] * Math.LN10);
  const plot = streamChart(
    "#shift-evidence-chart",
    set,
    y,
    [
      ["ink series", "line", "Evidence"],
      ["bad thin dashed", "line", "Alarm level"],
    ],
    `The evidence is ${now}.`,
  );
  /** @type {Point[]} */
  const points = evidence.map((value, t) => [t + 1, Math.max(Math.min(value, CEILING), FLOOR)]);
  plot.line(segment(0, level, set.evidence.length, level), "bad thin dashed");
  plot.line(points, "ink series");
  plot.dot(points[seen - 1], "ink");
  if (set.alarm && set.alarm <= seen) {
    plot.dot([set.alarm, level], "bad", 6);
    plot.note([set.alarm, level], "Alarm", "bad", 18);
  }
  return now;
}

/** @param {ShiftSet} set @param {NonNullable<ShiftAudit["stream"]>} stream @param {number} seen @param {number} step */
function drawErrors(set, { missedFrom, adaptiveMissed }, seen, step) {
  const [end, epsilon] = [missedFrom.length, step / site.steps];
  const curves = {
    scaled: runningError(unpacked(adaptiveMissed[step], end)),
    conformal: runningError(Array.from(missedFrom, (from) => Number(step >= from))),
  };
  // The first few examples make a wild average, which is left out.
  const first = Math.min(20, end >> 2);
  const highest = Math.max(...Object.values(curves).flatMap((curve) => curve.slice(first).map(([, y]) => y)));
  const y = {
    scale: linear(0, Math.min(Math.max(highest, 2 * epsilon, 0.1), 1)).nice(5),
    title: `Error of the last ${WINDOW} (needs labels)`,
    format: "~%",
  };
  const now = percent(curves.conformal[seen - 1][1]);
  const plot = streamChart(
    "#shift-error-chart",
    set,
    y,
    [
      ["conformal series", "line", "Fixed ε"],
      ["scaled series", "line", "Adaptive ε"],
    ],
    `The running error is ${now}.`,
  );
  plot.line(segment(0, epsilon, end, epsilon), "ink thin dashed");
  for (const [kind, curve] of seen > first ? Object.entries(curves) : []) {
    plot.line(curve.slice(first, seen), `${kind} series`);
    plot.dot(curve[seen - 1], kind);
  }
  return now;
}

/** @param {ShiftSet} set @param {number} seen */
function alarmWords({ alarm, change, name }, seen) {
  if (!alarm || alarm > seen) {
    const missed = !alarm && name !== "clean" && seen > change;
    const doubt = missed ? " That is no all-clear: without labels, the monitor can miss a shift." : "";
    return [el("strong", {}, "No alarm"), ` after ${counted(seen, site.noun)}.${doubt}`];
  }
  const cause =
    name === "clean" || alarm <= change
      ? `among the clean ${site.noun}s`
      : `which is ${count(alarm - change)} after the change`;
  return [
    el("strong", { class: "shift-answer bad" }, "Alarm"),
    ` at ${site.noun} ${count(alarm)}, ${cause}.`,
  ];
}

export function streamPlayer() {
  const [slider, button] = [input("#shift-seen"), one("#shift-play")];
  let [frame, end] = [0, 1];
  const stop = () => {
    cancelAnimationFrame(frame);
    frame = 0;
    button.textContent = "Play";
  };
  /** @param {number} seen */
  const upTo = (seen) => ({ seen: seen < end ? seen : null });
  slider.onpointerdown = endGesture;
  slider.oninput = () => {
    stop();
    update(upTo(slider.valueAsNumber), slider);
  };
  addEventListener("popstate", stop);
  button.onclick = () => {
    if (frame) return stop();
    const [first, began] = [state.seen && state.seen < end ? state.seen : 1, performance.now()];
    const advance = () => {
      if (state.page !== "shift") return stop();
      const seen = first + Math.floor(((performance.now() - began) * end) / PLAY_MILLISECONDS);
      if (seen < end) frame = requestAnimationFrame(advance);
      else stop();
      drift(upTo(seen));
    };
    button.textContent = "Pause";
    // One entry of the history, which the frames then rewrite.
    update(upTo(first + 1));
    advance();
  };

  /** @param {ShiftOverview} overview @param {ShiftSet} set @param {ShiftAudit} audit @param {State} view */
  return ({ falseAlarm }, set, { stream }, view) => {
    end = set.evidence.length;
    const seen = Math.min(view.seen ?? end, end);
    slider.max = String(end);
    slider.value = String(seen);
    put("#shift-seen-value", `${count(seen)} of ${count(end)}`);
    put(
      "#shift-stream-plan",
      ...(set.name === "clean"
        ? [`At severity 0 this stream never changes: all its ${counted(end, site.noun)} are clean.`]
        : [
            `This stream has ${counted(set.change, `clean ${site.noun}`)}, and then ${count(end - set.change)} other `,
            ...subject(set),
            ".",
          ]),
    );
    one("#shift-error-figure").hidden = !stream;
    put(
      "#shift-stream-story",
      ...alarmWords(set, seen),
      ` The evidence is now ${drawEvidence(set, seen, falseAlarm)}`,
      stream ? `, and the running error ${drawErrors(set, stream, seen, view.epsilon)}.` : ".",
    );
  };
}
