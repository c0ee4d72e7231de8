// A photo's u and τ, as jaxcore/conformal/randomness.py draws them, so that `predict` gives the same set.

const TURNS = [13, 15, 26, 6, 17, 29, 16, 24];

/** JAX's `fold_in`: Threefry-2x32 (Salmon et al. 2011) of the block (0, word). @param {number[]} key @param {number} word */
function foldIn([first, second], word) {
  const schedule = [first, second, first ^ second ^ 0x1bd11bda];
  let [a, b] = [first, word + second];
  for (let round = 1; round <= 20; round++) {
    const turn = TURNS[(round - 1) % 8];
    a = (a + b) | 0;
    b = ((b << turn) | (b >>> (32 - turn))) ^ a;
    if (round % 4) continue;
    a += schedule[(round / 4) % 3];
    b += schedule[(round / 4 + 1) % 3] + round / 4;
  }
  return [a, b];
}

/** @param {Blob} file @param {number[]} seed */
export async function drawsOf(file, seed) {
  // A page served over plain HTTP may not hash. Fresh draws are just as valid.
  if (!crypto.subtle) return [Math.random(), Math.random()];
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()), 0, 16);
  const name = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const words = new Uint32Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(name)));
  return foldIn(foldIn(seed, words[0]), words[1]).map((bits) => ((bits >>> 9) + 0.5) / 2 ** 23);
}
