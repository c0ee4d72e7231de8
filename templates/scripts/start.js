// Start the page, and draw it whenever the state changes.

import { bindControls, bindTheme, syncControls } from "./controls.js";
import { all, one, showFailure } from "./dom.js";
import { bindDownloads } from "./downloads.js";
import { sharedFields } from "./fields.js";
import { linkHeadline, loadHeadline } from "./headline.js";
import { modelNames, opened, openModel } from "./models.js";
import { markFocus, restoreScroll } from "./place.js";
import { loadShard } from "./shards.js";
import { site } from "./site.js";
import { followAddress, state } from "./state.js";

/** @type {By<PageScript>} */
let pages;
/** @type {By<View>} */
const views = {};
let renders = 0;
let shownPage = "";
let drawnPage = "";

/** In a single file, do what loading another page would. */
function turnPage() {
  for (const page of all("[data-page]")) page.hidden = page.dataset.page !== state.page;
  document.title = `${one(`#to-${state.page}`).textContent} · ${document.body.dataset.title}`;
  if (shownPage) {
    const heading = one(`[data-page="${state.page}"] h1`);
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shownPage = state.page;
  // On a phone the navigation is swiped.
  const [link, row] = [one(`#to-${state.page}`), one(".masthead nav")];
  row.scrollLeft = link.offsetLeft + (link.offsetWidth - row.clientWidth) / 2;
}

export async function render() {
  const mine = ++renders;
  document.body.ariaBusy = "true";
  if (state.model !== modelNames()[opened]) {
    if (shownPage !== state.page) scrollTo(0, 0);
    return location.reload();
  }
  const refocus = markFocus();
  try {
    if (shownPage !== state.page) turnPage();
    views[state.page] ??= pages[state.page].start();
    syncControls();
    const [draw, headline] = await Promise.all([views[state.page](state), loadHeadline(state)]);
    // A later change has overtaken this one.
    if (mine !== renders) return;
    one("#failure").hidden = true;
    linkHeadline(headline, state.page);
    draw();
    refocus();
    if (drawnPage !== state.page) restoreScroll();
    drawnPage = state.page;
  } catch (error) {
    if (mine !== renders) return;
    showFailure(error);
  }
  document.body.ariaBusy = "false";
}

/** @param {By<PageScript>} scripts The page.js of each folder, by the folder’s name. */
export function start(scripts) {
  pages = scripts;
  openModel();
  bindTheme();
  bindDownloads();
  loadShard("site").then((loaded) => {
    Object.assign(site, loaded);
    bindControls();
    let width = innerWidth;
    addEventListener("resize", () => {
      if (width !== innerWidth) render();
      width = innerWidth;
    });
    const built = Object.keys(pages).filter((name) => document.getElementById(`to-${name}`));
    followAddress(Object.assign(sharedFields(), ...built.map((name) => pages[name].fields?.())), render);
  }, showFailure);
}
