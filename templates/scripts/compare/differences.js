// The gallery of the examples on which the models differ most.

import * as d3 from "d3";
import { className, el, one, put, reconcile, refresh, showFailure } from "../dom.js";
import { count, counted } from "../format.js";
import { loadPicture } from "../shards.js";
import { site } from "../site.js";
import { update } from "../state.js";
import { moreButton } from "../validity/more.js";
import { nameOf } from "./sizes.js";

const MORE_TILES = 24;
const ORDERS = /** @type {By<string>} */ ({
  probabilities: "on which the probabilities differ, by their total variation",
  size: "on which the sets differ in size, the widest gap first",
  truth: "whose true label is in one model’s set and not in the other’s",
});

/** @param {number} image */
function tile(image) {
  const picture = el("span", { class: "picture" });
  loadPicture(image, "").then((loaded) => loaded && picture.append(loaded), showFailure);
  const lines = el("span", { class: "lines" });
  const button = el(
    "button",
    { type: "button", class: "quiet" },
    picture,
    className(site.labels[image]),
    el("span", { class: "muted" }, `No. ${count(image + 1)}`),
    lines,
  );
  button.onclick = () => {
    update({ image });
    one("#under-all-heading").focus();
    one("#under-all-heading").scrollIntoView();
  };
  return { node: el("li", { "data-image": image + 1 }, button), lines };
}

export function differences() {
  /** @type {Map<number, ReturnType<typeof tile>>} */
  let tiles = new Map();
  const afterDraw = moreButton("#more-differences", "#differences button", (shown) => ({
    listed: Math.min(shown + MORE_TILES, site.names.length),
  }));

  /** @param {Rival[]} rivals @param {Numbers} distances
   * @param {{ images: number[], title: string }} changed Those that one row of changes counts; -1 if not shown. @param {State} view */
  return (rivals, distances, changed, view) => {
    /** @param {Rival} rival @param {number} image */
    const holds = ({ sets }, image) => view.epsilon < sets.coveredSteps[image];
    /** @param {Rival} rival @param {number} image */
    const size = ({ sets }, image) => sets.sizes[image][view.epsilon];
    /** @param {number} image */
    const gap = (image) => {
      if (view.differ === "probabilities") return distances[image] ?? 0;
      const values = rivals.map((rival) => Number((view.differ === "size" ? size : holds)(rival, image)));
      return Math.max(...values) - Math.min(...values);
    };
    const gaps = d3.range(site.names.length).map(gap);
    const byChange = view.differ === "changes";
    const found = byChange
      ? changed.images.filter((image) => image >= 0)
      : d3
          .range(gaps.length)
          .filter((image) => gaps[image] > 0)
          .sort((a, b) => gaps[b] - gaps[a] || distances[b] - distances[a]);
    /** @param {Rival} rival @param {number} image */
    const line = (rival, image) => {
      const guessing = byChange || view.differ === "probabilities";
      const right = guessing ? rival.guesses[image] === site.labels[image] : holds(rival, image);
      const what = guessing
        ? el("bdi", {}, site.classes[rival.guesses[image]])
        : counted(size(rival, image), "label");
      return el(
        "span",
        { class: right ? "muted" : "bad" },
        nameOf(rival),
        ` ${right ? "✓" : "✕"}\u00a0`,
        what,
      );
    };
    tiles = new Map(found.slice(0, view.listed).map((image) => [image, tiles.get(image) ?? tile(image)]));
    for (const [image, { lines }] of tiles)
      refresh(
        lines,
        rivals.map((rival) => line(rival, image)),
      );
    reconcile(
      one("#differences"),
      [...tiles.values()].map(({ node }) => node),
    );
    put(
      "#differ-count",
      `${count(tiles.size)} of ${counted(found.length, site.noun)} `,
      byChange
        ? `that changed in ${changed.title}, the broken first. The download has all ${count(changed.images.length)}, with those that this site does not show.`
        : `${ORDERS[view.differ]}.`,
      !byChange &&
        site.names.length < site.tested &&
        ` This site shows ${count(site.names.length)} of ${count(site.tested)}, with room kept for those that differ most.`,
    );
    afterDraw(found.length <= view.listed);
  };
}
