// Start the page, and draw it whenever the state changes.

/** @type {By<() => View>} */
const PAGES = {
  explore: explorePage,
  validity: validityPage,
  calibration: calibrationPage,
  notes: notesPage,
};
/** @type {By<View>} */
const views = {};
let renders = 0;

/** @param {unknown} error */
function showFailure(error) {
  put("#failure", `This view cannot be shown: ${error instanceof Error ? error.message : error}.`);
  one("#failure").hidden = false;
  console.error(error);
}

async function render() {
  const mine = ++renders;
  document.body.ariaBusy = "true";
  try {
    views[state.page] ??= PAGES[state.page]();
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

function start() {
  bindTheme();
  loadShard("site").then((loaded) => {
    site = loaded;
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
