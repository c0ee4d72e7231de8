// The Validity page: the curves and the table of methods.

import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { all, el, input, one, put, reconcile } from "../dom.js";
import { classField, oneOf } from "../fields.js";
import { count, counted, epsilonText, percent } from "../format.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { render } from "../start.js";
import { methodOf, update } from "../state.js";
import { classTable } from "./classes.js";
import { gallery } from "./gallery.js";
import { resplitChart } from "./resplits.js";

/** @import { Axis, Point } from "../chart.js" */

/** @param {Audit} audit @param {number} step @returns {"low" | "high" | null} */
function outsideChance({ error, chance }, step) {
  if (!chance) return null;
  return error[step] > chance.high[step] ? "low" : error[step] < chance.low[step] ? "high" : null;
}

/** The band of coverage that chance allows. @param {Audit} audit @param {number} step */
function bandText({ chance }, step) {
  return chance ? `${percent(1 - chance.high[step])} to ${percent(1 - chance.low[step])}` : "no promise";
}

const sizeText = d3.format(",.2f");

/** @param {Validity} validity @param {State} view */
function tellValidity({ methods }, view) {
  const [audit, step] = [methods[methodOf(view)], view.epsilon];
  const verdicts = {
    low: "That is below what chance allows",
    high: "That is above what chance allows",
    within: "That is within what chance allows",
  };
  put(
    "#validity-story",
    `At ε = ${epsilonText(step)}, the conformal set (${audit.title}) holds the truth for `,
    el("strong", {}, percent(1 - audit.error[step])),
    ` of ${counted(site.tested, `test ${site.noun}`)}, with ${sizeText(audit.mean_size[step])} labels on average. `,
    `${verdicts[outsideChance(audit, step) ?? "within"]} (${bandText(audit, step)}). The model’s own set covers `,
    `${percent(1 - methods.model.error[step])}, with ${sizeText(methods.model.mean_size[step])}.`,
  );
  for (const place of all("[data-epsilon]")) place.textContent = `ε = ${epsilonText(step)}`;
}

/** @param {Validity} validity @param {State} view */
function drawCurves({ methods }, view) {
  const { epsilon: step } = view;
  const reach = input("#whole-range").checked
    ? 1
    : Math.min(Math.ceil((step / site.steps) * 4 + 0.01) / 4, 1);
  const steps = d3.range(reach * site.steps + 1);
  /** @param {Numbers} values @returns {Point[]} */
  const points = (values) => steps.map((at) => [at / site.steps, values[at]]);
  const series = Object.entries({
    scaled: methods.scaled,
    model: methods.model,
    conformal: methods[methodOf(view)],
  });
  const chance = /** @type {NonNullable<Audit["chance"]>} */ (methods[methodOf(view)].chance);
  const last = steps.length - 1;
  const top = Math.max(reach, chance.high[last], ...series.map(([, audit]) => audit.error[last]));
  const classes = site.classes.length;
  const sizes =
    classes > 30
      ? [0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000]
      : d3.ticks(0, classes, Math.min(classes, 5));
  /** @type {[string, "error" | "mean_size", Axis][]} */
  const charts = [
    ["#error-chart", "error", { scale: linear(0, top), title: "Observed error rate" }],
    [
      "#size-chart",
      "mean_size",
      {
        scale: classes > 30 ? d3.scaleSymlog().domain([0, classes]) : linear(0, classes),
        title: `Mean set size${classes > 30 ? " (log axis)" : ""}`,
        ticks: sizes.map((size) => [size, count(size)]),
      },
    ],
  ];
  for (const [selector, field, y] of charts) {
    const values = series.map(([, audit]) => `${audit.title}: ${audit[field][step].toFixed(3)}`).join("; ");
    const description = `${y.title} against ε. At ε = ${epsilonText(step)}, ${values}.`;
    const plot = chart(selector, {
      height: 330,
      description,
      x: { scale: linear(0, reach), title: "Error rate ε" },
      y,
    });
    if (field === "error") {
      plot.area([...points(chance.low), ...points(chance.high).reverse()], "conformal");
      plot.line(segment(0, 0, reach, reach), "ink thin");
    }
    plot.line(segment(step / site.steps, 0, step / site.steps, y.scale.domain()[1]), "guide thin");
    for (const [kind, audit] of series) {
      plot.line(points(audit[field]), `${kind} series`);
      plot.dot([step / site.steps, audit[field][step]], kind);
    }
  }
}

/** @param {Validity} validity @param {State} view */
function drawMethods({ methods }, view) {
  const step = view.epsilon;
  const valid = Object.values(methods).filter(
    (audit) => audit.chance && outsideChance(audit, step) !== "low",
  );
  const smallest = d3.min(valid, (audit) => audit.mean_size[step]);
  const body = one("#methods tbody");
  Object.entries(methods).forEach(([name, audit], place) => {
    // The first cell is kept between draws, so that its button keeps the focus.
    if (!body.children[place]) {
      const [score, predictor] = name.split(".");
      const title = predictor
        ? el("button", { type: "button", class: "quiet" }, audit.title)
        : el("span", {}, audit.title);
      if (predictor) title.onclick = () => update({ score, predictor });
      body.append(el("tr", { "data-method": name }, el("th", { scope: "row" }, title)));
    }
    const row = body.children[place];
    const outside = outsideChance(audit, step);
    const best = valid.includes(audit) && audit.mean_size[step] === smallest;
    /** @param {string | null} words @param {string} kind */
    const tag = (words, kind) => words && el("span", { class: `tag ${kind}` }, words);
    const cells = [
      [tag(outside, outside === "low" ? "bad" : ""), percent(1 - audit.error[step])],
      [bandText(audit, step)],
      [tag(best ? "smallest" : null, "good"), sizeText(audit.mean_size[step])],
      [percent(audit.empty[step])],
      [percent(audit.singletons[step])],
      [audit.covgap[step].toFixed(1)],
      [audit.chance ? audit.chance.covgap[step].toFixed(1) : "–"],
      [audit.sscv[step].toFixed(3)],
    ];
    row.ariaCurrent = name === methodOf(view) ? "true" : null;
    reconcile(row, [row.children[0], ...cells.map((cell) => el("td", {}, ...cell))]);
  });
}

/** @returns {By<Field>} */
export function fields() {
  return { show: oneOf(["all", "missed", "conformal", "model", "empty", "largest"]), class: classField() };
}

/** @returns {View} */
export function start() {
  one("#whole-range").onchange = render;
  const [drawClasses, drawResplits, drawGallery] = [classTable(), resplitChart(), gallery()];
  return async (view) => {
    /** @type {[Validity, MethodDetail, SetDetail]} */
    const [validity, detail, model] = await Promise.all(
      /** @type {[any, any, any]} */ (
        ["validity", `validity-${methodOf(view)}`, "validity-model"].map(loadShard)
      ),
    );
    return () => {
      tellValidity(validity, view);
      drawCurves(validity, view);
      drawMethods(validity, view);
      drawClasses(validity, detail, model, view);
      drawResplits(validity.methods[methodOf(view)], detail, view);
      drawGallery(detail, model, view);
    };
  };
}
