// A reviewer's answers: those in this build's corrections, and those that the browser keeps.
// Each answer is stored under a key of its own, so that two tabs never write over each other.

import { site } from "../site.js";

const STORED = "conformal-lens-decision:";
const ID_BYTES = 6;
export const QUESTIONS = /** @type {Question[]} */ (["label", "copy"]);

/** @param {{ question: string, id: string }} card */
export function keyOf({ question, id }) {
  return `${question}-${id}`;
}

/** An answer's verb, and the name of any new label. @param {Reply} answer */
export function partsOf(answer) {
  const [verb, ...words] = (answer ?? "").split(" ");
  return { verb, title: words.join(" ") };
}

/** The answer that gives a card this label. @param {Card} card @param {number} label */
export function labelled(card, label) {
  return label === card.given ? "keep" : `relabel ${site.classes[label]}`;
}

/** Storage may be forbidden, and another program may have written to it. @param {string} key */
function read(key) {
  try {
    return JSON.parse(String(localStorage.getItem(key)));
  } catch {
    return null;
  }
}

/** Whether it could be stored. Null removes the key. @param {string} key @param {unknown} value */
function write(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage).flatMap((key) =>
      key.startsWith(STORED) ? key.slice(STORED.length) : [],
    );
  } catch {
    return [];
  }
}

/** Returns whether an id is that of one of this site's examples. @param {Fix["identity"]} identity */
function membership({ prefix, ids }) {
  if (prefix) return (/** @type {string} */ id) => id.startsWith(`${prefix}-`);
  const digits = Array.from(ids, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const known = new Set(digits.match(new RegExp(`.{${2 * ID_BYTES}}`, "g")));
  return (/** @type {string} */ id) => known.has(id);
}

export class Decisions {
  /** @param {Fix} fix */
  constructor(fix) {
    this.cards = fix.cards;
    /** @type {Map<string, Card>} */
    this.byKey = new Map();
    for (const question of QUESTIONS) {
      for (const card of fix.cards[question]) this.byKey.set(keyOf(Object.assign(card, { question })), card);
    }
    /** @type {Map<string, Entry>} */
    this.entries = new Map();
    this.belongs = membership(fix.identity);
    this.labels = new Map(site.classes.map((title, label) => [title, label]));
    this.formerKey = `conformal-lens-review-${fix.identity.formerKey}`;
    this.canSave = write(STORED, " ".repeat(500)) && write(STORED, null);
    this.sync();
  }

  /** Take in what other tabs have decided, and store whatever the browser lacks, as after it was cleared. */
  sync() {
    const stored = new Set();
    for (const key of storedKeys()) {
      const entry = this.readEntry(key);
      if (!entry || entry.time < (this.entries.get(key)?.time ?? 0)) continue;
      this.entries.set(key, entry);
      stored.add(key);
    }
    const lacking = [...this.entries].filter(([key]) => !stored.has(key));
    if (lacking.length) this.canSave = lacking.every(([key, entry]) => write(STORED + key, entry));
  }

  /** An entry, if it is about this site. Its example gets a card if this build gave it none.
   * @param {string} key @returns {Entry | undefined} */
  readEntry(key) {
    const question = QUESTIONS.find((question) => key.startsWith(`${question}-`));
    const id = key.slice(`${question}-`.length);
    /** @type {Entry | null} */
    const entry = question && this.belongs(id) ? read(STORED + key) : null;
    const given = this.labels.get(String(entry?.given));
    if (!question || !entry?.replaced || given === undefined) return;
    const { verb, title } = partsOf(entry.answer);
    if (verb === "relabel" && !this.labels.has(title)) return;
    if (!this.byKey.has(key) && (entry.answer || entry.downloaded)) {
      const tile = { name: entry.name, label: given, guess: null, picture: null };
      const card = { question, id, tile, given, applied: null, why: [], twin: null };
      this.byKey.set(key, card);
      this.cards[question].push(card);
    }
    return entry;
  }

  /** The browser's entry, unless the corrections hold an answer that was made since, elsewhere.
   * @param {Card} card @returns {Entry} */
  entryOf(card) {
    const { applied } = card;
    const entry = this.entries.get(keyOf(card));
    if (entry) {
      const isPending = entry.answer !== entry.downloaded;
      if (!applied || isPending || applied === entry.answer || entry.replaced.includes(applied)) return entry;
    }
    const [name, given] = [card.tile.name, site.classes[card.given]];
    return { name, given, answer: applied, downloaded: applied, replaced: [], time: entry?.time ?? 0 };
  }

  /** @param {Card} card */
  answerTo(card) {
    return this.entryOf(card).answer;
  }

  /** @param {Card} card @param {Partial<Entry>} changes */
  amend(card, changes) {
    const entry = this.entryOf(card);
    const replaced = [...new Set([...entry.replaced, entry.downloaded, card.applied])].filter(Boolean);
    const time = Math.max(Date.now(), entry.time + 1);
    this.entries.set(keyOf(card), { ...entry, replaced, time, ...changes });
  }

  /** @param {Card} card @param {Reply} answer */
  decide(card, answer) {
    this.amend(card, { answer });
    this.sync();
  }

  /** The cards whose answers are in no file yet. */
  pending() {
    return [...this.byKey.values()].filter((card) => this.answerTo(card) !== this.entryOf(card).downloaded);
  }

  /** The table for --corrections. An answer that was taken back has a row too, as an earlier file holds it. */
  rows() {
    const rows = [...this.byKey.values()].flatMap((card) => {
      const { answer, given, replaced } = this.entryOf(card);
      const { verb, title } = partsOf(answer);
      const label = verb === "keep" && card.question === "label" ? given : title;
      const row = [card.tile.name, label, verb || "undo", card.question, given, card.checksum ?? ""];
      return answer || replaced.length ? [row] : [];
    });
    return [["name", "label", "decision", "about", "old_label", "checksum"], ...rows];
  }

  markDownloaded() {
    for (const card of this.pending()) this.amend(card, { downloaded: this.answerTo(card) });
    this.sync();
  }

  /** The first release's answers for these names and labels, which other data may share. @returns {[Card, Reply][]} */
  former() {
    const kept = read(this.formerKey);
    /** @type {Map<string, number | null>} */
    const labels = new Map(Array.isArray(kept) ? kept : []);
    return this.cards.label.flatMap((card) => {
      const label = labels.get(card.tile.name);
      if (label === undefined || this.answerTo(card)) return [];
      return [[card, label === null ? "drop" : labelled(card, label)]];
    });
  }
}
