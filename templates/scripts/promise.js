// What this build promises beyond a plain ε: to which class, how surely, and counted in what.

import * as d3 from "d3";
import { counted } from "./format.js";
import { site } from "./site.js";

const NAMED_CLASSES = 3;
export const shareText = d3.format(".4~%");

/** A class's error rate. One with an ε of its own keeps it at every step. @param {number} label @param {number} step */
export function rateOf(label, step) {
  return site.classEpsilon[label]?.rate ?? step / site.steps;
}

export function hasOwnRates() {
  return Object.keys(site.classEpsilon).length > 0;
}

export function confidenceText() {
  return `${shareText(1 - Number(site.delta))} confidence`;
}

/** What only the conformal set is asked for, in brackets, or nothing. */
export function furtherTerms() {
  const own = Object.entries(site.classEpsilon).map(
    ([label, { rate }]) => `${shareText(1 - rate)} for ${site.classes[+label]}`,
  );
  const terms = [
    ...(own.length > NAMED_CLASSES ? [`other rates for ${counted(own.length, "class")}`] : own),
    ...(site.delta ? [`with ${confidenceText()}`] : []),
  ];
  return terms.length ? ` (${terms.join(", ")})` : "";
}

/** @param {Coverage} set @param {number} label @param {number} step */
export function coverageOf({ classCoverage, classCovered }, label, step) {
  return classCoverage?.[label][step] ?? classCovered[label][step] / site.classTested[label];
}

/** What the audit counts. @param {number} amount */
export function testedText(amount) {
  return counted(amount, `test ${site.unit ? "unit" : site.noun}`);
}

export function weighing() {
  return site.unit ? ` (by ${site.unit}, weighed equally)` : "";
}

/** Whether a predictor's promise is for the mean of the classes' coverages. @param {string} predictor */
export function isMacro(predictor) {
  return site.macro.includes(predictor);
}
