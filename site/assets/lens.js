"use strict";
(() => {
// The Calibration page: reliability diagrams over a grid of temperatures.

/** Three figures, since all-class ECE is often a few thousandths of a percent. @param {number} share */
function gapText(share) {
  return `${d3.format(".3r")(100 * share)}%`;
}

/** @param {string} id @param {Calibration["grid"][number]} figures @param {string} reading */
function drawDiagram(id, { nll, brier, readings }, reading) {
  const { edges, counts, accuracy, confidence, low, high, ece, mce } = readings[reading];
  const texts = { ece: gapText(ece), mce: gapText(mce), nll: nll.toFixed(4), brier: brier.toFixed(4) };
  for (const [name, text] of Object.entries(texts)) put(`#${id}-${name}`, text);
  const used = d3.range(edges.length).filter((bin) => counts[bin]);
  const points = used.map((bin) => `${percent(accuracy[bin])} at ${percent(confidence[bin])}`);
  const plot = chart(`#${id}-diagram`, {
    height: 320,
    description: `Reliability diagram, ${reading}. Accuracy at each confidence: ${points.join(", ")}.`,
    x: { scale: linear(0, 1), title: `Confidence (${reading})` },
    y: { scale: linear(0, 1), title: "Accuracy" },
  });
  const most = Math.max(...counts);
  const wide = most > 100 * Number(d3.median(used, (bin) => counts[bin]));
  const histogram = chart(`#${id}-counts`, {
    height: 96,
    description: `Forecasts in each bin: ${Array.from(counts, count).join(", ")}.`,
    x: { scale: linear(0, 1), title: "", ticks: [] },
    y: {
      scale: wide ? d3.scaleSymlog().domain([0, most]) : linear(0, most),
      title: `Forecasts in each bin${wide ? " (log axis)" : ""}`,
      ticks: [0, most].map((at) => [at, d3.format(at < 1e4 ? "," : ".2~s")(at)]),
    },
  });
  for (const bin of used) {
    const [from, to, at] = [edges[bin - 1] ?? 0, edges[bin], confidence[bin]];
    const hint = `${counted(counts[bin], "forecast")}: accuracy ${percent(accuracy[bin])}, confidence ${percent(at)}`;
    plot.bar(from, to, accuracy[bin], "pale").append(svg("title", {}, hint));
    histogram.bar(from, to, counts[bin], "").append(svg("title", {}, hint));
  }
  plot.line(segment(0, 0, 1, 1), "ink thin dashed");
  for (const bin of used) {
    plot.line(segment(confidence[bin], low[bin], confidence[bin], high[bin]), "thin");
    plot.dot([confidence[bin], accuracy[bin]], "");
  }
}

/** @param {Calibration} calibration @param {number} chosen */
function drawNll({ temperatures, grid, fittingNll, after }, chosen) {
  const curves = { model: grid.map((figures) => figures.nll), conformal: Array.from(fittingNll) };
  const [low = 0, high = 1] = d3.extent(Object.values(curves).flat());
  const y = linear(Math.max(low - 0.1 * (high - low), 0), high || 1).nice();
  const x = d3.scaleLog().domain([temperatures[0], temperatures[temperatures.length - 1]]);
  const doublings = d3.ticks(Math.log2(x.domain()[0]), Math.log2(x.domain()[1]), 6).filter(Number.isInteger);
  /** @type {Tick[]} */
  const ticks = doublings.map((power) => [2 ** power, d3.format(".3~g")(2 ** power)]);
  const best = `T = ${d3.format(".4~r")(temperatures[after])}`;
  const plot = chart("#nll-chart", {
    height: 400,
    description: `NLL against temperature. The fit is ${best}, where NLL is ${fittingNll[after].toFixed(4)} on the calibration part.`,
    x: { scale: x, title: "Temperature T (log axis)", ticks },
    y: { scale: y, title: "Negative log-likelihood" },
  });
  plot.line(segment(temperatures[chosen], y.domain()[0], temperatures[chosen], y.domain()[1]), "guide thin");
  for (const [kind, values] of Object.entries(curves)) {
    plot.line(
      values.map((nll, at) => [temperatures[at], nll]),
      `${kind} series`,
    );
    plot.dot([temperatures[chosen], values[chosen]], kind);
  }
  plot.dot([temperatures[after], fittingNll[after]], "ink", 3);
  plot.note([temperatures[after], fittingNll[after]], `Fitted, ${best}`, "ink", 20);
}

/** @param {Calibration} calibration @param {string} reading */
function tellCalibration({ grid, before, after, temperatures, eceIntervals }, reading) {
  const [was, is] = [before, after].map((at) => gapText(grid[at].readings[reading].ece));
  const best = temperatures[after];
  const change =
    best === 1 ? "leaves them as they are" : `makes the model ${best > 1 ? "less" : "more"} sure`;
  put(
    "#calibration-story",
    `In the ${reading} reading, the model’s probabilities are off by `,
    el("strong", {}, was),
    ` on average (ECE). The fitted temperature, ${d3.format(".4~r")(best)}, ${change}; the figure is then `,
    el("strong", {}, is),
    ".",
    grid[after].readings[reading].ece > grid[before].readings[reading].ece &&
      ` It can rise, because the fit minimizes NLL on other ${site.noun}s.`,
  );
  put(
    "#reading-note",
    reading === "top-label"
      ? `One forecast for each ${site.noun}: its largest probability, against whether that label was right.`
      : `All ${count(site.classes.length)} probabilities of each ${site.noun}. Most are rightly near 0, so with many classes this ECE is tiny for any model.`,
  );
  for (const [stage, intervals] of Object.entries(eceIntervals)) {
    const [low, high] = intervals[reading].map(gapText);
    put(
      `#${stage}-interval`,
      `95% bootstrap interval for ECE: ${low} to ${high}. Noise only adds to ECE, so it leans high.`,
    );
  }
}

/** @returns {View} */
function calibrationPage() {
  const slider = input("#temperature");
  return async ({ reading, temperature }) => {
    /** @type {Calibration} */
    const calibration = await loadShard("calibration");
    const { temperatures, grid, before, after } = calibration;
    return () => {
      const chosen = temperature === null ? after : d3.bisectCenter(temperatures, temperature);
      /** @param {number} at */
      const choose = (at) => update({ temperature: at === after ? null : temperatures[at] }, true);
      slider.oninput = () => choose(slider.valueAsNumber);
      one("#temperature-one").onclick = () => choose(before);
      one("#temperature-best").onclick = () => choose(after);
      slider.max = String(grid.length - 1);
      slider.value = String(chosen);
      slider.ariaValueText = `T = ${d3.format(".4~r")(temperatures[chosen])}`;
      put("#temperature-value", slider.ariaValueText);
      tellCalibration(calibration, reading);
      for (const [id, at] of Object.entries({ before, after, live: chosen }))
        drawDiagram(id, grid[at], reading);
      drawNll(calibration, chosen);
    };
  };
}

// A chart's frame and marks, as SVG sized to its container.

/**
 * @typedef {d3.ScaleContinuousNumeric<number, number>} Scale
 * @typedef {[at: number, text: string]} Tick
 * @typedef {{ scale: Scale, title: string, ticks?: Tick[], format?: string }} Axis
 * @typedef {[x: number, y: number]} Point
 */

/** @type {WeakMap<Element, [window: number, chart: number]>} */
const chartWidths = new WeakMap();

/** Measuring forces a layout, so do it once for each width of the window. @param {HTMLElement} holder */
function chartWidth(holder) {
  if (chartWidths.get(holder)?.[0] !== innerWidth) chartWidths.set(holder, [innerWidth, holder.clientWidth]);
  return chartWidths.get(holder)?.[1] ?? 0;
}

/** @param {Axis} axis @param {number} most @returns {Tick[]} */
function ticksOf(axis, most) {
  const [low, high] = d3.extent(axis.scale.domain()).map(Number);
  const ticks = axis.ticks ?? axis.scale.ticks(most).map((at) => [at, d3.format(axis.format ?? "~f")(at)]);
  return /** @type {Tick[]} */ (ticks).filter(([at]) => at >= low && at <= high);
}

/**
 * Draw the axes into a container, and return the means to add marks in the data's units.
 * @param {string} selector
 * @param {{ height: number, description: string, x: Axis, y: Axis, right?: Axis }} layout
 */
function chart(selector, { height, description, x: xAxis, y: yAxis, right }) {
  const holder = one(selector);
  const width = chartWidth(holder);
  const box = {
    left: 46,
    right: width - (right ? 40 : 14),
    top: 28,
    bottom: height - (xAxis.title ? 44 : 8),
  };
  const x = xAxis.scale.range([box.left, box.right]);
  const y = yAxis.scale.range([box.bottom, box.top]);
  const root = svg("svg", {
    viewBox: `0 0 ${width} ${height}`,
    height,
    role: "img",
    "aria-label": description,
  });
  /** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
  const add = (tag, attributes, ...children) => root.appendChild(svg(tag, attributes, ...children));
  /** @param {string} words @param {number} atX @param {number} atY @param {string} anchor */
  const text = (words, atX, atY, anchor, kind = "") =>
    add("text", { x: atX, y: atY, "text-anchor": anchor, class: kind }, words);

  for (const [at, words] of ticksOf(yAxis, 5)) {
    add("line", { class: "grid", x1: box.left, x2: box.right, y1: y(at), y2: y(at) });
    text(words, box.left - 8, y(at) + 4, "end");
  }
  let freeFrom = 0;
  for (const [at, words] of ticksOf(xAxis, width / 90)) {
    const half = words.length * 3.6 + 5;
    if (x(at) - half < freeFrom || x(at) + half - 8 > width) continue;
    freeFrom = x(at) + half;
    add("line", { class: "axis", x1: x(at), x2: x(at), y1: box.bottom, y2: box.bottom + 4 });
    text(words, x(at), box.bottom + 18, "middle");
  }
  add("line", { class: "axis", x1: box.left, x2: box.right, y1: box.bottom, y2: box.bottom });
  text(xAxis.title, (box.left + box.right) / 2, height - 6, "middle", "title");
  text(yAxis.title, 0, 12, "start", "title");
  if (right) {
    right.scale.range([box.bottom, box.top]);
    for (const [at, words] of ticksOf(right, 5)) {
      text(words, box.right + 8, right.scale(at) + 4, "start", "right");
    }
    text(right.title, width, 12, "end", "title right");
  }
  holder.replaceChildren(root);

  /** @param {Point[]} points */
  const path = (points) => `M${points.map(([a, b]) => `${x(a).toFixed(2)},${y(b).toFixed(2)}`).join("L")}`;
  return {
    /** @param {Point[]} points @param {string} kind */
    line: (points, kind) => add("path", { class: `line ${kind}`, d: path(points) }),
    /** @param {Point[]} outline @param {string} kind */
    area: (outline, kind) => add("path", { class: `area ${kind}`, d: `${path(outline)}Z` }),
    /** @param {Point} at @param {string} kind */
    dot: ([a, b], kind, r = 4) => add("circle", { class: `dot ${kind}`, cx: x(a), cy: y(b), r }),
    /** @param {number} from @param {number} to @param {number} top @param {string} kind */
    bar: (from, to, top, kind) =>
      add("rect", {
        class: `bar ${kind}`,
        x: x(from) + 0.5,
        width: Math.max(x(to) - x(from) - 1, 0.5),
        y: y(top),
        height: box.bottom - y(top),
      }),
    /** Words beside a point, on whichever side has room. @param {Point} at @param {string} words */
    note: ([a, b], words, kind = "", down = -8) => {
      const flip = x(a) + words.length * 7 + 10 > box.right && x(a) > width / 2;
      return text(words, x(a) + (flip ? -8 : 8), y(b) + down, flip ? "end" : "start", `note ${kind}`);
    },
  };
}

/** @param {number} low @param {number} high */
function linear(low, high) {
  return d3.scaleLinear().domain([low, high]);
}

/** @param {number} a @param {number} b @param {number} c @param {number} d @returns {Point[]} */
function segment(a, b, c, d) {
  return [
    [a, b],
    [c, d],
  ];
}

// Keep the form controls and the links between pages in step with the state.

function stateControls() {
  return /** @type {HTMLInputElement[]} */ (all("[data-state]"));
}

/** @param {HTMLInputElement} control */
function controlText(control) {
  if (control.type === "checkbox") return String(control.checked);
  if (control.type !== "number") return control.value;
  return String(Math.min(Math.max(control.valueAsNumber, Number(control.min)), Number(control.max)));
}

/** @type {HTMLInputElement | null} The number box that is being typed in, which must not be rewritten. */
let typingIn = null;

function bindControls() {
  for (const control of stateControls()) {
    const name = String(control.dataset.state);
    const numeric = control.type === "number" || control.type === "range";
    /** @param {boolean} gradual */
    const apply = (gradual) => {
      typingIn = gradual && control.type === "number" ? control : null;
      const blank = numeric && control.value === "";
      update(
        blank ? {} : { [name]: readField(name, controlText(control)) },
        gradual || control.type === "range",
      );
    };
    if (numeric) control.addEventListener("input", () => apply(true));
    control.addEventListener("change", () => apply(false));
  }
}

function syncControls() {
  for (const control of stateControls()) {
    const text = writeField(String(control.dataset.state), state);
    if (control.type === "checkbox") control.checked = text === "true";
    else if (control.value !== text && !(control === typingIn && control === document.activeElement)) {
      control.value = text;
    }
  }
  for (const link of all("[data-page-link]")) {
    const page = String(link.dataset.pageLink);
    link.setAttribute("href", linkTo({ page, section: link.dataset.section ?? null }));
    if (link.id) link.ariaCurrent = page === state.page ? "page" : null;
  }
}

function bindTheme() {
  const root = document.documentElement;
  /** @param {() => void} use */
  const withStorage = (use) => {
    try {
      use();
    } catch {
      // Storage may be forbidden; the choice then lasts for this page.
    }
  };
  withStorage(() => root.setAttribute("data-theme", localStorage.getItem("conformal-lens-theme") ?? ""));
  one("#theme").onclick = () => {
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    withStorage(() => localStorage.setItem("conformal-lens-theme", String(root.dataset.theme)));
  };
}

// Building the document. Strings always become text nodes, so users' text is never markup.

/** @typedef {Node | string | false | null} Child */

/** @template {Element} E @param {E} node @param {By<unknown>} attributes @param {Child[]} children */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) node.setAttribute(name, String(value));
  }
  node.append(...children.filter((child) => child !== false && child !== null));
  return node;
}

/** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {By<unknown>} attributes @param {Child[]} children */
function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} selector @param {ParentNode} within */
function one(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector */
function input(selector) {
  return /** @type {HTMLInputElement} */ (one(selector));
}

/** @param {string} selector @param {ParentNode} within */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** Replace an element's content. @param {string} selector @param {Child[]} children */
function put(selector, ...children) {
  one(selector).replaceChildren();
  filled(one(selector), {}, children);
}

/**
 * Replace the children, leaving alone those that stay: it is quick, and they keep the focus.
 * @param {Element} parent @param {Element[]} children
 */
function reconcile(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** A class's name, isolated so that right-to-left text cannot reorder its sentence. @param {number} label */
function className(label) {
  return el("bdi", { class: "name" }, site.classes[label]);
}

/** @param {string} selector */
function listClasses(selector) {
  const sorted = d3.range(site.classes.length).sort((a, b) => byName(site.classes[a], site.classes[b]));
  for (const label of sorted) one(selector).append(el("option", { value: label }, site.classes[label]));
}

// One label's p-value: the ECDF that it is read from, and its fraction.

const MOST_ECDF_STEPS = 600;

/**
 * The ECDF of a group's scores and the test score. A large group is drawn at evenly spaced ranks.
 * @param {Float32Array} group @param {number} key @param {number} low @param {number} high
 */
function ecdfPoints(group, key, low, high) {
  const [total, place] = [group.length + 1, d3.bisectLeft(group, key)];
  const ranks = new Set([...d3.range(0, total, Math.ceil(total / MOST_ECDF_STEPS)), place, total - 1]);
  /** @type {Point[]} */
  const points = [[low, 0]];
  for (const rank of d3.sort(ranks)) {
    const at = Math.min(rank === place ? key : group[rank < place ? rank : rank - 1], high);
    points.push([at, rank / total], [at, (rank + 1) / total]);
  }
  points.push([high, 1]);
  return points;
}

/** @param {Float32Array} group @param {number} key @param {number} p @param {State} view @param {string} name */
function drawEcdf(group, key, p, view, name) {
  const lastFinite = group[d3.bisectLeft(group, Infinity) - 1];
  const [least = 0, most = 1] = d3.extent([group[0], lastFinite, key].filter(Number.isFinite));
  const margin = 0.04 * (most - least) || 0.5;
  const [low, high, level] = [least - margin, most + margin, 1 - view.epsilon / site.steps];
  const plot = chart("#ecdf", {
    height: 340,
    description: `ECDF of ${counted(group.length + 1, "score")}. As ${name}, the test ${site.noun} has the p-value ${pText(p)}.`,
    x: scoreAxis(view.score, low, high),
    y: { scale: linear(0, 1), title: "Share of scores (ECDF)" },
    right: { scale: linear(1, 0), title: "p-value" },
  });
  const at = Math.min(key, high);
  plot.area([...segment(low, 1, high, 1), ...segment(high, level, low, level)], "bad");
  plot.line(segment(low, level, high, level), "bad dashed epsilon");
  plot.note([low, level], `ε = ${epsilonText(view.epsilon)}`, "bad", level < 0.1 ? -8 : 16);
  plot.line(ecdfPoints(group, key, low, high), "ink curve");
  plot.line([...segment(at, 0, at, 1 - p), [high, 1 - p]], "conformal thin dashed");
  plot.dot([at, 1 - p], "conformal marker", 6);
  plot.note([at, 1 - p], `p = ${pText(p)}`, "conformal", p > 0.9 ? -10 : 20);
}

/** @param {string} top @param {string} bottom */
function fraction(top, bottom) {
  const slash = el("span", { class: "unseen" }, " / ");
  return el("span", { class: "fraction" }, el("span", {}, top), slash, el("span", {}, bottom));
}

/** @param {Example} example @param {Groups} groups @param {State} view @param {number} label */
function drawPValue(example, groups, view, label) {
  const rank = example.labels.indexOf(label);
  const [n, start, group] = [groups.size[label], groups.start[label], groups.group[label]];
  const [key, numerator, p] = [example.keys[rank], example.numerators[rank], example.p[rank]];
  drawEcdf(groups.keys.subarray(start, start + n), key, p, view, site.classes[label]);

  const { scale, usesU } = site.scores[view.score];
  const classes = Array.from(groups.group).filter((other) => other === group).length;
  const whose =
    group === 0
      ? "of all classes"
      : classes === 1
        ? "of this class"
        : `in its cluster of ${count(classes)} classes`;
  const members = `${counted(n, `calibration ${site.noun}`)} ${whose}`;
  const stranger = example.above ? example.above[rank] : numerator - 1;
  put(
    "#ecdf-count",
    "As ",
    className(label),
    `, this ${site.noun} scores ${SCORE_SCALES[scale].text(key)}${usesU ? ` (u = ${example.u.toFixed(3)})` : ""}. `,
    `Of the ${members}, ${count(stranger)} ${stranger === 1 ? "is" : "are"} `,
    example.above
      ? `stranger. Ties, itself included, count τ = ${example.tau.toFixed(3)} each.`
      : "at least as strange. It counts itself too.",
  );
  const itself = example.above
    ? `τ·${count(Math.max(1, Math.round((numerator - stranger) / example.tau)))}`
    : "1";
  put(
    "#fraction",
    "p = ",
    fraction(`${count(stranger)} + ${itself}`, `${count(n)} + 1`),
    " = ",
    fraction(d3.format(",.3~f")(numerator), count(n + 1)),
    ` ${Number(pText(p)) === p ? "=" : "≈"} ${pText(p)}`,
  );
  const inside = example.byP.indexOf(rank) < example.sizes[view.epsilon];
  const forced = inside && p <= view.epsilon / site.steps;
  put(
    "#ecdf-verdict",
    `That is ${inside && !forced ? "" : "not "}above ε = ${epsilonText(view.epsilon)}, ${forced ? "but as the best label" : "so"} `,
    className(label),
    " is ",
    el("strong", {}, inside ? "in the set" : "out of the set"),
    ".",
  );
  put(
    "#ecdf-caption",
    `The scores of the ${members}, together with this ${site.noun} supposed to be `,
    className(label),
    `. The dot sits ${site.smoothed ? "on" : "at the foot of"} its step: read across for the p-value. `,
    "In the shaded zone, a label is ruled out.",
  );
}

// The two lists of labels on the Explore page, and the sentences that explain them.

/** @typedef {{ label: number, share: number, text(): string, node?: HTMLElement }} Entry */

const FOLDED_ROWS = 10;

/** @param {Example} example @returns {Entry[]} */
function modelEntries({ labels, logP }) {
  return labels.map((label, rank) => ({
    label,
    share: Math.exp(logP[rank]),
    text: () => probabilityText(logP[rank]),
  }));
}

/** @param {Example} example @returns {Entry[]} */
function conformalEntries({ labels, p, byP }) {
  return byP.map((rank) => ({ label: labels[rank], share: p[rank], text: () => pText(p[rank]) }));
}

/** @param {Example} example @param {State} view */
function whyModelSet({ modelSizes, labels }, { epsilon }) {
  if (epsilon === 0) return "Every label: at ε = 0 none of the probability may be left out.";
  if (modelSizes[epsilon] === labels.length) {
    return `Every label: it takes them all to add up to more than ${targetText(epsilon)}.`;
  }
  return `The fewest labels whose probabilities add up to more than ${targetText(epsilon)}. No guarantee.`;
}

/** @param {Example} example @param {Groups} groups @param {State} view */
function whyConformalSet({ sizes, labels, p, byP }, groups, { epsilon }) {
  const [size, rate] = [sizes[epsilon], `ε = ${epsilonText(epsilon)}`];
  if (epsilon === 0) return "Every label: a p-value is never 0, so at ε = 0 nothing can be ruled out.";
  if (size === 0) {
    return epsilon === site.steps
      ? "Empty: no p-value can be above ε = 1."
      : `Empty: even the largest p-value, ${pText(p[byP[0]])}, is not above ${rate}. This ${site.noun} is unusual under every label.`;
  }
  if (p[byP[0]] <= epsilon / site.steps)
    return `No p-value is above ${rate}; this build then keeps the largest.`;
  const tooFew = site.smoothed ? [] : Array.from(groups.size).filter((n) => (n + 1) * epsilon < site.steps);
  if (tooFew.length) {
    const most = Number(d3.max(tooFew));
    const opening = size === labels.length ? "Every label. " : "";
    return (
      `${opening}${counted(tooFew.length, "label")} cannot be ruled out: with at most ` +
      `${counted(most, `calibration ${site.noun}`)}, p is at least 1/${most + 1}. ` +
      `${rate} needs ${count(Math.ceil(site.steps / epsilon) - 1)}.`
    );
  }
  return size === labels.length
    ? `Every label: each has a p-value above ${rate}, so none is strange enough to rule out.`
    : `All labels whose p-value is above ${rate}. Wrong at most that often, on average.`;
}

/** @param {Entry} entry @param {boolean} isTruth @param {boolean} selectable */
function labelRow({ label, share, text }, isTruth, selectable) {
  const content = el(
    selectable ? "button" : "div",
    { class: "label", type: selectable ? "button" : null, style: `--share: ${(100 * share).toFixed(1)}%` },
    className(label),
    isTruth && el("span", { class: "truth" }, "true"),
    el("span", { class: "value" }, text()),
  );
  if (selectable) content.onclick = () => update({ label });
  return el("li", { "data-label": label }, content);
}

/** A panel that lists a set, and after it the first labels outside. @param {string} selector */
function setPanel(selector) {
  const [list, more] = [one(`${selector} .labels`), one(`${selector} .more`)];
  const line = el("li", { class: "cut" }, "Outside the set");
  const gap = el("li", { class: "gap" });
  let expanded = false;
  more.onclick = () => {
    expanded = !expanded;
    render();
  };

  /**
   * Returns whether the set holds the truth.
   * @param {Entry[]} entries @param {number} size @param {number} truth @param {string} why
   * @param {number} [selected]
   */
  return (entries, size, truth, why, selected) => {
    const truthPlace = entries.findIndex((entry) => entry.label === truth);
    const holds = truthPlace < size;
    let length = Math.min(entries.length, expanded ? Math.max(size + 2, FOLDED_ROWS) : FOLDED_ROWS);
    // The true label is always listed, after a gap if need be.
    const apart = truthPlace >= length;
    if (apart && !expanded) length -= 2;
    const places = [...d3.range(length), ...(apart ? [truthPlace] : [])];
    const rows = places.flatMap((place) => {
      const entry = entries[place];
      entry.node ??= labelRow(entry, place === truthPlace, selected !== undefined);
      const kind = place < size ? "member" : "outside";
      if (entry.node.className !== kind) entry.node.className = kind;
      const button = /** @type {Element} */ (entry.node.firstElementChild);
      const pressed = selected === undefined ? null : String(entry.label === selected);
      if (button.ariaPressed !== pressed) button.ariaPressed = pressed;
      if (place < length) return place === size ? [line, entry.node] : [entry.node];
      gap.textContent = `⋯ ${count(place - length)} more`;
      return size >= length && !holds ? [gap, line, entry.node] : [gap, entry.node];
    });
    reconcile(list, rows);
    list.classList.toggle("expanded", expanded && size > FOLDED_ROWS);
    list.tabIndex = expanded && size > FOLDED_ROWS ? 0 : -1;
    more.hidden = !expanded && size <= length;
    more.textContent = expanded ? "Show fewer" : `Show all ${count(size)}`;
    more.ariaExpanded = String(expanded);
    put(`${selector} .size`, size ? counted(size, "label") : "empty");
    put(`${selector} .verdict`, holds ? "✓ Holds the truth" : "✕ Misses the truth");
    one(`${selector} .verdict`).className = `verdict ${holds ? "good" : "bad"}`;
    put(`${selector} .why`, why);
    return holds;
  };
}

// The Explore page: one test example, and its two sets.

/**
 * One example under one method. A label's `rank` is its place in the model's order.
 * @param {Examples} examples @param {Groups} groups @param {State} view
 */
function exampleOf(examples, groups, view) {
  const row = view.image % site.examplesPerShard;
  const [method, own] = [methodOf(view), view.scaled ? "scaled" : "model"];
  const labels = Array.from(examples.order[row]);
  const numerators = examples.numerators[method][row];
  const p = labels.map((label, rank) => numerators[rank] / (groups.size[label] + 1));
  return {
    labels,
    truth: site.labels[view.image],
    logP: examples.logP[own][row],
    keys: examples.keys[view.score][row],
    numerators,
    above: examples.above[method]?.[row],
    u: examples.u[row],
    tau: examples.tau[row],
    p,
    byP: d3.range(labels.length).sort((a, b) => p[b] - p[a]),
    // Sets are nested, so each is the first so many labels in its order.
    modelSizes: examples.sizes[own][row],
    sizes: examples.sizes[method][row],
  };
}

/** @typedef {ReturnType<typeof exampleOf>} Example */

/** @param {Example} example @param {State} view @param {boolean} modelHolds @param {boolean} holds */
function tellStory(example, view, modelHolds, holds) {
  const { labels, truth, logP, modelSizes, sizes } = example;
  const [own, size] = [modelSizes[view.epsilon], sizes[view.epsilon]];
  const model = site.model === "Model" ? "The model" : site.model;
  put(
    "#story",
    `${model} says `,
    className(labels[0]),
    ` (${probabilityText(logP[0])})`,
    ...(labels[0] === truth ? [", which is right. "] : [", but the truth is ", className(truth), ". "]),
    `Asked to be right ${targetText(view.epsilon)} of the time, its own set has ${counted(own, "label")} and `,
    `${modelHolds ? "holds" : "misses"} the truth; the conformal set, which keeps that promise on average, `,
    size ? `has ${count(size)} and ${holds ? "holds" : "misses"} it.` : "is empty.",
  );
}

/** A case about the model keeps the reader's method and ε; one about a set goes to where it holds. */
function linkCases() {
  all("#cases a").forEach((link, place) => {
    const { image, step } = site.cases[place];
    const method = step === undefined ? {} : { ...site.opening, epsilon: step };
    link.setAttribute("href", linkTo({ ...method, image, label: null }));
  });
}

function bindExploreKeys() {
  const images = site.names.length;
  /** @param {number} by */
  const move = (by, gradual = false) => update({ image: (state.image + by + images) % images }, gradual);
  one("#previous").onclick = () => move(-1);
  one("#next").onclick = () => move(1);
  one("#random").onclick = () => move(1 + Math.floor(Math.random() * (images - 1)));
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const ownsArrows = event.target instanceof Element && event.target.matches("input:not(#scaled), select");
    if (!by || ownsArrows || state.page !== "explore" || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    if (event.shiftKey)
      update({ epsilon: Math.min(Math.max(state.epsilon + by, 0), site.steps) }, event.repeat);
    else move(by, event.repeat);
  });
}

/** @returns {View} */
function explorePage() {
  bindExploreKeys();
  listClasses("#explore-label");
  put("#cases", ...site.cases.map(({ title }) => el("li", {}, el("a", {}, title))));
  const [drawModelSet, drawConformalSet] = [setPanel("#model-set"), setPanel("#conformal-set")];
  /** @type {{ key: string, example: Example, model: Entry[], conformal: Entry[] } | undefined} */
  let shown;
  let pictured = -1;

  return async (view) => {
    const truth = site.labels[view.image];
    /** @type {[Examples, Groups, HTMLElement | null]} */
    const [examples, groups, picture] = await Promise.all([
      loadShard(`examples-${Math.floor(view.image / site.examplesPerShard)}`),
      loadShard(`groups-${methodOf(view)}`),
      pictured === view.image
        ? null
        : loadPicture(view.image, `Test image of the class ${site.classes[truth]}`),
    ]);
    return () => {
      const key = `${view.image} ${methodOf(view)} ${view.scaled}`;
      if (shown?.key !== key) {
        const example = exampleOf(examples, groups, view);
        shown = { key, example, model: modelEntries(example), conformal: conformalEntries(example) };
      }
      const { example, model, conformal } = shown;
      if (picture) put("#picture", picture);
      pictured = view.image;
      put("#true-label", site.classes[truth]);
      put("#example-name", site.names[view.image]);
      put("#credibility", pText(example.p[example.byP[0]]));
      put("#confidence", pText(1 - example.p[example.byP[1]]));
      const selected = view.label ?? conformal[0].label;
      const modelHolds = drawModelSet(
        model,
        example.modelSizes[view.epsilon],
        truth,
        whyModelSet(example, view),
      );
      const why = whyConformalSet(example, groups, view);
      const holds = drawConformalSet(conformal, example.sizes[view.epsilon], truth, why, selected);
      linkCases();
      tellStory(example, view, modelHolds, holds);
      drawPValue(example, groups, view, selected);
    };
  };
}

// Numbers as text.

const byName = new Intl.Collator("en", { numeric: true }).compare;
const count = d3.format(",");
const percent = d3.format(".1%");

/** @param {number} amount @param {string} noun */
function counted(amount, noun) {
  return `${count(amount)} ${noun}${amount === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} step */
function epsilonText(step) {
  return String(step / site.steps);
}

/** 1 − ε. @param {number} step */
function targetText(step) {
  return d3.format(".2~%")(1 - step / site.steps);
}

/** @param {number} exponent */
function powerOfTen(exponent) {
  return `10${[...String(exponent)].map((digit) => (digit === "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(digit)])).join("")}`;
}

/** exp(log) to three figures, even where a float could not hold it. @param {number} log */
function fromLog(log) {
  if (!Number.isFinite(log)) return log < 0 ? "0" : "∞";
  if (log > -7 && log < 11) return d3.format(",.3~r")(Math.exp(log));
  const exponent = Math.floor(log / Math.LN10 + 1e-3);
  const mantissa = d3.format(".2~r")(Math.exp(log - exponent * Math.LN10));
  return (mantissa === "1" ? "" : `${mantissa}×`) + powerOfTen(exponent);
}

/** @param {number} log */
function probabilityText(log) {
  return log < -9.2 ? "<0.01%" : log > -5e-5 ? ">99.99%" : d3.format(".2%")(Math.exp(log));
}

/** @param {number} p */
function pText(p) {
  return p < 1e-4 ? fromLog(Math.log(p)) : p.toFixed(4);
}

// The Notes page: typeset the formulas, then go to the section that the link names.

/** @returns {View} */
function notesPage() {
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

// Scores arrive as keys that do not saturate. The axis is linear in the key, and is labelled with the score.

/** log(1 + eˣ) @param {number} x */
function softplus(x) {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}

/** 1 − exp(log), without rounding to 1. @param {number} log */
function oneMinus(log, sign = "") {
  if (log === -Infinity) return `${sign}1`;
  if (log < -9.3) return sign ? `−1 + ${fromLog(log)}` : `1 − ${fromLog(log)}`;
  return sign + d3.format(log < -4.7 ? ".5~r" : ".3~r")(-Math.expm1(log));
}

const TENTHS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

/**
 * For each scale: the score of a key as text, the key of a whole decade, and round keys for a narrow range.
 * @type {By<{ axis: string, text(key: number): string, decade?(power: number): number, fine: number[] }>}
 */
const SCORE_SCALES = {
  "negative-logit": {
    axis: "logit axis",
    text: (key) => (key < 0 ? oneMinus(-softplus(-key), "−") : `−${fromLog(-softplus(key))}`),
    decade: (t) => t && Math.sign(t) * (Math.abs(t) * Math.LN10 + Math.log1p(-(10 ** -Math.abs(t)))),
    fine: [0.99, ...TENTHS, 0.05, 0.02, 0.01, 0.001].map((p) => Math.log((1 - p) / p)),
  },
  log: {
    axis: "log axis",
    text: fromLog,
    decade: (t) => t * Math.LN10,
    fine: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].map(Math.log),
  },
  "signed-logit": {
    axis: "logit axis",
    text: (key) => (key === 0 ? "0" : oneMinus(Math.LN2 - softplus(Math.abs(key)), key < 0 ? "−" : "")),
    decade: (t) => Math.sign(t) * (Math.abs(t) * Math.LN10 + Math.log(2 - 10 ** -Math.abs(t))),
    fine: [0, ...TENTHS.flatMap((m) => [-m, m])].map((m) => 2 * Math.atanh(m)),
  },
  "log-tail": {
    axis: "axis of log(1 − score)",
    text: (key) => (key <= 0 ? "0" : oneMinus(-key)),
    decade: (t) => t * Math.LN10,
    fine: [0, ...TENTHS, 0.95, 0.99, 0.999].map((score) => -Math.log1p(-score)),
  },
  linear: { axis: "", text: d3.format(".4~r"), fine: [] },
};

/** @param {string} score @param {number} low @param {number} high @returns {Axis} */
function scoreAxis(score, low, high) {
  const { title, scale: name } = site.scores[score];
  const { axis, text, decade, fine } = SCORE_SCALES[name];
  const scale = linear(low, high);
  const powers = d3.ticks(low / Math.LN10, high / Math.LN10, 8).filter(Number.isInteger);
  const candidates = [decade ? powers.map(decade) : [], fine.toSorted(d3.ascending)];
  const keys = candidates
    .map((some) => some.filter((key) => key >= low && key <= high))
    .find((some) => some.length > 2);
  return {
    scale,
    title: `${title} score${axis && ` (${axis})`}; stranger to the right`,
    ticks: (keys ?? scale.ticks(6)).map((key) => [key, text(key)]),
  };
}

// Load the data files that jaxcore/export/shards.py writes.

/** @type {By<new (buffer: ArrayBuffer) => Numbers & { subarray(from: number, to: number): Numbers }>} */
const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const KEPT_SHARDS = 96;
/** @type {Map<string, Promise<any>>} */
const shards = new Map();
/** @type {Map<string, (packed: string) => void>} */
const awaitedShards = new Map();

/** @param {string} name @returns {Promise<string>} */
function packedShard(name) {
  const inline = document.getElementById(`shard-${name}`);
  if (inline) return Promise.resolve(String(inline.textContent).split('"')[3]);
  return new Promise((resolve, reject) => {
    awaitedShards.set(name, resolve);
    const script = el("script", { src: `data/${name}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      // No effect if the script delivered.
      reject(new Error(`data/${name}.js is missing or damaged`));
    };
    document.head.append(script);
  });
}

/** @param {Uint8Array} bytes @param {{ $type: string, shape: number[], offset: number }} pointer */
function unpackArray(bytes, { $type, shape, offset }) {
  const length = shape.reduce((a, b) => a * b, 1);
  const width = Number($type.replace(/\D/g, "")) / 8;
  const joined = new Uint8Array(length * width);
  for (let plane = 0, from = offset; plane < width; plane++) {
    for (let to = plane; to < joined.length; to += width) joined[to] = bytes[from++];
  }
  const flat = new ARRAY_TYPES[$type](joined.buffer);
  if (shape.length === 1) return flat;
  return d3.range(shape[0]).map((row) => flat.subarray(row * shape[1], (row + 1) * shape[1]));
}

/** @param {string} packed */
async function unpackShard(packed) {
  const text = atob(packed);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const inflater = new DecompressionStream("deflate");
  const body = /** @type {ReadableStream} */ (new Response(zipped).body);
  const buffer = await new Response(body.pipeThrough(inflater)).arrayBuffer();
  const headerEnd = 4 + new DataView(buffer).getUint32(0, true);
  const bytes = new Uint8Array(buffer, headerEnd);
  const header = new TextDecoder().decode(buffer.slice(4, headerEnd));
  return JSON.parse(header, (_, value) => (value?.$type ? unpackArray(bytes, value) : value));
}

/** @param {string} name @returns {Promise<any>} */
function loadShard(name) {
  let shard = shards.get(name);
  if (!shard) {
    shard = packedShard(name).then(unpackShard);
    shard.catch(() => shards.delete(name));
  }
  // A Map keeps its order, so the first entry is the one least recently used.
  shards.delete(name);
  shards.set(name, shard);
  if (shards.size > KEPT_SHARDS) shards.delete([...shards.keys()][0]);
  return shard;
}

/** An example's picture, or null if the site has none. @param {number} image @param {string} alt */
async function loadPicture(image, alt) {
  if (!site.picturesPerShard) return null;
  /** @type {Uint8Array[]} */
  const pictures = await loadShard(`pictures-${Math.floor(image / site.picturesPerShard)}`);
  const bytes = Array.from(pictures[image % site.picturesPerShard], (byte) => String.fromCharCode(byte));
  const picture = new Image();
  picture.alt = alt;
  picture.src = `data:image/webp;base64,${btoa(bytes.join(""))}`;
  picture.onload = () => picture.classList.toggle("tiny", picture.naturalWidth <= 64);
  return picture;
}

Object.assign(window, {
  /** @param {string} name @param {string} packed */
  receiveShard(name, packed) {
    awaitedShards.get(name)?.(packed);
    awaitedShards.delete(name);
  },
});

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

// The view's state, which lives in the URL fragment.

/** @type {Site} */
let site;
/** @type {State} */
let state;
let pendingHistory = 0;

/**
 * A field's default, and how it is read and written. `read` gives undefined for what makes no sense.
 * @typedef {{ initial: any, read(text: string): any, write?(value: any): string }} Field
 * @returns {By<Field>}
 */
function stateFields() {
  /** @param {string[]} choices @returns {Field} */
  const oneOf = (choices, initial = choices[0]) => ({
    initial,
    read: (text) => choices.find((choice) => choice === text.toLowerCase()),
  });
  /** @param {string} text @param {number} low @param {number} high */
  const within = (text, low, high) => (text.trim() && +text >= low && +text <= high ? +text : Number.NaN);
  /** @param {number} value */
  const known = (value) => (Number.isNaN(value) ? undefined : value);
  /** @type {Field} */
  const label = {
    initial: null,
    read: (text) => known(Math.round(within(text, 0, site.classes.length - 1))),
  };
  return {
    page: oneOf(all("[data-page]").map((page) => String(page.dataset.page))),
    image: {
      initial: site.opening.image,
      read: (text) => known(Math.round(within(text, 1, site.names.length)) - 1),
      write: (image) => String(image + 1),
    },
    // Kept as a whole number of grid steps, so that no comparison with ε involves a float.
    epsilon: {
      initial: site.opening.step,
      read: (text) => known(Math.round(within(text, 0, 1) * site.steps)),
      write: epsilonText,
    },
    score: oneOf(Object.keys(site.scores), site.opening.score),
    predictor: oneOf(Object.keys(site.predictors), site.opening.predictor),
    label,
    scaled: { initial: false, read: (text) => text === "true" },
    reading: oneOf(["top-label", "all-class"]),
    temperature: { initial: null, read: (text) => known(within(text, 1e-300, 1e300)) },
    show: oneOf(["all", "missed", "conformal", "model", "empty", "largest"]),
    class: label,
    section: { initial: null, read: (text) => (/^[a-z]+$/.test(text) ? text : undefined) },
  };
}

/** @type {By<Field>} */
let fields;

/** @param {string} name @param {string} text */
function readField(name, text) {
  return fields[name].read(text) ?? fields[name].initial;
}

/** @param {string} name @param {any} from */
function writeField(name, from) {
  return from[name] === null ? "" : (fields[name].write ?? String)(from[name]);
}

function readLocation() {
  clearTimeout(pendingHistory);
  fields ??= stateFields();
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(fields).map((name) => [name, readField(name, given.get(name) ?? "")]);
  state = Object.fromEntries(entries);
}

/** The link to the current view with some changes. @param {Partial<State>} changes */
function linkTo(changes) {
  const view = { ...state, section: null, ...changes };
  const file = one(`#to-${view.page}`).dataset.file;
  const always = ["image", "epsilon", "score", "predictor"];
  const entries = Object.keys(fields)
    .filter((name) => !(name === "page" && file))
    .map((name) => [name, writeField(name, view)])
    .filter(
      ([name, text]) => always.includes(name) || text !== writeField(name, { [name]: fields[name].initial }),
    );
  return `${view.page === state.page ? "" : file}#${new URLSearchParams(entries)}`;
}

/**
 * Change the view. A `gradual` change, such as a drag, enters the history only once it has settled.
 * @param {Partial<State>} changes
 */
function update(changes, gradual = false) {
  const otherImage = changes.image !== undefined && changes.image !== state.image;
  state = { ...state, section: null, ...(otherImage && { label: null }), ...changes };
  const remember = () => {
    if (linkTo({}) !== location.hash) history.pushState(null, "", linkTo({}));
  };
  clearTimeout(pendingHistory);
  if (gradual) pendingHistory = window.setTimeout(remember, 200);
  else remember();
  render();
}

/** @param {State} view */
function methodOf(view) {
  return `${view.score}.${view.predictor}`;
}

// The table of coverage by class.

const CLASS_ROWS = 12;
const VERDICTS = ["within chance", "low", "too low"];

/** @param {Validity} validity @param {MethodDetail} detail @param {SetDetail} model @param {number} step */
function classFigures({ tested, calibrated, intervals }, detail, model, step) {
  return site.classes.map((name, label) => {
    const covered = detail.classCovered[label][step];
    return {
      label,
      name,
      covered,
      tested: tested[label],
      calibrated: calibrated[label],
      smallest: 1 / (calibrated[label] + 1),
      coverage: covered / tested[label],
      low: intervals.low[intervals.start[label] + covered],
      high: intervals.high[intervals.start[label] + covered],
      // Negative, so that the first sort puts the worst on top.
      verdict: -detail.verdicts[label][step],
      model: model.classCovered[label][step] / tested[label],
    };
  });
}

/** @param {ReturnType<typeof classFigures>[number]} row @param {number} step */
function classRow(row, step) {
  const name = el(
    "button",
    { type: "button", class: "quiet", title: "Show in the gallery" },
    className(row.label),
  );
  name.onclick = () => {
    update({ class: row.label, show: "all" });
    one("#gallery-heading").focus();
    one("#gallery-heading").scrollIntoView();
  };
  const shares = { low: row.low, high: row.high, at: row.coverage, target: 1 - step / site.steps };
  const style = Object.entries(shares).map(([key, share]) => `--${key}: ${100 * share}%`);
  const whole = d3.format(".0%");
  const tested = [
    [`${count(row.covered)} / ${count(row.tested)}`],
    [percent(row.coverage)],
    [
      `${whole(row.low)} to ${whole(row.high)}`,
      el("span", { class: "interval", style: style.join(";") }, el("i")),
    ],
    [el("span", { class: row.verdict ? "tag bad" : "muted" }, VERDICTS[-row.verdict])],
    [percent(row.model)],
  ];
  const untested = [["0 / 0"], ["–"], ["–"], ["not tested"], ["–"]];
  const cells = [
    [count(row.calibrated)],
    [`1/${count(row.calibrated + 1)}`],
    ...(row.tested ? tested : untested),
  ];
  return el(
    "tr",
    { "data-label": row.label },
    el("th", { scope: "row" }, name),
    ...cells.map((cell) => el("td", {}, ...cell)),
  );
}

function classTable() {
  let [sortKey, direction, limit] = ["high", 1, CLASS_ROWS];
  const headers = all("#classes [data-sort]");
  for (const header of headers) {
    header.onclick = () => {
      direction = header.dataset.sort === sortKey ? -direction : 1;
      sortKey = String(header.dataset.sort);
      render();
    };
  }
  one("#class-search").oninput = render;
  one("#more-classes").onclick = () => {
    limit *= 5;
    render();
  };

  /** @param {Validity} validity @param {MethodDetail} detail @param {SetDetail} model @param {State} view */
  return (validity, detail, model, view) => {
    const rows = classFigures(validity, detail, model, view.epsilon);
    const query = input("#class-search").value.trim().toLowerCase();
    /** @param {any} a @param {any} b */
    const order = (a, b) =>
      sortKey === "name"
        ? direction * byName(a.name, b.name)
        : +!a.tested - +!b.tested || direction * (a[sortKey] - b[sortKey]) || 0;
    const found = rows.filter((row) => row.name.toLowerCase().includes(query)).sort(order);
    put("#classes tbody", ...found.slice(0, limit).map((row) => classRow(row, view.epsilon)));
    for (const header of headers) {
      header.ariaSort = header.dataset.sort === sortKey ? (direction > 0 ? "ascending" : "descending") : null;
    }
    put("#classes-count", `${count(Math.min(limit, found.length))} of ${counted(found.length, "class")}`);
    one("#more-classes").hidden = found.length <= limit;

    const tested = rows.filter((row) => row.tested);
    const [low, tooLow] = [-1, -2].map((verdict) => rows.filter((row) => row.verdict === verdict).length);
    put(
      "#classes-story",
      `${tooLow ? count(tooLow) : "None"} of the ${counted(tested.length, "tested class")} ${tooLow > 1 ? "read" : "reads"} `,
      "“too low”, which means more errors than luck can explain. ",
      low > 0 &&
        `${count(low)} ${low > 1 ? "read" : "reads"} “low”; luck alone does that to up to 1 class in 40. `,
      `A typical class has ${counted(Math.round(Number(d3.median(tested, (row) => row.tested))), `test ${site.noun}`)}, `,
      "so read the interval before the percentage.",
    );
  };
}

// The gallery of test examples. Each opens in Explore.

const GALLERY_TILES = 24;

/** @param {number} image */
function galleryTile(image) {
  const picture = el("span", { class: "picture" });
  loadPicture(image, "").then((loaded) => loaded && picture.append(loaded), showFailure);
  const lines = [el("span", { class: "conformal" }), el("span", { class: "model" })];
  const link = el("a", {}, picture, className(site.labels[image]), ...lines);
  return { node: el("li", { "data-image": image + 1 }, link), link, lines };
}

function gallery() {
  listClasses("#gallery-class");
  let limit = GALLERY_TILES;
  /** @type {Map<number, ReturnType<typeof galleryTile>>} */
  let tiles = new Map();
  one("#more-gallery").onclick = () => {
    limit += 2 * GALLERY_TILES;
    render();
  };

  /** @param {MethodDetail} detail @param {SetDetail} model @param {State} view */
  return (detail, model, view) => {
    /** @param {SetDetail} sets @param {number} image */
    const misses = (sets, image) => view.epsilon >= sets.coveredSteps[image];
    /** @param {number} image */
    const size = (image) => detail.sizes[image][view.epsilon];
    /** @type {By<(image: number) => boolean>} */
    const filters = {
      missed: (image) => misses(detail, image) || misses(model, image),
      conformal: (image) => misses(detail, image),
      model: (image) => misses(model, image),
      empty: (image) => size(image) === 0,
    };
    const found = d3
      .range(site.names.length)
      .filter((image) => view.class === null || site.labels[image] === view.class)
      .filter(filters[view.show] ?? (() => true));
    if (view.show === "largest") found.sort((a, b) => size(b) - size(a));
    tiles = new Map(found.slice(0, limit).map((image) => [image, tiles.get(image) ?? galleryTile(image)]));
    for (const [image, { link, lines }] of tiles) {
      link.setAttribute("href", linkTo({ page: "explore", image, label: null, scaled: false }));
      [detail, model].forEach((sets, place) => {
        const words = `${place ? site.model : "Conformal"}: ${count(sets.sizes[image][view.epsilon])}`;
        lines[place].textContent = `${words}, ${misses(sets, image) ? "✕ missed" : "✓ held"}`;
        lines[place].className = misses(sets, image) ? "bad" : "muted";
      });
    }
    reconcile(
      one("#gallery"),
      [...tiles.values()].map((tile) => tile.node),
    );
    const sampled = site.names.length < site.tested ? `, among a random ${count(site.names.length)}` : "";
    put("#gallery-count", `${count(tiles.size)} of ${counted(found.length, site.noun)}${sampled}`);
    one("#more-gallery").hidden = found.length <= limit;
  };
}

// Coverage over other splits, beside what theory predicts.

function resplitChart() {
  let drawn = Infinity;
  let available = 0;
  /** @param {string} selector @param {() => number} next */
  const bind = (selector, next) => {
    one(selector).onclick = () => {
      drawn = next();
      render();
    };
  };
  bind("#draw-one", () => (drawn >= available ? 1 : drawn + 1));
  bind("#draw-all", () => Infinity);
  bind("#draw-none", () => 0);

  /** @param {Audit} audit @param {MethodDetail} detail @param {State} view */
  return (audit, detail, { epsilon: step }) => {
    available = detail.resplits.length;
    const { first, width, mass } = detail.theory[step];
    const every = detail.resplits.map((errors) => errors[step]);
    const errors = every.slice(0, drawn);
    /** @param {number} missed */
    const coverage = (missed) => 1 - missed / site.tested;
    /** @param {number} missed */
    const barOf = (missed) => Math.floor((missed - first) / width);
    /** A bar's edge on the side of fewer errors. @param {number} bar */
    const edge = (bar) => coverage(first + bar * width - 0.5);
    const tallest = Math.max(
      ...mass.map((share) => share * available),
      ...d3.rollup(every, (some) => some.length, barOf).values(),
    );
    const actual = 1 - audit.error[step];
    const bars = [0, mass.length - 1, ...every.map(barOf), barOf(audit.error[step] * site.tested)];
    const expected = percent(1 - Number(audit.chance?.error[step]));
    const story = errors.length
      ? `${drawn < available ? `Draw ${count(drawn)} covers ${percent(coverage(errors[drawn - 1]))}. ` : ""}` +
        `The mean of ${counted(errors.length, "draw")} is ${percent(coverage(Number(d3.mean(errors))))}; theory expects ${expected}.`
      : `Nothing is drawn yet. Theory expects ${expected} on average.`;
    const top = tallest * 1.12;
    const plot = chart("#resplit-chart", {
      height: 290,
      description: `Histogram of coverage over re-splits. ${story}`,
      x: {
        scale: linear(edge(Math.max(...bars) + 2), edge(Math.min(...bars) - 1)),
        title: "Coverage",
        format: ".2~%",
      },
      y: { scale: linear(0, top), title: "Re-splits" },
    });
    for (const [bar, amount] of d3.rollup(errors, (some) => some.length, barOf)) {
      plot.bar(edge(bar + 1), edge(bar), amount, "conformal");
    }
    plot.line(
      [0, ...mass, 0].flatMap((share, at) =>
        segment(edge(at - 1), share * available, edge(at), share * available),
      ),
      "ink",
    );
    plot.line(segment(actual, 0, actual, top), "ink thin dashed");
    plot.note([actual, top], `This split: ${percent(actual)}`, "ink", 10);
    if (drawn > 0 && drawn < available) plot.dot([coverage(errors[drawn - 1]), 0], "conformal", 5);
    put("#resplit-story", story);
  };
}

// The Validity page: the curves and the table of methods.

/** @param {Audit} audit @param {number} step @returns {"low" | "high" | null} */
function outsideChance({ error, chance }, step) {
  if (!chance) return null;
  return error[step] > chance.high[step] ? "low" : error[step] < chance.low[step] ? "high" : null;
}

/** The band of coverage that chance allows. @param {Audit} audit @param {number} step */
function bandText({ chance }, step) {
  return chance ? `${percent(1 - chance.high[step])} to ${percent(1 - chance.low[step])}` : "no promise";
}

const sizeText = d3.format(",.2f");

/** @param {Validity} validity @param {State} view */
function tellValidity({ methods }, view) {
  const [audit, step] = [methods[methodOf(view)], view.epsilon];
  const verdicts = {
    low: "That is below what chance allows",
    high: "That is above what chance allows",
    within: "That is within what chance allows",
  };
  put(
    "#validity-story",
    `At ε = ${epsilonText(step)}, the conformal set (${audit.title}) holds the truth for `,
    el("strong", {}, percent(1 - audit.error[step])),
    ` of ${counted(site.tested, `test ${site.noun}`)}, with ${sizeText(audit.mean_size[step])} labels on average. `,
    `${verdicts[outsideChance(audit, step) ?? "within"]} (${bandText(audit, step)}). The model’s own set covers `,
    `${percent(1 - methods.model.error[step])}, with ${sizeText(methods.model.mean_size[step])}.`,
  );
  for (const place of all("[data-epsilon]")) place.textContent = `ε = ${epsilonText(step)}`;
}

/** @param {Validity} validity @param {State} view */
function drawCurves({ methods }, view) {
  const { epsilon: step } = view;
  const reach = input("#whole-range").checked
    ? 1
    : Math.min(Math.ceil((step / site.steps) * 4 + 0.01) / 4, 1);
  const steps = d3.range(reach * site.steps + 1);
  /** @param {Numbers} values @returns {Point[]} */
  const points = (values) => steps.map((at) => [at / site.steps, values[at]]);
  const series = Object.entries({
    scaled: methods.scaled,
    model: methods.model,
    conformal: methods[methodOf(view)],
  });
  const chance = /** @type {NonNullable<Audit["chance"]>} */ (methods[methodOf(view)].chance);
  const last = steps.length - 1;
  const top = Math.max(reach, chance.high[last], ...series.map(([, audit]) => audit.error[last]));
  const classes = site.classes.length;
  const sizes =
    classes > 30
      ? [0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000]
      : d3.ticks(0, classes, Math.min(classes, 5));
  /** @type {[string, "error" | "mean_size", Axis][]} */
  const charts = [
    ["#error-chart", "error", { scale: linear(0, top), title: "Observed error rate" }],
    [
      "#size-chart",
      "mean_size",
      {
        scale: classes > 30 ? d3.scaleSymlog().domain([0, classes]) : linear(0, classes),
        title: `Mean set size${classes > 30 ? " (log axis)" : ""}`,
        ticks: sizes.map((size) => [size, count(size)]),
      },
    ],
  ];
  for (const [selector, field, y] of charts) {
    const values = series.map(([, audit]) => `${audit.title}: ${audit[field][step].toFixed(3)}`).join("; ");
    const description = `${y.title} against ε. At ε = ${epsilonText(step)}, ${values}.`;
    const plot = chart(selector, {
      height: 330,
      description,
      x: { scale: linear(0, reach), title: "Error rate ε" },
      y,
    });
    if (field === "error") {
      plot.area([...points(chance.low), ...points(chance.high).reverse()], "conformal");
      plot.line(segment(0, 0, reach, reach), "ink thin");
    }
    plot.line(segment(step / site.steps, 0, step / site.steps, y.scale.domain()[1]), "guide thin");
    for (const [kind, audit] of series) {
      plot.line(points(audit[field]), `${kind} series`);
      plot.dot([step / site.steps, audit[field][step]], kind);
    }
  }
}

/** @param {Validity} validity @param {State} view */
function drawMethods({ methods }, view) {
  const step = view.epsilon;
  const valid = Object.values(methods).filter(
    (audit) => audit.chance && outsideChance(audit, step) !== "low",
  );
  const smallest = d3.min(valid, (audit) => audit.mean_size[step]);
  const body = one("#methods tbody");
  Object.entries(methods).forEach(([name, audit], place) => {
    // The first cell is kept between draws, so that its button keeps the focus.
    if (!body.children[place]) {
      const [score, predictor] = name.split(".");
      const title = predictor
        ? el("button", { type: "button", class: "quiet" }, audit.title)
        : el("span", {}, audit.title);
      if (predictor) title.onclick = () => update({ score, predictor });
      body.append(el("tr", { "data-method": name }, el("th", { scope: "row" }, title)));
    }
    const row = body.children[place];
    const outside = outsideChance(audit, step);
    const best = valid.includes(audit) && audit.mean_size[step] === smallest;
    /** @param {string | null} words @param {string} kind */
    const tag = (words, kind) => words && el("span", { class: `tag ${kind}` }, words);
    const cells = [
      [tag(outside, outside === "low" ? "bad" : ""), percent(1 - audit.error[step])],
      [bandText(audit, step)],
      [tag(best ? "smallest" : null, "good"), sizeText(audit.mean_size[step])],
      [percent(audit.empty[step])],
      [percent(audit.singletons[step])],
      [audit.covgap[step].toFixed(1)],
      [audit.chance ? audit.chance.covgap[step].toFixed(1) : "–"],
      [audit.sscv[step].toFixed(3)],
    ];
    row.ariaCurrent = name === methodOf(view) ? "true" : null;
    reconcile(row, [row.children[0], ...cells.map((cell) => el("td", {}, ...cell))]);
  });
}

/** @returns {View} */
function validityPage() {
  one("#whole-range").onchange = render;
  const [drawClasses, drawResplits, drawGallery] = [classTable(), resplitChart(), gallery()];
  return async (view) => {
    /** @type {[Validity, MethodDetail, SetDetail]} */
    const [validity, detail, model] = await Promise.all(
      /** @type {[any, any, any]} */ (
        ["validity", `validity-${methodOf(view)}`, "validity-model"].map(loadShard)
      ),
    );
    return () => {
      tellValidity(validity, view);
      drawCurves(validity, view);
      drawMethods(validity, view);
      drawClasses(validity, detail, model, view);
      drawResplits(validity.methods[methodOf(view)], detail, view);
      drawGallery(detail, model, view);
    };
  };
}

start();
})();
