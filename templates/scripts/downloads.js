// Saving files: those of the build, and charts as they stand on the page.

import { all, el, showFailure, svg } from "./dom.js";
import { modelNames, ofModel, opened } from "./models.js";
import { loadShard } from "./shards.js";

const PNG_SCALE = 3;
const FONT_MILLISECONDS = 300;
const MARGIN = 16;
const DRAWN_WITH = (
  "fill stroke stroke-width stroke-dasharray stroke-linejoin stroke-linecap opacity paint-order " +
  "font-family font-size font-weight"
).split(" ");

/** @param {string} name @param {BlobPart} content */
export function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in Python. @param {unknown[][]} rows */
export function csvText(rows) {
  /** @param {unknown} value */
  const cell = (value) => {
    if (typeof value !== "string") return Number.isFinite(value) ? String(value) : "";
    const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
}

/** From disk, a browser opens a linked file instead of saving it. So each download is a shard too. */
export function bindDownloads() {
  for (const link of modelNames().length ? all("a[download]") : [])
    link.setAttribute("download", `${modelNames()[opened]}-${link.getAttribute("download")}`);
  if (location.protocol !== "file:") return;
  for (const link of all('a[download][href^="downloads/"]')) {
    const [name, path] = ["download", "href"].map((part) => String(link.getAttribute(part)));
    link.onclick = (event) => {
      event.preventDefault();
      loadShard(path.replace("downloads/", "download-")).then((bytes) => save(name, bytes), showFailure);
    };
  }
}

/** A copy that needs no stylesheet. @param {Element} chart */
function styledCopy(chart) {
  const copy = /** @type {Element} */ (chart.cloneNode(true));
  const copies = all("*", copy);
  all("*", chart).forEach((mark, place) => {
    const style = getComputedStyle(mark);
    for (const name of DRAWN_WITH) {
      if (mark.tagName === "text" || !name.startsWith("font"))
        copies[place].style.setProperty(name, style.getPropertyValue(name));
    }
  });
  return copy;
}

/** A figure's charts, one under the other, with the page's colours and type. @param {HTMLElement} figure */
async function standalone(figure) {
  /** @type {By<string>} */
  const fonts = await loadShard("fonts");
  const faces = Object.entries(fonts).map(
    ([range, uri]) =>
      `@font-face{font-family:"Inter Variable";font-weight:200 900;src:url(${uri});unicode-range:${range}}`,
  );
  let [width, height] = [0, MARGIN];
  const charts = all(".chart > svg", figure).map((chart) => {
    const [, , across, down] = String(chart.getAttribute("viewBox")).split(" ").map(Number);
    const placed = svg("g", { transform: `translate(${MARGIN} ${height})` }, ...styledCopy(chart).childNodes);
    [width, height] = [Math.max(width, across + 2 * MARGIN), height + down + MARGIN];
    return placed;
  });
  const root = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("title", {}, all(".chart > svg", figure)[0].ariaLabel),
    svg("style", {}, faces.join("")),
    svg("rect", { width, height, fill: getComputedStyle(document.body).backgroundColor }),
    ...charts,
  );
  return new XMLSerializer().serializeToString(root);
}

/** @param {string} drawing @returns {Promise<Blob>} */
async function asPng(drawing) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(drawing)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  // An image's own fonts load only once it is first drawn, and nothing says when. Its text is missing until then.
  for (const pause of [FONT_MILLISECONDS, 0]) {
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  return canvas.convertToBlob();
}

/** Give the figure around a chart its SVG and PNG buttons, once. @param {HTMLElement} holder */
export function offerDownloads(holder) {
  const figure = holder.closest("figure") ?? /** @type {HTMLElement} */ (holder.parentElement);
  if (figure.querySelector(".save")) return;
  const buttons = ["svg", "png"].map((kind) => {
    const title = kind.toUpperCase();
    const button = el(
      "button",
      { type: "button", class: "quiet", "aria-label": `Download this chart as ${title}` },
      title,
    );
    button.onclick = () =>
      standalone(figure)
        .then(async (drawing) =>
          save(ofModel(`${holder.id}.${kind}`), kind === "svg" ? drawing : await asPng(drawing)),
        )
        .catch(showFailure);
    return button;
  });
  all(".chart", figure)
    .at(-1)
    ?.after(el("p", { class: "save" }, "Download", ...buttons));
}
