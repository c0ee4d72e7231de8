// The table of coverage by class.

import * as d3 from "d3";
import { all, className, el, input, one, put } from "../dom.js";
import { byName, count, counted, percent } from "../format.js";
import { site } from "../site.js";
import { render } from "../start.js";
import { update } from "../state.js";

const CLASS_ROWS = 12;
const VERDICTS = ["within chance", "low", "too low"];

/** @param {Validity} validity @param {MethodDetail} detail @param {SetDetail} model @param {number} step */
function classFigures({ tested, calibrated, intervals }, detail, model, step) {
  return site.classes.map((name, label) => {
    const covered = detail.classCovered[label][step];
    return {
      label,
      name,
      covered,
      tested: tested[label],
      calibrated: calibrated[label],
      smallest: 1 / (calibrated[label] + 1),
      coverage: covered / tested[label],
      low: intervals.low[intervals.start[label] + covered],
      high: intervals.high[intervals.start[label] + covered],
      // Negative, so that the first sort puts the worst on top.
      verdict: -detail.verdicts[label][step],
      model: model.classCovered[label][step] / tested[label],
    };
  });
}

/** @param {ReturnType<typeof classFigures>[number]} row @param {number} step */
function classRow(row, step) {
  const name = el(
    "button",
    { type: "button", class: "quiet", title: "Show in the gallery" },
    className(row.label),
  );
  name.onclick = () => {
    update({ class: row.label, show: "all" });
    one("#gallery-heading").focus();
    one("#gallery-heading").scrollIntoView();
  };
  const shares = { low: row.low, high: row.high, at: row.coverage, target: 1 - step / site.steps };
  const style = Object.entries(shares).map(([key, share]) => `--${key}: ${100 * share}%`);
  const whole = d3.format(".0%");
  const tested = [
    [`${count(row.covered)} / ${count(row.tested)}`],
    [percent(row.coverage)],
    [
      `${whole(row.low)} to ${whole(row.high)}`,
      el("span", { class: "interval", style: style.join(";") }, el("i")),
    ],
    [el("span", { class: row.verdict ? "tag bad" : "muted" }, VERDICTS[-row.verdict])],
    [percent(row.model)],
  ];
  const untested = [["0 / 0"], ["–"], ["–"], ["not tested"], ["–"]];
  const cells = [
    [count(row.calibrated)],
    [`1/${count(row.calibrated + 1)}`],
    ...(row.tested ? tested : untested),
  ];
  return el(
    "tr",
    { "data-label": row.label },
    el("th", { scope: "row" }, name),
    ...cells.map((cell) => el("td", {}, ...cell)),
  );
}

export function classTable() {
  let [sortKey, direction, limit] = ["high", 1, CLASS_ROWS];
  const headers = all("#classes [data-sort]");
  for (const header of headers) {
    header.onclick = () => {
      direction = header.dataset.sort === sortKey ? -direction : 1;
      sortKey = String(header.dataset.sort);
      render();
    };
  }
  one("#class-search").oninput = render;
  one("#more-classes").onclick = () => {
    limit *= 5;
    render();
  };

  /** @param {Validity} validity @param {MethodDetail} detail @param {SetDetail} model @param {State} view */
  return (validity, detail, model, view) => {
    const rows = classFigures(validity, detail, model, view.epsilon);
    const query = input("#class-search").value.trim().toLowerCase();
    /** @param {any} a @param {any} b */
    const order = (a, b) =>
      sortKey === "name"
        ? direction * byName(a.name, b.name)
        : +!a.tested - +!b.tested || direction * (a[sortKey] - b[sortKey]) || 0;
    const found = rows.filter((row) => row.name.toLowerCase().includes(query)).sort(order);
    put("#classes tbody", ...found.slice(0, limit).map((row) => classRow(row, view.epsilon)));
    for (const header of headers) {
      header.ariaSort = header.dataset.sort === sortKey ? (direction > 0 ? "ascending" : "descending") : null;
    }
    put("#classes-count", `${count(Math.min(limit, found.length))} of ${counted(found.length, "class")}`);
    one("#more-classes").hidden = found.length <= limit;

    const tested = rows.filter((row) => row.tested);
    const [low, tooLow] = [-1, -2].map((verdict) => rows.filter((row) => row.verdict === verdict).length);
    put(
      "#classes-story",
      `${tooLow ? count(tooLow) : "None"} of the ${counted(tested.length, "tested class")} ${tooLow > 1 ? "read" : "reads"} `,
      "“too low”, which means more errors than luck can explain. ",
      low > 0 &&
        `${count(low)} ${low > 1 ? "read" : "reads"} “low”; luck alone does that to up to 1 class in 40. `,
      `A typical class has ${counted(Math.round(Number(d3.median(tested, (row) => row.tested))), `test ${site.noun}`)}, `,
      "so read the interval before the percentage.",
    );
  };
}
