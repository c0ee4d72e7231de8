// The table of every method at one ε.

import * as d3 from "d3";
import { el, one, refresh } from "../dom.js";
import { fixed, percent } from "../format.js";
import { isMacro } from "../promise.js";
import { methodOf, update } from "../state.js";

export const TONES = /** @type {By<string>} */ ({ Yes: "good", No: "bad", "Too few to tell": "model" });

/** @param {string} name @param {string} words */
function emptyRow(name, words) {
  const [score, predictor] = name.split(".");
  const title = predictor ? el("button", { type: "button", class: "quiet" }, words) : el("span", {}, words);
  if (predictor) title.onclick = () => update({ score, predictor });
  return el("tr", { "data-method": name }, el("th", { scope: "row" }, title));
}

/** @param {Validity} validity @param {State} view */
export function drawMethods({ methods }, view) {
  const step = view.epsilon;
  const valid = Object.values(methods).filter((audit) => audit.answers && audit.answers[step] !== "No");
  const [smallest, largest] = d3.extent(valid, (audit) => audit.mean_size[step]);
  const body = one("#methods tbody");
  Object.entries(methods).forEach(([name, audit], place) => {
    // The first cell is kept between draws, so that its button keeps the focus.
    const row = body.children[place] ?? body.appendChild(emptyRow(name, audit.title));
    const { chance, answers } = audit;
    const best = valid.includes(audit) && audit.mean_size[step] === smallest && smallest !== largest;
    const judged = isMacro(name.split(".")[1])
      ? ` (class mean: ${percent(1 - audit.judged_error[step])})`
      : "";
    const cells = [
      [percent(audit.coverage[step])],
      [best && el("span", { class: "tag good" }, "smallest"), fixed(audit.mean_size[step], 2)],
      [answers ? el("span", { class: `tag ${TONES[answers[step]]}` }, answers[step]) : "no promise"],
      [chance ? `${percent(1 - chance.high[step])} to ${percent(1 - chance.low[step])}${judged}` : "–"],
      [percent(audit.empty[step])],
      [percent(audit.singletons[step])],
      [fixed(audit.covgap[step], 1)],
      [chance ? fixed(chance.covgap[step], 1) : "–"],
      [fixed(audit.sscv[step], 3)],
    ];
    row.ariaCurrent = name === methodOf(view) ? "true" : null;
    refresh(row, [row.children[0], ...cells.map((cell) => el("td", {}, ...cell))]);
  });
}
