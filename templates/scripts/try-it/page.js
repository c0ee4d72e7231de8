// The Try-it page: a visitor's photo, through the network and the exported rule.

/** @import { Photo } from "./memory.js" */
import * as d3 from "d3";
import { load } from "../conformal-rule.js";
import { el, input, listClasses, one, put } from "../dom.js";
import { groupsIn } from "../explore/cut.js";
import { exampleOf, exampleView } from "../explore/example.js";
import { oneOf } from "../fields.js";
import { reveal } from "../place.js";
import { loadShard } from "../shards.js";
import { site } from "../site.js";
import { methodOf, update } from "../state.js";
import { doubt, rowOf, story } from "./answer.js";
import { drawsOf } from "./draws.js";
import { recall, remember } from "./memory.js";
import { loadNetwork } from "./network.js";
import { pictureOf, readPhoto } from "./photo.js";

/** @param {(file: File | undefined) => void} take */
function bindWaysIn(take) {
  for (const way of ["choose", "take"]) {
    const picker = input(`#${way}-file`);
    one(`#${way}`).onclick = () => picker.click();
    picker.onchange = () => {
      if (picker.files?.length) take(picker.files[0]);
      picker.value = "";
    };
  }
  /** @param {DragEvent} event */
  const follow = (event) => {
    event.preventDefault();
    one("#dropzone").classList.toggle("awaiting", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer?.files[0]);
  };
  Object.assign(document, { ondragover: follow, ondragleave: follow, ondrop: follow });
  document.onpaste = ({ clipboardData, target }) => {
    const file = clipboardData?.files[0];
    if (file || !(target instanceof HTMLInputElement)) take(file);
  };
}

/** @param {(Node | string)[]} reason */
function refuse(...reason) {
  put("#refusal", ...reason);
  one("#refusal").hidden = !reason.length;
  if (reason.length) one("#refusal").scrollIntoView({ block: "nearest" });
}

/** @param {TryIt} settings */
async function startNetwork(settings) {
  const megabytes = Math.round(d3.sum(Object.values(settings.sizes)) / 1e6);
  const bar = /** @type {HTMLProgressElement} */ (one("#loaded"));
  try {
    const network = await loadNetwork(settings, (share) => {
      bar.value = share;
      const amount = `${Math.round(share * megabytes)} of ${megabytes} MB`;
      put("#doing", share < 1 ? `Loading the network: ${amount}` : "Starting the network…");
    });
    put("#doing", "The network is ready.");
    return network;
  } catch (error) {
    put("#doing", `The network cannot be loaded: ${/** @type {Error} */ (error).message}.`);
  } finally {
    one("#dropzone").classList.add("ready");
  }
}

/** @returns {By<Field>} */
export function fields() {
  return site.photoGroups.length ? { "photo-group": oneOf(site.photoGroups) } : {};
}

/** @returns {View} */
export function start() {
  listClasses("#explore-label");
  const [drawExample, zone] = [exampleView(), one("#dropzone")];
  /** @type {Photo | undefined} */
  let photo;
  /** @type {Photo | undefined} */
  let drawn;
  let latest = 0;
  const loadedSettings = loadShard("try-it").then((/** @type {TryIt} */ settings) => {
    photo = recall(settings);
    return settings;
  });
  const loadedNetwork = loadedSettings.then(startNetwork);
  one("#method").hidden = true;

  bindWaysIn(async (file) => {
    if (!file) return refuse("That is no file. Save or copy the picture itself, not its address.");
    const mine = ++latest;
    zone.classList.add("busy");
    try {
      const { preprocessing, seed } = await loadedSettings;
      const pixels = await readPhoto(file, preprocessing);
      const network = await loadedNetwork;
      if (mine !== latest) return;
      if (!network)
        throw new Error("needs the network, which cannot be loaded. Reload the page to try again.");
      put("#doing", "Looking at the photo…");
      const [logits, draws] = await Promise.all([network(pixels, preprocessing.size), drawsOf(file, seed)]);
      if (mine !== latest) return;
      photo = { name: file.name, pixels, logits, draws };
      put("#doing", "The photo stayed on your device.");
      refuse();
    } catch (error) {
      if (mine !== latest) return;
      photo = undefined;
      refuse(el("bdi", {}, file.name), ` ${/** @type {Error} */ (error).message}`);
    }
    remember(await loadedSettings, photo);
    update({ label: null });
  });

  return async (view) => {
    const settings = await loadedSettings;
    const method = methodOf(view);
    /** @type {[object, Groups] | []} */
    const [rule, everyGroup] = photo
      ? await Promise.all([loadShard(`rule-${method}`), loadShard(`groups-${method}`)])
      : [];
    return () => {
      zone.classList.remove("busy");
      zone.classList.toggle("used", Boolean(photo));
      for (const part of ["#said", "#answer", "#method", "#working"]) one(part).hidden = !photo;
      if (!photo || !rule || !everyGroup) return;
      const groups = groupsIn(everyGroup, site.strata.indexOf(view["photo-group"]));
      const [u, tau] = photo.draws;
      const given = {
        u: [u],
        tau: [tau],
        groups: site.photoGroups.length ? [view["photo-group"]] : undefined,
      };
      const temperature = view.scaled ? settings.temperature : 1;
      const example = exampleOf(rowOf(load(rule), photo.logits, temperature, given), groups);
      const warning = doubt(photo, settings.leastSure, view);
      if (drawn !== photo) put("#picture", pictureOf(photo.pixels, settings.preprocessing.size));
      put("#example-name", photo.name);
      put("#story", ...story(example, view));
      put("#unusual", ...warning);
      one("#unusual").hidden = !warning.length;
      // Beside a warning, a confidence near 1 would reassure without grounds.
      one("#trust").hidden = warning.length > 0;
      drawExample(example, groups, view);
      if (drawn !== photo && latest) reveal(one("#said"), one("#picture"));
      drawn = photo;
    };
  };
}
