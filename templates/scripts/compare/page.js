// The Compare page: several models on the same examples.

import { one } from "../dom.js";
import { oneOf, whole } from "../fields.js";
import { loadHeadline } from "../headline.js";
import { modelNames } from "../models.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf, state, update } from "../state.js";
import { loadAnswers } from "./answers.js";
import { drawChanges } from "./changes.js";
import { differences } from "./differences.js";
import { drawSizes, drawTable, tellStory } from "./sizes.js";

const TONES = 6;

/** @param {Compared} compared @param {State} view @param {number} place @returns {Promise<Rival>} */
async function loadRival(compared, view, place) {
  const method = methodOf(view);
  const [headline, validity, sets] = await Promise.all([
    loadHeadline(view, place),
    loadShard("validity", place),
    loadShard(`validity-${method}`, place),
  ]);
  return {
    ...compared.models[place],
    name: modelNames()[place],
    tone: `rival-${place % TONES}`,
    audit: validity.methods[method],
    sets,
    headline,
    difference: compared.differences[place][0]?.[method],
  };
}

/** @returns {By<Field>} */
export function fields() {
  return {
    before: oneOf(modelNames()),
    after: oneOf(modelNames(), modelNames().at(-1)),
    differ: oneOf(["probabilities", "size", "truth"]),
    listed: { ...whole(1, Math.max(site.names.length, 12), 12), resetBy: ["differ"] },
  };
}

/** @returns {View} */
export function start() {
  /** @param {number} by */
  const move = (by) => update({ image: (state.image + by + site.names.length) % site.names.length });
  one("#compare-previous").onclick = () => move(-1);
  one("#compare-next").onclick = () => move(1);
  const drawDifferences = differences();
  return async (view) => {
    /** @type {Compared} */
    const compared = await loadShard("compare");
    const rivals = await Promise.all(compared.models.map((_, place) => loadRival(compared, view, place)));
    const drawAnswers = await loadAnswers(rivals, view);
    const changes = await loadShard("compare-changes");
    return () => {
      drawChanges(changes, view);
      tellStory(rivals, compared, methodOf(view), view.epsilon);
      drawTable(rivals, view.epsilon);
      drawSizes(rivals, view);
      drawAnswers();
      drawDifferences(rivals, compared.distances, view);
    };
  };
}
