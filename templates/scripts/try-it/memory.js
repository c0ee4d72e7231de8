// The last photo's answer, kept for as long as its tab is open, so that Back and a reload find it again.

/** @typedef {{ name: string, pixels: Uint8ClampedArray, logits: Float32Array, draws: number[] }} Photo */

/** Sites can share a storage, so each network has its own entry. @param {TryIt} settings */
function keyOf({ digest }) {
  return `conformal-lens-photo-${digest}`;
}

/** Without a photo, forget the last one. @param {TryIt} settings @param {Photo} [photo] */
export function remember(settings, photo) {
  try {
    // First, so that a full storage cannot bring back an earlier photo.
    sessionStorage.removeItem(keyOf(settings));
    if (!photo) return;
    const pixels = btoa(Array.from(photo.pixels, (byte) => String.fromCharCode(byte)).join(""));
    sessionStorage.setItem(
      keyOf(settings),
      JSON.stringify({ ...photo, pixels, logits: Array.from(photo.logits, String) }),
    );
  } catch {
    // Storage may be full or forbidden. The photo then lasts as long as this page.
  }
}

/** @param {TryIt} settings @returns {Photo | undefined} */
export function recall(settings) {
  try {
    const kept = sessionStorage.getItem(keyOf(settings));
    if (!kept) return undefined;
    const { name, pixels, logits, draws } = JSON.parse(kept);
    return {
      name,
      pixels: Uint8ClampedArray.from(atob(pixels), (/** @type {string} */ letter) => letter.charCodeAt(0)),
      logits: Float32Array.from(logits, Number),
      draws,
    };
  } catch {
    return undefined;
  }
}
