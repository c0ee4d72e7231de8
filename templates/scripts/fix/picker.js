// Choosing another label, by typing part of its name. Nothing is chosen until Enter or a click.

import { all, className, el, input, one } from "../dom.js";
import { byName } from "../format.js";
import { site } from "../site.js";

const MOST_LISTED = 40;

/** The classes whose names hold the text, the closest first. @param {string} text @param {number[]} likely */
function matches(text, likely) {
  const wanted = text.trim().toLowerCase();
  const found = site.classes.flatMap((title, label) => {
    const at = title.toLowerCase().indexOf(wanted);
    const beginsWord = ` ${title.toLowerCase()}`.includes(` ${wanted}`);
    const closeness = title.length === wanted.length ? 0 : at === 0 ? 1 : beginsWord ? 2 : 3;
    const rank = likely.includes(label) ? likely.indexOf(label) : likely.length;
    return at < 0 ? [] : [{ title, label, closeness, rank }];
  });
  found.sort((a, b) => a.closeness - b.closeness || a.rank - b.rank || byName(a.title, b.title));
  return found.map(({ label }) => label);
}

/** Ask for a card's label. `chosen` is not called if the reader cancels. @param {Card} card @param {(label: number) => void} chosen */
export function pickLabel(card, chosen) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#picker"));
  const [box, list] = [input("#other-label"), one("#other-labels")];
  // These two have keys of their own.
  const likely = (card.likely ?? []).filter((label) => label !== card.given && label !== card.tile.guess);

  /** @param {number} label */
  function option(label) {
    const button = el("button", { type: "button" }, className(label));
    button.onclick = () => {
      dialog.close();
      chosen(label);
    };
    return button;
  }

  function draw() {
    const found = matches(box.value, likely);
    const rest =
      found.length > MOST_LISTED ? "Type to find the others." : found.length ? "" : "No class has that name.";
    list.replaceChildren(...found.slice(0, MOST_LISTED).map(option), el("p", { class: "muted" }, rest));
  }

  dialog.onkeydown = (event) => {
    const stops = [box, ...all("button", list)];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (move) stops[stops.indexOf(/** @type {HTMLElement} */ (event.target)) + move]?.focus();
    else if (event.key === "Escape") dialog.close();
    else if (event.repeat && /^(o|enter)$/i.test(event.key)) box.focus();
    else if (event.key === "Enter" && event.target === box) stops[1]?.click();
    else return;
    event.preventDefault();
  };
  one("#picker-cancel").onclick = () => dialog.close();
  box.oninput = draw;
  box.value = "";
  draw();
  dialog.showModal();
}
