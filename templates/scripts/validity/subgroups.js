// The table of coverage by subgroup: each value of a column, and each class within it.

import { className, el, one, put, reconcile, refresh } from "../dom.js";
import { csvText, save } from "../downloads.js";
import { count, counted, percent } from "../format.js";
import { ofModel } from "../models.js";
import { rateOf } from "../promise.js";
import { site } from "../site.js";
import { coverageAt, intervalOf, READINGS } from "./classes.js";
import { openGallery, subgroupName } from "./gallery.js";
import { moreButton } from "./more.js";

/** @param {Subgroups} subgroups @param {SubgroupFigures} figures @param {number} place @param {number} step */
export function rowOf({ column, value, label }, figures, place, step) {
  const own = label[place] ? label[place] - 1 : null;
  return {
    ...coverageAt(figures, place, step),
    place,
    column: column[place],
    value: value[place],
    label: own,
    rate: own === null ? step / site.steps : rateOf(own, step),
  };
}

/** @typedef {ReturnType<typeof rowOf>} Row */

/** @param {Row} row */
function emptyRow({ place, column, value, label }) {
  const whole = label === null;
  const words = [!whole && className(label), !whole && " in ", el("bdi", {}, `${column} ${value}`)];
  const name = el(
    "button",
    { type: "button", class: "quiet", title: "Show its misses" },
    el("span", { class: "name" }, ...words),
  );
  name.onclick = () =>
    openGallery({ subgroup: subgroupName(column, value), class: label, show: "conformal" });
  return el("tr", { "data-look": place, class: whole ? "whole" : null }, el("th", { scope: "row" }, name));
}

/** @param {Row} row */
function cellsOf(row) {
  const cells = [
    [percent(row.coverage)],
    [el("span", { class: row.reading ? "tag bad" : "muted" }, READINGS[row.reading])],
    [count(row.tested)],
    intervalOf(row),
  ];
  return cells.map((cell) => el("td", {}, ...cell));
}

/** @param {Row[]} rows @param {State} view */
function saveCsv(rows, { score, predictor }) {
  const header =
    "column value label score predictor epsilon test coverage interval_low interval_high reading model";
  const lines = rows.map((row) => [
    ...[row.column, row.value, row.label === null ? "" : site.classes[row.label], score, predictor, row.rate],
    ...[
      row.tested,
      row.coverage,
      +row.low.toFixed(6),
      +row.high.toFixed(6),
      READINGS[row.reading],
      site.source,
    ],
  ]);
  save(ofModel("subgroups.csv"), csvText([header.split(" "), ...lines]));
}

/** @param {Row[]} rows */
function tellSubgroups(rows) {
  const [low, tooLow] = [1, 2].map((reading) => rows.filter((row) => row.reading === reading).length);
  const all = counted(rows.length, "subgroup");
  put(
    "#subgroups-story",
    tooLow
      ? `${count(tooLow)} of the ${all} ${tooLow > 1 ? "are" : "is"} missed more often than luck can explain among so many (“too low”). `
      : `Luck can explain the misses in each of the ${all}. `,
    low > 0 && `${count(low)} ${low > 1 ? "read" : "reads"} “low”, as up to 1 in 40 does by luck. `,
  );
}

export function subgroupTable() {
  const afterDraw = moreButton("#more-subgroups", "#subgroups tbody button", (shown) => ({
    subgroups: Math.min(5 * shown, site.subgroups),
  }));
  /** Rows are kept between draws, so that their buttons keep the focus. @type {HTMLElement[]} */
  const nodes = [];

  /** @param {Subgroups} subgroups @param {SubgroupFigures} figures @param {State} view */
  return (subgroups, figures, view) => {
    const rows = Array.from(figures.order[view.epsilon], (place) =>
      rowOf(subgroups, figures, place, view.epsilon),
    );
    const shown = rows.slice(0, view.subgroups).map((row) => {
      nodes[row.place] ??= emptyRow(row);
      refresh(nodes[row.place], [nodes[row.place].children[0], ...cellsOf(row)]);
      return nodes[row.place];
    });
    reconcile(one("#subgroups tbody"), shown);
    put("#subgroups-count", `${count(shown.length)} of ${counted(rows.length, "subgroup")}`);
    afterDraw(shown.length === rows.length);
    one("#subgroups-csv").onclick = (event) => {
      event.preventDefault();
      saveCsv(rows, view);
    };
    tellSubgroups(rows);
  };
}
