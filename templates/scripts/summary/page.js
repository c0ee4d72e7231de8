// The Summary page: one sheet for whoever decides.

import * as d3 from "d3";
import { el, one, put } from "../dom.js";
import { count, epsilonText, fixed, percent } from "../format.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";
import { TONES } from "../validity/methods.js";

/** @param {string} selector @param {string} figure @param {string} words */
function headline(selector, figure, words) {
  put(selector, el("strong", {}, figure), " ", words);
}

/** @param {SheetAt["worst_classes"][number]} row */
function worstRow({ name, covered, test, verdict }) {
  const tone = { low: "tag model", "too low": "tag bad" }[verdict] ?? null;
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, el("bdi", { class: "name" }, name)),
    el("td", {}, `${count(covered)} of ${count(test)} (${percent(covered / test, 0)})`),
    el("td", {}, el("span", { class: tone }, verdict)),
  );
}

/** Its first sentence is a heading. @param {string} text */
function unknown(text) {
  const end = text.indexOf(". ") + 1;
  return el("li", {}, el("strong", {}, text.slice(0, end)), text.slice(end));
}

/** @param {Sheet} sheet @param {number} step */
function draw({ method, steps, cannotShow }, step) {
  const { verdict, worst_classes: worst, singletons_right: right, ...at } = steps[step];
  one("#summary-verdict").className = `answer ${TONES[verdict.answer]}`;
  put("#summary-story", el("strong", {}, `${verdict.answer}.`), " ", verdict.reason);
  put("#summary-rest", [verdict.subgroups, verdict.worst].filter(Boolean).join(" "));
  put("#summary-caution", verdict.caution);
  one("#summary-caution").hidden = !verdict.caution;
  headline("#summary-coverage", percent(at.coverage), "of the sets of labels hold the true one.");
  headline(
    "#summary-size",
    fixed(at.mean_size, 2),
    `of the ${count(site.classes.length)} labels are in a set, on average.${at.empty ? ` ${percent(at.empty)} of the sets are empty.` : ""}`,
  );
  headline(
    "#summary-singles",
    percent(at.singletons),
    `of the sets have one label${right === null ? "" : `, and ${percent(right)} of those are right`}.`,
  );
  put("#summary-worst tbody", ...worst.map(worstRow));
  one("#summary-worst").hidden = !worst.length;
  one("#summary-no-miss").hidden = worst.length > 0;
  put("#summary-method", `Conformal sets: ${method}, at an error rate ε of ${epsilonText(step)}`);
  put("#cannot-show", ...cannotShow.map(unknown));
}

/** @returns {View} */
export function start() {
  one("#print-summary").onclick = () => print();
  // A build writes no date of its own, so that its bytes repeat. The file's date stands in.
  if (!one("#summary-date").textContent)
    put(
      "#summary-date",
      `${d3.timeFormat("%Y-%m-%d")(new Date(document.lastModified))}, when this page was saved`,
    );
  return async (view) => {
    const sheet = await loadShard(`summary-${methodOf(view)}`);
    return () => draw(sheet, view.epsilon);
  };
}
