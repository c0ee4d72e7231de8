// From a photo's logits to what Explore knows of a test image, and to the sentences about it.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "../explore/example.js" */
import * as d3 from "d3";
import { el } from "../dom.js";
import { guess, ownSet } from "../explore/sentences.js";
import { count, counted, probabilityText, targetText } from "../format.js";
import { site } from "../site.js";

/** @typedef {ReturnType<typeof import("../conformal-rule.js").load>} Rule */

/** @typedef {{ decision?: { accepted: boolean, epsilon: number } }} Decided By a rule for automation, if there is one. */

/** The model's own set keeps a label while the mass from it downwards is at least ε. @param {number[]} logP Falling. */
export function modelSizes(logP, steps = site.steps) {
  const tails = d3.cumsum(logP.toReversed(), Math.exp);
  return d3
    .range(steps + 1)
    .map((step) => logP.length - d3.bisectLeft(tails, (step / steps) * (1 - 2 ** -23)));
}

/**
 * @param {Rule} rule @param {Float32Array} logits @param {number} temperature Of the model's own set.
 * @param {{ u: number[], tau: number[], groups?: string[] }} given
 * @returns {ExampleRow & Decided}
 */
export function rowOf(rule, logits, temperature, given) {
  const [{ keys, numerators, above }] = rule.explain([logits], given);
  const order = d3.range(logits.length).sort((a, b) => logits[b] - logits[a]);
  const scaled = order.map((label) => (logits[label] - logits[order[0]]) / temperature);
  const logTotal = Math.log(d3.sum(scaled, Math.exp));
  const logP = scaled.map((logit) => logit - logTotal);
  return {
    truth: null,
    order,
    u: given.u[0],
    tau: given.tau[0],
    logP,
    keys: d3.permute(keys, order),
    numerators: d3.permute(numerators, order),
    above: above && d3.permute(above, order),
    modelSizes: modelSizes(logP),
    decision:
      rule.automatedAt === null
        ? undefined
        : { accepted: rule.accepts([logits], given)[0], epsilon: rule.automatedAt },
  };
}

/** What automation does with the photo. Its rule goes with the sets of one ε. @param {Decided} row @param {number} step */
function decisionText({ decision }, step) {
  if (!decision || Math.abs(decision.epsilon * site.steps - step) > 1e-6) return "";
  return ` The rule for automation ${decision.accepted ? "accepts the first guess without review" : "sends this photo to a person"}.`;
}

/** @param {Example & Decided} example @param {State} view @returns {Child[]} */
export function story(example, view) {
  const { epsilon } = view;
  const size = example.sizeAt(epsilon);
  return [
    ...guess(example, view),
    `Asked to be right ${targetText(epsilon)} of the time, `,
    el("span", { class: "model term" }, `its ${ownSet(view)}`),
    ` has ${counted(example.modelSizes[epsilon], "label")}, and `,
    el("span", { class: "conformal term" }, "the conformal set"),
    size ? ` has ${count(size)}.` : " is empty.",
    decisionText(example, epsilon),
  ];
}

/**
 * A warning, if the model is less sure of a photo than of nearly all test images. Credibility cannot serve: under
 * APS and its kin, the less sure the model is, the higher that is.
 * @param {Float32Array} logits @param {Numbers} leastSure @param {State} view @returns {Child[]}
 */
export function doubt(logits, leastSure, { scaled }) {
  const first = Number(d3.max(logits));
  const top = 1 / d3.sum(logits, (logit) => Math.exp(logit - first));
  const asLow = d3.bisectRight(leastSure, Math.fround(top));
  if (asLow === leastSure.length) return [];
  return [
    el("strong", {}, "The model is unusually unsure."),
    ` Its first guess has ${probabilityText(Math.log(top))}${scaled ? " before scaling" : ""}, and of ${counted(site.tested, "test image")}, `,
    `${asLow ? count(asLow) : "none"} ${asLow > 1 ? "are" : "is"} this low. `,
    "The photo may be unlike them, so do not rely on its sets or its credibility.",
  ];
}
