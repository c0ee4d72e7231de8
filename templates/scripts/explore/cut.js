// Where a label's p-value is cut. Python sends the cutoffs, so nothing here knows how a target makes them.

import { epsilonText, pText } from "../format.js";
import { site } from "../site.js";

/** What a label's numerator must exceed. @param {Groups} groups @param {number} label @param {number} step */
export function cutoffOf(groups, label, step) {
  return groups.cutoffs[groups.cutoffRow[label]][step];
}

/** What a label's p-value must exceed, and its name. @param {Groups} groups @param {number} label @param {number} step */
export function cutOf(groups, label, step) {
  const [cutoff, total, epsilon] = [cutoffOf(groups, label, step), groups.size[label] + 1, step / site.steps];
  const plain = Math.abs(cutoff * site.steps - step * total) < site.steps;
  const level = plain ? epsilon : cutoff / total;
  return { cutoff, level, name: plain ? `ε = ${epsilonText(step)}` : `the cut, ${pText(level)}` };
}
