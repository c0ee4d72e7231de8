// Before and after: the examples that one model fixes and breaks, against another.

import * as d3 from "d3";
import { el, one, put, refresh, showFailure } from "../dom.js";
import { csvText, save } from "../downloads.js";
import { count, counted, percent } from "../format.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { update } from "../state.js";
import { moreButton } from "../validity/more.js";

/** The same change, seen from the other model. @param {Change} row @returns {Change} */
function turned(row) {
  const verdict = { better: "worse", worse: "better" }[row.verdict] ?? row.verdict;
  return { ...row, fixed: row.broken, broken: row.fixed, before: row.after, after: row.before, verdict };
}

/** As `harm` in Python: how far accuracy surely fell. @param {Change} row */
function harm({ examples, fixed, broken }) {
  return examples ? (broken - fixed - 2 * Math.sqrt(broken + fixed)) / examples : 0;
}

/** The overall row, then the regressions with the worst first, then the rest.
 * @param {Change[][][]} changes For each model, against each one before it. @param {Rival[]} pair */
export function changesOf(changes, [{ place: from }, { place: to }]) {
  if (from === to) return [];
  const [whole, ...parts] = from < to ? changes[to][from] : changes[from][to].map(turned);
  const worse = parts.filter((row) => row.verdict === "worse").sort((a, b) => harm(b) - harm(a));
  return [whole, ...worse, ...parts.filter((row) => row.verdict !== "worse")];
}

/** A row's name in a sentence, and in the address. @param {Change} row */
export function titleOf({ scope, name }) {
  return scope === "class" && !/^class\b/i.test(name) ? `class ${name}` : name;
}

/** The places among `examples` of those that a row counts as broken, and then as fixed.
 * @param {ChangedExamples} examples @param {Change} row @param {Rival[]} pair */
export function changedIn({ labels, guesses, subsets }, { scope, name }, pair) {
  const every = d3.range(labels.length);
  const inside =
    scope === "class"
      ? every.filter((at) => site.classes[labels[at]] === name)
      : Array.from(scope === "all" ? every : (new Map(subsets).get(name) ?? []));
  const [was, is] = pair.map(
    ({ place }) =>
      (/** @type {number} */ at) =>
        guesses[place][at] === labels[at],
  );
  return [...inside.filter((at) => was(at) && !is(at)), ...inside.filter((at) => !was(at) && is(at))];
}

/** @param {Change} row @param {Rival[]} pair */
export async function saveChanged(row, pair) {
  /** @type {ChangedExamples} */
  const examples = await loadShard("compare-examples");
  const lines = changedIn(examples, row, pair).map((at) => {
    const guesses = pair.map(({ place }) => examples.guesses[place][at]);
    const change = guesses[0] === examples.labels[at] ? "broken" : "fixed";
    return [
      examples.names[at],
      change,
      ...[examples.labels[at], ...guesses].map((label) => site.classes[label]),
    ];
  });
  const header = ["name", "change", "label", ...pair.map((rival) => rival.name)];
  save(`${pair[0].name} to ${pair[1].name}, ${titleOf(row)}.csv`, csvText([header, ...lines]));
}

/** A slice of a column that this site does not show has no figures. @param {Change} row */
function changeRow(row) {
  const { examples, fixed, broken, before, after, verdict } = row;
  const figures = examples
    ? [count(fixed), count(broken), `${percent(before)} → ${percent(after)}`, count(examples)]
    : Array(4).fill("–");
  const title = el("bdi", {}, titleOf(row));
  const name = el("button", { type: "button", class: "quiet", title: `Show its ${site.noun}s` }, title);
  name.onclick = () => {
    update({ differ: "changes", changed: titleOf(row) });
    one("#differ-heading").focus();
    one("#differ-heading").scrollIntoView();
  };
  const tone = { better: "good", worse: "bad" }[verdict] ?? "guide";
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, examples ? name : title),
    el("td", {}, el("span", { class: `tag ${tone}` }, verdict)),
    ...figures.map((text) => el("td", {}, text)),
  );
}

/** @param {Change[]} rows @param {Rival[]} pair */
function story([whole, ...parts], [before, after]) {
  if (!whole) return ["To see what changed, choose two different models."];
  const [worst, ...others] = parts.filter((row) => row.verdict === "worse");
  const fall = worst?.examples ? `, from ${percent(worst.before)} right to ${percent(worst.after)}` : "";
  const opening = others.length
    ? `It is worse in ${count(others.length + 1)} places, most of all`
    : "It is worse";
  return [
    "Against ",
    el("bdi", {}, before.name),
    ", ",
    el("bdi", {}, after.name),
    ` fixes ${count(whole.fixed)} of the ${counted(whole.examples, site.noun)} and breaks ${count(whole.broken)}.`,
    whole.verdict === "within luck"
      ? " Luck can explain that."
      : ` Its accuracy is ${whole.verdict} beyond luck.`,
    worst
      ? el(
          "strong",
          {},
          ` ${opening} ${worst.scope === "class" ? "for" : "in"} `,
          el("bdi", {}, titleOf(worst)),
          `${fall}.`,
        )
      : null,
  ];
}

export function changeTable() {
  const afterDraw = moreButton("#more-changes", "#changes tbody tr", (shown) => ({ changes: 5 * shown }));
  /** @param {Change[]} rows @param {Rival[]} pair @param {State} view */
  return (rows, pair, view) => {
    refresh(one("#changes tbody"), rows.slice(0, view.changes).map(changeRow));
    one("#changes").hidden = !rows.length;
    afterDraw(rows.length <= view.changes);
    put("#changes-story", ...story(rows, pair));
    const chosen = rows.find((row) => titleOf(row) === view.changed) ?? rows[0];
    one("#save-changed").hidden = view.differ !== "changes" || !chosen;
    one("#save-changed").onclick = () => saveChanged(chosen, pair).catch(showFailure);
    return chosen;
  };
}
