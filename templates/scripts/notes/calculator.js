// The calculator "How many labels do I need?".

import { el, put } from "../dom.js";
import { numberIn } from "../fields.js";
import { count, counted } from "../format.js";
import { shareText } from "../promise.js";
import { site } from "../site.js";
import { calibrationSize, MOST_EXAMPLES } from "./planning.js";

const LEAST = 0.0001;

/** @param {string} title @param {number} most @param {number} initial @returns {Field} */
function share(title, most, initial) {
  const allows = `a number from ${LEAST} to ${most}`;
  return { title, initial, allows, read: (text) => numberIn(text, LEAST, most) };
}

/** @returns {By<Field>} */
export function calculatorFields() {
  return {
    "plan-epsilon": share("the calculator’s ε", 0.9999, site.opening.step / site.steps),
    "plan-delta": share("the calculator’s δ", 0.5, site.delta ?? 0.05),
    "plan-tolerance": share("the tolerance", 0.9999, 0.02),
  };
}

/** @param {State} view */
export function drawCalculator(view) {
  const [epsilon, delta, tolerance] = [view["plan-epsilon"], view["plan-delta"], view["plan-tolerance"]];
  // With fewer, every set has every label, which a wide tolerance would let pass.
  const [fewest, close] = [Math.ceil(1 / epsilon - 1e-9) - 1, calibrationSize(epsilon, delta, tolerance)];
  const [size, classes] = [Math.max(close, fewest), site.classes.length];
  const noun = `calibration ${site.unit ? "unit" : site.noun}`;
  const [from, to] = [Math.max(1 - epsilon - tolerance, 0), Math.min(1 - epsilon + tolerance, 1)];
  const finite = size < Infinity;
  put(
    "#plan-answer",
    "With ",
    el("strong", {}, finite ? counted(size, noun) : `some number past ${counted(MOST_EXAMPLES, noun)}`),
    `${finite ? " or more" : ""}, a group’s true coverage lies between ${shareText(from)} and ${shareText(to)}, `,
    `with probability ${shareText(1 - delta)} or more.`,
    fewest > close && " With fewer, no label could be ruled out.",
    finite &&
      ` The marginal predictor has one group${site.within && ` in each ${site.within}`}. The class-conditional one needs that many in each class: ${count(size * classes)} for these ${count(classes)}.`,
  );
}
