// The sentences about an example, its method and its p-values. Those about a set's size are in causes.js.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
import { className, el } from "../dom.js";
import { count, counted, probabilityText, targetText } from "../format.js";
import { confidenceText, furtherTerms, hasOwnRates, isMacro } from "../promise.js";
import { site } from "../site.js";
import { state } from "../state.js";
import { cutOf, membership } from "./cut.js";
import { scoreText } from "./score-axis.js";

/** Of what each predictor keeps its promise. @type {By<string | undefined>} */
export const PROMISED = {
  "class-conditional": "for each class",
  marginal: "over all classes, not for each",
  clustered: "over all classes, not for each",
  macro: "for the mean of the classes, not for each",
};
/** What each predictor compares a label with. @type {By<((noun: string) => string) | undefined>} */
const COMPARED = {
  "class-conditional": (noun) => `A label is compared with the calibration ${noun}s of its own class.`,
  marginal: (noun) => `A label is compared with the calibration ${noun}s of every class.`,
  clustered: (noun) => `A label is compared with the calibration ${noun}s of classes that score alike.`,
  macro: () => "A rare class counts as much as a common one.",
};

export function modelName() {
  return site.model === "Model" ? "The model" : site.model;
}

/** The model's set is its own only before temperature scaling. @param {State} view */
export function ownSet({ scaled }) {
  return scaled ? "scaled set" : "own set";
}

/** Where and how surely the conformal set keeps its promise. @param {State} view */
export function promiseTerms({ predictor }) {
  const sure = site.delta ? `with ${confidenceText()}` : "on average over calibration sets";
  return [PROMISED[predictor], site.within && `in each ${site.within}`, sure].filter(Boolean).join(", ");
}

/** How a promise fails, to follow its coverage. @param {Fault} fault */
export function faultText(fault) {
  if (fault === "overall") return ", which is less than chance allows";
  return `, but some ${fault === "class" ? "class" : site.within} is covered less than chance allows`;
}

/** @param {Example} example @param {State} view @returns {Child[]} */
export function guess({ labels, truth, logP }, { scaled }) {
  const sure = `${probabilityText(logP[0]).replace(">", "over ")} sure${scaled ? " after temperature scaling" : ""}`;
  const says = [`${modelName()} says `, className(labels[0]), ` (${sure})`];
  if (truth === null) return [...says, ". "];
  return [
    ...says,
    ...(labels[0] === truth ? [", which is right. "] : [", but the truth is ", className(truth), ". "]),
  ];
}

/** @param {Example} example @param {State} view @returns {Child[]} */
export function story(example, view) {
  const { epsilon } = view;
  const holds = membership(example, example.truth, epsilon);
  const [own, size] = [example.modelSizes[epsilon], example.sizeAt(epsilon)];
  return [
    ...guess(example, view),
    `Asked to be right ${targetText(epsilon)} of the time, `,
    el("span", { class: "model term" }, `its ${ownSet(view)}`),
    ` has ${counted(own, "label")} and ${holds.model ? "holds" : "misses"} the truth; `,
    el("span", { class: "conformal term" }, "the conformal set"),
    furtherTerms(),
    size ? ` has ${count(size)} and ${holds.conformal ? "holds" : "misses"} it.` : " is empty.",
  ];
}

/** @param {string} score */
export function whatScore(score) {
  const { title, meaning, usesU } = site.scores[score];
  const part =
    score === "topk" ? "breaks ties: the score is that place, minus 1, plus u" : "has a part in it";
  const drawn = usesU ? ` A random draw, u, ${part}.` : "";
  return `${meaning ? `This score, ${title}, is ${meaning}` : `Here that score is ${title}`}.${drawn} `;
}

/** @param {string} predictor */
export function whatPredictor(predictor) {
  const where = site.within ? `, in each ${site.within}` : "";
  return `The error rate is kept ${PROMISED[predictor]}${where}. ${COMPARED[predictor]?.(site.noun) ?? ""}`;
}

/** What the p-values of a set's labels are above. @param {number} step */
export function cutText(step) {
  const epsilon = `ε = ${step / site.steps}${hasOwnRates() ? ", or the class’s own ε" : ""}`;
  if (isMacro(state.predictor)) return `the cut that keeps the mean error over the classes to ${epsilon}`;
  return site.delta ? `its group’s cut, which gives ${confidenceText()} of keeping to ${epsilon}` : epsilon;
}

/** How a label ranks among the calibration examples of its group. @param {Example} example @param {Groups} groups @param {number} label @param {number} step */
export function standing(example, groups, label, step) {
  const rank = example.labels.indexOf(label);
  const [n, group] = [groups.size[label], groups.group[label]];
  const classes = Array.from(groups.group).filter((other) => other === group).length;
  const whose =
    group === 0 || classes === site.classes.length
      ? "of all classes"
      : classes === 1
        ? "of this class"
        : `in its cluster of ${count(classes)} classes`;
  const numerator = example.numerators[rank];
  return {
    label,
    n,
    numerator,
    cut: cutOf(groups, label, step),
    key: example.keys[rank],
    p: example.p[rank],
    stranger: example.above && groups.size[label] ? example.above[rank] : numerator - 1,
    members: `${counted(n, `calibration ${site.noun}`)} ${whose}${groups.where ?? ""}${site.unit && n ? ` (one from each ${site.unit})` : ""}`,
  };
}

/** @typedef {ReturnType<typeof standing>} Standing */

/** @param {Example} example @param {Standing} standing @param {State} view @returns {Child[]} */
export function howStrange({ u, labels }, { label, key }, { score }) {
  const place = score === "topk" ? `is in place ${count(labels.indexOf(label) + 1)}, and ` : "";
  const drawn = site.scores[score].usesU ? ` (u = ${u.toFixed(3)})` : "";
  return ["As ", className(label), `, this ${site.noun} ${place}scores ${scoreText(score, key)}${drawn}. `];
}

/** @param {Example} example @param {Standing} standing */
export function howRanked({ above, tau }, { members, stranger, n }) {
  if (!n) return `There are ${members.replace("0", "no")} to compare it with.`;
  const counted = `Of the ${members}, ${stranger ? count(stranger) : "none"} ${stranger > 1 ? "are" : "is"}`;
  return above && n
    ? `${counted} stranger. Ties, itself included, count τ = ${tau.toFixed(3)} each.`
    : `${counted} at least as strange. It counts itself too.`;
}

/** @param {Example} example @param {Standing} standing @param {State} view @returns {Child[]} */
export function inOrOut(example, { label, numerator, cut }, { epsilon }) {
  const inside = membership(example, label, epsilon).conformal;
  const forced = inside && numerator <= cut.cutoff;
  return [
    `${inside && !forced ? "" : "not "}above ${cut.name}, ${forced ? "but as the largest p-value is always kept," : "so"} `,
    className(label),
    " is ",
    el("strong", {}, inside ? "in the set" : "out of the set"),
    ".",
    isMacro(state.predictor) && ` The cut keeps the mean error over the classes to ${cut.epsilon}.`,
    site.delta !== null &&
      ` The cut is the highest at which this group keeps to ${cut.epsilon} with ${confidenceText()}.`,
  ];
}
