// One example under all the models.

import { viewLink } from "../controls.js";
import { className, el, put } from "../dom.js";
import { groupsOf } from "../explore/cut.js";
import { exampleOf } from "../explore/example.js";
import { rowOf } from "../explore/page.js";
import { count, counted, probabilityText, pText } from "../format.js";
import { loadPicture, loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";
import { nameOf } from "./sizes.js";

const LISTED = 6;

/** @param {Rival} rival @param {Examples} examples @param {Groups} everyGroup @param {State} view */
function card(rival, examples, everyGroup, view) {
  const groups = groupsOf(everyGroup, view.image);
  const { labels, p, byP, logP, keeps, truth } = exampleOf(
    rowOf(examples, groups, { ...view, scaled: false }),
    groups,
  );
  const members = byP.filter((rank) => keeps(rank, view.epsilon));
  const holds = members.some((rank) => labels[rank] === truth);
  const listed = members.filter((rank, place) => place < LISTED || labels[rank] === truth);
  const rows = listed.map((rank) =>
    el(
      "li",
      { class: "member", "data-label": labels[rank] },
      el(
        "div",
        { class: "label", style: `--share: ${(100 * p[rank]).toFixed(1)}%` },
        className(labels[rank]),
        labels[rank] === truth && el("span", { class: "truth" }, "true"),
        el("span", { class: "value" }, pText(p[rank])),
      ),
    ),
  );
  const rest = members.length - listed.length;
  return el(
    "div",
    { class: `set ${rival.tone}` },
    el(
      "div",
      { class: "set-head" },
      el(
        "h3",
        {},
        nameOf(rival),
        " ",
        el("span", { class: "size" }, members.length ? counted(members.length, "label") : "empty"),
      ),
      el(
        "p",
        { class: `verdict ${holds ? "good" : "bad"}` },
        holds ? "✓ Holds the truth" : "✕ Misses the truth",
      ),
    ),
    el(
      "p",
      { class: "muted guess" },
      "First guess: ",
      className(labels[0]),
      `, at ${probabilityText(logP[0])}`,
    ),
    members.length > 0 && el("div", { class: "columns" }, el("span", {}, "Label"), el("span", {}, "p-value")),
    el("ol", {}, ...rows, rest > 0 && el("li", { class: "muted" }, `⋯ ${count(rest)} more`)),
    viewLink({ page: "explore", model: rival.name, label: null, scaled: false }, "Why this set? →"),
  );
}

/** Returns the function that draws them. @param {Rival[]} rivals @param {State} view */
export async function loadAnswers(rivals, view) {
  const truth = site.labels[view.image];
  const names = [`examples-${Math.floor(view.image / site.examplesPerShard)}`, `groups-${methodOf(view)}`];
  const [picture, ...shards] = await Promise.all([
    loadPicture(view.image, `Test image of the class ${site.classes[truth]}`),
    ...rivals.map(({ place }) => Promise.all(names.map((name) => loadShard(name, place)))),
  ]);
  return () => {
    put("#compare-picture", picture);
    put("#compare-truth", className(truth));
    put("#compare-name", site.names[view.image]);
    put("#answers", ...rivals.map((rival, place) => card(rival, shards[place][0], shards[place][1], view)));
  };
}
