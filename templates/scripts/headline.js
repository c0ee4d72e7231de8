// The headline of jaxcore/analysis/findings, which every page shows or links to.

import { el, one, put } from "./dom.js";
import { loadShard } from "./shards.js";
import { methodOf } from "./state.js";

/** @typedef {{ lead: string, rest: string, level: string }} Headline */
/** The colour of each level of finding. @type {By<string>} */
export const LEVEL_TONES = { broken: "bad", unproven: "model", weak: "model", note: "good" };

/** By default, that of the model which is open. @param {State} view @param {number} [model] @returns {Promise<Headline>} */
export async function loadHeadline(view, model = undefined) {
  return (await loadShard(`headlines-${methodOf(view)}`, model))[view.epsilon];
}

/** @param {string} selector @param {Headline} headline */
export function showHeadline(selector, { lead, rest, level }) {
  one(selector).className = `answer ${LEVEL_TONES[level]}`;
  put(`${selector} .headline`, el("strong", {}, lead), rest);
}

/** On the pages that do not open with it, and only when it is not green. @param {Headline} headline @param {string} page */
export function linkHeadline({ lead, rest, level }, page) {
  const text = lead + rest;
  const link = one("#headline-link");
  link.hidden = level === "note" || ["summary", "validity"].includes(page);
  link.className = LEVEL_TONES[level];
  link.title = text;
  put("#headline-link", text);
}
