// A button that lengthens a list.

import { all, one } from "../dom.js";
import { update } from "../state.js";

/**
 * Returns what to call after each draw of the list. It takes the focus to the first new item.
 * @param {string} button @param {string} items What can take the focus, one for each item.
 * @param {(shown: number) => Partial<State>} lengthened
 */
export function moreButton(button, items, lengthened) {
  let firstNew = -1;
  one(button).onclick = () => {
    firstNew = all(items).length;
    update(lengthened(firstNew));
  };
  /** @param {boolean} complete */
  return (complete) => {
    if (firstNew >= 0) all(items)[firstNew]?.focus();
    firstNew = -1;
    one(button).hidden = complete;
  };
}
