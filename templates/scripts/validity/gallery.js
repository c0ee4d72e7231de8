// The gallery of test examples. Each opens in Explore.

import * as d3 from "d3";
import { viewLink } from "../controls.js";
import { className, el, listClasses, one, put, reconcile, showFailure } from "../dom.js";
import { byName, count, counted, percent } from "../format.js";
import { coverageOf } from "../promise.js";
import { loadPicture } from "../shards.js";
import { site } from "../site.js";
import { update } from "../state.js";
import { moreButton } from "./more.js";

const MORE_TILES = 48;

/** As the address has it. @param {string} column @param {string} value */
export function subgroupName(column, value) {
  return `${column}: ${value}`;
}

/** As the address has it. @param {string} name */
export function sliceName(name) {
  return `slice: ${name}`;
}

/** For each value of the audited columns, and each weak slice, whether an example is in it. */
export function subgroupFilters() {
  /** @type {Map<string, (image: number) => boolean>} */
  const filters = new Map();
  for (const { name, values, codes } of site.columns.filter(({ audited }) => audited))
    for (const [code, value] of values.entries())
      filters.set(subgroupName(name, value), (image) => codes[image] === code);
  for (const { name, images } of site.slices) {
    const inside = new Set(images);
    filters.set(sliceName(name), (image) => inside.has(image));
  }
  return filters;
}

/** @param {Partial<State>} changes */
export function openGallery(changes) {
  update({ subgroup: null, show: "all", ...changes });
  one("#gallery-heading").focus();
  one("#gallery-heading").scrollIntoView();
}

/** @param {number} image */
export function galleryTile(image) {
  const picture = el("span", { class: "picture" });
  loadPicture(image, "").then((loaded) => loaded && picture.append(loaded), showFailure);
  const lines = [el("span", { class: "conformal" }), el("span", { class: "model" })];
  const name = el(
    "span",
    { class: "muted" },
    `No. ${count(image + 1)}`,
    !site.picturesPerShard && el("bdi", {}, `, ${site.names[image]}`),
  );
  const link = viewLink(
    { page: "explore", image, label: null, scaled: false },
    picture,
    className(site.labels[image]),
    site.guesses[image] !== site.labels[image] &&
      el("span", { class: "muted taken" }, "taken for ", el("bdi", {}, site.classes[site.guesses[image]])),
    name,
    ...lines,
  );
  return { node: el("li", { "data-image": image + 1 }, link), lines };
}

/** Say how large the conformal and the model's set are, and whether each holds the truth.
 * @param {ReturnType<typeof galleryTile>} tile @param {number} image @param {SetDetail[]} both @param {number} step */
export function labelTile({ node, lines }, image, both, step) {
  both.forEach((sets, place) => {
    const missed = step >= sets.coveredSteps[image];
    const words = `${place ? site.model : "Conformal"}: ${count(sets.sizes[image][step])}`;
    const text = `${words}, ${missed ? "✕\u00a0missed" : "✓\u00a0held"}`;
    if (lines[place].textContent === text) return;
    lines[place].textContent = text;
    lines[place].className = missed ? "bad" : "muted";
  });
  return node;
}

/** @param {Coverage} coverage @param {State} view */
function aboutSample(coverage, { class: label, subgroup, epsilon }) {
  const sample = `, among the ${count(site.names.length)} that this site shows: a random sample, with room kept for the misses of the worst classes${site.subgroups ? " and subgroups" : ""}.`;
  if (label === null || subgroup) return sample;
  const tested = site.classTested[label];
  if (site.unit && tested)
    return `${sample} In the whole test set, the conformal set covers ${percent(coverageOf(coverage, label, epsilon))} of this class’s ${counted(tested, "unit")}.`;
  return `${sample} In the whole test set, the conformal set misses ${count(tested - coverage.classCovered[label][epsilon])} of this class’s ${count(tested)}.`;
}

export function gallery() {
  listClasses("#gallery-class");
  const subgroups = subgroupFilters();
  one("#gallery-subgroup").parentElement?.toggleAttribute("hidden", !subgroups.size);
  for (const name of [...subgroups.keys()].sort(byName))
    one("#gallery-subgroup").append(el("option", { value: name }, name));
  /** @type {Map<number, ReturnType<typeof galleryTile>>} */
  let tiles = new Map();
  const afterDraw = moreButton("#more-gallery", "#gallery a", (shown) => ({
    tiles: Math.min(shown + MORE_TILES, site.names.length),
  }));

  /** @param {MethodDetail} detail @param {SetDetail} model @param {Coverage} coverage @param {State} view */
  return (detail, model, coverage, view) => {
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
      .filter(subgroups.get(view.subgroup ?? "") ?? (() => true))
      .filter(filters[view.show] ?? (() => true));
    if (view.show === "largest") found.sort((a, b) => size(b) - size(a));
    tiles = new Map(
      found.slice(0, view.tiles).map((image) => [image, tiles.get(image) ?? galleryTile(image)]),
    );
    reconcile(
      one("#gallery"),
      [...tiles].map(([image, tile]) => labelTile(tile, image, [detail, model], view.epsilon)),
    );
    put(
      "#gallery-count",
      `${count(tiles.size)} of ${counted(found.length, site.noun)}`,
      site.names.length < site.tested && aboutSample(coverage, view),
    );
    afterDraw(found.length <= view.tiles);
  };
}
