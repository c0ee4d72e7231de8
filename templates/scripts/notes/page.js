// The Notes page: list its sections, typeset its formulas, and go to the section that the link names.

import { viewLink } from "../controls.js";
import { all, el, one, put } from "../dom.js";
import { goToSection } from "../place.js";
import { calculatorFields, drawCalculator } from "./calculator.js";

/** Returns a function that puts the first paragraph in view back where it is now. */
function markPlace() {
  const reading =
    scrollY > 0 && all(".notes article > *").find((part) => part.getBoundingClientRect().top > 0);
  const top = reading ? reading.getBoundingClientRect().top : 0;
  return () => reading && scrollBy(0, reading.getBoundingClientRect().top - top);
}

function keepPlaceAcrossWidths() {
  let [width, goBack] = [innerWidth, markPlace()];
  addEventListener("scroll", () => {
    if (width === innerWidth) goBack = markPlace();
  });
  addEventListener("resize", () => {
    if (width !== innerWidth) goBack();
    width = innerWidth;
  });
}

/** The text can be read while the formulas' large script loads. */
async function typeset() {
  const ready = () => {
    // Other sites of the same host share this storage, and may have chosen a renderer that is not here.
    MathJax._.ui.menu.Menu.Menu.MENU_STORAGE = "conformal-lens-unused";
    MathJax.startup.defaultReady();
  };
  Object.assign(window, { MathJax: { startup: { typeset: false, ready }, options: { enableMenu: false } } });
  const inline = document.getElementById("mathjax");
  if (inline) document.head.append(el("script", {}, inline.textContent));
  else {
    await new Promise((onload, onerror) =>
      document.head.append(
        Object.assign(el("script", { src: "assets/vendor/tex-svg.js" }), { onload, onerror }),
      ),
    );
  }
  await MathJax.startup.promise;
  // Formulas change the height of the text above the reader, who should not notice.
  const goBack = markPlace();
  await MathJax.typesetPromise(all(".math"));
  goBack();
}

export const fields = calculatorFields;

/** @returns {View} */
export function start() {
  const links = all(".notes article h2").map((heading) =>
    viewLink({ section: heading.id.replace("section-", "") }, heading.textContent),
  );
  put(".contents ol", ...links.map((link) => el("li", {}, link)));
  keepPlaceAcrossWidths();
  const formulas = typeset().catch(() => {
    one("#no-formulas").hidden = false;
  });
  /** @type {State | undefined} */
  let shown;
  return async (view) => {
    drawCalculator(view);
    // A change of width draws the same view again, and must keep the reader's place.
    if (view !== shown) goToSection(view);
    shown = view;
    await formulas;
    return () => {};
  };
}
