// Links to examples worth a look, under the reader's own method and ε.

import { viewLink } from "../controls.js";
import { el, one, put } from "../dom.js";
import { epsilonText } from "../format.js";
import { reveal } from "../place.js";
import { site } from "../site.js";

/** @param {Coverage} coverage @param {State} view @returns {[string, Partial<State>][]} */
function casesOf({ largest, empty }, { epsilon }) {
  /** @type {[string, Partial<State>][]} */
  const cases = site.cases.map(({ title, image }) => [title, { image }]);
  // At ε = 1 every set is empty, which teaches nothing.
  const first = Array.from(empty).findIndex((image, step) => image && step >= epsilon && step < site.steps);
  if (first >= 0) {
    const where = first === epsilon ? "" : ` (at ε = ${epsilonText(first)})`;
    cases.push([`An empty set${where}`, { image: empty[first] - 1, epsilon: first }]);
  }
  if (largest[epsilon]) cases.push(["The largest set", { image: largest[epsilon] - 1 }]);
  return cases;
}

export function caseLinks() {
  let [listed, followed] = ["", false];
  one("#cases").onclick = ({ target }) => {
    followed = target instanceof HTMLAnchorElement;
  };
  /** @param {Coverage} coverage @param {State} view */
  return (coverage, view) => {
    // On a phone the links lie under what they change.
    if (followed) requestAnimationFrame(() => reveal(one("#story"), one(".specimen")));
    followed = false;
    const cases = casesOf(coverage, view);
    // Links that stay the same keep the focus.
    if (listed === JSON.stringify(cases)) return;
    listed = JSON.stringify(cases);
    one(".cases").hidden = !cases.length;
    put(
      "#cases",
      ...cases.map(([title, changes]) => el("li", {}, viewLink({ ...changes, label: null }, title))),
    );
  };
}
