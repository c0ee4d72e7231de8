// The Validity page: the verdict, and the evidence for it.

import { all, className, el, one, put } from "../dom.js";
import { classField, flag, oneOf, whole, words } from "../fields.js";
import { epsilonText, fixed, percent } from "../format.js";
import { loadHeadline, showHeadline } from "../headline.js";
import { goToSection } from "../place.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf } from "../state.js";
import { drawAutomation } from "./automation.js";
import { classTable } from "./classes.js";
import { drawCurves } from "./curves.js";
import { gallery, openGallery, subgroupFilters } from "./gallery.js";
import { drawMethods, TONES } from "./methods.js";
import { resplitChart } from "./resplits.js";
import { drawSlices } from "./slices.js";
import { subgroupTable } from "./subgroups.js";
import { drawTails } from "./tails.js";

/** @param {Validity} validity @param {MethodDetail} detail @param {State} view */
function tellVerdict({ methods }, { verdicts }, view) {
  const step = view.epsilon;
  const { answer, reason, caution, subgroups, worst, worst_class: worstClass } = verdicts[step];
  // Green is kept for the user's own limits, as this promise holds of any model.
  one("#promise-verdict").className = `answer ${answer === "Yes" ? "ink" : TONES[answer]}`;
  put("#validity-story", el("strong", {}, `${answer}.`), ` ${reason}`);
  one("#caution").hidden = !caution;
  put("#caution", caution);
  one("#worst-subgroups").hidden = !subgroups;
  put("#worst-subgroups", subgroups);
  put("#worst-before", worst[0]);
  put("#worst-after", worst[1]);
  const button = one("#worst-class");
  button.hidden = worstClass === null;
  if (button.dataset.label !== String(worstClass))
    put("#worst-class", worstClass !== null && className(worstClass));
  button.dataset.label = String(worstClass);
  button.onclick = () => openGallery({ class: worstClass, show: "conformal" });
  put(
    "#beside-model",
    `These sets have ${fixed(methods[methodOf(view)].mean_size[step], 2)} labels on average. The model’s own set, which promises `,
    `nothing, covers ${percent(methods.model.coverage[step])} with ${fixed(methods.model.mean_size[step], 2)}.`,
  );
  for (const place of all("[data-epsilon]")) place.textContent = `ε = ${epsilonText(step)}`;
}

/** @returns {By<Field>} */
export function fields() {
  return {
    show: oneOf(["all", "missed", "conformal", "model", "empty", "largest"]),
    class: classField(),
    whole: flag(),
    methods: flag(site.methodsNamed),
    sort: oneOf([
      "reading",
      "name",
      "coverage",
      "tested",
      "high",
      "accuracy",
      "size",
      "model",
      "calibrated",
      "smallest",
    ]),
    descending: flag(),
    search: words(),
    rows: whole(1, Math.max(site.classes.length, 12), 12),
    tiles: { ...whole(1, Math.max(site.names.length, 24), 24), resetBy: ["show", "class", "subgroup"] },
    draws: whole(0, 2000),
    "max-error": {
      initial: site.maxError,
      allows: `one of ${site.limits.join(", ")}`,
      read: (text) => site.limits.find((limit) => limit === +text),
    },
    subgroup: { ...oneOf([...subgroupFilters().keys()]), initial: null, allows: "a column and its value" },
    subgroups: whole(1, Math.max(site.subgroups, 12), 12),
  };
}

/** @returns {View} */
export function start() {
  const [drawClasses, drawResplits, drawGallery] = [classTable(), resplitChart(), gallery()];
  const drawSubgroups = site.subgroups ? subgroupTable() : null;
  /** A change of width draws the same view again, and must keep the reader's place. @type {State | undefined} */
  let drawn;
  return async (view) => {
    /** @type {[Acceptance, Subgroups, SubgroupFigures, Validity, MethodDetail, SetDetail, Coverage, Coverage]} */
    const [acceptance, subgroups, figures, validity, detail, model, ...coverage] = await Promise.all([
      loadShard(`automation-${methodOf(view)}`),
      drawSubgroups && loadShard("subgroups"),
      drawSubgroups && loadShard(`subgroups-${methodOf(view)}`),
      loadShard("validity"),
      loadShard(`validity-${methodOf(view)}`),
      loadShard("validity-model"),
      loadShard(`coverage-${methodOf(view)}`),
      loadShard("coverage-model"),
    ]);
    const headline = await loadHeadline(view);
    return () => {
      showHeadline("#verdict", headline);
      tellVerdict(validity, detail, view);
      drawCurves(validity, view);
      drawMethods(validity, view);
      if (site.tails) drawTails(validity, view);
      drawSlices(detail, model, view.epsilon);
      drawClasses(validity, detail, coverage[1], view);
      drawSubgroups?.(subgroups, figures, view);
      if (site.limits.length) drawAutomation(acceptance, detail.singletons[view.epsilon], view);
      drawResplits(validity.methods[methodOf(view)], detail, view);
      drawGallery(detail, model, coverage[0], view);
      if (view !== drawn) goToSection(view);
      drawn = view;
    };
  };
}
