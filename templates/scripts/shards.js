// Load the data files that jaxcore/export/shards.py writes.

import * as d3 from "d3";
import { el } from "./dom.js";
import { opened, shardOf } from "./models.js";
import { site } from "./site.js";

/** @type {By<new (buffer: ArrayBuffer) => Numbers & { subarray(from: number, to: number): Numbers }>} */
const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const KEPT_SHARDS = 96;
/** @type {Map<string, Promise<any>>} */
const shards = new Map();
/** @type {Map<string, (packed: string) => void>} */
const awaitedShards = new Map();

/** @param {string} name @returns {Promise<string>} */
function packedShard(name) {
  const inline = document.getElementById(`shard-${name}`);
  if (inline) return Promise.resolve(String(inline.textContent).split('"')[3]);
  return new Promise((resolve, reject) => {
    awaitedShards.set(name, resolve);
    const script = el("script", { src: `data/${name}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      // No effect if the script delivered.
      reject(new Error(`data/${name}.js is missing or damaged`));
    };
    document.head.append(script);
  });
}

/** Undo `Gradual.differences`, in place. @param {Int32Array} bits @param {number} width */
function accumulate(bits, width) {
  for (let at = 0; at < bits.length; ) {
    for (let place = 0, step = 0, value = 0; place < width; place++, at++) {
      step = (step + ((bits[at] >>> 1) ^ -(bits[at] & 1))) | 0;
      value = (value + step) | 0;
      bits[at] = value;
    }
  }
}

/**
 * @param {Uint8Array} bytes
 * @param {{ $type: string, shape: number[], offset: number, gradual?: true }} pointer
 */
function unpackArray(bytes, { $type, shape, offset, gradual }) {
  const length = shape.reduce((a, b) => a * b, 1);
  const width = Number($type.replace(/\D/g, "")) / 8;
  const joined = new Uint8Array(length * width);
  for (let plane = 0, from = offset; plane < width; plane++) {
    for (let to = plane; to < joined.length; to += width) joined[to] = bytes[from++];
  }
  if (gradual) accumulate(new Int32Array(joined.buffer), shape[shape.length - 1]);
  const flat = new ARRAY_TYPES[$type](joined.buffer);
  if (shape.length === 1) return flat;
  return d3.range(shape[0]).map((row) => flat.subarray(row * shape[1], (row + 1) * shape[1]));
}

/** @param {string} packed */
async function unpackShard(packed) {
  const text = atob(packed);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const inflater = new DecompressionStream("deflate");
  const body = /** @type {ReadableStream} */ (new Response(zipped).body);
  const buffer = await new Response(body.pipeThrough(inflater)).arrayBuffer();
  const headerEnd = 4 + new DataView(buffer).getUint32(0, true);
  const bytes = new Uint8Array(buffer, headerEnd);
  const header = new TextDecoder().decode(buffer.slice(4, headerEnd));
  return JSON.parse(header, (_, value) => (value?.$type ? unpackArray(bytes, value) : value));
}

/** A shard that is needed once, and is not kept. @param {string} name @returns {Promise<any>} */
export function readShard(name) {
  return packedShard(shardOf(name, opened)).then(unpackShard);
}

/** By default, that of the model which is open. @param {string} wanted @returns {Promise<any>} */
export function loadShard(wanted, model = opened) {
  const name = shardOf(wanted, model);
  let shard = shards.get(name);
  if (!shard) {
    shard = packedShard(name).then(unpackShard);
    shard.catch(() => shards.delete(name));
  }
  // A Map keeps its order, so the first entry is the one least recently used.
  shards.delete(name);
  shards.set(name, shard);
  if (shards.size > KEPT_SHARDS) shards.delete([...shards.keys()][0]);
  return shard;
}

/** @param {Uint8Array} webp @param {string} alt */
export function pictureOf(webp, alt) {
  const picture = new Image();
  picture.alt = alt;
  picture.src = `data:image/webp;base64,${btoa(Array.from(webp, (byte) => String.fromCharCode(byte)).join(""))}`;
  picture.onload = () =>
    picture.classList.toggle("tiny", Math.max(picture.naturalWidth, picture.naturalHeight) <= 64);
  return picture;
}

/** An example's picture, or null if the site has none. @param {number} image @param {string} alt */
export async function loadPicture(image, alt) {
  if (!site.picturesPerShard) return null;
  const pictures = await loadShard(`pictures-${Math.floor(image / site.picturesPerShard)}`);
  return pictureOf(pictures[image % site.picturesPerShard], alt);
}

Object.assign(globalThis, {
  /** @param {string} name @param {string} packed */
  receiveShard(name, packed) {
    awaitedShards.get(name)?.(packed);
    awaitedShards.delete(name);
  },
});
