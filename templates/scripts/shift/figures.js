// Coverage, size and accuracy at each severity, and the table of all sets.

import { chart, linear } from "../chart.js";
import { viewLink } from "../controls.js";
import { el, one, put } from "../dom.js";
import { fixed, percent } from "../format.js";
import { site } from "../site.js";
import { bandText, pValueText, TONES } from "./sentences.js";

/** @import { LegendEntry, Point, Tick } from "../chart.js" */

/** @param {[ShiftSet, ShiftAudit][]} ladder @param {number} severity @param {number} step */
export function drawFigures(ladder, severity, step) {
  /** @type {Tick[]} */
  const ticks = ladder.map(([set], at) => [at, at ? String(set.severity ?? "shifted") : "clean"]);
  const labelled = ladder.every(([set]) => set.top1 !== null);
  /** @param {string} id @param {string} title @param {By<number[]>} series @param {LegendEntry[]} legend @param {number[][]} band */
  const draw = (id, title, series, legend, band = []) => {
    const [values, share] = [Object.values(series), id !== "size"];
    /** @param {number} value */
    const text = (value) => (share ? percent(value) : fixed(value, 2));
    const all = [...values.flat(), ...band.flat()];
    const plot = chart(`#shift-${id}-chart`, {
      height: 220,
      legend,
      description: `${title} at each severity: ${values[values.length - 1].map(text).join(", ")}.`,
      x: {
        scale: linear(-0.3, ladder.length - 0.7),
        title: ladder[1][0].wording ? "Severity" : "Set",
        ticks,
      },
      y: {
        scale: (share
          ? linear(Math.max(Math.min(...all) - 0.05, 0), 1)
          : linear(0, Math.max(...all, 1) * 1.1)
        ).nice(5),
        title,
        format: share ? ".0%" : "~f",
      },
    });
    /** @param {number} side @returns {Point[]} */
    const edge = (side) =>
      band.flatMap((ends, at) => [-0.3, 0.3].map((off) => /** @type {Point} */ ([at + off, ends[side]])));
    if (band.length) plot.area([...edge(0), ...edge(1).reverse()], "conformal");
    for (const [kind, line] of Object.entries(series)) {
      plot.line(
        line.map((value, at) => [at, value]),
        `${kind} series`,
      );
      for (const [at, value] of line.entries()) plot.dot([at, value], kind, at === severity ? 6.5 : 3);
    }
    put(`#shift-${id}`, text(values[values.length - 1][severity]));
  };
  /** @param {"coverage" | "mean_size"} field */
  const both = (field) => ({
    model: ladder.map(([set]) => Number(set.model[field]?.[step])),
    conformal: ladder.map(([, audit]) => Number(audit[field]?.[step])),
  });
  /** @type {LegendEntry[]} */
  const legend = [
    ["conformal series", "line", "Conformal"],
    ["model series", "line", site.model],
  ];
  for (const id of ["coverage", "accuracy"]) one(`#shift-${id}-figure`).hidden = !labelled;
  draw("size", "Labels in a set", both("mean_size"), legend);
  if (!labelled) return;
  const band = ladder.map(([, audit]) =>
    [audit.coverage_low, audit.coverage_high].map((end) => Number(end?.[step])),
  );
  draw(
    "coverage",
    "Sets that hold the truth",
    both("coverage"),
    [...legend, ["conformal", "area", "Chance"]],
    band,
  );
  draw("accuracy", "First guesses that are right", { ink: ladder.map(([set]) => Number(set.top1)) }, [
    ["ink series", "line", "Top-1"],
  ]);
}

/** @param {ShiftSet[]} sets @param {ShiftAudit[]} audits @param {number} chosen @param {number} step */
export function drawTable(sets, audits, chosen, step) {
  const rows = sets.map((set, place) => {
    const { coverage, answer, mean_size } = audits[place];
    const changes = place ? { shift: set.name, severity: set.severity ?? 1 } : { severity: 0 };
    const cells = [
      coverage ? percent(coverage[step]) : "no labels",
      answer && el("span", { class: `tag ${TONES[answer[step]] ?? ""}` }, answer[step]),
      bandText(audits[place], step),
      fixed(mean_size[step], 2),
      set.top1 !== null && percent(set.top1),
      set.p_value !== null && pValueText(set.p_value),
    ];
    return el(
      "tr",
      { "aria-current": place === chosen ? "true" : null },
      el("th", { scope: "row" }, viewLink(changes, el("bdi", {}, set.title))),
      ...cells.map((cell) => el("td", {}, cell)),
    );
  });
  put("#shift-table tbody", ...rows);
}
