// Where a label's p-value is cut. Python sends the cutoffs, so nothing here knows how a target makes them.

/** @import { Example } from "./example.js" */
import { pText } from "../format.js";
import { isMacro, rateOf } from "../promise.js";
import { site } from "../site.js";
import { state } from "../state.js";

/** The groups of one of `site.strata`. The place after the last is for any other value, and has no scores.
 * @param {Groups} groups @param {number} place @param {string} value @returns {Groups} */
export function groupsIn(groups, place, value = site.strata[place]) {
  if (!site.within) return groups;
  const classes = site.classes.length;
  const [start, size, cutoffRow] = [groups.start, groups.size, groups.cutoffRow].map((cells) =>
    Array.from({ length: classes }, (_, label) => cells[place * classes + label]),
  );
  return { ...groups, start, size, cutoffRow, where: ` in ${site.within} ${value}` };
}

/** The groups that a test example is compared with. @param {Groups} groups @param {number} image */
export function groupsOf(groups, image) {
  const column = site.columns.find(({ name }) => name === site.within);
  if (!column || !site.stratumOf) return groups;
  return groupsIn(groups, site.stratumOf[image], column.values[column.codes[image]]);
}

/** What a label's numerator must exceed. @param {Groups} groups @param {number} label @param {number} step */
export function cutoffOf(groups, label, step) {
  return groups.cutoffs[groups.cutoffRow[label]][step];
}

/** What a label's p-value must exceed, and its name. @param {Groups} groups @param {number} label @param {number} step */
export function cutOf(groups, label, step) {
  const [cutoff, total, rate] = [cutoffOf(groups, label, step), groups.size[label] + 1, rateOf(label, step)];
  const epsilon = `${label in site.classEpsilon ? "its own " : ""}ε = ${rate}`;
  return site.delta || isMacro(state.predictor)
    ? { cutoff, epsilon, level: cutoff / total, name: `the cut at ${pText(cutoff / total)}` }
    : { cutoff, epsilon, level: rate, name: epsilon };
}

/** Whether each set holds this label.
 * @param {Example} example @param {number | null} label @param {number} step */
export function membership({ labels, keeps, modelSizes }, label, step) {
  const rank = label === null ? -1 : labels.indexOf(label);
  return {
    model: rank >= 0 && rank < modelSizes[step],
    conformal: rank >= 0 && keeps(rank, step),
  };
}
