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

/** A newcomer starts on these pages, and cannot yet read a warning's terms. */
const LESSONS = ["explore", "calibration", "shift", "try-it", "notes"];

/** A link to a failure or a warning. It names the Summary, so that nobody takes it for this page's own answer.
 * @param {Headline} headline @param {string} page */
export function linkHeadline({ decision, warning, colour }, page) {
  const link = one("#headline-link");
  link.hidden = ["neutral", "green"].includes(colour) || ["summary", "validity"].includes(page);
  link.className = HEADLINE_TONES[colour];
  link.title = decision || warning;
  const caution = LESSONS.includes(page)
    ? "Before you rely on this model, read its Summary →"
    : `The Summary has a warning. ${warning}`;
  put("#headline-link", decision ? `The Summary reports a failure. ${decision}` : caution);
}
