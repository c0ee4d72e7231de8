// The guided path: six links, each of which sets the view, points at one part of it and says one thing.

/** @import { Child } from "../dom.js" */
/** @import { Example } from "./example.js" */
/** @import { Standing } from "./sentences.js" */
/** @import { Tally } from "./tally.js" */
import { viewLink } from "../controls.js";
import { all, className, el, one, put } from "../dom.js";
import { count, epsilonText, pText, targetText } from "../format.js";
import { reveal } from "../place.js";
import { furtherTerms } from "../promise.js";
import { site } from "../site.js";
import { state, update } from "../state.js";
import { cutText, guess, howRanked, howStrange, inOrOut, ownSet, PROMISED, whatScore } from "./sentences.js";
import { moral } from "./tally.js";

/** @typedef {{ example: Example, standing: Standing, tally: Tally, view: State }} Scene */

/**
 * `points` has selectors, the best first. All from `from`, or else from the top of its figure, down to that
 * part is brought into view.
 * @type {{ title: string, points: string, from?: string, say(scene: Scene): Child[] }[]}
 */
export const STEPS = [
  {
    title: "The model’s guess",
    points: "#model-set",
    from: ".specimen",
    say: ({ example, view }) => [
      ...guess(example, view),
      "A set of labels is a safer answer. The error rate ε says how often it may miss the truth. ",
      `At ε = ${epsilonText(view.epsilon)}, the model’s ${ownSet(view)} takes labels until their probabilities pass ${targetText(view.epsilon)}. That promises nothing, as they may be wrong.`,
    ],
  },
  {
    title: "How strange is a label?",
    points: "#ecdf-count",
    from: "#p-value .working",
    say: ({ example, standing, view }) => [
      "Conformal prediction tries each label in turn, and gives it a score: the larger, the stranger. ",
      whatScore(view.score),
      ...howStrange(example, standing, view),
    ],
  },
  {
    title: "Its rank",
    points: "#neighbours:not([hidden]), #ecdf",
    say: ({ example, standing }) => [
      `A score means little until it is ranked. Calibration ${site.noun}s were set aside for that, and each is scored at its true label. `,
      howRanked(example, standing),
    ],
  },
  {
    title: "The p-value",
    points: "#ecdf",
    say: ({ standing: { label, p, n } }) => [
      `That rank, as a share of all ${count(n + 1)}, is the p-value of `,
      className(label),
      `: ${pText(p)}. A true label is as likely to take one rank as another, so its p-value is seldom small.`,
    ],
  },
  {
    title: "The cut",
    points: "#conformal-set",
    say: ({ example, standing, view }) => [
      `The conformal set keeps each label whose p-value is above ${cutText(view.epsilon)}. Here ${pText(standing.p)} is `,
      ...inOrOut(example, standing, view),
      standing.label in site.classEpsilon
        ? " Move ε, and only the other labels’ cuts move."
        : " Move ε, and watch the cut move.",
    ],
  },
  {
    title: "The promise",
    points: "#tally-chart",
    say: ({ tally, view }) => [
      `Whatever the model, on ${site.noun}s like those of calibration the conformal set holds the truth at least ${targetText(view.epsilon)} of the time${furtherTerms()}${PROMISED[view.predictor] ? `, ${PROMISED[view.predictor]}` : ""}${site.within ? `, in each ${site.within}` : ""}. `,
      `Any one ${site.noun} can be missed. `,
      moral(tally, view),
    ],
  },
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
    // The reader goes on from the part that the tour spoke of last. The opener may be far out of view.
    const part = one(".pointed") ?? opener;
    if (part !== opener) part.tabIndex = -1;
    update({ tour: null });
    part.focus();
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
    const { title, points, from, say } = STEPS[step - 1];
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
    reveal(from ? one(from) : (part.closest("figure") ?? part), part, card.getBoundingClientRect().top);
  };
}
