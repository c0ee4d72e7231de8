// The network, run by ONNX Runtime Web in a worker so that the page stays alive.
// A page opened from disk can load only classic scripts. So the runtime's module, its wasm and the weights all
// come as shards (jaxcore/export/try_it.py), and the module is imported from a data address.
// Each piece is handed over as a buffer: the page keeps no copy, and WebKit's workers cannot read a Blob from disk.

import * as d3 from "d3";
import { readShard } from "../shards.js";

const PIECES_AT_ONCE = 4;

/** The worker's whole program. It is copied as text, so it may use nothing outside itself. */
function serve() {
  /** @type {any} */
  let runtime;
  /** @type {any} */
  let session;
  /** @type {By<Uint8Array>} */
  let files = {};
  /** @param {any} message */
  async function answer({ piece, name, start, pixels, size }) {
    if (piece) {
      files[name] ??= new Uint8Array(size);
      return files[name].set(piece, start);
    }
    if (pixels) {
      const input = new runtime.Tensor("uint8", new Uint8Array(pixels.buffer), [1, size, size, 3]);
      return (await session.run({ pixels: input })).logits.data;
    }
    const source = btoa(Array.from(files.module, (byte) => String.fromCharCode(byte)).join(""));
    runtime = await import(`data:text/javascript;base64,${source}`);
    Object.assign(runtime.env.wasm, { numThreads: 1, wasmBinary: files.wasm });
    session = await runtime.InferenceSession.create(files.model);
    // The runtime has its own copy by now.
    files = {};
  }
  self.onmessage = ({ data, ports: [port] }) =>
    answer(data).then(
      (result) => port.postMessage({ result }),
      (error) => port.postMessage({ failure: String(error?.message ?? error) }),
    );
}

/**
 * Returns a function from the model's pixels to their logits.
 * @param {TryIt} settings @param {(share: number) => void} report It is never called after a failure.
 */
export async function loadNetwork({ sizes, pieceBytes }, report) {
  const worker = new Worker(URL.createObjectURL(new Blob([`(${serve})()`], { type: "text/javascript" })));
  /** @type {Promise<never>} */
  const broken = new Promise((_, reject) => {
    worker.onerror = ({ message }) => reject(new Error(message ?? "the browser refused to start it"));
  });
  /** @param {object} message @param {Transferable[]} handed @returns {Promise<any>} */
  const ask = (message, ...handed) =>
    new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => (data.failure ? reject(new Error(data.failure)) : resolve(data.result));
      broken.catch(reject);
      worker.postMessage(message, [port2, ...handed]);
    });
  const waiting = Object.entries(sizes).flatMap(([name, size]) =>
    d3.range(0, size, pieceBytes).map((start) => ({ name, size, start })),
  );
  const total = waiting.length;
  let [done, failed] = [0, false];
  const handOver = async () => {
    for (let next = waiting.shift(); next && !failed; next = waiting.shift()) {
      const piece = await readShard(`try-${next.name}-${next.start / pieceBytes}`);
      await ask({ ...next, piece }, piece.buffer);
      if (!failed) report(++done / total);
    }
  };
  try {
    await Promise.all(Array.from({ length: PIECES_AT_ONCE }, handOver));
    await ask({});
  } catch (error) {
    failed = true;
    worker.terminate();
    throw error;
  }
  /** @param {Uint8ClampedArray} pixels @param {number} size @returns {Promise<Float32Array>} */
  return (pixels, size) => ask({ pixels, size });
}
