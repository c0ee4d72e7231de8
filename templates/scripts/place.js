// The reader's place: what has the focus, and what is in view.

/** Returns a function that, if a draw has removed what has the focus now, gives it to what took its place. */
export function markFocus() {
  const focused = document.activeElement;
  /** Each ancestor, the nearest first, with the places of the children that lead down from it. */
  const ways = /** @type {[Element, number[]][]} */ ([]);
  for (
    let part = focused, way = /** @type {number[]} */ ([]);
    part?.parentElement;
    part = part.parentElement
  ) {
    way = [[...part.parentElement.children].indexOf(part), ...way];
    ways.push([part.parentElement, way]);
  }
  return () => {
    const [holder, way] = ways.find(([part]) => part.isConnected) ?? [];
    if (focused === document.body || document.activeElement !== document.body || !holder || !way) return;
    const same = way.reduce((part, at) => part?.children[at], holder);
    for (const heir of [focused, same, ...holder.querySelectorAll("a, button")]) {
      if (document.activeElement === document.body && heir instanceof HTMLElement)
        heir.focus({ preventScroll: true });
    }
  };
}

/**
 * Scroll `first` to the top, unless all from it to `last` is in view already.
 * @param {Element} first @param {Element} last @param {number} floor Where something else begins to cover the page.
 */
export function reveal(first, last = first, floor = innerHeight) {
  const style = getComputedStyle(document.documentElement);
  const [above, below] = [style.scrollPaddingTop, style.scrollPaddingBottom].map(
    (room) => Number.parseFloat(room) || 0,
  );
  const hidden = last.getBoundingClientRect().bottom > Math.min(floor, innerHeight - below);
  if (hidden || first.getBoundingClientRect().top < above) first.scrollIntoView();
}

/** @param {State} view */
export function goToSection({ section }) {
  const heading = document.getElementById(`section-${section}`);
  heading?.focus({ preventScroll: true });
  heading?.scrollIntoView();
}

/** A page is drawn after it loads, which is too late for the browser to restore its scroll. */
export function rememberScroll() {
  try {
    history.replaceState({ scrollY }, "");
  } catch {
    // Safari limits how often the history may change.
  }
}

export function restoreScroll() {
  if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
}
