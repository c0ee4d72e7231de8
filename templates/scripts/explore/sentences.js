// The one owner of the sentences that explain an example's sets and p-values.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
import * as d3 from "d3";
import { className, el } from "../dom.js";
import { count, counted, probabilityText, pText, targetText } from "../format.js";
import { confidenceText, furtherTerms, hasOwnRates, rateOf } from "../promise.js";
import { site } from "../site.js";
import { cutOf, cutoffOf, membership } from "./cut.js";
import { scoreText } from "./score-axis.js";

const LARGE_SET = 6;

export function modelName() {
  return site.model === "Model" ? "The model" : site.model;
}

/** @param {Example} example @returns {Child[]} */
export function guess({ labels, truth, logP }) {
  const says = [`${modelName()} says `, className(labels[0]), ` (${probabilityText(logP[0])})`];
  if (truth === null) return [...says, ". "];
  return [
    ...says,
    ...(labels[0] === truth ? [", which is right. "] : [", but the truth is ", className(truth), ". "]),
  ];
}

/** @param {Example} example @param {State} view @returns {Child[]} */
export function story(example, { epsilon }) {
  const holds = membership(example, example.truth, epsilon);
  const [own, size] = [example.modelSizes[epsilon], example.sizeAt(epsilon)];
  return [
    ...guess(example),
    `Asked to be right ${targetText(epsilon)} of the time, `,
    el("span", { class: "model term" }, "its own set"),
    ` has ${counted(own, "label")} and ${holds.model ? "holds" : "misses"} the truth; `,
    el("span", { class: "conformal term" }, "the conformal set"),
    furtherTerms(),
    size ? ` has ${count(size)} and ${holds.conformal ? "holds" : "misses"} it.` : " is empty.",
  ];
}

/** @param {Example} example @param {State} view */
export function whyModelSet({ modelSizes, labels }, { epsilon }) {
  if (epsilon === 0) return "Every label: at ε = 0 none of the probability may be left out.";
  if (modelSizes[epsilon] === labels.length) {
    return `Every label: it takes them all to add up to more than ${targetText(epsilon)}.`;
  }
  return `The fewest labels whose probabilities add up to more than ${targetText(epsilon)}. No guarantee.`;
}

/** Of the labels that no score could rule out, if there are any. @param {Groups} groups @param {State} view */
function tooFewToCompare(groups, { epsilon, predictor }) {
  const short = d3.range(site.classes.length).filter((label) => cutoffOf(groups, label, epsilon) < 1);
  if (!short.length) return null;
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
function whyLarge({ keeps, logP }, { epsilon }) {
  const least = Number(d3.min(logP, (log, rank) => (keeps(rank, epsilon) ? log : undefined)));
  const own = hasOwnRates() ? ", or the share that its own ε asks for" : "";
  return (
    `A label stays unless it is stranger than ${site.delta ? "over" : "about"} ${targetText(epsilon)} of the true labels in calibration${own}. ` +
    `Some of those looked so unlikely that here a probability of ${probabilityText(least).replace("<", "under ")} is enough` +
    (logP[0] < Math.log(0.5)
      ? `, and the model spreads its bets: its best label has only ${probabilityText(logP[0])}.`
      : ".")
  );
}

/** What the p-values of a set's labels are above. @param {number} step */
export function cutText(step) {
  const epsilon = `ε = ${step / site.steps}${hasOwnRates() ? ", or the class’s own ε" : ""}`;
  return site.delta ? `its group’s cut, which gives ${confidenceText()} of keeping to ${epsilon}` : epsilon;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
function whySize(example, groups, view) {
  const { sizeAt, labels, numerators, p, byP } = example;
  const best = cutOf(groups, labels[byP[0]], view.epsilon);
  const [size, rate] = [sizeAt(view.epsilon), cutText(view.epsilon)];
  if (view.epsilon === 0) {
    return hasOwnRates()
      ? "A p-value is never 0, so at ε = 0 only a label with an ε of its own can be ruled out."
      : "Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out.";
  }
  if (size === 0 && (site.delta || hasOwnRates())) return `Empty: no label’s p-value is above ${rate}.`;
  if (size === 0) {
    return view.epsilon === site.steps
      ? "Empty: no p-value can be above ε = 1."
      : `Empty: even the largest p-value, ${pText(p[byP[0]])}, is not above ${rate}. This ${site.noun} is unusual under every label.`;
  }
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
  if (site.delta) return `Each label whose p-value is above ${rate}.`;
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
    site.delta !== null &&
      ` The cut is the highest at which this group keeps to ${cut.epsilon} with ${confidenceText()}.`,
  ];
}
