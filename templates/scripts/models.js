// Which model a page is of. A page holds every model's text, and loads afresh to show another.

import { all, one } from "./dom.js";

/** Its place among the models. */
export let opened = 0;

/** Empty where the site has one model. */
export function modelNames() {
  return all(".models a").map((link) => String(link.dataset.name));
}

/** Put the text of the model that the address names in place of the first one's. */
export function openModel() {
  const [names, asked] = [modelNames(), new URLSearchParams(location.hash.slice(1)).get("model") ?? ""];
  const alike = names.findIndex((name) => name.toLowerCase() === asked.toLowerCase());
  opened = Math.max(names.includes(asked) ? names.indexOf(asked) : alike, 0);
  if (!opened) return;
  const text = /** @type {HTMLTemplateElement} */ (one(`#model-${opened + 1}`));
  for (const part of all("body > :is(.masthead, main, footer)")) part.remove();
  document.body.prepend(text.content);
  document.body.dataset.title = text.dataset.title;
}

/** A download's name. With several models, that of the open one leads it. @param {string} name */
export function ofModel(name) {
  const isCompare = document.querySelector('[data-page="compare"]:not([hidden])');
  return modelNames().length && !isCompare ? `${modelNames()[opened]}-${name}` : name;
}

/** A shard's file. The pictures and a few others serve all the models. @param {string} name @param {number} model */
export function shardOf(name, model) {
  const shared = String(document.body.dataset.shared).split(" ");
  return model && !shared.some((start) => name.startsWith(start)) ? `${model + 1}-${name}` : name;
}
