// The Explore page: one test example, and its two sets.

/** @import { Entry } from "./sets.js" */
import * as d3 from "d3";
import { all, className, el, listClasses, one, put } from "../dom.js";
import { classField, flag } from "../fields.js";
import { count, counted, probabilityText, pText, targetText } from "../format.js";
import { loadPicture, loadShard } from "../shards.js";
import { site } from "../site.js";
import { linkTo, methodOf, state, update } from "../state.js";
import { drawPValue } from "./pvalue.js";
import { conformalEntries, modelEntries, setPanel, whyConformalSet, whyModelSet } from "./sets.js";

/**
 * One example under one method. A label's `rank` is its place in the model's order.
 * @param {Examples} examples @param {Groups} groups @param {State} view
 */
function exampleOf(examples, groups, view) {
  const row = view.image % site.examplesPerShard;
  const [method, own] = [methodOf(view), view.scaled ? "scaled" : "model"];
  const labels = Array.from(examples.order[row]);
  const numerators = examples.numerators[method][row];
  const p = labels.map((label, rank) => numerators[rank] / (groups.size[label] + 1));
  return {
    labels,
    truth: site.labels[view.image],
    logP: examples.logP[own][row],
    keys: examples.keys[view.score][row],
    numerators,
    above: examples.above[method]?.[row],
    u: examples.u[row],
    tau: examples.tau[row],
    p,
    byP: d3.range(labels.length).sort((a, b) => p[b] - p[a]),
    // Sets are nested, so each is the first so many labels in its order.
    modelSizes: examples.sizes[own][row],
    sizes: examples.sizes[method][row],
  };
}

/** @typedef {ReturnType<typeof exampleOf>} Example */

/** @param {Example} example @param {State} view @param {boolean} modelHolds @param {boolean} holds */
function tellStory(example, view, modelHolds, holds) {
  const { labels, truth, logP, modelSizes, sizes } = example;
  const [own, size] = [modelSizes[view.epsilon], sizes[view.epsilon]];
  const model = site.model === "Model" ? "The model" : site.model;
  put(
    "#story",
    `${model} says `,
    className(labels[0]),
    ` (${probabilityText(logP[0])})`,
    ...(labels[0] === truth ? [", which is right. "] : [", but the truth is ", className(truth), ". "]),
    `Asked to be right ${targetText(view.epsilon)} of the time, its own set has ${counted(own, "label")} and `,
    `${modelHolds ? "holds" : "misses"} the truth; the conformal set, which keeps that promise on average, `,
    size ? `has ${count(size)} and ${holds ? "holds" : "misses"} it.` : "is empty.",
  );
}

/** A case about the model keeps the reader's method and ε; one about a set goes to where it holds. */
function linkCases() {
  all("#cases a").forEach((link, place) => {
    const { image, step } = site.cases[place];
    const method = step === undefined ? {} : { ...site.opening, epsilon: step };
    link.setAttribute("href", linkTo({ ...method, image, label: null }));
  });
}

function bindExploreKeys() {
  const images = site.names.length;
  /** @param {number} by */
  const move = (by, gradual = false) => update({ image: (state.image + by + images) % images }, gradual);
  one("#previous").onclick = () => move(-1);
  one("#next").onclick = () => move(1);
  one("#random").onclick = () => move(1 + Math.floor(Math.random() * (images - 1)));
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const ownsArrows = event.target instanceof Element && event.target.matches("input:not(#scaled), select");
    if (!by || ownsArrows || state.page !== "explore" || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    if (event.shiftKey)
      update({ epsilon: Math.min(Math.max(state.epsilon + by, 0), site.steps) }, event.repeat);
    else move(by, event.repeat);
  });
}

/** @returns {By<Field>} */
export function fields() {
  return { label: { ...classField(), resetBy: ["image"] }, scaled: flag() };
}

/** @returns {View} */
export function start() {
  bindExploreKeys();
  listClasses("#explore-label");
  put("#cases", ...site.cases.map(({ title }) => el("li", {}, el("a", {}, title))));
  const [drawModelSet, drawConformalSet] = [setPanel("#model-set"), setPanel("#conformal-set")];
  /** @type {{ key: string, example: Example, model: Entry[], conformal: Entry[] } | undefined} */
  let shown;
  let pictured = -1;

  return async (view) => {
    const truth = site.labels[view.image];
    /** @type {[Examples, Groups, HTMLElement | null]} */
    const [examples, groups, picture] = await Promise.all([
      loadShard(`examples-${Math.floor(view.image / site.examplesPerShard)}`),
      loadShard(`groups-${methodOf(view)}`),
      pictured === view.image
        ? null
        : loadPicture(view.image, `Test image of the class ${site.classes[truth]}`),
    ]);
    return () => {
      const key = `${view.image} ${methodOf(view)} ${view.scaled}`;
      if (shown?.key !== key) {
        const example = exampleOf(examples, groups, view);
        shown = { key, example, model: modelEntries(example), conformal: conformalEntries(example) };
      }
      const { example, model, conformal } = shown;
      if (picture) put("#picture", picture);
      pictured = view.image;
      put("#true-label", site.classes[truth]);
      put("#example-name", site.names[view.image]);
      put("#credibility", pText(example.p[example.byP[0]]));
      put("#confidence", pText(1 - example.p[example.byP[1]]));
      const selected = view.label ?? conformal[0].label;
      const modelHolds = drawModelSet(
        model,
        example.modelSizes[view.epsilon],
        truth,
        whyModelSet(example, view),
      );
      const why = whyConformalSet(example, groups, view);
      const holds = drawConformalSet(conformal, example.sizes[view.epsilon], truth, why, selected);
      linkCases();
      tellStory(example, view, modelHolds, holds);
      drawPValue(example, groups, view, selected);
    };
  };
}
