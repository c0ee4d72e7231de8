// Keep the form controls and the links between pages in step with the state.

import { all, one } from "./dom.js";
import { linkTo, readField, state, update, writeField } from "./state.js";

function stateControls() {
  return /** @type {HTMLInputElement[]} */ (all("[data-state]"));
}

/** @param {HTMLInputElement} control */
function controlText(control) {
  if (control.type === "checkbox") return String(control.checked);
  if (control.type !== "number") return control.value;
  return String(Math.min(Math.max(control.valueAsNumber, Number(control.min)), Number(control.max)));
}

/** @type {HTMLInputElement | null} The number box that is being typed in, which must not be rewritten. */
let typingIn = null;

export function bindControls() {
  for (const control of stateControls()) {
    const name = String(control.dataset.state);
    const numeric = control.type === "number" || control.type === "range";
    /** @param {boolean} gradual */
    const apply = (gradual) => {
      typingIn = gradual && control.type === "number" ? control : null;
      const blank = numeric && control.value === "";
      update(
        blank ? {} : { [name]: readField(name, controlText(control)) },
        gradual || control.type === "range",
      );
    };
    if (numeric) control.addEventListener("input", () => apply(true));
    control.addEventListener("change", () => apply(false));
  }
}

export function syncControls() {
  for (const control of stateControls()) {
    const text = writeField(String(control.dataset.state), state);
    if (control.type === "checkbox") control.checked = text === "true";
    else if (control.value !== text && !(control === typingIn && control === document.activeElement)) {
      control.value = text;
    }
  }
  for (const link of all("[data-page-link]")) {
    const page = String(link.dataset.pageLink);
    link.setAttribute("href", linkTo({ page, section: link.dataset.section ?? null }));
    if (link.id) link.ariaCurrent = page === state.page ? "page" : null;
  }
}

export function bindTheme() {
  const root = document.documentElement;
  /** @param {() => void} use */
  const withStorage = (use) => {
    try {
      use();
    } catch {
      // Storage may be forbidden; the choice then lasts for this page.
    }
  };
  withStorage(() => root.setAttribute("data-theme", localStorage.getItem("conformal-lens-theme") ?? ""));
  one("#theme").onclick = () => {
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    withStorage(() => localStorage.setItem("conformal-lens-theme", String(root.dataset.theme)));
  };
}
