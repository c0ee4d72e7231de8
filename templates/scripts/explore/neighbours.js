// The calibration pictures on either side of an example, in the order of their scores.

/** @import { Standing } from "./sentences.js" */
import { className, el, one, put, showFailure } from "../dom.js";
import { count } from "../format.js";
import { loadPicture, loadShard, pictureOf } from "../shards.js";
import { site } from "../site.js";
import { scoreText } from "./score-axis.js";

const EACH_SIDE = 3;
/** @type {Promise<unknown> | undefined} */
let approached;

/** The pictures wait a moment, or until the reader comes near them, so that the first view comes first. */
function whenApproached() {
  approached ??= new Promise((resolve) => {
    const watcher = new IntersectionObserver(
      (seen) => seen.some((part) => part.isIntersecting) && resolve(watcher.disconnect()),
      { rootMargin: "250px" },
    );
    watcher.observe(one("#neighbours"));
    setTimeout(resolve, 1500);
  });
  return approached;
}

/** The nearest places that have a picture, going one way. @param {Numbers} pictured @param {number} from @param {number} to @param {number} by */
function nearest(pictured, from, to, by) {
  const places = [];
  for (let at = from; at !== to && places.length < EACH_SIDE; at += by) if (pictured[at]) places.push(at);
  return places;
}

/** @param {Groups} groups @param {number} at @param {number} end @param {string} score */
function neighbour(groups, at, end, score) {
  const [picture, name] = [el("span", { class: "picture" }), el("span")];
  const [number, perShard] = [groups.pictured[at] - 1, site.calibrationPicturesPerShard];
  const fill = async () => {
    if (!picture.isConnected) return;
    const { labels, pictures } = await loadShard(`calibration-pictures-${Math.floor(number / perShard)}`);
    picture.append(pictureOf(pictures[number % perShard], ""));
    name.append(className(labels[number % perShard]));
  };
  whenApproached().then(fill).catch(showFailure);
  const rank = el("span", { class: "muted" }, `No. ${count(end - at)}`);
  return el("li", {}, picture, name, el("span", { class: "score" }, scoreText(score, groups.keys[at])), rank);
}

/** @param {Groups} groups @param {Standing} standing @param {State} view */
export function drawNeighbours(groups, { label, n, stranger, key, members }, view) {
  const start = groups.start[label];
  const [place, end] = [start + n - stranger, start + n];
  const [less, more] = [
    nearest(groups.pictured, place - 1, start - 1, -1).reverse(),
    nearest(groups.pictured, place, end, 1),
  ];
  one("#neighbours").hidden = !less.length && !more.length;
  /** @param {number[]} places @param {string} otherwise */
  const side = (places, otherwise) =>
    places.length
      ? places.map((at) => neighbour(groups, at, end, view.score))
      : [el("li", { class: "none" }, otherwise)];
  const picture = el("span", { class: "picture" });
  loadPicture(view.image, "").then((loaded) => loaded && picture.append(loaded), showFailure);
  put("#less-strange", ...side(less, stranger < n ? "None is pictured." : "None is less strange."));
  put("#more-strange", ...side(more, stranger ? "None is pictured." : "None is as strange."));
  put(
    "#this-strange",
    el(
      "li",
      {},
      picture,
      el("span", {}, "as ", className(label)),
      el("span", { class: "score" }, scoreText(view.score, key)),
    ),
  );
  const pictured = Array.from(groups.pictured).slice(start, end).filter(Boolean).length;
  put(
    "#neighbours figcaption",
    `Its neighbours among the ${members}, each scored at its true label. No. 1 is the strangest.`,
    pictured < n && ` The site has pictures of only ${count(pictured)} of them, so some are passed over.`,
  );
}
