// Numbers as text.

import * as d3 from "d3";
import { site } from "./site.js";

export const byName = new Intl.Collator("en", { numeric: true }).compare;
export const count = d3.format(",");

/** As Python writes it: an exact tie goes to the even digit. @param {number} value @param {number} digits */
export function fixed(value, digits) {
  const scaled = value * 2 ** (digits + 1);
  const tie = Number.isInteger(scaled) && scaled % 2 !== 0;
  const rounded = tie ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value;
  return d3.format(`,.${digits}f`)(rounded);
}

/** @param {number} share */
export function percent(share, digits = 1) {
  return `${fixed(100 * share, digits)}%`;
}

/** @param {number} amount @param {string} noun */
export function counted(amount, noun) {
  return `${count(amount)} ${noun}${amount === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} step */
export function epsilonText(step) {
  return String(step / site.steps);
}

/** 1 − ε. @param {number} step */
export function targetText(step) {
  return d3.format(".2~%")(1 - step / site.steps);
}

/** @param {number} exponent */
function powerOfTen(exponent) {
  return `10${[...String(exponent)].map((digit) => (digit === "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(digit)])).join("")}`;
}

/** exp(log) to three figures, even where a float could not hold it. @param {number} log */
export function fromLog(log) {
  if (!Number.isFinite(log)) return log < 0 ? "0" : "∞";
  if (log > -7 && log < 11) return d3.format(",.3~r")(Math.exp(log));
  const exponent = Math.floor(log / Math.LN10 + 1e-3);
  const mantissa = d3.format(".2~r")(Math.exp(log - exponent * Math.LN10));
  return (mantissa === "1" ? "" : `${mantissa}×`) + powerOfTen(exponent);
}

/** Any number, to four figures. @param {number} value */
export function numberText(value) {
  const size = Math.abs(value);
  if (size > 1e-3 && size < 1e6) return d3.format(",.4~r")(value);
  return (value < 0 ? "−" : "") + fromLog(Math.log(size));
}

/** @param {number} log */
export function probabilityText(log) {
  if (log < -745) return "0%";
  return log < -9.2 ? "<0.01%" : log > -5e-5 ? ">99.99%" : d3.format(".2%")(Math.exp(log));
}

/** Four decimals, or as many more as tell it from every ε of the grid. @param {number} p */
export function pText(p) {
  if (p > 0 && p < 1e-4) return fromLog(Math.log(p));
  const nearest = Math.round(p * site.steps) / site.steps;
  let digits = 4;
  while (Math.abs(p - nearest) > 1e-12 && Number(fixed(p, digits)) === nearest) digits++;
  return fixed(p, digits);
}

/** @param {number} temperature */
export function temperatureText(temperature) {
  return d3.format(",.4~r")(temperature);
}
