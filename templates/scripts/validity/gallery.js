// The gallery of test examples. Each opens in Explore.

import * as d3 from "d3";
import { className, el, listClasses, one, put, reconcile } from "../dom.js";
import { count, counted } from "../format.js";
import { loadPicture } from "../shards.js";
import { site } from "../site.js";
import { render, showFailure } from "../start.js";
import { linkTo } from "../state.js";

const GALLERY_TILES = 24;

/** @param {number} image */
function galleryTile(image) {
  const picture = el("span", { class: "picture" });
  loadPicture(image, "").then((loaded) => loaded && picture.append(loaded), showFailure);
  const lines = [el("span", { class: "conformal" }), el("span", { class: "model" })];
  const link = el("a", {}, picture, className(site.labels[image]), ...lines);
  return { node: el("li", { "data-image": image + 1 }, link), link, lines };
}

export function gallery() {
  listClasses("#gallery-class");
  let limit = GALLERY_TILES;
  /** @type {Map<number, ReturnType<typeof galleryTile>>} */
  let tiles = new Map();
  one("#more-gallery").onclick = () => {
    limit += 2 * GALLERY_TILES;
    render();
  };

  /** @param {MethodDetail} detail @param {SetDetail} model @param {State} view */
  return (detail, model, view) => {
    /** @param {SetDetail} sets @param {number} image */
    const misses = (sets, image) => view.epsilon >= sets.coveredSteps[image];
    /** @param {number} image */
    const size = (image) => detail.sizes[image][view.epsilon];
    /** @type {By<(image: number) => boolean>} */
    const filters = {
      missed: (image) => misses(detail, image) || misses(model, image),
      conformal: (image) => misses(detail, image),
      model: (image) => misses(model, image),
      empty: (image) => size(image) === 0,
    };
    const found = d3
      .range(site.names.length)
      .filter((image) => view.class === null || site.labels[image] === view.class)
      .filter(filters[view.show] ?? (() => true));
    if (view.show === "largest") found.sort((a, b) => size(b) - size(a));
    tiles = new Map(found.slice(0, limit).map((image) => [image, tiles.get(image) ?? galleryTile(image)]));
    for (const [image, { link, lines }] of tiles) {
      link.setAttribute("href", linkTo({ page: "explore", image, label: null, scaled: false }));
      [detail, model].forEach((sets, place) => {
        const words = `${place ? site.model : "Conformal"}: ${count(sets.sizes[image][view.epsilon])}`;
        lines[place].textContent = `${words}, ${misses(sets, image) ? "✕ missed" : "✓ held"}`;
        lines[place].className = misses(sets, image) ? "bad" : "muted";
      });
    }
    reconcile(
      one("#gallery"),
      [...tiles.values()].map((tile) => tile.node),
    );
    const sampled = site.names.length < site.tested ? `, among a random ${count(site.names.length)}` : "";
    put("#gallery-count", `${count(tiles.size)} of ${counted(found.length, site.noun)}${sampled}`);
    one("#more-gallery").hidden = found.length <= limit;
  };
}
