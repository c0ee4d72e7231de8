// From one example to all of them: how typical this one is, and how often each set holds the truth.

/** @import { Child } from "../dom.js" */
import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { className, el, put, svg } from "../dom.js";
import { count, counted, fixed, percent, targetText } from "../format.js";
import { coverageOf, furtherTerms, hasOwnRates, isMacro, rateOf, testedText, weighing } from "../promise.js";
import { site } from "../site.js";
import { faultText, ownSet, promiseTerms } from "./sentences.js";

const MOST_ROWS = 12;
/** With fewer test examples a class, the worst classes are merely the unlucky ones. */
const TELLING_CLASS_SIZE = 10;

/** @param {Coverage} conformal @param {Coverage} model @param {State} view */
export function tallyOf(conformal, model, { epsilon, scaled }) {
  const classes = d3
    .range(site.classes.length)
    .filter((label) => site.classTested[label])
    .map((label) => ({
      label,
      model: coverageOf(model, label, epsilon),
      conformal: coverageOf(conformal, label, epsilon),
    }));
  return {
    classes,
    sizes: { model: model.meanSize[epsilon], conformal: conformal.meanSize[epsilon] },
    coverage: { model: model.coverage[epsilon], conformal: conformal.coverage[epsilon] },
    model: model.held[epsilon],
    conformal: conformal.held[epsilon],
    /** The figure that the predictor promises, for both sets. */
    judged: {
      model: conformal.judged[scaled ? "scaled" : "model"][epsilon],
      conformal: conformal.judged.conformal[epsilon],
    },
    fault: conformal.faults[epsilon],
    both: conformal.bothCovered[scaled ? "scaled" : "model"][epsilon],
  };
}

/** @typedef {ReturnType<typeof tallyOf>} Tally */

/** @param {Tally} tally @param {{ model: boolean, conformal: boolean }} holds @param {State} view */
export function howTypical({ model, conformal, both, sizes }, holds, view) {
  const theirs = view.scaled ? "the model’s scaled set" : "the model’s set";
  const [onlyConformal, onlyModel] = [conformal - both, model - both];
  /** @param {number} amount */
  const share = (amount) =>
    `${count(amount)} of the ${counted(site.tested, `test ${site.noun}`)} (${percent(amount / site.tested)})`;
  if (holds.conformal && holds.model)
    return `Both sets hold the truth for ${share(both)}. On average ${theirs} has ${fixed(sizes.model, 2)} labels, and the conformal set ${fixed(sizes.conformal, 2)}.`;
  if (holds.conformal)
    return `For ${share(onlyConformal)}, the conformal set holds the truth and ${theirs} misses it. The reverse happens for ${count(onlyModel)}.`;
  if (holds.model)
    return `For ${share(onlyModel)}, ${theirs} holds the truth and the conformal set misses it. The reverse happens for ${count(onlyConformal)}.`;
  return `Both sets miss the truth for ${share(site.tested - both - onlyConformal - onlyModel)}.`;
}

/** @param {Tally} tally */
function typicalClass({ classes }) {
  return Math.round(Number(d3.median(classes, ({ label }) => site.classTested[label])));
}

/** @param {Tally} tally */
function classesTell(tally) {
  return typicalClass(tally) >= TELLING_CLASS_SIZE;
}

/** @param {Tally} tally @param {State} view @returns {Child[]} */
function overAll(tally, view) {
  /** @param {"model" | "conformal"} kind @param {string} name @returns {Child[]} */
  const sentence = (kind, name) => {
    const worst = /** @type {Tally["classes"][number]} */ (d3.least(tally.classes, (row) => row[kind]));
    const lowest =
      classesTell(tally) && worst[kind] < 1
        ? [`, and for ${percent(worst[kind], 0)} in its worst class, `, className(worst.label)]
        : [];
    return [
      el("span", { class: `${kind} term` }, name),
      kind === "conformal" && furtherTerms(),
      `, with ${fixed(tally.sizes[kind], 2)} labels on average, holds the truth for `,
      el("strong", {}, percent(tally.coverage[kind])),
      ...lowest,
      ". ",
    ];
  };
  return [
    `Both were asked for ${targetText(view.epsilon)}. Of the ${testedText(site.testedUnits)}${weighing()}, `,
    ...sentence("model", `the model’s ${ownSet(view)}`),
    ...sentence("conformal", "The conformal set"),
    isMacro(view.predictor) &&
      `The promise is for the mean of the classes, which is ${percent(tally.judged.conformal)} for the conformal set, and ${percent(tally.judged.model)} for the model’s.`,
  ];
}

/** What the two counts mean. @param {Tally} tally @param {State} view */
export function moral({ judged: coverage, sizes, fault }, view) {
  const target = 1 - view.epsilon / site.steps - 1e-6;
  const [own, conformal] = [sizes.model, sizes.conformal].map((size) => fixed(size, 2));
  const under = coverage.conformal < target && !hasOwnRates();
  const kept = fault ? faultText(fault) : under ? ", a shortfall that luck can explain" : "";
  const model =
    coverage.model < target
      ? `falls short, at ${percent(coverage.model)}`
      : coverage.model > coverage.conformal && sizes.model > sizes.conformal && own !== conformal
        ? `covers ${percent(coverage.model)} with larger sets: ${own} labels on average, against ${conformal}`
        : `covers ${percent(coverage.model)}`;
  const tested = testedText(site.testedUnits);
  const over = isMacro(view.predictor) ? `On average over the classes of the ${tested},` : `Of the ${tested}`;
  return `${over} it covers ${percent(coverage.conformal)}${kept}. The model’s ${ownSet(view)} has no promise, and ${model}.`;
}

/** All the classes, or the worst under each set, so that the choice favours neither. @param {Tally} tally @param {number} truth */
function listedClasses(tally, truth) {
  const { classes } = tally;
  if (classes.length <= MOST_ROWS) return { rows: classes, which: "" };
  const own = classes.filter(({ label }) => label === truth);
  if (!classesTell(tally))
    return {
      rows: own,
      which: `Most classes have too few test ${site.noun}s to judge, so only this one’s is shown. `,
    };
  const worst = /** @type {const} */ (["model", "conformal"]).flatMap((kind) =>
    d3.sort(classes, (row) => row[kind]).slice(0, 4),
  );
  return {
    rows: [...new Set([...own, ...worst])],
    which: `The rows are this ${site.noun}’s class and each set’s four worst. `,
  };
}

/** @param {Tally} tally @param {State} view */
export function drawTally(tally, view) {
  const { rows: classes, which } = listedClasses(tally, site.labels[view.image]);
  const target = 1 - view.epsilon / site.steps;
  const aimedAt = d3.sum(site.classTested, (tested, label) => tested * (1 - rateOf(label, view.epsilon)));
  const rows = [
    {
      name: isMacro(view.predictor) ? "Class mean" : "All classes",
      tested: site.testedUnits,
      target: aimedAt / d3.sum(site.classTested),
      ...tally.judged,
    },
    ...classes.map((row) => ({
      ...row,
      name: site.classes[row.label],
      tested: site.classTested[row.label],
      target: 1 - rateOf(row.label, view.epsilon),
    })),
  ];
  const least = Math.min(...rows.flatMap((row) => [row.target, row.model, row.conformal]));
  /** @param {(typeof rows)[number]} row */
  const reading = (row) =>
    `${row.name}: model ${percent(row.model)}, conformal ${percent(row.conformal)}, of ${count(row.tested)}`;
  const plot = chart("#tally-chart", {
    height: 80 + 25 * rows.length,
    left: 104,
    description: `Coverage by class, where ${targetText(view.epsilon)} was asked for. ${rows.map(reading).join("; ")}.`,
    legend: [
      ["model hollow", "dot", `${site.model} set${view.scaled ? ", scaled" : ""}`],
      ["conformal", "dot", "Conformal set"],
    ],
    x: {
      scale: linear(Math.max(Math.floor(10 * least - 0.2) / 10, 0), 1),
      title: "Share that holds the truth",
      format: "~%",
    },
    y: { scale: linear(rows.length - 0.5, -0.5), title: "", ticks: rows.map(({ name }, at) => [at, name]) },
  });
  plot.line(
    rows.flatMap((row, at) => segment(row.target, at - 0.5, row.target, at + 0.5)),
    "ink thin dashed target",
  );
  plot.note([target, -0.5], `Asked for: ${targetText(view.epsilon)}`, "ink", -4);
  rows.forEach((row, at) => {
    plot.line(segment(row.model, at, row.conformal, at), "guide");
    plot.dot([row.model, at], "model hollow", 5.5).append(svg("title", {}, reading(row)));
    plot.dot([row.conformal, at], "conformal", 5).append(svg("title", {}, reading(row)));
  });
  put("#tally-story", ...overAll(tally, view));
  const steps = hasOwnRates() ? " The line steps aside for a class with an ε of its own." : "";
  put(
    "#tally figcaption",
    `${which}The ${site.predictors[view.predictor].toLowerCase()} predictor promises the line ${promiseTerms(view)}.${steps} ${view.predictor === "class-conditional" ? "A class’s dot moves" : "A class may lie far from it, and its dot also moves"} by luck, as a typical class has ${testedText(typicalClass(tally))}.`,
  );
}
