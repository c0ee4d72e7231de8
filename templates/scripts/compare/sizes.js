// Every model's mean set size: in a sentence, in a table, and at every ε.

/** @import { LegendEntry, Point } from "../chart.js" */
import * as d3 from "d3";
import { chart, linear, segment } from "../chart.js";
import { viewLink } from "../controls.js";
import { el, put } from "../dom.js";
import { count, epsilonText, fixed, percent } from "../format.js";
import { HEADLINE_TONES } from "../headline.js";
import { site } from "../site.js";

/** Sizes that differ by less than this share are a tie. */
const TIE = 0.01;

/** @param {Rival} rival */
export function nameOf({ name, tone }) {
  return el("bdi", { class: `rival ${tone}` }, name);
}

/** With `exactSign`, it has as many decimals as tell it from 0. @param {number} value */
function signed(value, exactSign = false) {
  let digits = 2;
  while (exactSign && Math.abs(value) > 1e-7 && !Number(fixed(Math.abs(value), digits))) digits++;
  const size = fixed(Math.abs(value), digits);
  return `${value < 0 && Number(size) !== 0 ? "−" : "+"}${size}`;
}

/** Whose sets are smaller, of the two that are chosen. @param {Rival[]} pair @param {number} step */
export function tellStory(pair, step) {
  const { difference } = pair[1];
  if (!difference) return put("#compare-story");
  const [smaller, larger] = d3.sort(pair, (rival) => rival.audit.mean_size[step]);
  const [least, most] = [smaller, larger].map((rival) => rival.audit.mean_size[step]);
  const beyond = (difference.low[step] > 1e-7 || difference.high[step] < -1e-7) && most - least > TIE * most;
  const sizes = [
    nameOf(smaller),
    ` needs ${fixed(least, 2)} labels on average, and `,
    nameOf(larger),
    ` ${fixed(most, 2)}.`,
  ];
  const fails = pair
    .filter((rival) => rival.headline.colour === "red")
    .flatMap((rival) => [" ", nameOf(rival), " fails its audit, so its size is no merit."]);
  const verdict = beyond ? " That gap is beyond luck." : " That is a tie.";
  put("#compare-story", `At ε = ${epsilonText(step)}, `, ...sizes, verdict, ...fails);
}

/** @param {Rival[]} rivals @param {Rival[]} featured Those whose headlines are given. @param {number} step */
export function drawTable(rivals, featured, step) {
  const rows = rivals.map((rival) => {
    const { audit, difference: by } = rival;
    const cells = [
      fixed(audit.mean_size[step], 2),
      by ? `${signed(by.mean[step])} (${signed(by.low[step], true)} to ${signed(by.high[step], true)})` : "–",
      percent(audit.coverage[step]),
      percent(rival.top1),
      rival.weakest ? el("bdi", {}, `${rival.weakest.name}, ${percent(rival.weakest.accuracy, 0)}`) : "–",
      percent(rival.ece),
    ];
    const name = el("th", { scope: "row" }, viewLink({ page: "validity", model: rival.name }, nameOf(rival)));
    return el("tr", {}, name, ...cells.map((cell) => el("td", {}, cell)));
  });
  put("#rivals tbody", ...rows);
  const headlines = featured.map((rival) => {
    const { decision, figures, warning, colour } = rival.headline;
    const link = viewLink({ page: "summary", model: rival.name }, nameOf(rival));
    return el(
      "li",
      { class: HEADLINE_TONES[colour] },
      link,
      " ",
      [decision, figures, warning].join(" ").trim(),
    );
  });
  put("#rival-headlines", ...headlines);
}

/** Ticks that suit a log axis on both sides of 0. @param {number} reach @returns {[number, string][]} */
function signedTicks(reach) {
  const sizes = reach > 300 ? [10, 100, 1000] : reach > 30 ? [1, 10, 100] : [1, 3, 10, 30];
  return [
    [0, "0"],
    ...sizes.flatMap(
      (size) =>
        /** @type {[number, string][]} */ ([
          [size, `+${count(size)}`],
          [-size, `−${count(size)}`],
        ]),
    ),
  ];
}

/** @param {Rival[]} rivals @param {Rival[]} pair @param {State} view */
export function drawSizes(rivals, [before, after], view) {
  const [step, classes] = [view.epsilon, site.classes.length];
  const reach = view.whole ? 1 : Math.min(Math.ceil((step / site.steps) * 4 + 0.01) / 4, 1);
  const steps = d3.range(reach * site.steps + 1);
  const at = step / site.steps;
  /** @param {Numbers} values @returns {Point[]} */
  const points = (values) => steps.map((one) => [one / site.steps, values[one]]);
  /** @param {Rival[]} some @returns {LegendEntry[]} */
  const legend = (some) =>
    some.map(({ name, tone }) => [
      `${tone} series`,
      "line",
      name.length > 40 ? `${name.slice(0, 39)}…` : name,
    ]);
  const frame = () => ({ height: 330, x: { scale: linear(0, reach), title: "Error rate ε" } });

  const many = classes > 30;
  const values = rivals.map(({ name, audit }) => `${name}: ${fixed(audit.mean_size[step], 2)}`).join("; ");
  const sizes = chart("#rival-sizes", {
    ...frame(),
    description: `Mean set size against ε. At ε = ${epsilonText(step)}, ${values}.`,
    legend: legend(rivals),
    y: {
      scale: many ? d3.scaleSymlog().domain([0, classes]) : linear(0, classes),
      title: `Mean set size${many ? " (log axis)" : ""}`,
      ticks: many ? [0, 1, 3, 10, 30, 100, 300, 1000, 3000].map((size) => [size, count(size)]) : undefined,
    },
  });
  sizes.line(segment(at, 0, at, classes), "guide thin");
  for (const { audit, tone } of rivals) {
    sizes.line(points(audit.mean_size), `${tone} series`);
    sizes.dot([at, audit.mean_size[step]], tone);
  }

  const others = after.difference ? [{ ...after, ...after.difference }] : [];
  const ends = others.flatMap(({ low, high }) => steps.flatMap((one) => [low[one], high[one]]));
  const [low, high] = d3.extent([-0.1, 0.1, ...ends]).map(Number);
  const wide = high - low > 6;
  const gaps = chart("#rival-differences", {
    ...frame(),
    description: `The difference in mean size from ${before.name}, against ε. The table gives its values.`,
    legend: legend(others),
    y: {
      scale: wide ? d3.scaleSymlog().domain([low, high]) : linear(low, high),
      title: `Difference in mean size${wide ? " (log axis)" : ""}`,
      ticks: wide ? signedTicks(Math.max(-low, high)) : undefined,
    },
  });
  gaps.line(segment(at, low, at, high), "guide thin");
  gaps.line(segment(0, 0, reach, 0), "ink thin");
  for (const rival of others) {
    gaps.area([...points(rival.low), ...points(rival.high).reverse()], rival.tone);
    gaps.line(points(rival.mean), `${rival.tone} series`);
    gaps.dot([at, rival.mean[step]], rival.tone);
  }
}
