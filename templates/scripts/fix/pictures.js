// The Fix page's pictures, which load as they come into sight.

import { el, showFailure } from "../dom.js";
import { loadPicture, loadShard, pictureOf } from "../shards.js";
import { site } from "../site.js";

/** A picture's place, which `watch` or `fill` fills. @param {Tile} tile */
export function frame({ picture, name }) {
  return picture !== null && el("span", { class: "picture", "data-picture": picture, title: name });
}

/** @param {string} own How the names of the page's own shards begin. @param {number} perShard */
export function pictureLoader(own, perShard) {
  /** A picture, and how many times too bright it was stored. @param {string} address
   * @returns {Promise<[HTMLImageElement | null, number]>} */
  async function load(address) {
    const [album, place] = [address.split("-")[0], Number(address.split("-")[1])];
    if (album === "test") return [await loadPicture(place, ""), 1];
    const size = album === "fix" ? perShard : site.calibrationPicturesPerShard;
    const shard = await loadShard(`${album === "fix" ? own : album}-pictures-${Math.floor(place / size)}`);
    const [webp, gain] = album === "fix" ? (shard[place % size] ?? []) : [shard.pictures[place % size], 1];
    return [webp ? pictureOf(webp, "") : null, gain ?? 1];
  }

  /** Resolves to the brightening that brings its lightest part to white, where that is known. @param {HTMLElement} holder */
  async function fill(holder) {
    const [picture, gain] = await load(String(holder.dataset.picture));
    if (gain > 1) holder.style.setProperty("--gain", String(gain));
    holder.replaceChildren(picture ?? el("span", { class: "muted" }, "Its file has gone or changed."));
    return gain;
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        fill(/** @type {HTMLElement} */ (target)).catch(showFailure);
      }
    },
    { rootMargin: "4000px" },
  );
  return { load, fill, watch: (/** @type {Element} */ holder) => observer.observe(holder) };
}

/** @typedef {ReturnType<typeof pictureLoader>} Pictures */
