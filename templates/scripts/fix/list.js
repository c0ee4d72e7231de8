// The cards of one question, side by side. The list opens at the first that is undecided.

/** @import { Decisions } from "./decisions.js" */
/** @import { Pictures } from "./pictures.js" */
import { all, className, el, one, put, reconcile } from "../dom.js";
import { count } from "../format.js";
import { update } from "../state.js";
import { chance, choiceButtons, markAnswer, reasonFor } from "./cards.js";
import { keyOf } from "./decisions.js";
import { frame } from "./pictures.js";

export const MORE_CARDS = 12;

/** @param {Card} card */
function itemOf(card) {
  const { tile, twin, question } = card;
  const tiles = question === "copy" && twin ? [tile, twin] : [tile];
  const frames = tiles.map(frame).filter(Boolean);
  const named = (/** @type {Tile} */ shown) => el("bdi", { class: "file" }, shown.name);
  return el(
    "li",
    { tabindex: 0, "data-card": keyOf(card) },
    frames.length > 0 &&
      el("button", { type: "button", class: "enlarge", "aria-label": `Enlarge ${tile.name}` }, ...frames),
    el("span", { class: "muted" }, named(tile), ...(tiles[1] ? [" is like ", named(tiles[1])] : [])),
    question === "label" && el("span", {}, "Labelled ", className(card.given), chance(card, 0)),
    reasonFor(card) ? el("span", { class: "muted" }, reasonFor(card)) : null,
    el("span", { class: "review-choices" }, ...choiceButtons(card)),
  );
}

export class CardList {
  /** @param {Question} question @param {Decisions} decisions @param {Pictures} pictures */
  constructor(question, decisions, pictures) {
    this.decisions = decisions;
    this.pictures = pictures;
    this.cards = decisions.cards[question];
    /** The field of the address that holds its length, and the id of its element. @type {"suspects" | "copies"} */
    this.field = question === "label" ? "suspects" : "copies";
    this.section = one(`section[data-question="${question}"]`);
    this.length = MORE_CARDS;
    this.withDecided = false;
    /** What is decided from now on stays in its place. */
    this.earlier = new Set(this.cards.filter((card) => decisions.answerTo(card)));
    /** @type {Map<Card, HTMLElement>} */
    this.items = new Map();
    one(`#more-${this.field}`).onclick = () => {
      const firstNew = this.listed()[this.length];
      // A long list grows faster.
      this.length += Math.max(MORE_CARDS, Math.min(this.length, 8 * MORE_CARDS));
      this.focus(firstNew);
    };
  }

  listed() {
    return this.cards.filter((card) => this.withDecided || !this.earlier.has(card));
  }

  /** @param {Card} card */
  item(card) {
    let item = this.items.get(card);
    if (!item) {
      item = itemOf(card);
      all("[data-picture]", item).forEach(this.pictures.watch);
      this.items.set(card, item);
    }
    markAnswer(item, card, this.decisions.answerTo(card));
    return item;
  }

  draw() {
    const listed = this.listed();
    const shown = listed.slice(0, this.length).map((card) => this.item(card));
    reconcile(one(`#${this.field}`), shown);
    put(
      `#${this.field}-shown`,
      listed.length ? `${count(shown.length)} of ${count(listed.length)} are shown.` : "",
    );
    one(`#more-${this.field}`).hidden = shown.length === listed.length;
    one(".check", this.section).hidden = !this.earlier.size;
    one(".review", this.section).hidden = !this.cards.length;
    if (this.cards.length) this.section.hidden = false;
  }

  /** List as far as this card at once, so that the next key finds it. @param {Card} card */
  focus(card) {
    if (!this.withDecided) this.earlier.delete(card);
    const place = this.listed().indexOf(card);
    if (place >= this.length) this.length = MORE_CARDS * (Math.floor(place / MORE_CARDS) + 1);
    this.draw();
    this.item(card).focus({ preventScroll: true });
    this.item(card).scrollIntoView({ block: "nearest" });
    update({ [this.field]: this.length, card: "" }, this.decisions);
  }
}
