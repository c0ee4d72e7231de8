// Before and after: the examples that one model fixes and breaks, against another.

import { el, one, put, refresh } from "../dom.js";
import { count, counted, percent } from "../format.js";
import { modelNames } from "../models.js";
import { site } from "../site.js";

/** The same change, seen from the other model. @param {Change} row @returns {Change} */
function turned(row) {
  const verdict = { better: "worse", worse: "better" }[row.verdict] ?? row.verdict;
  return { ...row, fixed: row.broken, broken: row.fixed, before: row.after, after: row.before, verdict };
}

/** A slice of a column that this site does not show has no figures. @param {Change} row */
function changeRow({ scope, name, examples, fixed, broken, before, after, verdict }) {
  const figures = examples
    ? [count(fixed), count(broken), `${percent(before)} → ${percent(after)}`, count(examples)]
    : Array(4).fill("–");
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, scope === "class" && "class ", el("bdi", {}, name)),
    el(
      "td",
      {},
      el("span", { class: `tag ${{ better: "good", worse: "bad" }[verdict] ?? "guide"}` }, verdict),
    ),
    ...figures.map((text) => el("td", {}, text)),
  );
}

/** @param {Change[]} rows @param {string} before @param {string} after */
function story([whole, ...parts], before, after) {
  if (!whole) return ["To see what changed, choose two different models."];
  const worse = parts.find((row) => row.verdict === "worse" && row.scope !== "class");
  return [
    "Against ",
    el("bdi", {}, before),
    ", ",
    el("bdi", {}, after),
    ` fixes ${count(whole.fixed)} of the ${counted(whole.examples, site.noun)} and breaks ${count(whole.broken)}.`,
    whole.verdict === "within luck"
      ? " Luck can explain that."
      : ` Its accuracy is ${whole.verdict} beyond luck.`,
    worse ? el("strong", {}, " It is worse in ", el("bdi", {}, worse.name), ".") : null,
  ];
}

/** @param {Change[][][]} changes For each model, against each one before it. @param {State} view */
export function drawChanges(changes, { before, after }) {
  const [from, to] = [before, after].map((name) => modelNames().indexOf(name));
  const rows = from === to ? [] : from < to ? changes[to][from] : changes[from][to].map(turned);
  refresh(one("#changes tbody"), rows.map(changeRow));
  one("#changes").hidden = !rows.length;
  // The page opens with it too, as set sizes alone can hide a real change.
  for (const place of ["#changes-story", "#changes-said"]) put(place, ...story(rows, before, after));
}
