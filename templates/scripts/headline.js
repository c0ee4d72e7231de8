// The headline of jaxcore/analysis/headline.py, which every page shows or links to.

import { el, one, put } from "./dom.js";
import { loadShard } from "./shards.js";
import { methodOf } from "./state.js";

/** The colour of each level of finding. @type {By<string>} */
export const LEVEL_TONES = { broken: "bad", unproven: "model", weak: "model", note: "ink" };
/** The class of each colour of headline. @type {By<string>} */
export const HEADLINE_TONES = { red: "bad", amber: "model", neutral: "ink", green: "good" };

/** By default, that of the model which is open. @param {State} view @param {number} [model] @returns {Promise<Headline>} */
export async function loadHeadline(view, model = undefined) {
  return (await loadShard(`headlines-${methodOf(view)}`, model))[view.epsilon];
}

/** @param {string} selector @param {Headline} headline */
export function showHeadline(selector, { decision, figures, warning, colour }) {
  one(selector).className = `answer ${HEADLINE_TONES[colour]}`;
  put(
    `${selector} .headline`,
    el("strong", {}, decision || figures),
    " ",
    decision ? figures : el("b", {}, warning),
  );
}

/** A failure or a warning, on the pages that do not open with it. @param {Headline} headline @param {string} page */
export function linkHeadline({ decision, warning, colour }, page) {
  const text = decision || warning;
  const link = one("#headline-link");
  link.hidden = ["neutral", "green"].includes(colour) || ["summary", "validity"].includes(page);
  link.className = HEADLINE_TONES[colour];
  link.title = text;
  put("#headline-link", text);
}
