// The weak slices, each with some of its misses.

import { el, one, put } from "../dom.js";
import { count, percent, targetText } from "../format.js";
import { site } from "../site.js";
import { galleryTile, labelTile, openGallery, sliceName } from "./gallery.js";

const TILES = 7;

/** @param {MethodDetail} detail @param {SetDetail} model @param {number} step */
export function drawSlices(detail, model, step) {
  const parts = detail.slices[step].map(({ name, coverage, examples }) => {
    const title = el("bdi", {}, name[0].toUpperCase() + name.slice(1));
    if (coverage === null) return el("p", {}, title, ", whose values this site does not show.");
    const button = el("button", { type: "button", class: "quiet", title: "Show its misses" }, title);
    button.onclick = () => openGallery({ subgroup: sliceName(name), class: null, show: "conformal" });
    const tiles = Array.from(site.slices.find((slice) => slice.name === name)?.images ?? [])
      .filter((image) => step >= detail.coveredSteps[image])
      .slice(0, TILES)
      .map((image) => labelTile(galleryTile(image), image, [detail, model], step));
    return el(
      "div",
      {},
      el(
        "p",
        {},
        button,
        `: the sets hold the truth for ${percent(coverage)} of ${count(examples)}, not ${targetText(step)}.`,
      ),
      el("ul", { class: "gallery" }, ...tiles),
    );
  });
  one("#weak-slices").hidden = !parts.length;
  put("#slice-list", ...parts);
}
