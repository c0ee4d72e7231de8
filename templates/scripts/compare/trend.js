// Many models, as of a training run: accuracy, set size and the weakest class across them.

import * as d3 from "d3";
import { chart, linear } from "../chart.js";
import { svg } from "../dom.js";
import { fixed, percent } from "../format.js";

/** The names without what they all begin with, as an axis has little room. @param {string[]} names */
function shortened(names) {
  const start = /^\D*/.exec(names[0])?.[0] ?? "";
  const cut = names.every((name) => name.startsWith(start) && name !== start) ? start.length : 0;
  return names.map((name) => name.slice(cut, cut + 12));
}

/** @param {Rival[]} rivals @param {number} step */
export function drawTrend(rivals, step) {
  const ticks = shortened(rivals.map((rival) => rival.name)).map(
    (name, place) => /** @type {[number, string]} */ ([place, name]),
  );
  /** @param {string} id @param {string} title @param {(rival: Rival) => [number, string]} figure @param {string} format */
  const draw = (id, title, figure, format) => {
    const figures = rivals.map(figure);
    const readings = figures.map(([, words], place) => `${rivals[place].name}: ${words}`);
    const top = format.endsWith("%") ? 1 : Math.max(Number(d3.max(figures, ([value]) => value)), 1);
    const plot = chart(id, {
      height: 240,
      description: `${title}. ${readings.join("; ")}.`,
      x: { scale: linear(-0.4, rivals.length - 0.6), title: "Model", ticks },
      y: { scale: linear(0, top).nice(), title, format },
    });
    plot.line(
      figures.map(([value], place) => [place, value]),
      "conformal",
    );
    figures.forEach(([value], place) => {
      plot.dot([place, value], "conformal").append(svg("title", {}, readings[place]));
    });
  };
  draw("#trend-accuracy", "Accuracy", ({ top1 }) => [top1, percent(top1)], "~%");
  draw(
    "#trend-size",
    "Mean set size",
    ({ audit }) => [audit.mean_size[step], fixed(audit.mean_size[step], 2)],
    "~f",
  );
  draw(
    "#trend-weakest",
    "Accuracy of the weakest class",
    ({ weakest, top1 }) =>
      weakest
        ? [weakest.accuracy, `${weakest.name}, ${percent(weakest.accuracy)}`]
        : [top1, "none stands out"],
    "~%",
  );
}
