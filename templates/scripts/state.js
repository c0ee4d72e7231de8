// The one owner of the view's state, of the address that holds it, and of the browser's history.

import { one } from "./dom.js";
import { rememberScroll } from "./place.js";
import { site } from "./site.js";

/** Safari refuses more than 100 changes of the history in 30 seconds. */
const ADDRESS_DELAY = 350;

/** @type {State} */
export let state;
/** What was asked for and could not be shown, in sentences. @type {string[]} */
export let adjustments = [];
/** @type {By<Field>} */
let fields;
/** @type {() => void} */
let changed;
/** What is making a run of changes that share one entry of the history. @type {unknown} */
let gesture = null;
/** @type {{ timer: number, address: string } | null} */
let pending = null;

/** @param {string} name @param {any} value */
export function writeField(name, value) {
  return value === null ? "" : (fields[name].write ?? String)(value);
}

/** @param {string} name @param {string} text */
export function readField(name, text) {
  return fields[name].read(text) ?? fields[name].initial;
}

/** A sentence, if `value` is not what `text` asked for. @param {string} name @param {string} text @param {any} value */
function adjustment(name, text, value) {
  const used = writeField(name, value);
  if (!text || used.toLowerCase() === text.toLowerCase() || (used && +used === +text)) return [];
  const { title = name, allows } = fields[name];
  return [`Here ${title} is ${allows}, so “${text}” ${used ? `became ${used}` : "was left out"}.`];
}

/** @param {Partial<State>} changes @returns {State} */
function withChanges(changes) {
  const [was, asked] = /** @type {By<any>[]} */ ([state, changes]);
  const stale = Object.entries(fields)
    .filter(([, { resetBy = [] }]) => resetBy.some((name) => name in asked && asked[name] !== was[name]))
    .map(([name, field]) => [name, field.initial]);
  return { ...state, ...Object.fromEntries(stale), section: null, ...changes };
}

/** @param {State} view */
function addressOf(view) {
  const file = one(`#to-${view.page}`).dataset.file;
  const entries = Object.entries(fields).flatMap(([name, field]) => {
    const value = /** @type {By<any>} */ (view)[name];
    const needed = name === "page" && file ? false : field.always || value !== field.initial;
    return needed ? [[name, writeField(name, value)]] : [];
  });
  return `${view.page === state.page ? "" : file}#${new URLSearchParams(entries)}`;
}

/** The link to the current view with some changes. @param {Partial<State>} changes */
export function linkTo(changes) {
  return addressOf(withChanges(changes));
}

/** @param {"pushState" | "replaceState"} how @param {string} address */
function writeAddress(how, address) {
  clearTimeout(pending?.timer);
  pending = null;
  try {
    if (address !== location.hash) history[how](null, "", address);
  } catch {
    writeAddressSoon(address);
  }
}

/** @param {string} address */
function writeAddressSoon(address) {
  clearTimeout(pending?.timer);
  pending = { address, timer: window.setTimeout(writeAddress, ADDRESS_DELAY, "replaceState", address) };
}

/** The next change starts a new entry of the history. */
export function endGesture() {
  gesture = null;
  if (pending) writeAddress("replaceState", pending.address);
}

/**
 * Change the view. Changes that come `from` the same thing in a row, such as a drag, make one entry of the history.
 * @param {Partial<State>} changes @param {unknown} from
 */
export function update(changes, from = null) {
  const before = linkTo({});
  adjustments = [];
  if (linkTo(changes) !== before) {
    const continues = from && from === gesture;
    if (!continues) endGesture();
    state = withChanges(changes);
    gesture = from;
    if (continues) writeAddressSoon(addressOf(state));
    else writeAddress("pushState", addressOf(state));
  }
  changed();
}

/** A change that nobody made, such as a frame of a stream. It leaves the history's entry and any gesture as they are.
 * @param {Partial<State>} changes */
export function drift(changes) {
  state = withChanges(changes);
  writeAddressSoon(addressOf(state));
  changed();
}

/** Say so if the field does not hold what was typed for it. @param {string} name @param {string} text */
export function compareWithTyped(name, text) {
  adjustments = adjustment(name, text, /** @type {By<any>} */ (state)[name]);
}

function readAddress() {
  clearTimeout(pending?.timer);
  [pending, gesture] = [null, null];
  const given = new URLSearchParams(location.hash.slice(1));
  // A single file opens on its first page, but a link that names no page is to Explore.
  if (!location.hash.slice(1) && !one("#to-explore").dataset.file) given.set("page", site.firstPage);
  const values = Object.keys(fields).map((name) => [name, readField(name, given.get(name) ?? "")]);
  state = Object.fromEntries(values);
  adjustments = [
    ...values.flatMap(([name, value]) => adjustment(name, given.get(name) ?? "", value)),
    ...[...given]
      .filter(([name, text]) => text && !Object.hasOwn(fields, name))
      .map(([name]) => `This site’s links have no field “${name}”.`),
  ];
  if (adjustments.length) writeAddress("replaceState", addressOf(state));
  changed();
}

/** @param {By<Field>} all @param {() => void} onChange */
export function followAddress(all, onChange) {
  [fields, changed] = [all, onChange];
  addEventListener("popstate", readAddress);
  // A link must not leave the entry behind it out of date.
  addEventListener(
    "click",
    ({ target }) => {
      if (!(target instanceof Element && target.closest("a"))) return;
      endGesture();
      rememberScroll();
    },
    true,
  );
  readAddress();
}

/** @param {State} view */
export function methodOf(view) {
  return `${view.score}.${view.predictor}`;
}
