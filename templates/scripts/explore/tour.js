// The guided path: six links, each of which sets the view, points at one part of it and says one thing.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
/** @import { Standing } from "./sentences.js" */
/** @import { Tally } from "./tally.js" */
import { viewLink } from "../controls.js";
import { all, className, el, one, put } from "../dom.js";
import { count, pText, targetText } from "../format.js";
import { site } from "../site.js";
import { state, update } from "../state.js";
import { cutText, guess, howRanked, howStrange, inOrOut } from "./sentences.js";
import { overAll } from "./tally.js";

/** @typedef {{ example: Example, standing: Standing, tally: Tally, view: State }} Scene */

/** @type {{ title: string, points: string, say(scene: Scene): Child[] }[]} */
export const STEPS = [
  {
    title: "The model’s guess",
    points: "#model-set",
    say: ({ example, view }) => [
      ...guess(example),
      `Its own set takes labels until their probabilities pass ${targetText(view.epsilon)}. Nobody has checked those probabilities.`,
    ],
  },
  {
    title: "How strange is a label?",
    points: "#p-value .working",
    say: ({ example, standing, view }) => [
      "Conformal prediction tries each label in turn, and scores how strange it would be: the larger, the stranger. ",
      ...howStrange(example, standing, view),
    ],
  },
  {
    title: "Its rank",
    points: "#neighbours:not([hidden]), #p-value figure",
    say: ({ example, standing }) => [
      `A score means little until it is ranked among ${site.noun}s whose labels are known. `,
      howRanked(example, standing),
    ],
  },
  {
    title: "The p-value",
    points: "#p-value figure",
    say: ({ standing: { label, p, n } }) => [
      `That rank, as a share of all ${count(n + 1)}, is the p-value of `,
      className(label),
      `: ${pText(p)}. A true label is as likely to take one rank as another, so it is seldom among the strangest.`,
    ],
  },
  {
    title: "The cut",
    points: "#conformal-set",
    say: ({ example, standing, view }) => [
      `The set keeps each label whose p-value is above ${cutText(view.epsilon)}. ${pText(standing.p)} is `,
      ...inOrOut(example, standing, view),
      standing.label in site.classEpsilon
        ? " Move ε, and only the other labels’ cuts move."
        : " Move ε, and watch the cut move.",
    ],
  },
  { title: "The count", points: "#tally figure", say: ({ tally, view }) => overAll(tally, view) },
];

/** @param {string} points Selectors, the best first. */
function pointAt(points) {
  const part = points
    .split(", ")
    .map((selector) => one(selector))
    .find(Boolean);
  part?.classList.add("pointed");
  return part;
}

export function tour() {
  const [card, opener] = [one("#tour"), one("#tour-start")];
  const { image, step: epsilon, score, predictor } = site.opening;
  opener.dataset.view = JSON.stringify({
    image,
    epsilon,
    score,
    predictor,
    scaled: false,
    label: null,
    tour: 1,
  });
  const close = () => {
    update({ tour: null });
    opener.focus({ preventScroll: true });
  };
  one("#tour-close").onclick = close;
  addEventListener("keydown", (event) => event.key === "Escape" && state.tour && close());
  /** @type {number | null} */
  let shown = null;
  let linkedFor = "";

  /** @param {Scene} scene */
  return (scene) => {
    const { tour: step, image } = scene.view;
    const arrived = step !== shown;
    shown = step;
    card.hidden = step === null;
    for (const part of all(".pointed")) part.classList.remove("pointed");
    if (step === null) return;
    const { title, points, say } = STEPS[step - 1];
    put("#tour-heading", title);
    put("#tour-text", ...say(scene));
    if (linkedFor !== `${step} ${image}`) {
      linkedFor = `${step} ${image}`;
      /** @param {number} to @param {string} words */
      const link = (to, words) => viewLink({ tour: to, label: to > 1 ? site.labels[image] : null }, words);
      const links = STEPS.map(({ title }, at) =>
        Object.assign(link(at + 1, String(at + 1)), {
          title,
          ariaLabel: `Step ${at + 1}: ${title}`,
          ariaCurrent: at + 1 === step ? "step" : null,
        }),
      );
      put("#tour-steps", ...links.map((link) => el("li", {}, link)));
      put(
        "#tour-next",
        step < STEPS.length
          ? link(step + 1, "Next →")
          : viewLink({ page: "validity" }, "Does the promise hold? →"),
      );
    }
    const part = pointAt(points);
    if (!arrived || !part) return;
    one("#tour-next a").focus({ preventScroll: true });
    const { top, bottom } = part.getBoundingClientRect();
    if (top < 90 || bottom > card.getBoundingClientRect().top) part.scrollIntoView();
  };
}
