// The network, run by ONNX Runtime Web in a worker so that the page stays alive.
// A page opened from disk can load only classic scripts. So the runtime's module, its wasm and the weights all
// come as shards (jaxcore/export/try_it.py), and the module is imported from a data address.

import { loadShard } from "../shards.js";

/** The worker's whole program. It is copied as text, so it may use nothing outside itself. */
function serve() {
  /** @type {any} */
  let runtime;
  /** @type {any} */
  let session;
  /** @param {any} message */
  async function answer({ module, wasm, model, pixels, size }) {
    if (pixels) {
      const input = new runtime.Tensor("uint8", new Uint8Array(pixels.buffer), [1, size, size, 3]);
      return (await session.run({ pixels: input })).logits.data;
    }
    const address = new FileReaderSync().readAsDataURL(new Blob([module], { type: "text/javascript" }));
    runtime = await import(address);
    Object.assign(runtime.env.wasm, { numThreads: 1, wasmBinary: await wasm.arrayBuffer() });
    session = await runtime.InferenceSession.create(new Uint8Array(await model.arrayBuffer()));
  }
  self.onmessage = ({ data, ports: [port] }) =>
    answer(data).then(
      (result) => port.postMessage({ result }),
      (error) => port.postMessage({ failure: String(error?.message ?? error) }),
    );
}

/**
 * Returns a function from the model's pixels to their logits.
 * @param {By<number>} pieces How many shards each file has. @param {(share: number) => void} report
 */
export async function loadNetwork(pieces, report) {
  const total = Object.values(pieces).reduce((sum, count) => sum + count);
  let done = 0;
  /** @param {string} name */
  const piece = async (name) => {
    const part = new Blob([await loadShard(name)]);
    report(++done / total);
    return part;
  };
  /** @type {By<Blob>} */
  const files = {};
  for (const [name, length] of Object.entries(pieces)) {
    files[name] = new Blob(await Promise.all(Array.from({ length }, (_, at) => piece(`try-${name}-${at}`))));
  }
  const worker = new Worker(URL.createObjectURL(new Blob([`(${serve})()`], { type: "text/javascript" })));
  /** @param {object} message @returns {Promise<any>} */
  const ask = (message) =>
    new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => (data.failure ? reject(new Error(data.failure)) : resolve(data.result));
      worker.onerror = ({ message }) => reject(new Error(message ?? "the browser refused to start it"));
      worker.postMessage(message, [port2]);
    });
  await ask(files);
  /** @param {Uint8ClampedArray} pixels @param {number} size @returns {Promise<Float32Array>} */
  return (pixels, size) => ask({ pixels, size });
}
