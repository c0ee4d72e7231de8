// The two lists of labels on the Explore page, and the sentences that explain them.

import * as d3 from "d3";
import { className, el, one, put, reconcile } from "../dom.js";
import { count, counted, epsilonText, probabilityText, pText, targetText } from "../format.js";
import { site } from "../site.js";
import { render } from "../start.js";
import { update } from "../state.js";

/** @import { Example } from "./page.js" */

/** @typedef {{ label: number, share: number, text(): string, node?: HTMLElement }} Entry */

const FOLDED_ROWS = 10;

/** @param {Example} example @returns {Entry[]} */
export function modelEntries({ labels, logP }) {
  return labels.map((label, rank) => ({
    label,
    share: Math.exp(logP[rank]),
    text: () => probabilityText(logP[rank]),
  }));
}

/** @param {Example} example @returns {Entry[]} */
export function conformalEntries({ labels, p, byP }) {
  return byP.map((rank) => ({ label: labels[rank], share: p[rank], text: () => pText(p[rank]) }));
}

/** @param {Example} example @param {State} view */
export function whyModelSet({ modelSizes, labels }, { epsilon }) {
  if (epsilon === 0) return "Every label: at ε = 0 none of the probability may be left out.";
  if (modelSizes[epsilon] === labels.length) {
    return `Every label: it takes them all to add up to more than ${targetText(epsilon)}.`;
  }
  return `The fewest labels whose probabilities add up to more than ${targetText(epsilon)}. No guarantee.`;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
export function whyConformalSet({ sizes, labels, p, byP }, groups, { epsilon }) {
  const [size, rate] = [sizes[epsilon], `ε = ${epsilonText(epsilon)}`];
  if (epsilon === 0) return "Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out.";
  if (size === 0) {
    return epsilon === site.steps
      ? "Empty: no p-value can be above ε = 1."
      : `Empty: even the largest p-value, ${pText(p[byP[0]])}, is not above ${rate}. This ${site.noun} is unusual under every label.`;
  }
  if (p[byP[0]] <= epsilon / site.steps)
    return `No p-value is above ${rate}; this build then keeps the largest.`;
  const tooFew = site.smoothed ? [] : Array.from(groups.size).filter((n) => (n + 1) * epsilon < site.steps);
  if (tooFew.length) {
    const most = Number(d3.max(tooFew));
    const opening = size === labels.length ? "Every label. " : "";
    return (
      `${opening}${counted(tooFew.length, "label")} cannot be ruled out: with at most ` +
      `${counted(most, `calibration ${site.noun}`)}, p is at least 1/${most + 1}. ` +
      `${rate} needs ${count(Math.ceil(site.steps / epsilon) - 1)}.`
    );
  }
  return size === labels.length
    ? `Every label: each has a p-value above ${rate}, so none is strange enough to rule out.`
    : `All labels whose p-value is above ${rate}. Wrong at most that often, on average.`;
}

/** @param {Entry} entry @param {boolean} isTruth @param {boolean} selectable */
function labelRow({ label, share, text }, isTruth, selectable) {
  const content = el(
    selectable ? "button" : "div",
    { class: "label", type: selectable ? "button" : null, style: `--share: ${(100 * share).toFixed(1)}%` },
    className(label),
    isTruth && el("span", { class: "truth" }, "true"),
    el("span", { class: "value" }, text()),
  );
  if (selectable) content.onclick = () => update({ label });
  return el("li", { "data-label": label }, content);
}

/** A panel that lists a set, and after it the first labels outside. @param {string} selector */
export function setPanel(selector) {
  const [list, more] = [one(`${selector} .labels`), one(`${selector} .more`)];
  const line = el("li", { class: "cut" }, "Outside the set");
  const gap = el("li", { class: "gap" });
  let expanded = false;
  more.onclick = () => {
    expanded = !expanded;
    render();
  };

  /**
   * Returns whether the set holds the truth.
   * @param {Entry[]} entries @param {number} size @param {number} truth @param {string} why
   * @param {number} [selected]
   */
  return (entries, size, truth, why, selected) => {
    const truthPlace = entries.findIndex((entry) => entry.label === truth);
    const holds = truthPlace < size;
    let length = Math.min(entries.length, expanded ? Math.max(size + 2, FOLDED_ROWS) : FOLDED_ROWS);
    // The true label is always listed, after a gap if need be.
    const apart = truthPlace >= length;
    if (apart && !expanded) length -= 2;
    const places = [...d3.range(length), ...(apart ? [truthPlace] : [])];
    const rows = places.flatMap((place) => {
      const entry = entries[place];
      entry.node ??= labelRow(entry, place === truthPlace, selected !== undefined);
      const kind = place < size ? "member" : "outside";
      if (entry.node.className !== kind) entry.node.className = kind;
      const button = /** @type {Element} */ (entry.node.firstElementChild);
      const pressed = selected === undefined ? null : String(entry.label === selected);
      if (button.ariaPressed !== pressed) button.ariaPressed = pressed;
      if (place < length) return place === size ? [line, entry.node] : [entry.node];
      gap.textContent = `⋯ ${count(place - length)} more`;
      return size >= length && !holds ? [gap, line, entry.node] : [gap, entry.node];
    });
    reconcile(list, rows);
    list.classList.toggle("expanded", expanded && size > FOLDED_ROWS);
    list.tabIndex = expanded && size > FOLDED_ROWS ? 0 : -1;
    more.hidden = !expanded && size <= length;
    more.textContent = expanded ? "Show fewer" : `Show all ${count(size)}`;
    more.ariaExpanded = String(expanded);
    put(`${selector} .size`, size ? counted(size, "label") : "empty");
    put(`${selector} .verdict`, holds ? "✓ Holds the truth" : "✕ Misses the truth");
    one(`${selector} .verdict`).className = `verdict ${holds ? "good" : "bad"}`;
    put(`${selector} .why`, why);
    return holds;
  };
}
