// The kinds of field that a view is made of, and the fields that all pages share.

import { all } from "./dom.js";
import { count, epsilonText } from "./format.js";
import { modelNames } from "./models.js";
import { site } from "./site.js";

/** @param {string} text @param {number} low @param {number} high */
export function numberIn(text, low, high) {
  return text.trim() && +text >= low && +text <= high ? +text : undefined;
}

/** @param {string[]} choices @returns {Field} */
export function oneOf(choices, initial = choices[0]) {
  return {
    initial,
    allows: `one of ${choices.join(", ")}`,
    read: (text) =>
      choices.includes(text) ? text : choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
  };
}

/** @returns {Field} */
export function flag(initial = false) {
  return {
    initial,
    allows: "true or false",
    read: (text) => (text ? text.toLowerCase() === "true" : undefined),
  };
}

/** @returns {Field} */
export function words() {
  return { initial: "", allows: "any text", read: (text) => text };
}

/** @param {number} low @param {number} high @param {number | null} initial @returns {Field} */
export function whole(low, high, initial = null) {
  return {
    initial,
    allows: `a whole number from ${count(low)} to ${count(high)}`,
    read(text) {
      const value = numberIn(text, low, high);
      return value && Math.round(value);
    },
  };
}

/** A class's index, or null. */
export function classField() {
  return whole(0, site.classes.length - 1);
}

/** @returns {By<Field>} */
export function sharedFields() {
  const place = whole(1, site.names.length);
  return {
    page: oneOf(all("[data-page]").map((page) => String(page.dataset.page))),
    ...(modelNames().length ? { model: oneOf(modelNames()) } : {}),
    image: {
      ...place,
      always: true,
      initial: site.opening.image,
      read: (text) => place.read(text) && place.read(text) - 1,
      write: (image) => String(image + 1),
    },
    // Kept as a whole number of grid steps, so that no comparison with ε involves a float.
    epsilon: {
      always: true,
      title: "ε",
      allows: `a multiple of ${epsilonText(1)} from 0 to 1`,
      initial: site.opening.step,
      read(text) {
        const value = numberIn(text, 0, 1);
        return value && Math.round(value * site.steps);
      },
      write: epsilonText,
    },
    score: { ...oneOf(Object.keys(site.scores), site.opening.score), always: true },
    predictor: { ...oneOf(Object.keys(site.predictors), site.opening.predictor), always: true },
    section: {
      initial: null,
      allows: "the name of a heading on this page",
      read: (text) => (document.getElementById(`section-${text}`) ? text : undefined),
    },
  };
}
