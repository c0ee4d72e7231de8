// From a visitor's file to the model's pixels: upright, on white, and with any colour profile ignored,
// as jaxcore/data/images/decode.py reads the calibration images.

import { modelPixels } from "./resize.js";

const MAX_BYTES = 2 ** 28;
const MAX_PIXELS = 80_000_000;

/** An image element reads the header alone, so a huge picture is never decoded. @param {File} file */
async function pixelCount(file) {
  const image = new Image();
  image.src = URL.createObjectURL(file);
  await new Promise((settled) => {
    image.onload = image.onerror = settled;
  });
  URL.revokeObjectURL(image.src);
  return image.naturalWidth * image.naturalHeight;
}

/** Throws an error whose message is for the visitor. @param {File} file @param {Preprocessing} preprocessing */
export async function readPhoto(file, preprocessing) {
  if (file.size > MAX_BYTES) throw new Error("is past the limit of 256 MiB. Choose a smaller copy.");
  if ((await pixelCount(file)) > MAX_PIXELS) {
    throw new Error("is past the limit of 80 million pixels. Choose a smaller copy.");
  }
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw new Error(
      "is not an image that this browser reads, or is damaged or far too large. Choose a JPEG, PNG or WebP.",
    );
  });
  const { width, height } = bitmap;
  /** @param {number} first @param {number} count @param {boolean} columns */
  const lines = (first, count, columns) => {
    const length = columns ? height : width;
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(length, count).getContext("2d", { willReadFrequently: true })
    );
    pen.fillStyle = "white";
    pen.fillRect(0, 0, length, count);
    pen.imageSmoothingEnabled = false;
    pen.translate(0, -first);
    if (columns) pen.transform(0, 1, 1, 0, 0, 0);
    pen.drawImage(bitmap, 0, 0);
    return pen.getImageData(0, 0, length, count).data;
  };
  try {
    return modelPixels({ width, height, lines }, preprocessing);
  } finally {
    bitmap.close();
  }
}

/** @param {Uint8ClampedArray} pixels @param {number} size */
export function pictureOf(pixels, size) {
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size, role: "img" });
  canvas.ariaLabel = "Your photo, as the network sees it";
  const image = new ImageData(size, size);
  image.data.fill(255);
  for (let at = 0; at < size * size; at++) image.data.set(pixels.subarray(3 * at, 3 * at + 3), 4 * at);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
