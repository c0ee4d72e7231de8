// Scores arrive as keys that do not saturate. The axis is linear in the key, and is labelled with the score.

import * as d3 from "d3";
import { linear } from "../chart.js";
import { fromLog, numberText } from "../format.js";
import { site } from "../site.js";

/** @import { Axis, Tick } from "../chart.js" */

/** A probability of 0 is stored as a very low logit. Past this gap, float64 too gives exactly 0. */
const ZERO_GAP = 745;
/** A user's infinite score is stored as ±10³⁸. */
const LARGEST = Math.fround(1e38);

/** log(1 + eˣ) @param {number} x */
export function softplus(x) {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}

/** 1 − exp(log), without rounding to 1. @param {number} log */
function oneMinus(log, sign = "") {
  if (log === -Infinity) return `${sign}1`;
  if (log < -16.2) return sign ? `−1 + ${fromLog(log)}` : `1 − ${fromLog(log)}`;
  return sign + d3.format(`.${Math.max(Math.ceil(-log / Math.LN10) + 1, 3)}~r`)(-Math.expm1(log));
}

const TENTHS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

/**
 * For each scale: the score of a key as text, the key of a whole decade, and round keys for a narrow range.
 * @type {By<{ axis: string, text(key: number): string, decade?(power: number): number, fine: number[] }>}
 */
const SCALES = {
  "negative-logit": {
    axis: "logit axis",
    text: (key) =>
      key < 0 ? oneMinus(-softplus(-key), "−") : key === Infinity ? "0" : `−${fromLog(-softplus(key))}`,
    decade: (t) => t && Math.sign(t) * (Math.abs(t) * Math.LN10 + Math.log1p(-(10 ** -Math.abs(t)))),
    fine: [0.99, ...TENTHS, 0.05, 0.02, 0.01, 0.001].map((p) => Math.log((1 - p) / p)),
  },
  log: {
    axis: "log axis",
    text: fromLog,
    decade: (t) => t * Math.LN10,
    fine: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].map(Math.log),
  },
  "negative-log": {
    axis: "log axis",
    text: (key) => (key === Infinity ? "0" : `−${fromLog(-key)}`),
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
  linear: { axis: "", text: numberText, fine: [] },
};

/** The key, or ±∞ where it stands for that. @param {string} score @param {number} key */
function limitOf(score, key) {
  const { scale, temperature = 1 } = site.scores[score];
  return Math.abs(key) >= (scale === "linear" ? LARGEST : ZERO_GAP / temperature) ? key * Infinity : key;
}

/** @param {string} score @param {number} key */
export function scoreText(score, key) {
  return SCALES[site.scores[score].scale].text(limitOf(score, key));
}

/** @param {string} scale @param {number} low @param {number} high @returns {Tick[]} */
function roundTicks(scale, low, high) {
  const { text, decade, fine } = SCALES[scale];
  const powers = d3.ticks(low / Math.LN10, high / Math.LN10, 8).filter(Number.isInteger);
  const keys = [decade ? powers.map(decade) : [], fine.toSorted(d3.ascending)]
    .map((some) => some.filter((key) => key >= low && key <= high))
    .find((some) => some.length > 2);
  const plain = scale === "linear" && high > low && high - low < 1e-2 * Math.abs(high);
  const write = plain ? linear(low, high).tickFormat(6, "~g") : text;
  return (keys ?? d3.ticks(low, high, 6)).map((key) => [key, write(key)]);
}

/**
 * The axis for these keys, and the place of a key on it. Infinite keys get a place of their own at each end.
 * @param {string} score @param {number[]} keys
 * @returns {{ axis: Axis, place(key: number): number }}
 */
export function scoreAxis(score, keys) {
  const { title, scale } = site.scores[score];
  const limits = keys.map((key) => limitOf(score, key));
  const finite = limits.filter(Number.isFinite);
  const [least = 0, most = 0] = d3.extent(finite);
  // A user's score may span many orders of magnitude, which would squeeze most of the curve into one pixel.
  const unit = (scale === "linear" && d3.quantile(finite.map(Math.abs).filter(Boolean), 0.25)) || 1;
  const wide = scale === "linear" && Math.max(-least, most) > 300 * unit;
  /** @param {number} key */
  const spread = (key) => (wide ? Math.asinh(key / unit) : key);
  const [low, high] = [spread(least), spread(most)];
  const room = high - low || Math.abs(high) || 1;
  const ends = [low - 0.18 * room, high + 0.18 * room];
  /** @param {number} key */
  const place = (key) => (Number.isFinite(limitOf(score, key)) ? spread(key) : ends[+(key > 0)]);

  const decades = d3
    .ticks(Math.log10(unit) + 0.5, Math.log10(Math.max(-least, most)), 5)
    .filter(Number.isInteger);
  const signed = [0, ...decades.flatMap((power) => [-(10 ** power), 10 ** power])].sort(d3.ascending);
  /** @type {Tick[]} */
  const inner = wide
    ? signed.filter((key) => key >= least && key <= most).map((key) => [spread(key), numberText(key)])
    : roundTicks(scale, low, high);
  /** @param {number} end @returns {Tick[]} */
  const endTick = (end) => (limits.includes(end) ? [[place(end), scoreText(score, end)]] : []);
  const ticks = [...endTick(-Infinity), ...endTick(Infinity), ...(finite.length ? inner : [])];
  const [first = 0, last = 0] = d3.extent(keys, place);
  const kind = wide ? "log axis" : SCALES[scale].axis;
  return {
    place,
    axis: {
      scale: linear(first - 0.04 * room, last + 0.04 * room),
      title: `${title} score${kind && ` (${kind})`}; stranger to the right`,
      ticks,
    },
  };
}
