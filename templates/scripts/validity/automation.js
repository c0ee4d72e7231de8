// The risk–coverage curve, with the guaranteed threshold and the sets of one label.

/** @import { LegendEntry, Point } from "../chart.js" */
import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { el, one, put, refresh } from "../dom.js";
import { epsilonText, fromLog, percent } from "../format.js";
import { shareText } from "../promise.js";
import { site } from "../site.js";

/** A top probability, from the log of what it lacks of 1. @param {number} logDoubt */
function thresholdText(logDoubt) {
  return logDoubt > -9 ? d3.format(".6~g")(Math.abs(Math.expm1(logDoubt))) : `1 − ${fromLog(logDoubt)}`;
}

/** Where the rule breaks a promise beyond luck, in words; or nothing. @param {AcceptanceRule} rule */
export function failure({ limit, exceeded, examples_error: error, values, lostClasses: [lost] }) {
  const value = values.find((row) => row.exceeded && row.column === site.within);
  const over = `over the limit of ${shareText(limit)} by more than luck can explain`;
  if (exceeded) return `${percent(Number(error))} of what it accepts here is wrong, which is ${over}.`;
  if (value) return `In ${value.column} ${value.value}, its error is ${over}.`;
  return lost
    ? `It accepts ${percent(Number(lost.lost))} of ${lost.name} as another class, where the limit is ${shareText(lost.limit)}.`
    : "";
}

/** The subgroups whose error is far over the limit, the worst first. @param {AcceptanceRule} rule */
export function unsafeValues({ values }) {
  return values
    .filter((row) => row.unsafe)
    .map((row) => ({ name: `${row.column} ${row.value}`, error: Number(row.examples_error) }))
    .sort((a, b) => b.error - a.error);
}

/** @param {AcceptanceRule} rule */
function tellRule(rule) {
  const { limit, delta, logDoubts, examples_accepted: share, examples_error: error } = rule;
  const each = site.within ? ` in each ${site.within}` : "";
  const aim = `an error of at most ${shareText(limit)}${each}, with ${shareText(1 - delta)} confidence`;
  const [first = null] = logDoubts.filter((one) => one !== null);
  if (first === null) {
    const more = `More calibration ${site.unit ? "units" : `${site.noun}s`}, or a better model, may help.`;
    return [el("strong", {}, "Nothing."), ` No threshold can promise ${aim}. ${more}`];
  }
  const where = site.within
    ? `where its probability is above the threshold of its ${site.within}`
    : first
      ? `where its probability is above ${thresholdText(first)}`
      : "at any probability";
  const steps = ` For ${aim}, accept the top label ${where}. ${rule.guards.join(" ")}`.trimEnd();
  if (failure(rule)) {
    const made = ` It was made for ${aim}, and accepts ${percent(share)} of the test ${site.noun}s.`;
    return [el("strong", { class: "bad failed" }, "Do not use this threshold."), ` ${failure(rule)}`, made];
  }
  const others = unsafeValues(rule).map(({ name }) => name);
  return [
    el(
      "strong",
      {},
      `${percent(share)} of the test ${site.noun}s${others.length ? `, but not safely in ${others[0]}` : ""}.`,
    ),
    steps,
    error !== null && ` Of those accepted here, ${percent(error)} are wrong`,
    error !== null &&
      (site.unit ? `, or ${percent(Number(rule.error))} with each ${site.unit} weighed equally.` : "."),
    Math.max(Number(error), Number(rule.error)) > limit &&
      " That is over the limit, which the luck of a test set can explain.",
    ...rule.classes.map(
      ({ name, lost }) => lost !== null && ` ${percent(lost)} of ${name} is accepted as another class.`,
    ),
  ];
}

/** @param {Taken} singletons @param {number} step */
function tellSingletons({ share, error }, step) {
  const epsilon = `ε = ${epsilonText(step)}`;
  if (error === null) return `At ${epsilon}, no conformal set has exactly one label.`;
  return (
    `It is tempting to accept the sets of one label instead. At ${epsilon} they are ${percent(share)} of the sets, ` +
    `and ${percent(error)} of them are wrong. Nothing bounds that by ε, which is a share of all the sets.`
  );
}

/** @param {AcceptanceRule} rule */
function listValues({ values, logDoubts }) {
  const rows = values.map(
    ({ column, value, examples_accepted: share, examples_error: error, exceeded, unsafe }) => {
      const logDoubt = logDoubts[site.strata.indexOf(value)] ?? null;
      const threshold = logDoubt === null ? "none passes" : thresholdText(logDoubt);
      const cells = [
        ...(site.within ? [column === site.within ? threshold : "–"] : []),
        percent(share),
        error === null
          ? "–"
          : el("span", { class: exceeded ? "tag bad" : unsafe ? "tag model" : null }, percent(error)),
      ];
      const name = el("th", { scope: "row" }, el("bdi", { class: "name" }, `${column} ${value}`));
      return el("tr", {}, name, ...cells.map((cell) => el("td", {}, cell)));
    },
  );
  refresh(one("#accepted-values tbody"), rows);
  one("#accepted-excess").hidden = !values.some((row) => row.unsafe);
}

/** @param {Acceptance} acceptance @param {Taken} singletons @param {State} view */
export function drawAutomation({ share, error, rules }, singletons, view) {
  const rule = rules[site.limits.indexOf(view["max-error"])];
  /** @type {Point[]} */
  const curve = Array.from(share, (at, place) => [at, error[place]]);
  // The first few examples make a wild error rate, which must not flatten the rest.
  const settled = curve.filter(([at]) => at >= 0.05).map(([, rate]) => rate);
  const highest = Math.max(...settled, rule.limit, Number(rule.error), Number(singletons.error));
  const y = linear(0, Math.min(1.1 * highest, 1)).nice();
  put("#automation-story", ...tellRule(rule));
  put("#singleton-story", tellSingletons(singletons, view.epsilon));
  const [tone, dot] = failure(rule) ? ["bad", "Failed threshold"] : ["good", "Guaranteed threshold"];
  const plot = chart("#risk-chart", {
    height: 320,
    description: `Error among the accepted against the share accepted. ${one("#automation-story").textContent}`,
    legend: [
      ["ink", "line", "The surest first"],
      ...(rule.error === null ? [] : [/** @type {LegendEntry} */ ([tone, "dot", dot])]),
      ["conformal hollow", "dot", `Sets of one label, ε = ${epsilonText(view.epsilon)}`],
    ],
    x: { scale: linear(0, 1), title: `Share of the test ${site.noun}s accepted`, format: "~%" },
    y: { scale: y, title: "Error among the accepted", format: "~%" },
  });
  plot.line(segment(0, rule.limit, 1, rule.limit), "bad thin dashed limit");
  plot.line(
    curve.map(([at, rate]) => [at, Math.min(rate, y.domain()[1])]),
    "ink curve",
  );
  plot.note([0, rule.limit], `Limit: ${shareText(rule.limit)}`, "bad");
  if (singletons.error !== null)
    plot.dot([singletons.share, singletons.error], "conformal hollow singletons", 6);
  if (rule.error !== null) plot.dot([rule.accepted, rule.error], `${tone} guaranteed`, 6);
  if (rule.values.length) listValues(rule);
}
