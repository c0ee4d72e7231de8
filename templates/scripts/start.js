// Start the page, and draw it whenever the state changes.

import { bindControls, bindTheme, syncControls } from "./controls.js";
import { all, one, put } from "./dom.js";
import { loadShard } from "./shards.js";
import { site } from "./site.js";
import { readLocation, state } from "./state.js";

/** @type {By<PageScript>} */
let pages;
/** @type {By<View>} */
const views = {};
let renders = 0;

/** @param {unknown} error */
export function showFailure(error) {
  put("#failure", `This view cannot be shown: ${error instanceof Error ? error.message : error}.`);
  one("#failure").hidden = false;
  console.error(error);
}

export async function render() {
  const mine = ++renders;
  document.body.ariaBusy = "true";
  try {
    views[state.page] ??= pages[state.page].start();
    syncControls();
    const draw = await views[state.page](state);
    // A later change has overtaken this one.
    if (mine !== renders) return;
    for (const page of all("[data-page]")) {
      const hidden = page.dataset.page !== state.page;
      if (page.hidden && !hidden) scrollTo(0, 0);
      if (page.hidden !== hidden) page.hidden = hidden;
    }
    one("#failure").hidden = true;
    draw();
  } catch (error) {
    showFailure(error);
  }
  document.body.ariaBusy = "false";
}

/** @param {By<PageScript>} scripts The page.js of each folder, by the folder’s name. */
export function start(scripts) {
  pages = scripts;
  bindTheme();
  loadShard("site").then((loaded) => {
    Object.assign(site, loaded);
    const follow = () => {
      readLocation();
      render();
    };
    bindControls();
    addEventListener("popstate", follow);
    let width = innerWidth;
    addEventListener("resize", () => {
      if (width !== innerWidth) render();
      width = innerWidth;
    });
    follow();
  }, showFailure);
}
