// Keep the form controls and the links to other views in step with the state.

/** @import { Child } from "./dom.js" */
import { all, el, one, put } from "./dom.js";
import {
  adjustments,
  compareWithTyped,
  endGesture,
  linkTo,
  readField,
  state,
  update,
  writeField,
} from "./state.js";

/** @type {HTMLInputElement | null} The box that is being typed in, which must not be rewritten. */
let typingIn = null;

function stateControls() {
  return /** @type {HTMLInputElement[]} */ (all("[data-state]"));
}

/** @param {HTMLInputElement} control */
function controlText(control) {
  if (control.type === "checkbox") return String(control.checked);
  if (control.type !== "number") return control.value;
  const [low, high] = [control.min || "-Infinity", control.max || "Infinity"].map(Number);
  return String(Math.min(Math.max(control.valueAsNumber, low), high));
}

/** The browser would step a box of any decimals by 1. This steps by 0.01, and by the leading digit below that.
 * @param {KeyboardEvent} event */
function stepShare(event) {
  const [box, by] = [
    /** @type {HTMLInputElement} */ (event.target),
    { ArrowUp: 1, ArrowDown: -1 }[event.key],
  ];
  if (!by) return;
  event.preventDefault();
  const value = Number(controlText(box)) || Number(box.min);
  const unit = Math.min(10 ** Math.floor(Math.log10(value) + by * 1e-9), 0.01);
  box.value = (value + by * unit).toPrecision(12);
  box.value = controlText(box);
  box.dispatchEvent(new Event("input"));
}

/** @param {HTMLInputElement} control */
function bindControl(control) {
  const name = String(control.dataset.state);
  /** @param {unknown} from */
  const apply = (from) => update({ [name]: readField(name, controlText(control)) }, from);
  if (control.type === "range") {
    control.oninput = () => apply(control);
    control.onpointerdown = control.onblur = endGesture;
  } else if (control.type === "number" || control.type === "search") {
    if (control.step === "any") control.onkeydown = stepShare;
    control.oninput = () => {
      typingIn = control;
      if (control.value || control.type === "search") apply(control);
    };
    // The view has followed the typing, so leaving the box moves nothing under the pointer.
    control.onchange = () => {
      typingIn = null;
      endGesture();
      compareWithTyped(name, control.value);
      syncControls();
    };
  } else control.onchange = () => apply(null);
}

export function bindControls() {
  stateControls().forEach(bindControl);
  for (const fold of all("details[data-open]")) {
    one("summary", fold).onclick = (event) => {
      event.preventDefault();
      update({ [String(fold.dataset.open)]: !fold.hasAttribute("open") });
    };
  }
  addEventListener("popstate", () => {
    typingIn = null;
  });
}

/** A link to the current view with some changes. It stays up to date. @param {Partial<State>} changes @param {Child[]} children */
export function viewLink(changes, ...children) {
  return el("a", { "data-view": JSON.stringify(changes), href: linkTo(changes) }, ...children);
}

export function syncControls() {
  for (const control of stateControls()) {
    const name = String(control.dataset.state);
    const text = writeField(name, /** @type {By<any>} */ (state)[name]);
    if (control.type === "checkbox") control.checked = text === "true";
    else if (control.value !== text && !(control === typingIn && control === document.activeElement)) {
      control.value = text;
    }
  }
  for (const fold of all("details[data-open]"))
    fold.toggleAttribute("open", /** @type {By<any>} */ (state)[String(fold.dataset.open)]);
  for (const link of all("[data-view]"))
    link.setAttribute("href", linkTo(JSON.parse(String(link.dataset.view))));
  for (const link of all(".masthead nav a"))
    link.ariaCurrent = link.id === `to-${state.page}` ? "page" : null;
  if (one("#adjusted").textContent !== adjustments.join(" ")) put("#adjusted", adjustments.join(" "));
}

/** The frame's own script has set the theme before the first paint. */
export function bindTheme() {
  const { dataset } = document.documentElement;
  one("#theme").onclick = () => {
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
    try {
      localStorage.setItem("conformal-lens-theme", dataset.theme);
    } catch {
      // Storage may be forbidden; the choice then lasts for this page.
    }
  };
}
