// The Shift page: what a change in the data does to the promise, how to notice it, and how to repair it.

import { input, put } from "../dom.js";
import { oneOf, whole } from "../fields.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";
import { drawFigures, drawTable } from "./figures.js";
import { drawMix } from "./mix.js";
import { drawRepairs } from "./repairs.js";
import { tellShift } from "./sentences.js";
import { drawSpecimen } from "./specimen.js";
import { streamPlayer } from "./stream.js";

/** @returns {By<Field>} */
export function fields() {
  const { names, shares, labelled, opening } = site.shift;
  return {
    shift: oneOf(names, opening.name),
    severity: whole(0, 3, opening.severity),
    specimen: whole(1, 12, 1),
    ...(shares.length
      ? {
          grow: oneOf(
            shares.map(([name]) => name),
            opening.grow,
          ),
          share: whole(0, 100, 90),
        }
      : {}),
    seen: { ...whole(1, 2000), resetBy: ["shift"] },
    labelled: whole(labelled[0], labelled[labelled.length - 1], 100),
  };
}

/** @returns {View} */
export function start() {
  const drawStream = streamPlayer();
  let drawn = "";
  return async (view) => {
    /** @type {[ShiftOverview, ShiftAudit[], ShiftByScore]} */
    const [overview, audits, byScore] = await Promise.all([
      loadShard("shift"),
      loadShard(`shift-${methodOf(view)}`),
      loadShard(`shift-${view.score}`),
    ]);
    const { sets } = overview;
    // The clean set, then each severity of this shift. A set of the user's has only one.
    const ladder = [...sets.keys()].filter((place) => !place || sets[place].name === view.shift);
    const severity = Math.min(view.severity, ladder.length - 1);
    const place = ladder[severity];
    const [set, audit] = [sets[place], audits[place]];
    /** @type {Uint8Array[]} */
    const pictures = await loadShard(`shift-pictures-${place}`);
    return () => {
      const slider = input("#shift-severity");
      slider.max = String(ladder.length - 1);
      slider.value = String(severity);
      slider.ariaValueText = set.wording ? `${severity}: ${set.wording}` : set.name;
      put("#shift-wording", slider.ariaValueText);
      drawStream(overview, set, audit, view);
      // A stream that plays changes nothing else.
      const rest = JSON.stringify([{ ...view, seen: 0 }, innerWidth]);
      if (rest === drawn) return;
      drawn = rest;
      tellShift(set, audit, sets[0], audits[0], view.epsilon);
      drawSpecimen(set, audit, pictures, view);
      drawFigures(
        ladder.map((at) => [sets[at], audits[at]]),
        severity,
        view.epsilon,
      );
      drawTable(sets, audits, place, view.epsilon);
      if (site.shift.shares.length) drawMix(byScore.mixes[view.grow], view);
      drawRepairs(set, audit, byScore.recalibrations[place], view);
    };
  };
}
