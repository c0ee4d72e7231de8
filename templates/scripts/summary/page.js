// The Summary page: one sheet for whoever decides.

import * as d3 from "d3";
import { all, el, one, put } from "../dom.js";
import { flag } from "../fields.js";
import { count, fixed, percent } from "../format.js";
import { LEVEL_TONES, loadHeadline, showHeadline } from "../headline.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";
import { READINGS } from "../validity/classes.js";
import { rowOf } from "../validity/subgroups.js";
import { drawDecision, evidenceLink } from "./decision.js";

const LISTED_SUBGROUPS = 6;
/** @type {By<string>} */
const READING_TONES = { low: "tag model", "too low": "tag bad" };

/** @param {string} selector @param {string} figure @param {string} words */
function card(selector, figure, words) {
  put(selector, el("strong", {}, figure), " ", words);
}

/** @param {string} name @param {(Node | string)[]} cells */
function tableRow(name, ...cells) {
  const heading = el("th", { scope: "row" }, el("bdi", { class: "name" }, name));
  return el("tr", {}, heading, ...cells.map((cell) => el("td", {}, cell)));
}

/** @param {SheetAt["hardest_classes"][number]} row */
function classRow({ name, examples, test, accuracy, mean_size: size, coverage, verdict }) {
  const tone = READING_TONES[verdict];
  const covered = el(
    "span",
    { class: tone ?? null },
    `${coverage === null ? "–" : percent(coverage)}${test === examples ? "" : ` of ${count(test)}`}${tone ? `, ${verdict}` : ""}`,
  );
  return tableRow(name, count(examples), percent(accuracy), size === null ? "–" : fixed(size, 2), covered);
}

/** @param {SheetAt["findings"][number]} finding */
function findingItem({ level, text, remedy, flags, evidence }) {
  const tag = el("span", { class: `tag ${LEVEL_TONES[level]}` }, level);
  const how = flags.length ? [" ", el("small", {}, el("code", {}, flags.join(" ")))] : [];
  return el("li", {}, tag, el("p", {}, text, " ", remedy, ...how, evidenceLink(evidence)));
}

/** Every value, and the classes within one that are too low. @param {Subgroups} subgroups @param {SubgroupFigures} figures @param {number} step */
function drawSubgroups(subgroups, figures, step) {
  const every = Array.from(figures.order[step], (look) => rowOf(subgroups, figures, look, step));
  const values = every.filter((row) => row.label === null);
  const failed = new Set(
    values.filter((row) => row.reading === 2).map(({ column, value }) => `${column} ${value}`),
  );
  const rows = every.filter(
    (row) => row.label === null || (row.reading === 2 && !failed.has(`${row.column} ${row.value}`)),
  );
  const cells = rows
    .slice(0, LISTED_SUBGROUPS)
    .map(({ column, value, label, tested, coverage, low, high, reading }) =>
      tableRow(
        `${label === null ? "" : `${site.classes[label]} in `}${column} ${value}`,
        count(tested),
        `${percent(coverage)} (${percent(low, 0)} to ${percent(high, 0)})`,
        el("span", { class: READING_TONES[READINGS[reading]] ?? null }, READINGS[reading]),
      ),
    );
  put("#summary-subgroups tbody", ...cells);
  put(
    "#summary-more-subgroups",
    rows.length > cells.length && `Validity lists the other ${count(rows.length - cells.length)}.`,
  );
}

/** @param {[string, string]} unknown */
function unknownItem([topic, text]) {
  return el("li", {}, el("strong", {}, `${topic}.`), " ", text);
}

/** @param {Sheet} sheet @param {number} step */
function draw({ method, steps, cannotShow }, step) {
  const { findings, promise, hardest_classes: hardest, ...at } = steps[step];
  put("#summary-promise", promise);
  const leaks = findings.filter(({ kind, level }) => kind === "leakage" && level === "note");
  one("#summary-leakage").hidden = !leaks.length;
  put("#summary-leakage", ...leaks.flatMap(({ text, evidence }) => [" ", text, evidenceLink(evidence)]));
  put("#findings", ...findings.map(findingItem));
  card("#summary-coverage", percent(at.coverage), "of the test examples’ sets hold the right answer.");
  card(
    "#summary-size",
    fixed(at.mean_size, 2),
    `of the ${count(site.classes.length)} answers are in a set, on average.${at.empty ? ` ${percent(at.empty)} are empty: there it offers no answer.` : ""}`,
  );
  if (one("#summary-worst")) put("#summary-worst tbody", ...hardest.map(classRow));
  put("#summary-method", `Conformal sets: ${method}`);
  put("#cannot-show", ...cannotShow.map(unknownItem));
}

/** On paper, the type shrinks as the sheet fills, so that it stays one sheet of A4 or Letter. */
function fitSheet() {
  /** @param {string} selector */
  const letters = (selector) => String(one(selector).textContent).length;
  const rows = d3.sum(all(".sheet-tables"), (pair) =>
    d3.max(all("table", pair), (table) => all("tr", table).length),
  );
  const load =
    1.2 * letters(".decision") + 2 * letters("#summary-verdict") + letters("#summary-leakage") + 90 * rows;
  document.documentElement.style.setProperty(
    "--sheet-type",
    `${Math.max(12.6 - load / 1100, 7).toFixed(1)}px`,
  );
}

/** @returns {By<Field>} */
export function fields() {
  return { details: flag() };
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
    // Automation is shown only if the build or the reader has asked for it.
    const automates = site.automates || view["max-error"] !== site.maxError;
    const [sheet, headline, subgroups, figures, acceptance] = await Promise.all([
      loadShard(`summary-${methodOf(view)}`),
      loadHeadline(view),
      site.subgroups && loadShard("subgroups"),
      site.subgroups && loadShard(`subgroups-${methodOf(view)}`),
      automates && loadShard(`automation-${methodOf(view)}`),
    ]);
    return () => {
      showHeadline("#summary-verdict", headline);
      drawDecision(
        sheet.steps[view.epsilon],
        acceptance?.rules?.[site.limits.indexOf(view["max-error"])],
        headline,
      );
      draw(sheet, view.epsilon);
      one("#summary-unjudged").hidden = headline.colour !== "neutral";
      if (subgroups) drawSubgroups(subgroups, figures, view.epsilon);
      fitSheet();
    };
  };
}
