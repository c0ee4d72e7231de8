// The Explore page: one test example, and its two sets.

/** @import { Example } from "./example.js" */
import { all, el, listClasses, one, put } from "../dom.js";
import { classField, flag, oneOf, words } from "../fields.js";
import { loadPicture, loadShard } from "../shards.js";
import { site } from "../site.js";
import { linkTo, methodOf, state, update } from "../state.js";
import { exampleOf, exampleView } from "./example.js";
import { story } from "./sentences.js";

/** @param {Examples} examples @param {State} view @returns {ExampleRow} */
function rowOf(examples, view) {
  const row = view.image % site.examplesPerShard;
  const [method, own] = [methodOf(view), view.scaled ? "scaled" : "model"];
  return {
    truth: site.labels[view.image],
    order: examples.order[row],
    u: examples.u[row],
    tau: examples.tau[row],
    logP: examples.logP[own][row],
    keys: examples.keys[view.score][row],
    numerators: examples.numerators[method][row],
    above: examples.above[method]?.[row],
    sizes: examples.sizes[method][row],
    modelSizes: examples.sizes[own][row],
  };
}

/** A file's name breaks between its parts, not inside them. @param {string} name */
function breakable(name) {
  return name.split(/(?<=[/_])|(?=\.)/).flatMap((part) => [part, el("wbr")]);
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
  };
}

/** @returns {View} */
export function start() {
  bindExploreKeys();
  listClasses("#explore-label");
  put("#cases", ...site.cases.map(({ title }) => el("li", {}, el("a", {}, title))));
  const drawExample = exampleView();
  /** @type {{ key: string, example: Example } | undefined} */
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
      if (shown?.key !== key) shown = { key, example: exampleOf(rowOf(examples, view), groups) };
      const { example } = shown;
      if (picture) put("#picture", picture);
      pictured = view.image;
      put("#true-label", site.classes[truth]);
      put("#example-name", ...breakable(site.names[view.image]));
      put("#story", ...story(example, view));
      linkCases();
      drawExample(example, groups, view);
    };
  };
}
