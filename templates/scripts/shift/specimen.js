// One example of the chosen set, and its two sets.

import { className, el, one, put } from "../dom.js";
import { counted, probabilityText, pText } from "../format.js";
import { pictureOf } from "../shards.js";
import { site } from "../site.js";
import { update } from "../state.js";

/** @param {string} panel @param {ShiftList} list @param {number | undefined} truth @param {number} step @param {(value: number) => string} text */
function drawList(panel, { places, labels, values, steps, sizes, holds }, truth, step, text) {
  const size = sizes[step];
  const rows = Array.from(labels, (label, at) =>
    el(
      "li",
      {
        class: `${step < steps[at] ? "member" : "outside"}${places[at] > at ? " apart" : ""}`,
        value: places[at] + 1,
      },
      el(
        "div",
        { class: "label", style: `--share: ${(100 * values[at]).toFixed(1)}%` },
        className(label),
        label === truth && el("span", { class: "truth" }, "true"),
        step >= steps[at] && el("span", { class: "unseen" }, "outside the set"),
        el("span", { class: "value" }, text(values[at])),
      ),
    ),
  );
  put(`${panel} .labels`, ...rows);
  put(`${panel} .size`, size ? counted(size, "label") : "empty");
  put(`${panel} .verdict`, holds && (holds[step] ? "✓ Holds the truth" : "✕ Misses the truth"));
  one(`${panel} .verdict`).className = holds ? `verdict ${holds[step] ? "good" : "bad"}` : "verdict";
}

/** @param {ShiftSet} set @param {ShiftAudit} audit @param {Uint8Array[]} pictures @param {State} view */
export function drawSpecimen(set, audit, pictures, { specimen, epsilon }) {
  const shown = set.specimens.length;
  const at = (specimen - 1) % shown;
  const truth = set.truths?.[at];
  const name = truth === undefined ? "No label" : site.classes[truth];
  put("#shift-picture", pictures.length > 0 && pictureOf(pictures[at], `${name}: ${set.title}`));
  put("#shift-place", `True label, ${site.noun} ${at + 1} of ${shown}`);
  put("#shift-truth", name);
  one("#shift-next").onclick = () => update({ specimen: ((at + 1) % shown) + 1 });
  drawList("#shift-model-set", set.specimens[at], truth, epsilon, (p) => probabilityText(Math.log(p)));
  drawList("#shift-conformal-set", audit.specimens[at], truth, epsilon, pText);
}
