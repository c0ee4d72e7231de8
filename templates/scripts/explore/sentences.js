// The one owner of the sentences that explain an example's sets and p-values.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
import * as d3 from "d3";
import { className, el } from "../dom.js";
import { count, counted, probabilityText, pText, targetText } from "../format.js";
import { confidenceText, furtherTerms, hasOwnRates, isMacro, rateOf, shareText } from "../promise.js";
import { site } from "../site.js";
import { state } from "../state.js";
import { cutOf, cutoffOf, membership } from "./cut.js";
import { scoreText } from "./score-axis.js";
import { WHY_LARGE } from "./scores.js";

const LARGE_SET = 6;
const UNUSUAL_P = 0.05;
/** Of what each predictor keeps its promise. @type {By<string | undefined>} */
export const PROMISED = {
  "class-conditional": "for each class",
  marginal: "over all classes, not for each",
  clustered: "over all classes, not for each",
  macro: "for the mean of the classes, not for each",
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

/** @param {Example} example @param {State} view @returns {Child[]} */
export function guess({ labels, truth, logP }, { scaled }) {
  const sure = `${probabilityText(logP[0])}${scaled ? " after temperature scaling" : ""}`;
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

/** @param {Example} example @param {State} view */
export function whyModelSet({ modelSizes, labels }, { epsilon, scaled }) {
  if (epsilon === 0) return "Every label: at ε = 0 none of the probability may be left out.";
  if (modelSizes[epsilon] === labels.length) {
    return `Every label: it takes them all to add up to more than ${targetText(epsilon)}.`;
  }
  return `The fewest labels whose ${scaled ? "scaled " : ""}probabilities add up to more than ${targetText(epsilon)}. No guarantee.`;
}

/** Of the labels that no score could rule out, if there are any. @param {Groups} groups @param {State} view */
function tooFewToCompare(groups, { epsilon, predictor }) {
  const short = d3.range(site.classes.length).filter((label) => cutoffOf(groups, label, epsilon) < 1);
  if (!short.length) return null;
  if (isMacro(predictor)) {
    const why = `the rarest classes have too few calibration ${site.noun}s${groups.where ?? ""} to promise this mean`;
    return { labels: short.length, text: `No label can be ruled out: ${why}.` };
  }
  const [least = 0, most = 0] = d3.extent(short, (label) => groups.size[label]);
  const [every, several] = [short.length === groups.size.length, short.length > 1];
  const amount = `${least < most ? "at most" : "only"} ${counted(most, `calibration ${site.unit ? "unit" : site.noun}`)}${groups.where ?? ""}`;
  const group = predictor === "class-conditional" ? "class" : "group";
  const holder =
    predictor === "marginal" ? "this build has" : several ? `each one’s ${group} has` : `its ${group} has`;
  const labels = every ? "No label can" : `${counted(short.length, "label")} cannot`;
  const needs = new Map(
    short.map((label) => [rateOf(label, epsilon), site.classEpsilon[label]?.needed ?? site.needed[epsilon]]),
  );
  const takes = [...needs].map(([rate, needed]) =>
    rate ? `at ε = ${rate} takes ${count(needed)}` : "at ε = 0 is impossible",
  );
  const sure = site.delta ? ` with ${confidenceText()}` : "";
  const why = most
    ? `${holder} ${amount}, and ruling a label out${sure} ${takes.join(", and ")}`
    : `${holder} no calibration ${site.noun}s${groups.where ?? ""} to compare with`;
  const luck = site.smoothed ? ", except by the luck of τ" : "";
  return { labels: short.length, text: `${labels} be ruled out${luck}: ${why}.` };
}

/** @param {Example} example @param {State} view */
function whyLarge({ keeps, keys }, { epsilon, score, scaled }) {
  const kept = d3.range(keys.length).filter((rank) => keeps(rank, epsilon));
  const rank = Number(d3.greatest(kept.toReversed(), (rank) => keys[rank]));
  const own = hasOwnRates() ? ", or the share that its own ε asks for" : "";
  const weighed = isMacro(state.predictor) ? ", with every class weighed alike" : "";
  const reason =
    WHY_LARGE[score]?.({ key: keys[rank], place: rank + 1, first: keys[0] }) ??
    `The strangest that stays here scores ${scoreText(score, keys[rank])}`;
  const { temperature = 1 } = site.scores[score];
  const when = temperature !== 1 ? " (at the score’s own temperature)" : scaled ? " (before scaling)" : "";
  return `A label stays unless it is stranger than ${site.delta ? "over" : "about"} ${targetText(epsilon)} of the true labels in calibration${own}${weighed}. ${reason}${when}.`;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
function whyEmpty({ labels, p, byP, u }, groups, { epsilon, score }) {
  const plain = !site.delta && !hasOwnRates() && !isMacro(state.predictor);
  if (epsilon === site.steps && plain) return "Empty: no p-value can be above ε = 1.";
  const best = p[byP[0]];
  const { title, topLabel, usesU } = site.scores[score];
  const what = plain
    ? `Empty: even the largest p-value, ${pText(best)}, is not above ${cutText(epsilon)}.`
    : `Empty: no label’s p-value is above ${cutText(epsilon)}.`;
  // As u falls to 0, the first guess becomes the least strange of its group.
  if (topLabel === "share" && usesU && cutoffOf(groups, labels[0], epsilon) < groups.size[labels[0]])
    return `${what} ${title} scores the first guess as its probability times a random draw, here u = ${u.toFixed(3)}. A small enough draw would have kept it.`;
  if (topLabel === "share" && !usesU)
    return `${what} Without a random draw, ${title} scores the first guess by its own probability, so a surer guess counts as stranger.`;
  if (topLabel === "doubt" && best <= UNUSUAL_P)
    return `${what} This ${site.noun} is unusual under every label.`;
  if (!plain) return what;
  const ordinary =
    best > UNUSUAL_P
      ? ` This ε may rule out up to ${shareText(epsilon / site.steps)} of true labels, ordinary ones too.`
      : "";
  return `${what}${ordinary} Any ε under that p-value would keep a label.`;
}

/** What the p-values of a set's labels are above. @param {number} step */
export function cutText(step) {
  const epsilon = `ε = ${step / site.steps}${hasOwnRates() ? ", or the class’s own ε" : ""}`;
  if (isMacro(state.predictor)) return `the cut that keeps the mean error over the classes to ${epsilon}`;
  return site.delta ? `its group’s cut, which gives ${confidenceText()} of keeping to ${epsilon}` : epsilon;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
function whySize(example, groups, view) {
  const { sizeAt, labels, numerators, byP } = example;
  const best = cutOf(groups, labels[byP[0]], view.epsilon);
  const [size, rate] = [sizeAt(view.epsilon), cutText(view.epsilon)];
  if (view.epsilon === 0) {
    return hasOwnRates()
      ? "A p-value is never 0, so at ε = 0 only a label with an ε of its own can be ruled out."
      : "Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out.";
  }
  if (size === 0) return whyEmpty(example, groups, view);
  if (size === 1 && numerators[byP[0]] <= best.cutoff)
    return `No p-value is above ${rate}; this build then keeps the largest.`;
  const tooFew = tooFewToCompare(groups, view);
  if (tooFew) {
    const others = site.smoothed ? 0 : size - tooFew.labels;
    return (
      tooFew.text +
      (others > 0
        ? ` ${count(others)} more ${others > 1 ? "are" : "is"} not strange enough to rule out.`
        : "")
    );
  }
  if (size === labels.length)
    return `Every label, as none is strange enough to rule out. ${whyLarge(example, view)}`;
  if (size >= LARGE_SET) return `Why so many? ${whyLarge(example, view)}`;
  if (site.delta || isMacro(view.predictor)) return `Each label whose p-value is above ${rate}.`;
  return `All labels whose p-value is above ${rate}. On ${site.noun}s like those of calibration, it is wrong at most that often.`;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
export function whyConformalSet(example, groups, view) {
  const unclustered = view.predictor === "clustered" && new Set(groups.group).size === 1;
  const preface = unclustered
    ? `No separate clusters were formed, as the classes have too few ${site.noun}s, so these p-values are marginal. `
    : "";
  return preface + whySize(example, groups, view);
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
export function howStrange({ u }, { label, key }, { score }) {
  const drawn = site.scores[score].usesU ? ` (u = ${u.toFixed(3)})` : "";
  return ["As ", className(label), `, this ${site.noun} scores ${scoreText(score, key)}${drawn}. `];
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
    `${inside && !forced ? "" : "not "}above ${cut.name}, ${forced ? "but as the best label" : "so"} `,
    className(label),
    " is ",
    el("strong", {}, inside ? "in the set" : "out of the set"),
    ".",
    isMacro(state.predictor) && ` The cut keeps the mean error over the classes to ${cut.epsilon}.`,
    site.delta !== null &&
      ` The cut is the highest at which this group keeps to ${cut.epsilon} with ${confidenceText()}.`,
  ];
}
