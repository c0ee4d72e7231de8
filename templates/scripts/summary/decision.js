// The Summary's three lists: where the model may be used, where not, and what to do next.

/** @import { Child } from "../dom.js" */
import { viewLink } from "../controls.js";
import { el, one, put } from "../dom.js";
import { count, percent } from "../format.js";
import { LEVEL_TONES } from "../headline.js";
import { shareText } from "../promise.js";
import { site } from "../site.js";
import { failure, unsafeValues } from "../validity/automation.js";

const MOST_LISTED = 5;
const AUTOMATION = { page: "validity", section: "validity-automation" };

/** @param {Partial<State>} view */
export function evidenceLink(view) {
  return el("span", { class: "unprinted" }, " ", viewLink(view, "Evidence"));
}

/** @param {string} tone @param {Child[]} words */
function item(tone, ...words) {
  return el("li", { class: tone }, ...words);
}

/** What a rule for automation adds to the first two lists. @param {AcceptanceRule | undefined} rule */
function automation(rule) {
  one("#summary-automated").parentElement?.toggleAttribute("hidden", !rule);
  if (!rule) return { uses: [], not: [] };
  const limit = `an error of at most ${shareText(rule.limit)}`;
  /** @param {string} tone @param {string} words */
  const not = (tone, words) => item(tone, words, evidenceLink(AUTOMATION));
  if (failure(rule)) {
    put(
      "#summary-automated",
      el("strong", { class: "bad failed" }, "Not safe"),
      ` The rule for ${limit} fails.`,
    );
    return { uses: [], not: [not("bad", `Not without review. ${failure(rule)}`)] };
  }
  const unsafe = unsafeValues(rule);
  const but = unsafe.length ? `, but not in ${unsafe[0].name}${unsafe[1] ? " and others" : ""}` : "";
  const share = percent(rule.examples_accepted);
  put("#summary-automated", el("strong", {}, share), ` of the cases can be left to it at ${limit}${but}.`);
  if (!rule.examples_accepted)
    return { uses: [], not: [not("ink", `Not without review: no case can be left to it at ${limit}.`)] };
  const lost = rule.classes.flatMap(({ name, lost }) =>
    lost ? [` That passes ${percent(lost)} of the ${name} cases as something else.`] : [],
  );
  return {
    uses: [
      item(
        "ink",
        `Without review, for the ${share} of the cases that it is surest of${but}.`,
        lost[0] ?? null,
      ),
    ],
    not: unsafe
      .slice(0, MOST_LISTED)
      .map(({ name, error }) =>
        not("model", `Not without review in ${name}: ${percent(error)} of what it accepts there is wrong.`),
      ),
  };
}

/** @param {SheetAt} at @param {AcceptanceRule | undefined} rule @param {Headline} headline */
export function drawDecision({ findings, uses, limits }, rule, { colour }) {
  const automated = automation(rule);
  const isBuiltRule = rule?.limit === site.maxError;
  const serious = findings.filter(
    ({ level, kind }) => level !== "note" && (kind !== "automation" || isBuiltRule),
  );
  // The rule's own lines say where it fails or is not safe.
  const listed = serious.filter(({ level, kind }) => kind !== "automation" || level === "unproven");
  const not = [
    ...listed
      .slice(0, MOST_LISTED)
      .map(({ level, headline, evidence }) => item(LEVEL_TONES[level], headline, evidenceLink(evidence))),
    listed.length > MOST_LISTED &&
      item("model", `There are ${count(listed.length - MOST_LISTED)} more, among the details.`),
    ...automated.not,
    ...findings.filter(({ kind }) => kind === "unknown").map(({ text }) => item("ink", text)),
    item("ink", "On data unlike this, such as from another camera, place or season."),
  ];
  const steps = [
    ...new Set(serious.map((finding) => finding.remedy)),
    ...(limits.some((limit) => limit.failure) ? ["Improve the model until it meets its limits."] : []),
    ...(limits.length
      ? []
      : ["Decide how often it must be right, and how long its lists may be. No such limit was set."]),
    "Audit it again on new labelled examples, from where it will be used.",
  ];
  put("#summary-uses", ...uses.map((use) => item("ink", use)), ...(colour === "red" ? [] : automated.uses));
  put("#summary-not", ...not);
  put(
    "#summary-next",
    ...steps
      .filter(Boolean)
      .slice(0, MOST_LISTED)
      .map((step) => el("li", {}, step)),
  );
}
