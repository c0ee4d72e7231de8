// What a card says and offers, in a list and in the large view alike.

import { all, className, el, one } from "../dom.js";
import { probabilityText } from "../format.js";
import { labelled, partsOf } from "./decisions.js";

/** @type {By<string>} */
const FATES = {
  training: "Set aside, as it is like one that trained the model.",
  calibration: "Set aside, as the calibration has seen its original.",
  conflict: "It counts, in a group whose labels disagree.",
  copy: "Set aside, as the copies flatter the model.",
  counted: "It counts, and so does its original.",
};

/** @typedef {{ key: string, words: import("../dom.js").Child[], answer?: string }} Choice */

/** The one without an answer asks for another label. @param {Card} card @returns {Choice[]} */
export function choicesOf(card) {
  const drop = { key: "d", words: ["Drop"], answer: "drop" };
  if (card.question === "copy") {
    const [fate] = card.why;
    const kind = fate === "training" || fate === "calibration" ? "leak" : "copy";
    const isSetAside = kind === "leak" || fate === "copy";
    return [
      { key: "c", words: [`It is a ${kind}`], answer: "confirm" },
      { key: "k", words: [`Not a ${kind}`], answer: "keep" },
      ...(isSetAside ? [] : [drop]),
    ];
  }
  const { guess } = card.tile;
  return [
    ...(guess === null
      ? []
      : [{ key: "s", words: ["Suggested: ", className(guess)], answer: labelled(card, guess) }]),
    { key: "k", words: ["Keep"], answer: "keep" },
    { key: "o", words: ["Other"] },
    drop,
  ];
}

/** @param {Card} card */
export function choiceButtons(card) {
  return choicesOf(card).map(({ key, words }) =>
    el(
      "button",
      { type: "button", "data-key": key, "aria-keyshortcuts": key },
      el("kbd", { "aria-hidden": true }, key.toUpperCase()),
      el("span", {}, ...words),
    ),
  );
}

/** Show the answer on the buttons in `holder`. @param {HTMLElement} holder @param {Card} card @param {Reply} answer */
export function markAnswer(holder, card, answer) {
  if (holder.dataset.answer === (answer ?? "")) return;
  holder.dataset.answer = answer ?? "";
  const pressed = answer && (choicesOf(card).find((choice) => choice.answer === answer)?.key ?? "o");
  for (const button of all(".review-choices button", holder))
    button.ariaPressed = String(button.dataset.key === pressed);
  const other = pressed === "o" ? el("bdi", {}, partsOf(answer).title) : "Other";
  one('[data-key="o"] span', holder)?.replaceChildren(other);
}

/** The probability of its label (0) or of the suggestion (1), to follow that name. @param {Card} card @param {0 | 1} which */
export function chance(card, which) {
  const probability = card.probabilities?.[which] ?? null;
  return (
    probability !== null && el("span", { class: "muted" }, ` (${probabilityText(Math.log(probability))})`)
  );
}

/** Why a card is listed, unless its probabilities say so. @param {Card} card */
export function reasonFor(card) {
  if (card.question === "copy") return FATES[card.why[0]] ?? "It was decided in an earlier review.";
  return card.twin ? "A copy has another label." : "";
}
