// Why an example's sets are as they are. Each sentence names a cause only where this set shows it.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
import * as d3 from "d3";
import { className } from "../dom.js";
import { count, counted, pText, targetText } from "../format.js";
import { confidenceText, hasOwnRates, isMacro, rateOf, shareText } from "../promise.js";
import { site } from "../site.js";
import { cutoffOf } from "./cut.js";
import { scoreText } from "./score-axis.js";
import { WHY_LARGE } from "./scores.js";
import { cutText, standing } from "./sentences.js";

const LARGE_SET = 6;
const UNUSUAL_P = 0.05;

/** @param {Example} example @param {State} view */
export function whyModelSet({ modelSizes, labels }, { epsilon, scaled }) {
  if (epsilon === 0) return "Every label: at ε = 0 none of the probability may be left out.";
  const added = `${scaled ? "scaled " : ""}probabilities add up to more than ${targetText(epsilon)}`;
  if (modelSizes[epsilon] === labels.length) return `Every label, as only then do the ${added}.`;
  return `The fewest labels whose ${added}. It takes the model at its word, so it has no guarantee.`;
}

/** The ranks of the labels whose p-values are above their cuts.
 * @param {Example} example @param {Groups} groups @param {number} step */
function passing({ labels, numerators }, groups, step) {
  return d3.range(labels.length).filter((rank) => numerators[rank] > cutoffOf(groups, labels[rank], step));
}

/** The labels that stay however strange they are: even the least p-value that they could get is above their cut.
 * @param {Example} example @param {Groups} groups @param {number} step */
function beyondRulingOut({ tau }, groups, step) {
  return d3
    .range(site.classes.length)
    .filter((label) => (site.smoothed && groups.size[label] ? tau : 1) > cutoffOf(groups, label, step));
}

/** @param {number[]} short @param {Groups} groups @param {State} view */
function whyTooFew(short, groups, { epsilon, predictor }) {
  const where = groups.where ?? "";
  const [least = 0, most = 0] = d3.extent(short, (label) => groups.size[label]);
  const group = predictor === "class-conditional" ? "class" : "group";
  const own = short.length > 1 ? `each one’s ${group} has` : `its ${group} has`;
  const holder = predictor === "marginal" || isMacro(predictor) ? "this build has" : own;
  if (!most) return `${holder} no calibration ${site.noun}s${where} to compare with`;
  if (isMacro(predictor))
    return `the rarest classes have too few calibration ${site.noun}s${where} to promise this mean`;
  const amount = `${least < most ? "at most" : "only"} ${counted(most, `calibration ${site.unit ? "unit" : site.noun}`)}`;
  const needs = new Map(
    short.map((label) => [rateOf(label, epsilon), site.classEpsilon[label]?.needed ?? site.needed[epsilon]]),
  );
  const takes = [...needs].map(([rate, needed]) =>
    rate ? `at ε = ${rate} takes ${count(needed)}` : "at ε = 0 is impossible",
  );
  const how = site.delta ? ` with ${confidenceText()}` : site.smoothed ? " whatever the draw" : "";
  return `${holder} ${amount}${where}, and ruling a label out${how} ${takes.join(", and ")}`;
}

/** One threshold serves all labels, so the score alone says which stay.
 * @param {Example} example @param {Groups} groups @param {number} edge @param {State} view */
function whyLargeByScore({ labels, keys }, groups, edge, { epsilon, score, scaled }) {
  const n = groups.size[labels[edge]];
  const share = d3.format(".3~p")(Math.min((n + 1 - cutoffOf(groups, labels[edge], epsilon)) / n, 1));
  const reason =
    WHY_LARGE[score]?.({ key: keys[edge], place: edge + 1, first: keys[0] }) ??
    `The strangest that stays here scores ${scoreText(score, keys[edge])}`;
  const { temperature = 1 } = site.scores[score];
  const when = temperature !== 1 ? " (at the score’s own temperature)" : scaled ? " (before scaling)" : "";
  return `A label stays unless it is stranger than about ${share} of the true labels in calibration${groups.where ?? ""}. ${reason}${when}.`;
}

/** Labels have different thresholds, so a set can skip a label and keep a stranger one.
 * @param {Example} example @param {Groups} groups @param {number} edge @param {State} view @returns {Child[]} */
function whyLargeByGroup(example, groups, edge, { epsilon, predictor }) {
  const { labels, keys, keeps } = example;
  const { stranger, members } = standing(example, groups, labels[edge], epsilon);
  const outside = d3.range(labels.length).filter((rank) => !keeps(rank, epsilon));
  const skipped = d3.least(outside, (rank) => keys[rank]);
  // A smoothed p-value counts only the stranger scores, and may owe its place to ties.
  const rivals = stranger
    ? `${count(stranger)} ${stranger > 1 ? "are" : "is"} ${site.smoothed ? "stranger still" : "at least as strange"}`
    : "some are just as strange";
  return [
    `Each ${predictor === "clustered" ? "cluster of classes" : "class"} has its own threshold. The strangest label that stays is `,
    className(labels[edge]),
    `: of the ${members}, ${rivals}.`,
    ...(skipped !== undefined && keys[skipped] < keys[edge]
      ? [" ", className(labels[skipped]), " is less strange, but its threshold is stricter."]
      : []),
  ];
}

/** @param {Example} example @param {Groups} groups @param {State} view */
function whyEmpty({ labels, p, byP, u }, groups, { epsilon, score, predictor }) {
  const plain = !site.delta && !hasOwnRates() && !isMacro(predictor);
  if (epsilon === site.steps && plain) return "Empty: no p-value can be above ε = 1.";
  const best = p[byP[0]];
  const { title, topLabel, usesU } = site.scores[score];
  const what = plain
    ? `Empty: even the largest p-value, ${pText(best)}, is not above ${cutText(epsilon)}.`
    : `Empty: no label’s p-value is above ${cutText(epsilon)}.`;
  // As u falls to 0, the first guess becomes the least strange of its group.
  if (usesU && cutoffOf(groups, labels[0], epsilon) < groups.size[labels[0]]) {
    const draw = `a random draw, here u = ${u.toFixed(3)}. A small enough draw would have kept it.`;
    if (topLabel === "share")
      return `${what} ${title} scores the first guess by its probability times ${draw}`;
    if (score === "topk") return `${what} ${title} scores the first guess by nothing but ${draw}`;
  }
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

/** Why these labels pass their cuts.
 * @param {Example} example @param {Groups} groups @param {number[]} passed @param {State} view @returns {Child[]} */
function whyPassed(example, groups, passed, view) {
  const short = beyondRulingOut(example, groups, view.epsilon);
  if (short.length) {
    const which =
      short.length === site.classes.length ? "No label can" : `${counted(short.length, "label")} cannot`;
    const drawn = site.smoothed && short.some((label) => groups.size[label]);
    const others = passed.length - short.length;
    return [
      `${which} be ruled out${drawn ? ` at this ${site.noun}’s random draw, τ = ${example.tau.toFixed(3)}` : ""}: ${whyTooFew(short, groups, view)}.`,
      others > 0 && ` ${count(others)} more ${others > 1 ? "are" : "is"} not strange enough to rule out.`,
    ];
  }
  const isFull = passed.length === site.classes.length;
  if (!isFull && passed.length < LARGE_SET) {
    return [
      `Each label whose p-value is above ${cutText(view.epsilon)}. A p-value says how well a label fits, judged by the calibration ${site.noun}s.`,
    ];
  }
  const edge = Number(d3.greatest(passed.toReversed(), (rank) => example.keys[rank]));
  return [
    isFull ? "Every label, as none is strange enough to rule out. " : "Why so many? ",
    ...(new Set(groups.group).size > 1
      ? whyLargeByGroup(example, groups, edge, view)
      : [whyLargeByScore(example, groups, edge, view)]),
  ];
}

/** @param {Example} example @param {Groups} groups @param {State} view @returns {Child[]} */
function whySize(example, groups, view) {
  if (view.epsilon === 0) {
    return [
      hasOwnRates()
        ? "A p-value is never 0, so at ε = 0 only a label with an ε of its own can be ruled out."
        : "Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out.",
    ];
  }
  const size = example.sizeAt(view.epsilon);
  if (size === 0) return [whyEmpty(example, groups, view)];
  const passed = passing(example, groups, view.epsilon);
  if (!passed.length)
    return [`No p-value is above ${cutText(view.epsilon)}; this build then keeps the largest.`];
  const forced = [
    " This build also keeps ",
    className(example.labels[example.byP[0]]),
    ", whose p-value is the largest.",
  ];
  return [...whyPassed(example, groups, passed, view), ...(size > passed.length ? forced : [])];
}

/** @param {Example} example @param {Groups} groups @param {State} view @returns {Child[]} */
export function whyConformalSet(example, groups, view) {
  const unclustered = view.predictor === "clustered" && new Set(groups.group).size === 1;
  return [
    unclustered && "No separate clusters were formed, so all classes share one threshold. ",
    ...whySize(example, groups, view),
  ];
}
