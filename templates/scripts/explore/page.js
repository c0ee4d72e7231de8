// The Explore page: one test example, and its two sets.

/** @import { Example } from "./example.js" */
import * as d3 from "d3";
import { el, listClasses, one, put } from "../dom.js";
import { classField, flag, oneOf, whole, words } from "../fields.js";
import { loadPicture, loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf, state, update } from "../state.js";
import { caseLinks } from "./cases.js";
import { groupsOf, membership } from "./cut.js";
import { chosenLabel, exampleOf, exampleView } from "./example.js";
import { drawNeighbours } from "./neighbours.js";
import { standing, story } from "./sentences.js";
import { drawTally, howTypical, tallyOf } from "./tally.js";
import { STEPS, tour } from "./tour.js";

/** @param {Examples} examples @param {Groups} groups @param {State} view @returns {ExampleRow} */
export function rowOf(examples, groups, view) {
  const row = view.image % site.examplesPerShard;
  const [method, own] = [methodOf(view), view.scaled ? "scaled" : "model"];
  const [order, keys, given] = [
    examples.order[row],
    examples.keys[view.score][row],
    examples.numerators[method]?.[row],
  ];
  // The keys have Python's bits, so this count is Python's. Where more than the keys decides, it is given.
  const numerators = Array.from(order, (label, rank) => {
    const [start, end] = [groups.start[label], groups.start[label] + groups.size[label]];
    return given?.[rank] || end - d3.bisectLeft(groups.keys, keys[rank], start, end) + 1;
  });
  return {
    truth: site.labels[view.image],
    order,
    u: examples.u[row],
    tau: examples.tau[row],
    logP: examples.logP[own][row],
    keys,
    numerators,
    above: examples.above[method]?.[row],
    modelSizes: examples.modelSizes[own][row],
  };
}

/** A file's name breaks between its parts, not inside them. @param {string} name */
function breakable(name) {
  return name.split(/(?<=[/_])|(?=\.)/).flatMap((part) => [part, el("wbr")]);
}

/** @param {number} image */
function columnsOf(image) {
  return site.columns.map(({ name, values, codes }) =>
    el("div", {}, el("dt", {}, el("bdi", {}, name)), el("dd", {}, el("bdi", {}, values[codes[image]]))),
  );
}

function bindExploreKeys() {
  const images = site.names.length;
  /** @param {number} by */
  const move = (by, held = false) => update({ image: (state.image + by + images) % images }, held && "keys");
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
      update({ epsilon: Math.min(Math.max(state.epsilon + by, 0), site.steps) }, event.repeat && "keys");
    else move(by, event.repeat);
  });
}

/** @returns {By<Field>} */
export function fields() {
  return {
    label: { ...classField(), resetBy: ["image"] },
    scaled: flag(),
    expand: oneOf(["none", "model", "conformal", "both"]),
    find: words(),
    tour: { ...whole(1, STEPS.length), resetBy: ["page"] },
  };
}

/** @returns {View} */
export function start() {
  bindExploreKeys();
  listClasses("#explore-label");
  const [drawExample, drawCases, drawTour] = [exampleView(), caseLinks(), tour()];
  /** @type {{ key: string, example: Example } | undefined} */
  let shown;
  let [pictured, neighboured] = [-1, ""];

  return async (view) => {
    const truth = site.labels[view.image];
    /** @type {[Examples, Groups, Coverage, Coverage, HTMLElement | null]} */
    const [examples, everyGroup, coverage, modelCoverage, picture] = await Promise.all([
      loadShard(`examples-${Math.floor(view.image / site.examplesPerShard)}`),
      loadShard(`groups-${methodOf(view)}`),
      loadShard(`coverage-${methodOf(view)}`),
      loadShard(`coverage-${view.scaled ? "scaled" : "model"}`),
      pictured === view.image
        ? null
        : loadPicture(view.image, `Test image of the class ${site.classes[truth]}`),
    ]);
    return () => {
      const groups = groupsOf(everyGroup, view.image);
      const key = `${view.image} ${methodOf(view)} ${view.scaled}`;
      if (shown?.key !== key) shown = { key, example: exampleOf(rowOf(examples, groups, view), groups) };
      const { example } = shown;
      const ranked = standing(example, groups, chosenLabel(example, view), view.epsilon);
      const tally = tallyOf(coverage, modelCoverage, view);
      if (pictured !== view.image) {
        put("#picture", picture);
        put("#true-label", site.classes[truth]);
        put("#example-name", ...breakable(site.names[view.image]));
        if (site.columns.length) put("#example-columns", ...columnsOf(view.image));
      }
      pictured = view.image;
      put("#story", ...story(example, view));
      put("#typical", howTypical(tally, membership(example, truth, view.epsilon), view));
      drawCases(coverage, view);
      drawExample(example, groups, view);
      if (site.calibrationPicturesPerShard && neighboured !== `${key} ${ranked.label}`)
        drawNeighbours(groups, ranked, view);
      neighboured = `${key} ${ranked.label}`;
      drawTally(tally, view);
      drawTour({ example, standing: ranked, tally, view });
    };
  };
}
