// Scores arrive as keys that do not saturate. The axis is linear in the key, and is labelled with the score.

import * as d3 from "d3";
import { linear } from "../chart.js";
import { fromLog } from "../format.js";
import { site } from "../site.js";

/** @import { Axis } from "../chart.js" */

/** log(1 + eˣ) @param {number} x */
function softplus(x) {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}

/** 1 − exp(log), without rounding to 1. @param {number} log */
function oneMinus(log, sign = "") {
  if (log === -Infinity) return `${sign}1`;
  if (log < -9.3) return sign ? `−1 + ${fromLog(log)}` : `1 − ${fromLog(log)}`;
  return sign + d3.format(log < -4.7 ? ".5~r" : ".3~r")(-Math.expm1(log));
}

const TENTHS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

/**
 * For each scale: the score of a key as text, the key of a whole decade, and round keys for a narrow range.
 * @type {By<{ axis: string, text(key: number): string, decade?(power: number): number, fine: number[] }>}
 */
export const SCORE_SCALES = {
  "negative-logit": {
    axis: "logit axis",
    text: (key) => (key < 0 ? oneMinus(-softplus(-key), "−") : `−${fromLog(-softplus(key))}`),
    decade: (t) => t && Math.sign(t) * (Math.abs(t) * Math.LN10 + Math.log1p(-(10 ** -Math.abs(t)))),
    fine: [0.99, ...TENTHS, 0.05, 0.02, 0.01, 0.001].map((p) => Math.log((1 - p) / p)),
  },
  log: {
    axis: "log axis",
    text: fromLog,
    decade: (t) => t * Math.LN10,
    fine: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].map(Math.log),
  },
  "signed-logit": {
    axis: "logit axis",
    text: (key) => (key === 0 ? "0" : oneMinus(Math.LN2 - softplus(Math.abs(key)), key < 0 ? "−" : "")),
    decade: (t) => Math.sign(t) * (Math.abs(t) * Math.LN10 + Math.log(2 - 10 ** -Math.abs(t))),
    fine: [0, ...TENTHS.flatMap((m) => [-m, m])].map((m) => 2 * Math.atanh(m)),
  },
  "log-tail": {
    axis: "axis of log(1 − score)",
    text: (key) => (key <= 0 ? "0" : oneMinus(-key)),
    decade: (t) => t * Math.LN10,
    fine: [0, ...TENTHS, 0.95, 0.99, 0.999].map((score) => -Math.log1p(-score)),
  },
  linear: { axis: "", text: d3.format(".4~r"), fine: [] },
};

/** @param {string} score @param {number} low @param {number} high @returns {Axis} */
export function scoreAxis(score, low, high) {
  const { title, scale: name } = site.scores[score];
  const { axis, text, decade, fine } = SCORE_SCALES[name];
  const scale = linear(low, high);
  const powers = d3.ticks(low / Math.LN10, high / Math.LN10, 8).filter(Number.isInteger);
  const candidates = [decade ? powers.map(decade) : [], fine.toSorted(d3.ascending)];
  const keys = candidates
    .map((some) => some.filter((key) => key >= low && key <= high))
    .find((some) => some.length > 2);
  return {
    scale,
    title: `${title} score${axis && ` (${axis})`}; stranger to the right`,
    ticks: (keys ?? scale.ticks(6)).map((key) => [key, text(key)]),
  };
}
