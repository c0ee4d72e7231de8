// The two lists of labels on the Explore page.

/** @import { Example } from "./example.js" */
import * as d3 from "d3";
import { all, className, el, one, put, reconcile } from "../dom.js";
import { count, counted, probabilityText, pText } from "../format.js";
import { site } from "../site.js";
import { state, update } from "../state.js";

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

/** @param {Example} example @param {number[]} order @returns {Entry[]} */
export function conformalEntries({ labels, p }, order) {
  return order.map((rank) => ({ label: labels[rank], share: p[rank], text: () => pText(p[rank]) }));
}

/**
 * The first rows and the `pinned` ones, with what lies between them: a number is a row's place.
 * @param {number} total @param {number} size @param {number} first @param {number[]} pinned
 * @returns {(number | "cut" | { skipped: number })[]}
 */
export function outline(total, size, first, pinned) {
  const places = d3.sort(new Set([...d3.range(Math.min(first, total)), ...pinned]));
  /** @param {number} from @param {number} to */
  const between = (from, to) => (to - from > 1 ? [{ skipped: to - from }] : d3.range(from, to));
  const rows = places.flatMap((place, at) => {
    const from = at ? places[at - 1] + 1 : 0;
    const crosses = from <= size && size <= place;
    return crosses
      ? [...between(from, size), /** @type {const} */ ("cut"), ...between(size, place), place]
      : [...between(from, place), place];
  });
  return [...rows, ...between((places.at(-1) ?? 0) + 1, size)];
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

/** The list is one stop for the Tab key, and the arrows move within it. @param {KeyboardEvent} event */
function moveFocus(event) {
  const buttons = all("button", /** @type {Element} */ (event.currentTarget));
  const at = buttons.indexOf(/** @type {HTMLElement} */ (event.target));
  const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (to === undefined || at < 0) return;
  event.preventDefault();
  buttons[to]?.focus();
}

/** @param {Entry[]} entries @param {number} size @param {string} query */
function matching(entries, size, query) {
  const places = d3
    .range(entries.length)
    .filter((place) => site.classes[entries[place].label].toLowerCase().includes(query));
  const firstOutside = places.find((place) => place >= size);
  return places.flatMap((place) =>
    place === firstOutside ? [/** @type {const} */ ("cut"), place] : [place],
  );
}

/** A panel that lists a set, and after it the first labels outside. @param {"model" | "conformal"} kind */
export function setPanel(kind) {
  const panel = one(`#${kind}-set`);
  const [list, more, finder, verdict] = [".labels", ".more", ".finder", ".verdict"].map((part) =>
    one(part, panel),
  );
  const [field, other] = [kind, kind === "model" ? "conformal" : "model"];
  /** @param {State} view @param {string} which */
  const isOpen = (view, which) => view.expand === which || view.expand === "both";
  more.onclick = () => {
    const open = [...(isOpen(state, field) ? [] : [field]), ...(isOpen(state, other) ? [other] : [])];
    update({ expand: open.length > 1 ? "both" : (open[0] ?? "none"), find: "" });
  };
  list.onkeydown = moveFocus;
  /** @type {unknown[]} */
  let scrolledFor = [];

  /** @param {Entry[]} entries @param {number} size @param {number | null} truth @param {State} view @param {number} [chosen] */
  return (entries, size, truth, view, chosen) => {
    const [truthPlace, chosenPlace] = [truth, chosen].map((label) =>
      entries.findIndex((entry) => entry.label === label),
    );
    const pinned = [...new Set([truthPlace, chosenPlace])].filter((place) => place >= 0);
    const expanded = isOpen(view, kind) && entries.length > FOLDED_ROWS;
    const query = expanded ? view.find.trim().toLowerCase() : "";
    const folded = FOLDED_ROWS - 2 * pinned.filter((place) => place >= FOLDED_ROWS).length;
    const rows = query
      ? matching(entries, size, query)
      : outline(entries.length, size, expanded ? Math.max(size + 2, FOLDED_ROWS) : folded, pinned);
    const tabStop = rows.includes(chosenPlace) ? chosenPlace : rows.find((row) => typeof row === "number");
    const nodes = rows.map((row) => {
      if (row === "cut") return el("li", { class: "cut" }, "Outside the set");
      if (typeof row !== "number") return el("li", { class: "gap" }, `⋯ ${count(row.skipped)} more`);
      const entry = entries[row];
      entry.node ??= labelRow(entry, row === truthPlace, chosen !== undefined);
      const side = row < size ? "member" : "outside";
      if (entry.node.className !== side) entry.node.className = side;
      if (chosen !== undefined) {
        const button = /** @type {HTMLElement} */ (entry.node.firstElementChild);
        const [pressed, tabIndex] = [String(row === chosenPlace), row === tabStop ? 0 : -1];
        if (button.ariaPressed !== pressed || button.tabIndex !== tabIndex)
          Object.assign(button, { ariaPressed: pressed, tabIndex });
      }
      return entry.node;
    });
    reconcile(list, nodes.length ? nodes : [el("li", { class: "gap" }, "No label has that in its name.")]);
    list.classList.toggle("expanded", expanded);
    list.tabIndex = expanded && chosen === undefined ? 0 : -1;
    finder.hidden = !expanded;
    more.hidden = !expanded && rows.filter((row) => typeof row === "number" && row < size).length === size;
    more.textContent = expanded ? "Show fewer" : `Show all ${count(size)}`;
    more.ariaExpanded = String(expanded);
    put(`#${kind}-set .size`, size ? counted(size, "label") : "empty");
    const holds = truthPlace < size;
    verdict.hidden = truth === null;
    verdict.textContent = holds ? "✓ Holds the truth" : "✕ Misses the truth";
    verdict.className = `verdict ${holds ? "good" : "bad"}`;

    const showing = [entries, expanded, query];
    if (expanded && showing.some((part, at) => part !== scrolledFor[at])) {
      const wanted = query ? undefined : entries[truthPlace]?.node;
      list.scrollTop = wanted ? wanted.offsetTop - list.clientHeight / 2 : 0;
    }
    scrolledFor = showing;
  };
}
