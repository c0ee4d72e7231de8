// Error and size at every ε.

/** @import { Axis, LegendEntry, Point } from "../chart.js" */
import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { count, epsilonText } from "../format.js";
import { isMacro } from "../promise.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";

/** @param {Validity} validity @param {State} view */
export function drawCurves({ methods, promised }, view) {
  const { epsilon: step } = view;
  const reach = view.whole ? 1 : Math.min(Math.ceil((step / site.steps) * 4 + 0.01) / 4, 1);
  const steps = d3.range(reach * site.steps + 1);
  /** @param {Numbers} values @returns {Point[]} */
  const points = (values) => steps.map((at) => [at / site.steps, values[at]]);
  const macro = isMacro(view.predictor);
  /** Every curve shows the error that the chosen method is judged by. @param {Audit} audit */
  const judged = (audit) => {
    const error = audit.answers ? audit.judged_error : Array.from(audit.macro_coverage, (share) => 1 - share);
    return macro ? { ...audit, error } : audit;
  };
  const series = Object.entries({
    ...(methods.scaled && { scaled: judged(methods.scaled) }),
    model: judged(methods.model),
    conformal: judged(methods[methodOf(view)]),
  });
  const chance = /** @type {NonNullable<Audit["chance"]>} */ (methods[methodOf(view)].chance);
  const last = steps.length - 1;
  const top = Math.max(
    reach,
    promised[last],
    chance.high[last],
    ...series.map(([, audit]) => audit.error[last]),
  );
  const classes = site.classes.length;
  const sizes =
    classes > 30
      ? [0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000]
      : d3.ticks(0, classes, Math.min(classes, 5));
  /** @type {[string, "error" | "mean_size", Axis][]} */
  const charts = [
    [
      "#error-chart",
      "error",
      {
        scale: linear(0, top),
        title: `${macro ? "Mean error over classes" : "Observed error rate"}, and what chance allows`,
      },
    ],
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
  /** @type {LegendEntry[]} */
  const legend = [
    ["conformal series", "line", "Conformal set"],
    ["model series", "line", `${site.model} set`],
    ["scaled series", "line", "After scaling"],
  ];
  for (const [selector, field, y] of charts) {
    const values = series.map(([, audit]) => `${audit.title}: ${audit[field][step].toFixed(3)}`).join("; ");
    const description = `${y.title} against ε. At ε = ${epsilonText(step)}, ${values}.`;
    const plot = chart(selector, {
      height: 330,
      description,
      legend,
      x: { scale: linear(0, reach), title: "Error rate ε" },
      y,
    });
    if (field === "error") {
      plot.area([...points(chance.low), ...points(chance.high).reverse()], "conformal");
      plot.line(segment(0, promised[0], reach, promised[last]), "ink thin");
    }
    plot.line(segment(step / site.steps, 0, step / site.steps, y.scale.domain()[1]), "guide thin");
    for (const [kind, audit] of series) {
      plot.line(points(audit[field]), `${kind} series`);
      plot.dot([step / site.steps, audit[field][step]], kind);
    }
  }
}
