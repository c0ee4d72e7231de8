// What the page says of the chosen set.

import { el, put } from "../dom.js";
import { faultText } from "../explore/sentences.js";
import { counted, fixed, percent, targetText } from "../format.js";
import { furtherTerms, isMacro } from "../promise.js";
import { site } from "../site.js";
import { state } from "../state.js";

/** @type {By<string>} */
export const TONES = { Yes: "good", No: "bad" };

/** The chosen set's examples, in words. @param {ShiftSet} set */
export function subject(set) {
  if (set.name === "clean") return [`clean ${site.noun}s`];
  if (!set.wording) return [`${site.noun}s of `, el("bdi", { class: "name" }, set.name)];
  return [
    `${site.noun}s with ${set.name === "jpeg" ? "JPEG compression" : set.name.replace("contrast", "low contrast")} (${set.wording})`,
  ];
}

/** @param {number} p */
export function pValueText(p) {
  return p < 0.001 ? "< 0.001" : fixed(p, 3);
}

/** @param {ShiftAudit} audit @param {number} step */
export function bandText({ coverage_low: low, coverage_high: high }, step) {
  return low && high ? `${percent(low[step])} to ${percent(high[step])}` : "";
}

/** @param {ShiftSet} set @param {ShiftAudit} audit @param {ShiftAudit} clean @param {number} step */
function story(set, audit, clean, step) {
  const [was, is] = [clean, audit].map(({ mean_size }) => fixed(mean_size[step], 2));
  const sizes =
    audit === clean
      ? ` They have ${is} labels on average.`
      : ` Their mean size ${was === is ? `stays at ${is}` : `goes from ${was} to ${is}`}.`;
  if (!audit.coverage || !audit.answer) {
    const outputs =
      set.differs === null
        ? ""
        : `: these ${set.differs ? "differ" : "cannot be told"} from those on the calibration ${site.noun}s`;
    return [
      el("strong", {}, "Coverage is unknown."),
      " The ",
      ...subject(set),
      ` have no labels, so only the sets and the model’s outputs can be seen${outputs}. ${percent(audit.empty[step])} of the sets are empty.${sizes}`,
    ];
  }
  const [answer, coverage] = [audit.answer[step], audit.coverage[step]];
  const fault = audit.faults?.[step];
  return [
    el(
      "strong",
      { class: `shift-answer ${TONES[answer] ?? ""}` },
      { Yes: "The promise holds.", No: "No, the promise does not hold." }[answer] ?? `${answer}.`,
    ),
    " On ",
    ...subject(set),
    ", the conformal sets hold the truth for ",
    el("strong", {}, percent(coverage)),
    isMacro(state.predictor) && " on average over the classes",
    `, where ${targetText(step)} is promised${furtherTerms()} and chance allows ${bandText(audit, step)}`,
    fault && fault !== "overall" ? `${faultText(fault)}.` : ".",
    sizes,
  ];
}

/** @param {ShiftSet} set @param {ShiftAudit} audit @param {ShiftSet} first @param {ShiftAudit} clean @param {number} step */
export function tellShift(set, audit, first, clean, step) {
  put("#shift-story", ...story(set, audit, clean, step));
  put("#shift-count", counted(set.examples, set.wording || set === first ? `test ${site.noun}` : site.noun));
  const answer = audit.answer?.[step];
  if (set.p_value === null || set.mean_top_probability === null)
    return put(
      "#shift-test",
      `The exchangeability test, which needs no labels, cannot be run on these ${site.noun}s.`,
    );
  const p = `p ${set.p_value < 0.001 ? "" : "= "}${pValueText(set.p_value)}`;
  put(
    "#shift-test",
    `Could you tell without labels? The mean top probability is ${percent(set.mean_top_probability)}`,
    set !== first &&
      first.mean_top_probability !== null &&
      `, against ${percent(first.mean_top_probability)} on clean ${site.noun}s`,
    ". The exchangeability test, which also counts the predicted classes, ",
    el("strong", {}, set.differs ? "finds a difference" : "finds no difference"),
    ` from the calibration ${site.noun}s (${p})`,
    set.differs && answer === "Yes"
      ? ", though the promise holds."
      : !set.differs && answer === "No"
        ? ", though the promise fails."
        : ".",
  );
}
