// The table of coverage by class.

import * as d3 from "d3";
import { all, className, el, one, put, reconcile, refresh } from "../dom.js";
import { csvText, save } from "../downloads.js";
import { byName, count, counted, fixed, numberText, percent } from "../format.js";
import { ofModel } from "../models.js";
import { coverageOf, rateOf, testedText } from "../promise.js";
import { site } from "../site.js";
import { state, update } from "../state.js";
import { openGallery } from "./gallery.js";
import { moreButton } from "./more.js";

export const READINGS = ["within chance", "low", "too low"];

/** @param {Coverages} coverages @param {number} place @param {number} step */
export function coverageAt({ tested, intervals, covered, weighed, readings }, place, step) {
  const [low, high] = [intervals.low, intervals.high].map(
    (ends) => ends[intervals.start[place] + covered[place][step]],
  );
  const hits = (weighed ?? covered)[place][step];
  return {
    tested: tested[place],
    covered: hits,
    coverage: hits / tested[place],
    low,
    high,
    reading: readings[place][step],
  };
}

/** @param {Validity} validity @param {MethodDetail} detail @param {Coverage} model @param {number} step */
function classFigures({ calibrated, fewest, smallest, accuracy }, detail, model, step) {
  return site.classes.map((name, label) => {
    const figures = coverageAt(detail.classes, label, step);
    const hasSets = site.classTested[label] > 0;
    return {
      ...figures,
      label,
      name,
      calibrated: calibrated?.[label] ?? NaN,
      fewest: fewest?.[label] ?? NaN,
      smallest: smallest?.[label] ?? NaN,
      accuracy: accuracy[label],
      size: hasSets ? detail.classSizes[label][step] : NaN,
      rate: rateOf(label, step),
      excused: !figures.reading && figures.high < 1 - rateOf(label, step),
      model: hasSets ? coverageOf(model, label, step) : NaN,
    };
  });
}

/** @typedef {ReturnType<typeof classFigures>[number]} Row */

/** As `worst_classes` in Python. @param {Row} a @param {Row} b */
function worstFirst(a, b) {
  const gap = Math.round(1e9 * (a.coverage + a.rate - b.coverage - b.rate));
  return +(b.reading === 2) - +(a.reading === 2) || gap || b.tested - a.tested;
}

/** @param {State} view @returns {(a: Row, b: Row) => number} */
function ordering({ sort, descending }) {
  const direction = descending ? -1 : 1;
  if (sort === "name") return (a, b) => direction * byName(a.name, b.name);
  /** @type {(a: any, b: any) => number} */
  const compare = sort === "reading" ? worstFirst : (a, b) => (a[sort] || 0) - (b[sort] || 0);
  const needsTests = !["calibrated", "smallest", "tested"].includes(sort);
  return (a, b) => (needsTests && +!a.tested - +!b.tested) || direction * compare(a, b) || 0;
}

/** An interval in words, and drawn against its target. @param {{ low: number, high: number, coverage: number, rate: number }} row */
export function intervalOf({ low, high, coverage, rate }) {
  const shares = { low, high, at: coverage, target: 1 - rate };
  const style = Object.entries(shares).map(([key, share]) => `--${key}: ${100 * share}%`);
  return [
    `${percent(low, 0)} to ${percent(high, 0)}`,
    el("span", { class: "interval", style: style.join(";") }, el("i")),
  ];
}

/** @param {Row} row */
function classCells(row) {
  const tested = [
    [percent(row.coverage)],
    [el("span", { class: row.reading ? "tag bad" : "muted" }, READINGS[row.reading], row.excused && " †")],
    [`${fixed(row.covered, 1).replace(".0", "")} / ${count(row.tested)}`],
    intervalOf(row),
    [percent(row.accuracy)],
    ...(Number.isNaN(row.size) ? [["–"], ["–"]] : [[fixed(row.size, 2)], [percent(row.model)]]),
  ];
  const untested = [["–"], ["not tested"], ["0 / 0"], ["–"], ["–"], ["–"], ["–"]];
  const calibration = [
    [count(row.calibrated)],
    [site.delta ? numberText(row.smallest) : `1/${count(row.fewest + 1)}`],
  ];
  const cells = [...(row.tested ? tested : untested), ...(Number.isNaN(row.calibrated) ? [] : calibration)];
  return cells.map((cell) => el("td", {}, ...cell));
}

/** @param {number} label */
function emptyRow(label) {
  const name = el(
    "button",
    { type: "button", class: "quiet", title: "Show in the gallery" },
    className(label),
  );
  name.onclick = () => openGallery({ class: label });
  return el("tr", { "data-label": label }, el("th", { scope: "row" }, name));
}

/** @param {Row[]} rows @param {State} view */
function saveCsv(rows, { score, predictor }) {
  const header =
    "class name score predictor epsilon calibration smallest_epsilon test covered coverage interval_low interval_high reading model_coverage accuracy mean_size model";
  const lines = rows.map((row) => [
    ...[
      row.label,
      row.name,
      score,
      predictor,
      row.rate,
      row.calibrated,
      row.smallest,
      row.tested,
      row.covered,
    ],
    ...(row.tested
      ? [
          row.coverage,
          +row.low.toFixed(6),
          +row.high.toFixed(6),
          READINGS[row.reading],
          row.model,
          row.accuracy,
          +row.size.toFixed(4),
        ]
      : ["", "", "", "not tested", "", "", ""]),
    site.source,
  ]);
  save(ofModel("classes.csv"), csvText([header.split(" "), ...lines]));
}

/** @param {Row[]} tested */
function tellClasses(tested) {
  const [low, tooLow] = [1, 2].map((reading) => tested.filter((row) => row.reading === reading).length);
  const all = counted(tested.length, "tested class");
  const typical = Math.round(Number(d3.median(tested, (row) => row.tested)));
  const onTestPart = tested.every((row) => row.tested === site.classTested[row.label]);
  const allRows = `${counted(typical, site.unit ? "unit" : site.noun)}, each judged as if all the others had calibrated`;
  put(
    "#classes-story",
    tooLow
      ? `${count(tooLow)} of the ${all} ${tooLow > 1 ? "are" : "is"} missed more often than luck can explain (“too low”). `
      : `Luck can explain the misses in each of the ${all}. `,
    low > 0 && `${count(low)} ${low > 1 ? "read" : "reads"} “low”, as about 1 class in 40 does by chance. `,
    `A typical class has ${onTestPart ? testedText(typical) : allRows}, `,
    "so read the interval before the percentage.",
  );
}

export function classTable() {
  const headers = all("#classes [data-sort]");
  for (const header of headers) {
    const sort = String(header.dataset.sort);
    header.onclick = () => update({ sort, descending: sort === state.sort && !state.descending });
  }
  const afterDraw = moreButton("#more-classes", "#classes tbody button", (shown) => ({
    rows: Math.min(5 * shown, site.classes.length),
  }));
  /** Rows are kept between draws, so that their buttons keep the focus. @type {HTMLElement[]} */
  const nodes = [];

  /** @param {Validity} validity @param {MethodDetail} detail @param {Coverage} model @param {State} view */
  return (validity, detail, model, view) => {
    const rows = classFigures(validity, detail, model, view.epsilon);
    const query = view.search.trim().toLowerCase();
    const found = rows.filter((row) => row.name.toLowerCase().includes(query)).sort(ordering(view));
    const shown = found.slice(0, view.rows);
    for (const row of shown) {
      nodes[row.label] ??= emptyRow(row.label);
      refresh(nodes[row.label], [nodes[row.label].children[0], ...classCells(row)]);
    }
    reconcile(
      one("#classes tbody"),
      shown.map((row) => nodes[row.label]),
    );
    for (const header of headers) {
      header.ariaSort =
        header.dataset.sort === view.sort ? (view.descending ? "descending" : "ascending") : null;
    }
    put("#classes-count", `${count(shown.length)} of ${counted(found.length, "class")}`);
    one("#classes-excuse").hidden = !shown.some((row) => row.excused);
    afterDraw(shown.length === found.length);
    one("#classes-csv").onclick = (event) => {
      event.preventDefault();
      saveCsv(rows, view);
    };
    tellClasses(rows.filter((row) => row.tested));
  };
}
