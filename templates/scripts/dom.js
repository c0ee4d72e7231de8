// Building the document. Strings always become text nodes, so users' text is never markup.

import * as d3 from "d3";
import { byName } from "./format.js";
import { site } from "./site.js";

/** @typedef {Node | string | false | null} Child */

/** @template {Element} E @param {E} node @param {By<unknown>} attributes @param {Child[]} children */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) node.setAttribute(name, String(value));
  }
  node.append(...children.filter((child) => child !== false && child !== null));
  return node;
}

/** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} selector @param {ParentNode} within */
export function one(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector */
export function input(selector) {
  return /** @type {HTMLInputElement} */ (one(selector));
}

/** @param {string} selector @param {ParentNode} within */
export function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** Replace an element's content. @param {string} selector @param {Child[]} children */
export function put(selector, ...children) {
  const [holder, parts] = [one(selector), children.filter((child) => child !== false && child !== null)];
  // Words that stay the same are not laid out again.
  const plain = !holder.firstElementChild && parts.every((part) => typeof part === "string");
  if (!plain || holder.textContent !== parts.join("")) holder.replaceChildren(...parts);
}

/**
 * Replace the children, leaving alone those that stay: it is quick, and they keep the focus.
 * @param {Element} parent @param {Element[]} children
 */
export function reconcile(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** As `reconcile`, for newly built children: one that equals the child in its place is not laid out again.
 * @param {Element} parent @param {Element[]} children */
export function refresh(parent, children) {
  reconcile(
    parent,
    children.map((child, at) => (parent.children[at]?.isEqualNode(child) ? parent.children[at] : child)),
  );
}

/** A class's name, isolated so that right-to-left text cannot reorder its sentence. @param {number} label */
export function className(label) {
  return el("bdi", { class: "name" }, site.classes[label]);
}

/** @param {string} selector */
export function listClasses(selector) {
  const sorted = d3.range(site.classes.length).sort((a, b) => byName(site.classes[a], site.classes[b]));
  for (const label of sorted) one(selector).append(el("option", { value: label }, site.classes[label]));
}

/** Only the controls stay in sight, as the rest belongs to another view. @param {unknown} error */
export function showFailure(error) {
  put("#failure", `This view cannot be shown: ${error instanceof Error ? error.message : error}.`);
  one("#failure").hidden = false;
  console.error(error);
}
