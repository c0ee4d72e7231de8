// The large view: a card's picture beside its twin or typical examples, or any other picture alone.

/** @import { Pictures } from "./pictures.js" */
import { all, className, el, one, put, showFailure } from "../dom.js";
import { count } from "../format.js";
import { site } from "../site.js";
import { chance, choiceButtons, reasonFor } from "./cards.js";
import { frame } from "./pictures.js";

/** @param {Tile} tile @param {import("../dom.js").Child[]} caption */
function large(tile, ...caption) {
  return el(
    "figure",
    {},
    frame(tile) || el("p", { class: "muted" }, "This site has no picture of it."),
    el("figcaption", {}, el("bdi", { class: "file" }, tile.name), ...caption),
  );
}

export class Viewer {
  /** @param {Fix} fix @param {Pictures} pictures */
  constructor(fix, pictures) {
    this.fix = fix;
    this.pictures = pictures;
    this.dialog = /** @type {HTMLDialogElement} */ (one("#viewer"));
    /** @type {Card | null} */
    this.card = null;
    /** The brightnesses that B steps through, from the present one. */
    this.lights = [1];
    one("#brighten").onclick = () => this.brighten();
  }

  brighten() {
    this.light([...this.lights.slice(1), this.lights[0]]);
  }

  /** @param {number[]} lights */
  light(lights) {
    this.lights = lights;
    this.dialog.style.setProperty("--light", String(lights[0]));
    put("#brighten span", lights[0] === 1 ? "Brighten" : `Bright ×${Math.round(lights[0])}`);
  }

  /** @param {string} title @param {Element[]} figures @param {Element[]} beside */
  open(title, figures, beside) {
    put("#viewer-title", title);
    put("#viewer-stage", ...figures);
    put("#viewer-beside", ...beside);
    put("#viewer .review-choices", ...(this.card ? choiceButtons(this.card) : []));
    delete this.dialog.dataset.answer;
    this.dialog.classList.toggle("alone", !this.card);
    this.light([1, 2, 4, 8]);
    const [first] = all("[data-picture]", this.dialog).map((holder) => this.pictures.fill(holder));
    first?.then((gain) => {
      if (gain === 1 || !figures[0].isConnected) return;
      const wasBrightened = this.lights[0] > 1;
      this.light([1, gain, 2 * gain]);
      if (wasBrightened) this.brighten();
    }, showFailure);
    if (!this.dialog.open) this.dialog.showModal();
    else if (this.dialog.contains(document.activeElement)) return;
    one("#viewer-title").focus();
  }

  /** @param {Card} card @param {string} role @param {number} label @param {0 | 1} which */
  examples(card, role, label, which) {
    const typical = this.fix.typical[label];
    const tiles = (typical ?? []).filter(({ name }) => name !== card.tile.name);
    const told = tiles.length ? "Typical examples:" : `The model gets no other ${site.noun} of it right.`;
    return el(
      "div",
      {},
      el("h3", {}, el("span", { class: "muted" }, role), className(label), chance(card, which)),
      typical ? el("p", { class: "muted" }, told) : null,
      el("div", { class: "typical" }, ...tiles.map(frame)),
    );
  }

  /** @param {Card} card */
  show(card) {
    const { tile, twin, question } = card;
    const cards = this.fix.cards[question];
    this.card = card;
    const told = (/** @type {Tile} */ shown) => (twin ? [", labelled ", className(shown.label)] : []);
    const beside = reasonFor(card) ? [el("p", {}, reasonFor(card))] : [];
    if (question === "label") beside.push(this.examples(card, "Labelled ", card.given, 0));
    if (question === "label" && tile.guess !== null)
      beside.push(this.examples(card, "Suggested ", tile.guess, 1));
    const figures = [large(tile, ...told(tile))];
    if (twin) figures.push(large(twin, ...told(twin), " (to compare)"));
    const place = cards.indexOf(card);
    this.open(
      `${question === "label" ? "Label" : "Copy"} ${count(place + 1)} of ${count(cards.length)}`,
      figures,
      beside,
    );
    // The next picture is then there at once. If it cannot be loaded, showing it says so.
    const next = cards[place + 1]?.tile.picture;
    if (next) this.pictures.load(next).catch(() => {});
  }

  /** A picture that asks for no decision. @param {Tile} tile */
  showAlone(tile) {
    this.card = null;
    this.open(site.classes[tile.label], [large(tile)], []);
  }
}
