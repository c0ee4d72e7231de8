// One example under one method: its two sets, the method in words, and one label's p-value.

/** @import { Entry } from "./sets.js" */
import * as d3 from "d3";
import { put } from "../dom.js";
import { pText } from "../format.js";
import { site } from "../site.js";
import { whyConformalSet, whyModelSet } from "./causes.js";
import { cutoffOf } from "./cut.js";
import { drawPValue } from "./pvalue.js";
import { whatPredictor, whatScore } from "./sentences.js";
import { conformalEntries, modelEntries, setPanel } from "./sets.js";

/** A label's `rank` is its place in the model's order. @param {ExampleRow} row @param {Groups} groups */
export function exampleOf(row, groups) {
  const labels = Array.from(row.order);
  const p = labels.map((label, rank) => row.numerators[rank] / (groups.size[label] + 1));
  const byP = d3.range(labels.length).sort((a, b) => p[b] - p[a]);
  /** @param {number} rank @param {number} step */
  const keeps = (rank, step) =>
    row.numerators[rank] > cutoffOf(groups, labels[rank], step) || (site.neverEmpty && rank === byP[0]);
  /** @param {number} step */
  const sizeAt = (step) => d3.sum(byP, (rank) => Number(keeps(rank, step)));
  return { ...row, labels, p, byP, keeps, sizeAt };
}

/** @typedef {ReturnType<typeof exampleOf>} Example */

/** The ranks of the set's labels and then of the others, each by p-value. Labels can have different cuts.
 * @param {Example} example @param {number} step */
export function conformalOrder({ byP, keeps }, step) {
  return [...byP.filter((rank) => keeps(rank, step)), ...byP.filter((rank) => !keeps(rank, step))];
}

/** The label whose p-value is worked out. @param {Example} example @param {State} view */
export function chosenLabel({ labels, byP }, view) {
  return view.label ?? labels[byP[0]];
}

/** Draws into the markup of templates/example.html. Pass the same `example` again while it has not changed. */
export function exampleView() {
  const panels = { model: setPanel("model"), conformal: setPanel("conformal") };
  /** @type {{ example: Example, order: number[], model: Entry[], conformal: Entry[] } | undefined} */
  let listed;
  /** @param {Example} example @param {Groups} groups @param {State} view */
  return (example, groups, view) => {
    const order = conformalOrder(example, view.epsilon);
    if (listed?.example !== example || listed.order.some((rank, place) => rank !== order[place])) {
      listed = { example, order, model: modelEntries(example), conformal: conformalEntries(example, order) };
    }
    const { p, byP, truth, sizeAt, modelSizes } = example;
    const chosen = chosenLabel(example, view);
    put("#credibility", pText(p[byP[0]]));
    put("#confidence", pText(1 - p[byP[1]]));
    put("#model-set .columns > :last-child", view.scaled ? "Scaled probability" : "Probability");
    put("#model-set .why", whyModelSet(example, view));
    put("#conformal-set .why", ...whyConformalSet(example, groups, view));
    put("#score-hint", `The larger its score, the stranger a label. ${whatScore(view.score)}`);
    put("#predictor-hint", whatPredictor(view.predictor));
    panels.model(listed.model, modelSizes[view.epsilon], truth, view);
    panels.conformal(listed.conformal, sizeAt(view.epsilon), truth, view, chosen);
    drawPValue(example, groups, view, chosen);
  };
}
