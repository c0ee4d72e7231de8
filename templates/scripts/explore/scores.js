// What the pages say of each score. One without an entry gets sentences that name no cause.

import { count, fixed, fromLog, probabilityText } from "../format.js";
import { scoreText, softplus } from "./score-axis.js";

/**
 * The strangest label that a set keeps: its key, and its place in the model's order, from 1. `first` is the key of
 * the first guess. Keys are exact, and do not move with the scaling of the model's own set.
 * @typedef {{ key: number, place: number, first: number }} Edge
 */
/**
 * @typedef {object} ScoreWords
 * @property {string} is Ends "This score is …".
 * @property {(edge: Edge) => string} large Why a set is large. "Those" are the true labels in calibration.
 * @property {"doubt" | "share"} [first] The first guess scores high when the model is in doubt, or it scores the
 *   share u of its own probability.
 */

/** @param {number} log */
function probability(log) {
  return probabilityText(log).replace("<", "under ").replace(">", "over ");
}

/** @type {By<ScoreWords | undefined>} */
export const SCORE_WORDS = {
  negprob: {
    is: "minus the label’s probability",
    first: "doubt",
    large: ({ key, first }) =>
      `Some of those looked so unlikely that here a probability of ${probability(-softplus(key))} is enough` +
      (first > 0
        ? `, and the model spreads its bets: its best label has only ${probability(-softplus(first))}`
        : ""),
  },
  ratio: {
    is: "the probability of the label’s best rival, divided by its own",
    first: "doubt",
    large: ({ key }) =>
      `Some of those trailed the first guess so far that here a label stays though it is ${fromLog(key)} times less likely`,
  },
  margin: {
    is: "the probability of the label’s best rival, minus its own",
    first: "doubt",
    large: ({ key }) =>
      `Margin sees only the gap to the first guess, which can be no wider than that guess’s probability. Some of those trailed so far that here a gap of ${fixed(100 * Math.tanh(key / 2), 1)} points is allowed`,
  },
  aps: {
    is: "the sum of the probabilities from the first guess down to the label",
    first: "share",
    large: ({ key, place }) =>
      `APS adds up the probabilities from the first guess down. Here it takes ${count(place)} labels to reach ${probability(Math.log(-Math.expm1(-key)))}, and some of those needed as much`,
  },
  raps: {
    is: "the sum of the probabilities down to the label, plus a penalty for a late place",
    first: "share",
    large: ({ key, place }) =>
      `RAPS adds up the probabilities from the first guess down, with a penalty for a late place. Here it takes ${count(place)} labels to reach a score of ${scoreText("raps", key)}, and some of those needed as much`,
  },
  pas: {
    is: "minus the label’s probability, divided by its class’s share of the training data",
    large: ({ key }) =>
      `PAS divides each probability by how common the class was in training. Some of those looked so unlikely that here ${fromLog(-key)} times that share is enough`,
  },
  topk: {
    is: "the label’s place in the model’s order",
    large: ({ place }) =>
      `Top-k sees only a label’s place, however sure the model is. Some of those came as late as place ${count(place)}`,
  },
  saps: {
    is: "the first guess’s probability, plus a fixed step for each place further down",
    first: "share",
    large: ({ key, place }) =>
      `SAPS sees only the first guess’s probability and a label’s place. Here it takes ${count(place)} labels to reach a score of ${scoreText("saps", key)}, and some of those needed as much`,
  },
};
