// One example under one method: its two sets, its credibility, and one label's p-value.

/** @import { Entry } from "./sets.js" */
import * as d3 from "d3";
import { put } from "../dom.js";
import { pText } from "../format.js";
import { drawPValue } from "./pvalue.js";
import { whyConformalSet, whyModelSet } from "./sentences.js";
import { conformalEntries, modelEntries, setPanel } from "./sets.js";

/** A label's `rank` is its place in the model's order. @param {ExampleRow} row @param {Groups} groups */
export function exampleOf(row, groups) {
  const labels = Array.from(row.order);
  const p = labels.map((label, rank) => row.numerators[rank] / (groups.size[label] + 1));
  return { ...row, labels, p, byP: d3.range(labels.length).sort((a, b) => p[b] - p[a]) };
}

/** @typedef {ReturnType<typeof exampleOf>} Example */

/** Whether each set holds this label. Sets are nested, so each is the first so many labels in its order.
 * @param {Example} example @param {number | null} label @param {number} step */
export function membership({ labels, byP, sizes, modelSizes }, label, step) {
  const rank = label === null ? -1 : labels.indexOf(label);
  return {
    model: rank >= 0 && rank < modelSizes[step],
    conformal: rank >= 0 && byP.indexOf(rank) < sizes[step],
  };
}

/** The label whose p-value is worked out. @param {Example} example @param {State} view */
export function chosenLabel({ labels, byP }, view) {
  return view.label ?? labels[byP[0]];
}

/** Draws into the markup of templates/example.html. Pass the same `example` again while it has not changed. */
export function exampleView() {
  const panels = { model: setPanel("model"), conformal: setPanel("conformal") };
  /** @type {{ example: Example, model: Entry[], conformal: Entry[] } | undefined} */
  let listed;
  /** @param {Example} example @param {Groups} groups @param {State} view */
  return (example, groups, view) => {
    if (listed?.example !== example) {
      listed = { example, model: modelEntries(example), conformal: conformalEntries(example) };
    }
    const { p, byP, truth, sizes, modelSizes } = example;
    const chosen = chosenLabel(example, view);
    put("#credibility", pText(p[byP[0]]));
    put("#confidence", pText(1 - p[byP[1]]));
    put("#model-set .why", whyModelSet(example, view));
    put("#conformal-set .why", whyConformalSet(example, groups, view));
    panels.model(listed.model, modelSizes[view.epsilon], truth, view);
    panels.conformal(listed.conformal, sizes[view.epsilon], truth, view, chosen);
    drawPValue(example, groups, view, chosen);
  };
}
