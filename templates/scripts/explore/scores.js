// Why a set with one threshold for all labels is large, in terms of each score. A score needs no entry: without one, the page names no cause.

import { count, fixed, fromLog, probabilityText } from "../format.js";
import { scoreText, softplus } from "./score-axis.js";

/**
 * The strangest label that a set keeps: its key, and its place in the model's order, from 1. `first` is the key of
 * the first guess. Keys are exact, and do not move with the scaling of the model's own set.
 * @typedef {{ key: number, place: number, first: number }} Edge
 */

/** @param {number} log */
function probability(log) {
  return probabilityText(log).replace("<", "under ").replace(">", "over ");
}

/** "Those" are the true labels in calibration. @type {By<((edge: Edge) => string) | undefined>} */
export const WHY_LARGE = {
  negprob: ({ key, first }) =>
    `Some of those looked so unlikely that here a probability of ${probability(-softplus(key))} is enough` +
    (first > 0
      ? `, and the model spreads its bets: its best label has only ${probability(-softplus(first))}`
      : ""),
  ratio: ({ key }) =>
    `Some of those trailed the first guess so far that here a label stays though it is ${fromLog(key)} times less likely`,
  margin: ({ key }) =>
    `Margin sees only the gap to the first guess, which can be no wider than that guess’s probability. Some of those trailed so far that here a gap of ${fixed(100 * Math.tanh(key / 2), 1)} points is allowed`,
  aps: ({ key, place }) =>
    `APS adds up the probabilities from the first guess down. Here the label in place ${count(place)} scores ${scoreText("aps", key)}, and some of those scored as high`,
  raps: ({ key, place }) =>
    `RAPS adds up the probabilities from the first guess down, with a penalty for a late place. Here the label in place ${count(place)} scores ${scoreText("raps", key)}, and some of those scored as high`,
  pas: ({ key }) =>
    `PAS divides each probability by how common the class was in training. Some of those looked so unlikely that here ${fromLog(-key)} times that share is enough`,
  topk: ({ place }) =>
    `Top-k sees only a label’s place, however sure the model is. Some of those came in place ${count(place)} or later`,
  saps: ({ key, place }) =>
    `SAPS sees only the first guess’s probability and a label’s place. Here the label in place ${count(place)} scores ${scoreText("saps", key)}, and some of those scored as high`,
};
