// The Fix page's pictures, which load as they come into sight.

import { showFailure } from "../dom.js";
import { loadShard, pictureOf } from "../shards.js";

/** Returns what fills an element that has `data-picture`. @param {number} perShard */
export function pictureLoader(perShard) {
  /** @param {Element} holder */
  async function fill(holder) {
    const number = Number(holder.getAttribute("data-picture"));
    const webp = (await loadShard(`fix-pictures-${Math.floor(number / perShard)}`))[number % perShard];
    holder.replaceChildren(webp ? pictureOf(webp, "") : "");
  }
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        fill(target).catch(showFailure);
      }
    },
    { rootMargin: "4000px" },
  );
  return (/** @type {Element} */ holder) => observer.observe(holder);
}
