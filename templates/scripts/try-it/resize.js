// The model's pixels, byte for byte as `model_pixels` in jaxcore/data/images/decode.py makes them.
// A canvas resizes in its own way, which moves the logits away from those of the calibration images.

const MAX_ASPECT = 16;
// Pillow weighs bytes in fixed point, with this many bits after the point.
const BITS = 22;
const STRIP_LINES = 128;

/** @param {number} x */
const sinc = (x) => (x ? Math.sin(Math.PI * x) / (Math.PI * x) : 1);
/** How far each filter reaches, and its weight at a distance within that. @type {By<[number, (x: number) => number]>} */
const FILTERS = {
  bilinear: [1, (x) => 1 - x],
  bicubic: [2, (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5)],
  lanczos: [3, (x) => sinc(x) * sinc(x / 3)],
};

/** Where a centred part starts. Python rounds a half to the even side. @param {number} whole @param {number} part */
function centred(whole, part, rounding = "round") {
  const low = Math.floor((whole - part) / 2);
  return (whole - part) % 2 && rounding === "round" ? low + (low % 2) : low;
}

/** The first pixel that the one at `place` mixes, and their weights. @param {number} place @param {number} side @param {number} scale @param {string} interpolation */
function mixture(place, side, scale, interpolation) {
  if (interpolation === "nearest") {
    // Pillow adds up its steps, which rounds differently from a product.
    const centre = Array.from({ length: place }).reduce((/** @type {number} */ at) => at + scale, scale / 2);
    return { first: Math.trunc(centre), weights: Int32Array.of(1 << BITS) };
  }
  const [[reach, filter], centre, stretch] = [
    FILTERS[interpolation],
    (place + 0.5) * scale,
    Math.max(scale, 1),
  ];
  const first = Math.max(Math.trunc(centre - reach * stretch + 0.5), 0);
  const length = Math.min(Math.trunc(centre + reach * stretch + 0.5), side) - first;
  const raw = Array.from({ length }, (_, tap) => {
    const distance = Math.abs((first + tap - centre + 0.5) * (1 / stretch));
    return distance < reach ? filter(distance) : 0;
  });
  const total = raw.reduce((sum, weight) => sum + weight);
  return {
    first,
    weights: Int32Array.from(raw, (weight) => (weight / total) * 2 ** BITS + (weight < 0 ? -0.5 : 0.5)),
  };
}

/** Along one side of the photo: what each of the model's pixels mixes. @param {number} side @param {number} short @param {Preprocessing} steps */
function axis(side, short, { size, resize_to, resize, interpolation, centre }) {
  const used = resize === "squash" ? side : Math.min(side, MAX_ASPECT * short);
  const resized = resize === "squash" ? resize_to : Math.floor((resize_to * used) / short);
  const mixtures = Array.from({ length: size }, (_, place) => {
    const { first, weights } = mixture(
      centred(resized, size, centre) + place,
      used,
      used / resized,
      interpolation,
    );
    return { first: centred(side, used) + first, weights };
  });
  return { side, mixtures, lost: used - resized };
}

/**
 * Write one RGB pixel at `to`, mixed from those that lie `step` bytes apart, starting at `from`.
 * @param {Uint8ClampedArray} source @param {number} from @param {number} step @param {Int32Array} weights
 * @param {Uint8ClampedArray} target @param {number} to
 */
function mix(source, from, step, weights, target, to) {
  for (let channel = 0; channel < 3; channel++) {
    let sum = 1 << (BITS - 1);
    for (let tap = 0; tap < weights.length; tap++) sum += source[from + tap * step + channel] * weights[tap];
    target[to + channel] = sum >> BITS;
  }
}

/**
 * RGB bytes, row by row. The photo is read in strips, since phones refuse a canvas as large as their photos.
 * `lines` gives some of its rows, or of its columns, in RGBA.
 * @param {{ width: number, height: number, lines(first: number, count: number, columns: boolean): Uint8ClampedArray }} photo
 * @param {Preprocessing} steps
 */
export function modelPixels({ width, height, lines }, steps) {
  const { size } = steps;
  const [x, y] = [width, height].map((side) => axis(side, Math.min(width, height), steps));
  // Each pass rounds to bytes, so their order matters. Since version 13, Pillow starts a tall photo by columns.
  const columns = y.lost > Math.max(2 * x.lost, 0);
  const [along, across] = columns ? [y, x.mixtures] : [x, y.mixtures];
  const [from, to] = [across[0].first, across[size - 1].first + across[size - 1].weights.length];
  const shortened = new Uint8ClampedArray((to - from) * size * 3);
  for (let start = from; start < to; start += STRIP_LINES) {
    const count = Math.min(STRIP_LINES, to - start);
    const strip = lines(start, count, columns);
    for (let line = 0; line < count; line++) {
      along.mixtures.forEach(({ first, weights }, at) => {
        mix(
          strip,
          (line * along.side + first) * 4,
          4,
          weights,
          shortened,
          ((start - from + line) * size + at) * 3,
        );
      });
    }
  }
  const pixels = new Uint8ClampedArray(size * size * 3);
  across.forEach(({ first, weights }, line) => {
    for (let at = 0; at < size; at++) {
      const place = columns ? at * size + line : line * size + at;
      mix(shortened, ((first - from) * size + at) * 3, size * 3, weights, pixels, place * 3);
    }
  });
  return pixels;
}
