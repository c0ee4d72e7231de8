// The Fix page. Most of it is written at the build; the classes and the review are drawn here.

import { all, className, el, one, put, refresh } from "../dom.js";
import { whole, words } from "../fields.js";
import { count, counted, fixed, percent } from "../format.js";
import { goToSection } from "../place.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { moreButton } from "../validity/more.js";
import { pictureLoader } from "./pictures.js";
import { MORE_SUSPECTS, review } from "./review.js";

const [FIRST_CLASSES, MORE_CLASSES, MOST_SUSPECTS] = [12, 50, 300];

/** @returns {By<Field>} */
export function fields() {
  return {
    find: words(),
    weakest: { ...whole(1, Math.max(site.classes.length, FIRST_CLASSES), FIRST_CLASSES), resetBy: ["find"] },
    suspects: whole(1, MOST_SUSPECTS, MORE_SUSPECTS),
  };
}

/** @param {Fix["classes"][number]} row */
function classRow({ label, accuracy, examples, size, takenFor }) {
  const others = takenFor.flatMap(([other, times], at) => [
    at > 0 && ", ",
    className(other),
    ` (${count(times)})`,
  ]);
  return el(
    "tr",
    {},
    el("th", { scope: "row", tabindex: -1 }, className(label)),
    ...[percent(accuracy), count(examples), size === null ? "–" : fixed(size, 2)].map((text) =>
      el("td", {}, text),
    ),
    el("td", {}, ...others),
  );
}

/** @param {Fix} fix */
function classes(fix) {
  const afterDraw = moreButton("#more-fix-classes", "#fix-classes tbody th", (shown) => ({
    weakest: Math.min(shown + MORE_CLASSES, site.classes.length),
  }));
  return (/** @type {State} */ view) => {
    const found = fix.classes.filter(({ label }) =>
      site.classes[label].toLowerCase().includes(view.find.toLowerCase()),
    );
    refresh(one("#fix-classes tbody"), found.slice(0, view.weakest).map(classRow));
    const shown = `${count(Math.min(found.length, view.weakest))} of ${counted(found.length, "class")}`;
    put(
      "#fix-class-count",
      `${shown}, the least accurate first. Set sizes are those of the test ${site.noun}s.`,
    );
    afterDraw(found.length <= view.weakest);
  };
}

/** @returns {View} */
export function start() {
  /** @type {((view: State) => void) | undefined} */
  let draw;
  return async (view) => {
    /** @type {Fix} */
    const fix = await loadShard("fix");
    if (!draw) {
      const loadPicture = pictureLoader(fix.perShard);
      all('[data-page="fix"] [data-picture]').forEach(loadPicture);
      const [drawClasses, drawSuspects] = [
        classes(fix),
        fix.suspects.length ? review(fix, loadPicture) : null,
      ];
      draw = (view) => {
        drawClasses(view);
        drawSuspects?.(view.suspects);
        goToSection(view);
      };
    }
    return () => draw?.(view);
  };
}
