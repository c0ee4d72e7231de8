// The view's state, which lives in the URL fragment.

import { all, one } from "./dom.js";
import { epsilonText } from "./format.js";
import { site } from "./site.js";
import { render } from "./start.js";

/** @type {State} */
export let state;
let pendingHistory = 0;

/**
 * A field's default, and how it is read and written. `read` gives undefined for what makes no sense.
 * @typedef {{ initial: any, read(text: string): any, write?(value: any): string }} Field
 * @returns {By<Field>}
 */
function stateFields() {
  /** @param {string[]} choices @returns {Field} */
  const oneOf = (choices, initial = choices[0]) => ({
    initial,
    read: (text) => choices.find((choice) => choice === text.toLowerCase()),
  });
  /** @param {string} text @param {number} low @param {number} high */
  const within = (text, low, high) => (text.trim() && +text >= low && +text <= high ? +text : Number.NaN);
  /** @param {number} value */
  const known = (value) => (Number.isNaN(value) ? undefined : value);
  /** @type {Field} */
  const label = {
    initial: null,
    read: (text) => known(Math.round(within(text, 0, site.classes.length - 1))),
  };
  return {
    page: oneOf(all("[data-page]").map((page) => String(page.dataset.page))),
    image: {
      initial: site.opening.image,
      read: (text) => known(Math.round(within(text, 1, site.names.length)) - 1),
      write: (image) => String(image + 1),
    },
    // Kept as a whole number of grid steps, so that no comparison with ε involves a float.
    epsilon: {
      initial: site.opening.step,
      read: (text) => known(Math.round(within(text, 0, 1) * site.steps)),
      write: epsilonText,
    },
    score: oneOf(Object.keys(site.scores), site.opening.score),
    predictor: oneOf(Object.keys(site.predictors), site.opening.predictor),
    label,
    scaled: { initial: false, read: (text) => text === "true" },
    reading: oneOf(["top-label", "all-class"]),
    temperature: { initial: null, read: (text) => known(within(text, 1e-300, 1e300)) },
    show: oneOf(["all", "missed", "conformal", "model", "empty", "largest"]),
    class: label,
    section: { initial: null, read: (text) => (/^[a-z]+$/.test(text) ? text : undefined) },
  };
}

/** @type {By<Field>} */
let fields;

/** @param {string} name @param {string} text */
export function readField(name, text) {
  return fields[name].read(text) ?? fields[name].initial;
}

/** @param {string} name @param {any} from */
export function writeField(name, from) {
  return from[name] === null ? "" : (fields[name].write ?? String)(from[name]);
}

export function readLocation() {
  clearTimeout(pendingHistory);
  fields ??= stateFields();
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(fields).map((name) => [name, readField(name, given.get(name) ?? "")]);
  state = Object.fromEntries(entries);
}

/** The link to the current view with some changes. @param {Partial<State>} changes */
export function linkTo(changes) {
  const view = { ...state, section: null, ...changes };
  const file = one(`#to-${view.page}`).dataset.file;
  const always = ["image", "epsilon", "score", "predictor"];
  const entries = Object.keys(fields)
    .filter((name) => !(name === "page" && file))
    .map((name) => [name, writeField(name, view)])
    .filter(
      ([name, text]) => always.includes(name) || text !== writeField(name, { [name]: fields[name].initial }),
    );
  return `${view.page === state.page ? "" : file}#${new URLSearchParams(entries)}`;
}

/**
 * Change the view. A `gradual` change, such as a drag, enters the history only once it has settled.
 * @param {Partial<State>} changes
 */
export function update(changes, gradual = false) {
  const otherImage = changes.image !== undefined && changes.image !== state.image;
  state = { ...state, section: null, ...(otherImage && { label: null }), ...changes };
  const remember = () => {
    if (linkTo({}) !== location.hash) history.pushState(null, "", linkTo({}));
  };
  clearTimeout(pendingHistory);
  if (gradual) pendingHistory = window.setTimeout(remember, 200);
  else remember();
  render();
}

/** @param {State} view */
export function methodOf(view) {
  return `${view.score}.${view.predictor}`;
}
