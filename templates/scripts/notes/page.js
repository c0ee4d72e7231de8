// The Notes page: typeset the formulas, then go to the section that the link names.

import { all, one } from "../dom.js";

/** @returns {View} */
export function start() {
  const typeset = MathJax.startup.promise.then(() => {
    // MathJax measures the surrounding type, so the page must be visible.
    one('[data-page="notes"]').hidden = false;
    scrollTo(0, 0);
    return MathJax.typesetPromise(all(".math"));
  });
  return async ({ section }) => {
    await typeset;
    return () => {
      const heading = document.getElementById(`section-${section}`);
      heading?.focus();
      heading?.scrollIntoView();
    };
  };
}
