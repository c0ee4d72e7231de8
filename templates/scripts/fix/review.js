// Reviewing the suspect labels. Decisions stay in the browser, and download as a file for --corrections.

import { all, className, el, listClasses, one, put } from "../dom.js";
import { csvText, save } from "../downloads.js";
import { count, counted, probabilityText } from "../format.js";
import { site } from "../site.js";
import { moreButton } from "../validity/more.js";

export const MORE_SUSPECTS = 12;
/** By an example's name: its label, or null to drop it. @typedef {Map<string, number | null>} Decisions */

/** Storage may be forbidden or full, and the page then works without it. @param {string} key @returns {Decisions} */
function remembered(key) {
  try {
    return new Map(JSON.parse(localStorage.getItem(key) ?? "[]"));
  } catch {
    return new Map();
  }
}

/** @param {Fix} fix @param {Decisions} decisions */
function correctionsText(fix, decisions) {
  const [earlier, given] = [new Map(fix.decided), new Map(fix.suspects.map((one) => [one.name, one.label]))];
  const rows = [...new Map([...earlier, ...decisions])].map(([name, label]) => {
    const kept = label === given.get(name) && !earlier.has(name);
    return label === null ? [name, "", "drop"] : [name, site.classes[label], kept ? "keep" : "relabel"];
  });
  return csvText([["name", "label", "decision"], ...rows]);
}

/** @param {Suspect} suspect @param {(holder: Element) => void} loadPicture */
function card(suspect, loadPicture) {
  const picture =
    suspect.picture !== null && el("span", { class: "picture", "data-picture": suspect.picture });
  if (picture) loadPicture(picture);
  const doubt =
    suspect.probability === null ? "a copy has another" : probabilityText(Math.log(suspect.probability));
  /** @param {string} key @param {import("../dom.js").Child[]} words */
  const button = (key, ...words) =>
    el("button", { type: "button", "data-key": key, "aria-keyshortcuts": key }, ...words);
  return el(
    "li",
    { tabindex: 0 },
    picture,
    el("bdi", { class: "muted file" }, suspect.name),
    el("span", {}, "Labelled ", className(suspect.label), el("span", { class: "muted" }, ` (${doubt})`)),
    el(
      "span",
      { class: "choices" },
      button("s", "Suggested: ", className(suspect.guess)),
      button("k", "Keep"),
      button("o", "Other"),
      button("d", "Drop"),
    ),
  );
}

/** Returns the function that draws so many suspects. @param {Fix} fix @param {(holder: Element) => void} loadPicture */
export function review(fix, loadPicture) {
  const [key, list] = [`conformal-lens-review-${fix.key}`, one("#suspects")];
  let decisions = remembered(key);
  const afterDraw = moreButton("#more-suspects", "#suspects > li", (shown) => ({
    suspects: Math.min(shown + MORE_SUSPECTS, fix.suspects.length),
  }));
  // One list of the classes moves to whichever card asks for it, as a list for each would be slow.
  const other = /** @type {HTMLSelectElement} */ (
    el("select", { id: "other-label", "aria-label": "Another label" })
  );
  list.after(other);
  other.append(el("option", { value: "" }, "Choose a label"));
  listClasses("#other-label");
  other.remove();

  function mark() {
    all("#suspects > li").forEach((item, place) => {
      const { name, label, guess } = fix.suspects[place];
      const chosen = decisions.get(name);
      const pressed =
        chosen === undefined
          ? ""
          : chosen === null
            ? "d"
            : chosen === label
              ? "k"
              : chosen === guess
                ? "s"
                : "o";
      item.dataset.decision = pressed;
      for (const button of all("button", item)) button.ariaPressed = String(button.dataset.key === pressed);
      one('[data-key="o"]', item).replaceChildren(pressed === "o" ? className(Number(chosen)) : "Other");
    });
    const changed = fix.suspects.filter(
      ({ name, label }) => decisions.has(name) && decisions.get(name) !== label,
    );
    const dropped = changed.filter(({ name }) => decisions.get(name) === null).length;
    put(
      "#review-count",
      `${count(decisions.size)} reviewed: ${count(changed.length - dropped)} relabelled, ${count(dropped)} dropped.`,
    );
    one("#save-corrections").toggleAttribute("disabled", !decisions.size && !fix.decided.length);
  }

  /** @param {number} place */
  function focusOn(place) {
    if (place >= list.children.length && place < fix.suspects.length) one("#more-suspects").click();
    else all("#suspects > li")[place]?.focus();
  }

  /** Undefined takes a decision back. @param {number} place @param {number | null | undefined} label */
  function decide(place, label) {
    if (label === undefined) decisions.delete(fix.suspects[place].name);
    else decisions.set(fix.suspects[place].name, label);
    try {
      localStorage.setItem(key, JSON.stringify([...decisions]));
    } catch {
      // See `remembered`.
    }
    mark();
  }

  /** @param {number} place @param {string} pressed @param {boolean} byKey */
  function act(place, pressed, byKey) {
    const [{ label, guess }, item] = [fix.suspects[place], all("#suspects > li")[place]];
    if (pressed === "o") {
      other.value = "";
      item.append(other);
      return other.focus();
    }
    const again = !byKey && item.dataset.decision === pressed;
    decide(place, again ? undefined : { k: label, s: guess, d: null }[pressed]);
    if (byKey) focusOn(place + 1);
  }

  /** @param {Event} event */
  const placeOf = (event) => all("#suspects > li").findIndex((item) => event.composedPath().includes(item));
  list.onclick = (event) => {
    const pressed = /** @type {Element} */ (event.target).closest("button")?.dataset.key;
    if (pressed) act(placeOf(event), pressed, false);
  };
  list.onkeydown = (event) => {
    const [place, pressed] = [placeOf(event), event.key.toLowerCase()];
    if (event.target === other) return pressed === "enter" && other.value ? focusOn(place + 1) : undefined;
    const move = { arrowright: 1, arrowleft: -1 }[pressed];
    if (event.ctrlKey || event.metaKey || event.altKey || !(move || /^[ksod]$/.test(pressed))) return;
    event.preventDefault();
    if (move) focusOn(place + move);
    else act(place, pressed, true);
  };
  other.onchange = (event) => decide(placeOf(event), other.value ? Number(other.value) : undefined);
  // The byte-order mark tells Excel, and a command with --encoding, that this is UTF-8.
  one("#save-corrections").onclick = () =>
    save("corrections.csv", `\ufeff${correctionsText(fix, decisions)}`);
  // Another tab's decisions must not be overwritten by this one's.
  addEventListener("storage", () => {
    decisions = remembered(key);
    mark();
  });

  return (/** @type {number} */ wanted) => {
    list.append(
      ...fix.suspects.slice(list.children.length, wanted).map((suspect) => card(suspect, loadPicture)),
    );
    const [shown, every] = [list.children.length, Number(one("#suspect-count").dataset.all)];
    const rest = shown === fix.suspects.length && every > shown && " The download lists them all.";
    put("#suspect-count", `${count(shown)} of ${counted(every, "suspect")}.`, rest);
    mark();
    afterDraw(shown === fix.suspects.length);
  };
}
