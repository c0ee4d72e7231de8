// The Compare page: several models on the same examples.

import { all, one } from "../dom.js";
import { oneOf, whole, words } from "../fields.js";
import { loadHeadline } from "../headline.js";
import { modelNames } from "../models.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf, state, update } from "../state.js";
import { loadAnswers } from "./answers.js";
import { changedIn, changesOf, changeTable, titleOf } from "./changes.js";
import { differences } from "./differences.js";
import { drawSizes, drawTable, tellStory } from "./sizes.js";
import { drawTrend } from "./trend.js";

const TONES = 6;

/** How much larger one model's sets are than another's. @param {Compared} compared @param {string} method @param {number} place @param {number} other */
function differenceOf({ differences }, method, place, other) {
  if (place >= other) return differences[place][other]?.[method];
  const { mean, low, high } = differences[other][place][method];
  const [turned, lowest, highest] = [mean, high, low].map((values) => Array.from(values, (value) => -value));
  return { mean: turned, low: lowest, high: highest };
}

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
    place,
    name: modelNames()[place],
    tone: `rival-${place % TONES}`,
    audit: validity.methods[method],
    sets,
    headline,
    difference: differenceOf(compared, method, place, modelNames().indexOf(view.before)),
  };
}

/** @returns {By<Field>} */
export function fields() {
  return {
    before: oneOf(modelNames(), modelNames()[site.bestPair[0]]),
    after: oneOf(modelNames(), modelNames()[site.bestPair[1]]),
    changes: whole(1, 100_000, 12),
    changed: { ...words(), resetBy: ["differ", "before", "after"] },
    differ: oneOf(["probabilities", "size", "truth", "changes"]),
    listed: { ...whole(1, Math.max(site.names.length, 12), 12), resetBy: ["differ", "changed"] },
  };
}

/** @returns {View} */
export function start() {
  /** @param {number} by */
  const move = (by) => update({ image: (state.image + by + site.names.length) % site.names.length });
  one("#compare-previous").onclick = () => move(-1);
  one("#compare-next").onclick = () => move(1);
  const [drawChanges, drawDifferences] = [changeTable(), differences()];
  return async (view) => {
    /** @type {Compared} */
    const compared = await loadShard("compare");
    const rivals = await Promise.all(compared.models.map((_, place) => loadRival(compared, view, place)));
    const pair = [view.before, view.after].map((name) => rivals[modelNames().indexOf(name)]);
    const many = Boolean(one("#trend-accuracy"));
    const featured = many ? [...new Set(pair)] : rivals;
    const [drawAnswers, changes, examples] = await Promise.all([
      loadAnswers(featured, view),
      loadShard("compare-changes"),
      view.differ === "changes" && loadShard("compare-examples"),
    ]);
    return () => {
      for (const name of all("[data-before]")) name.textContent = view.before;
      const row = drawChanges(changesOf(changes, pair), pair, view);
      tellStory(pair, view.epsilon);
      drawTable(rivals, featured, view.epsilon);
      if (many) drawTrend(rivals, view.epsilon);
      drawSizes(featured, pair, view);
      drawAnswers();
      const [earlier, later] = pair.map(({ place }) => place).sort((a, b) => a - b);
      const distances = earlier < later ? compared.distances[(later * (later - 1)) / 2 + earlier] : [];
      const changed =
        examples && row ? changedIn(examples, row, pair).map((at) => examples.shownAt[at] - 1) : [];
      drawDifferences(pair, distances, { images: changed, title: row ? titleOf(row) : "" }, view);
    };
  };
}
