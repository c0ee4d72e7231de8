// The repairs side by side: what each gives, needs and promises.

import * as d3 from "d3";
import { el, input, one, put } from "../dom.js";
import { count, counted, epsilonText, fixed, percent, targetText } from "../format.js";
import { isMacro } from "../promise.js";
import { site } from "../site.js";
import { update } from "../state.js";
import { subject } from "./sentences.js";
import { unpacked } from "./stream.js";

/** @param {string} id @param {ShiftCurves | undefined} curves @param {number} step @param {string} measured @param {string} promise */
function fill(id, curves, step, measured, promise) {
  put(`#shift-${id} .covers`, curves?.coverage ? percent(curves.coverage[step]) : "–");
  put(`#shift-${id} .costs`, curves ? fixed(curves.mean_size[step], 2) : "–");
  put(`#shift-${id} .measured`, measured);
  put(`#shift-${id} .promises`, promise);
}

/** @param {ShiftRecalibration[]} choices @param {number} wanted */
function chooseLabelled(choices, wanted) {
  const chosen = d3.least(choices, ({ labelled }) => Math.abs(labelled - wanted));
  const select = input("#shift-labelled");
  if (select.children.length !== choices.length) {
    put("#shift-labelled", ...choices.map(({ labelled }) => el("option", {}, String(labelled))));
  }
  select.hidden = !chosen;
  select.value = String(chosen?.labelled);
  select.onchange = () => update({ labelled: Number(select.value) });
  return chosen;
}

/** @param {ShiftSet} set @param {ShiftAudit} audit @param {ShiftRecalibration | undefined} again @param {number} step */
function story(set, { answer, faults, overall, mean_size: size }, again, step) {
  const ways = `three ways to go on, each aiming at ${targetText(step)}`;
  if (answer?.[step] === "No") {
    const bought =
      again &&
      faults?.[step] === "overall" &&
      Number(overall?.[step]) < Math.min(Number(again.coverage?.[step]), 1 - step / site.steps) &&
      again.mean_size[step] > size[step];
    const price = bought ? ": coverage that was lost comes back as larger sets" : "";
    return [
      "The promise fails on ",
      ...subject(set),
      `. Here are ${ways}. None makes the model better${price}.`,
    ];
  }
  const need =
    set.name === "clean"
      ? ["Nothing has shifted at severity 0, so there is nothing to repair"]
      : answer?.[step] === "Yes"
        ? ["The promise holds on ", ...subject(set), ", so there is nothing to repair"]
        : ["It is not known whether the promise fails on ", ...subject(set)];
  return [...need, `. For comparison, here are ${ways}.`];
}

/** @param {ShiftSet} set @param {ShiftAudit} audit @param {ShiftRecalibration[]} choices @param {State} view */
export function drawRepairs(set, audit, choices, { epsilon: step, labelled, predictor }) {
  const { stream } = audit;
  one("#shift-repairs").hidden = !stream;
  if (!stream)
    return put(
      "#shift-repair-story",
      "Calibrating again and the adaptive ε both need labels, and the ",
      ...subject(set),
      " have none.",
    );
  const again = chooseLabelled(choices, labelled);
  put("#shift-repair-story", ...story(set, audit, again, step));
  fill(
    "none",
    // The repairs are measured over all examples, so this is too.
    { coverage: audit.overall ?? null, mean_size: audit.mean_size },
    step,
    `On all ${counted(set.examples, site.noun)}.${isMacro(predictor) ? ` The mean of the classes is ${percent(Number(audit.coverage?.[step]))}.` : ""}`,
    set.name === "clean"
      ? "The same as before, until the data shifts."
      : "Nothing, once the data has shifted.",
  );
  fill(
    "again",
    again,
    step,
    again
      ? `The mean of many draws, each judged on ${count(again.judged)} other ${site.noun}s. Nine in ten cover ${percent(again.low[step])} to ${percent(again.high[step])}.`
      : `There are too few ${site.noun}s both to calibrate and to judge.`,
    `At least ${targetText(step)} on average, over all classes together, until the data next shifts.`,
  );
  const length = stream.missedFrom.length;
  const error = Number(d3.mean(unpacked(stream.adaptiveMissed[step], length)));
  fill(
    "adaptive",
    stream.adaptive,
    step,
    `On the last ${counted(length - set.change, site.noun)} of the stream above. Over all ${count(length)}, its error is ${percent(error)}.`,
    `Whatever the data does, an error within ${fixed(100 * Math.min(set.bounds[step], 1), 1)} points of ε = ${epsilonText(step)} over those ${count(length)}, and closer over more. Nothing for one ${site.noun} or class.`,
  );
}
