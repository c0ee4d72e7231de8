// Reviewing labels and copies: the keys and buttons, undoing, the progress, and the file for --corrections.

/** @import { Pictures } from "./pictures.js" */
import { all, one, put } from "../dom.js";
import { csvText, save } from "../downloads.js";
import { count, counted } from "../format.js";
import { state, update } from "../state.js";
import { choicesOf, markAnswer } from "./cards.js";
import { Decisions, keyOf, labelled, partsOf, QUESTIONS } from "./decisions.js";
import { CardList } from "./list.js";
import { pickLabel } from "./picker.js";
import { Viewer } from "./viewer.js";

/** @type {Record<Question, By<string>>} */
const DONE = {
  label: { keep: "kept", relabel: "relabelled", drop: "dropped" },
  copy: { confirm: "confirmed", keep: "overruled", drop: "dropped" },
};

/** @param {Decisions} decisions @param {Question} question */
function progress(decisions, question) {
  const verbs = decisions.cards[question].map((card) => partsOf(decisions.answerTo(card)).verb);
  const times = (/** @type {string} */ wanted) => verbs.filter((verb) => verb === wanted).length;
  const done = Object.entries(DONE[question]).flatMap(([verb, word]) =>
    times(verb) ? `${count(times(verb))} ${word}` : [],
  );
  const reviewed = done.length ? `${count(verbs.length - times(""))} reviewed: ${done.join(", ")}. ` : "";
  return `${reviewed}${times("") ? count(times("")) : "None"} to go.`;
}

/** Returns the function that draws the review. @param {Fix} fix @param {Pictures} pictures */
export function review(fix, pictures) {
  const decisions = new Decisions(fix);
  const lists = {
    label: new CardList("label", decisions, pictures),
    copy: new CardList("copy", decisions, pictures),
  };
  const viewer = new Viewer(fix, pictures);
  const page = one('[data-page="fix"]');
  /** Each step's cards, with their answers before and after it. @type {[Card, Reply, Reply][][]} */
  const steps = [];

  function draw() {
    for (const question of QUESTIONS) lists[question].draw();
    if (viewer.card) markAnswer(viewer.dialog, viewer.card, decisions.answerTo(viewer.card));
    const [pending, isEmpty] = [decisions.pending().length, decisions.rows().length === 1];
    for (const bar of all(".review-bar")) {
      const question = /** @type {Question} */ (bar.dataset.question ?? viewer.card?.question ?? "label");
      one(".progress", bar).textContent = progress(decisions, question);
      one(".pending", bar).textContent = pending ? `${counted(pending, "decision")} not downloaded yet.` : "";
      one(".notice", bar).hidden = decisions.canSave;
      one("[data-do=undo]", bar).toggleAttribute("disabled", !steps.length);
      one("[data-do=download]", bar).toggleAttribute("disabled", isEmpty);
    }
    const former = decisions.former().length;
    one("#former").hidden = !former;
    put("#former-count", counted(former, "decision"));
  }

  /** @param {Card} card */
  function enlarge(card) {
    viewer.show(card);
    draw();
    update({ card: keyOf(card) }, decisions);
  }

  function closeViewer() {
    const { card } = viewer;
    viewer.card = null;
    viewer.dialog.close();
    if (card) lists[card.question].focus(card);
  }

  /** @param {Card | undefined} card */
  function goTo(card) {
    if (card && viewer.card) enlarge(card);
    else if (card) lists[card.question].focus(card);
  }

  /** The first undecided card after this place, or else before it. @param {Question} question */
  function undecided(question, after = -1) {
    const cards = decisions.cards[question];
    return [...cards.slice(after + 1), ...cards].find((card) => !decisions.answerTo(card));
  }

  /** @param {[Card, Reply][]} answers */
  function decide(...answers) {
    decisions.sync();
    const changes = answers.filter(([card, answer]) => answer !== decisions.answerTo(card));
    if (changes.length) steps.push(changes.map(([card, answer]) => [card, decisions.answerTo(card), answer]));
    for (const [card, answer] of changes) decisions.decide(card, answer);
    draw();
  }

  /** A click on the present answer takes it back. @param {Card} card @param {string} key @param {boolean} clicked */
  function choose(card, key, clicked) {
    const choice = choicesOf(card).find((choice) => choice.key === key);
    const give = (/** @type {string} */ answer) => {
      decide([card, answer]);
      if (viewer.card || !clicked)
        goTo(undecided(card.question, decisions.cards[card.question].indexOf(card)));
    };
    if (!choice) return;
    if (!choice.answer) pickLabel(card, (label) => give(labelled(card, label)));
    else if (clicked && choice.answer === decisions.answerTo(card)) decide([card, null]);
    else give(choice.answer);
  }

  /** @param {Card} card @param {number} by */
  function move(card, by) {
    const cards = viewer.card ? decisions.cards[card.question] : lists[card.question].listed();
    goTo(cards[cards.indexOf(card) + by]);
  }

  /** By a button's `data-do`. @type {By<(question: Question) => void>} */
  const actions = {
    start: (question) => enlarge(undecided(question) ?? decisions.cards[question][0]),
    close: closeViewer,
    previous: () => viewer.card && move(viewer.card, -1),
    next: () => viewer.card && move(viewer.card, 1),
    former: () => decide(...decisions.former()),
    undo() {
      const step = steps.pop() ?? [];
      decisions.sync();
      // What another tab has decided since is not this tab's to undo.
      for (const [card, before, after] of step)
        if (decisions.answerTo(card) === after) decisions.decide(card, before);
      draw();
      goTo(step[0]?.[0]);
    },
    download() {
      decisions.sync();
      // The byte-order mark tells Excel, and a command with --encoding, that this is UTF-8.
      save("corrections.csv", `\ufeff${csvText(decisions.rows())}`);
      decisions.markDownloaded();
      draw();
    },
  };

  /** @param {Element} target */
  const cardAt = (target) => viewer.card ?? decisions.byKey.get(String(target.closest("li")?.dataset.card));

  page.addEventListener("click", (event) => {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (!button) return;
    const { key, do: action, tile } = button.dataset;
    const card = cardAt(button);
    // The second half of a double click would decide the next card, unseen.
    if (key && card && event.detail < 2) choose(card, key, true);
    else if (action) actions[action](/** @type {Question} */ (button.closest("section")?.dataset.question));
    else if (tile) viewer.showAlone(JSON.parse(tile));
    else if (card && button.matches(".enlarge")) enlarge(card);
  });

  // On the document, as the large view has its keys wherever the focus is.
  document.addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const key = event.key?.toLowerCase();
    const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && (key !== "z" || event.shiftKey));
    const isOurs = viewer.dialog.open || target.closest(".review");
    if (isShortcut || !isOurs || event.defaultPrevented || target.closest("#picker")) return;
    const card = cardAt(target);
    const by = { arrowright: 1, arrowleft: -1 }[key];
    if (by && card) move(card, by);
    else if (event.repeat && /^([a-z ]|enter)$/.test(key)) event.preventDefault();
    else if (key === "escape" && viewer.dialog.open) closeViewer();
    else if (key === "b" && viewer.dialog.open) viewer.brighten();
    else if (key === "z" && (viewer.card || !viewer.dialog.open)) actions.undo("label");
    else if (key === "enter" && card && target.matches("li")) enlarge(card);
    else if (card && choicesOf(card).some((choice) => choice.key === key)) choose(card, key, false);
    else return;
    event.preventDefault();
  });

  // The keys go on working after a click on the bar, as the card keeps the focus.
  for (const button of all(".review-bar button")) button.onmousedown = (event) => event.preventDefault();
  viewer.dialog.oncancel = closeViewer;
  addEventListener("popstate", () => {
    /** @type {HTMLDialogElement} */ (one("#picker")).close();
    if (state.card && state.page === "fix") return;
    viewer.card = null;
    viewer.dialog.close();
  });
  for (const name of ["storage", "focus", "pageshow"]) {
    addEventListener(name, () => {
      decisions.sync();
      draw();
    });
  }
  addEventListener("beforeunload", (event) => {
    decisions.sync();
    if (!decisions.canSave && decisions.pending().length) event.preventDefault();
  });

  return (/** @type {State} */ view) => {
    for (const list of Object.values(lists))
      Object.assign(list, { length: view[list.field], withDecided: view.decided });
    const card = decisions.byKey.get(view.card);
    if (card && card !== viewer.card) viewer.show(card);
    draw();
  };
}
