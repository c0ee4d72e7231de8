// Conformal sets and p-values from a rule.json of Conformal Lens. Needs nothing. MIT licence.
//
//   import { load } from "./conformal-rule.js";
//   const rule = load(textOfRuleJson);
//   rule.sets(logits, 0.1); // for each row of logits, a row of booleans
//   rule.pValues(logits);
//
// Bad input throws an Error. This file stands alone: copy it anywhere.

/** @typedef {ArrayLike<number> & Iterable<number>} Row */
/** @typedef {ReturnType<typeof room>} Room `main` and `tiebreak` are the keys. Only RAPS, SAPS and PAS have tiebreaks. */
/** @typedef {{ keys(by: number): Room, row: Float32Array, tau: number, group: number, start: Int32Array, size: Int32Array }} Example */
/** @typedef {{ name: string, randomized: boolean, lam: number, k_reg: number, temperature: number, log_prior: number[] }} Score */
/**
 * One value a row. `u` (randomized APS, RAPS, SAPS and top-k) and `tau` (smoothed p-values) are uniforms, drawn afresh
 * unless given. `groups`, which may be one value for all, is for a rule that was calibrated within groups.
 * @typedef {{ u?: Row, tau?: Row, groups?: (string | number)[] | string | number }} Given
 */
/**
 * What is not given is as the predictor was saved. `classEpsilon` goes by class name or index.
 * @typedef {{ classEpsilon?: Record<string, number | string>, delta?: number | null, neverEmpty?: boolean }} Target
 */

const [FORMAT, VERSION] = ["conformal-lens rule", 3];
const [MAX_LOGIT, ZERO_LOGIT] = [1e30, -1000];
const SCORES = ["negprob", "ratio", "margin", "aps", "raps", "saps", "pas", "topk"];
const { abs, exp, fround, log, log1p, max, min } = Math;

/** @param {unknown} holds @param {string} message @returns {asserts holds} */
function check(holds, message = "Its parts do not fit together.") {
  if (!holds) throw new Error(message);
}

/** @template K, V @param {Map<K, V>} known @param {K} key @param {() => V} compute */
function remembered(known, key, compute) {
  if (!known.has(key)) known.set(key, compute());
  return /** @type {V} */ (known.get(key));
}

/** Letter case, spaces around a value, and 1.0 for 1 make no other group. @param {unknown} group */
function spelling(group) {
  if (group == null || Number.isNaN(group) || !String(group).trim()) return "(blank)";
  return String(group)
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/^(-?\d+)\.0$/, "$1");
}

/** One or two rows of logits may come near a sum of 1 by chance. @param {Row[]} rows */
function lookLikeProbabilities(rows) {
  const near = rows.length > 2 ? 0.03 : 5e-7;
  const sumsToOne = (/** @type {Row} */ row) =>
    [...row].every((value) => value >= 0) && Math.abs([...row].reduce((a, b) => a + b) - 1) <= near;
  const byHand = () =>
    rows.length < 20 && rows.every((row) => [...row].every((value) => (2 * value) % 1 === 0));
  return rows.length > 0 && rows.every(sumsToOne) && !byHand();
}

/** log(eᵃ + eᵇ) @param {number} a @param {number} b */
function logAdd(a, b) {
  return a === b ? a + Math.LN2 : max(a, b) + log1p(exp(-abs(a - b)));
}

/** Room for one row's work. Typed arrays are slow to make, so all rows share it. @param {number} classes */
function room(classes) {
  const [main, tiebreak] = [0, 0].map(() => new Float64Array(classes));
  const [row, z] = [0, 0].map(() => new Float32Array(classes));
  const [bits, order, spare, starts] = [classes, classes, classes, 2048].map(
    (length) => new Int32Array(length),
  );
  return { main, tiebreak, row, z, raw: new Int32Array(z.buffer), bits, order, spare, starts };
}

/** Labels from the least probable up, by a radix sort. Among equals, the first ranks higher. @param {Room} room */
function ranking({ raw, bits, order, spare, starts }) {
  for (let y = 0; y < raw.length; y++) {
    bits[y] = raw[y] ^ ((raw[y] >> 31) | 0x80000000);
    order[y] = raw.length - 1 - y;
  }
  for (let shift = 0; shift < 32; shift += 11) {
    sortByDigit(bits, shift, shift === 11 ? spare : order, shift === 11 ? order : spare, starts.fill(0));
  }
  return spare;
}

/** @param {Int32Array} bits @param {number} shift @param {Int32Array} from @param {Int32Array} to @param {Int32Array} starts */
function sortByDigit(bits, shift, from, to, starts) {
  for (let y = 0; y < bits.length; y++) starts[(bits[y] >>> shift) & 2047]++;
  for (let digit = 0, before = 0; digit < 2048; digit++) {
    before += starts[digit];
    starts[digit] = before - starts[digit];
  }
  for (let at = 0; at < from.length; at++) to[starts[(bits[from[at]] >>> shift) & 2047]++] = from[at];
}

/**
 * Write every label's score, in the form that does not saturate, moved by `by`·(1 + |key|).
 * @param {Room} room @param {number} u @param {Score} score @param {number} by
 */
function writeKeys(room, u, { name, lam, k_reg, temperature, log_prior }, by) {
  /** @param {number} key */
  const nudged = (key) => key + by * (1 + min(abs(key), MAX_LOGIT));
  const { main, tiebreak, row, z } = room;
  const [classes, scale] = [row.length, fround(1 / temperature)];
  let first = -Infinity;
  let second = -Infinity;
  for (let y = 0; y < classes; y++) {
    // Adding 0 turns −0 into 0.
    z[y] = fround(row[y] * scale) + 0;
    if (z[y] > second) second = min(z[y], first);
    if (z[y] > first) first = z[y];
  }
  const gap = first - second;
  if (name === "ratio") {
    for (let y = 0; y < classes; y++) main[y] = nudged(z[y] === first ? -gap : first - z[y]);
    return room;
  }
  // For now `main` holds each label's probability over that of the second. The crowd is all but the first.
  let crowd = -1;
  for (let y = 0; y < classes; y++) {
    main[y] = z[y] < second ? exp(z[y] - second) : 1;
    crowd += main[y];
  }
  const [odds, runnerUp] = [gap - log(crowd), exp(-gap)];
  if (name === "negprob" || name === "margin" || name === "pas") {
    for (let y = 0; y < classes; y++) {
      const others = runnerUp * (crowd - main[y]);
      if (name !== "margin") main[y] = z[y] === first ? -odds : first - z[y] + log(1 + others);
      else main[y] = (z[y] === first ? -Math.sign(gap) : 1) * (gap + log((2 + others) / (crowd + main[y])));
      main[y] = nudged(main[y]);
      if (name !== "pas") continue;
      // As for RAPS, only the tiebreak is nudged.
      tiebreak[y] = main[y];
      main[y] = fround(fround(log_prior[y]) + fround(logAdd(0, main[y])));
    }
    return room;
  }
  const [order, total, step] = [ranking(room), 1 + exp(-odds), fround(lam)];
  // The mass ranked below a label, and the log of it for as long as it could underflow.
  let below = 0;
  let logBelow = -Infinity;
  const top = fround(1 / fround(1 + exp(-nudged(odds))));
  for (let rank = classes; rank > 0; rank--) {
    const y = order[classes - rank];
    if (name === "topk") {
      main[y] = nudged(fround(rank - 1 + u));
      continue;
    }
    // Only the tiebreak of RAPS and SAPS is nudged, so their keys round in float32 as the calibration did.
    if (name === "saps") {
      main[y] = fround(rank === 1 ? u * top : top + fround(fround(rank - 2 + u) * step));
      tiebreak[y] = nudged(odds);
      continue;
    }
    const mass = rank === 1 ? 1 : main[y] * runnerUp;
    const remaining = (below + (1 - u) * mass) / total;
    const faint = below < 1e-280;
    const tail = nudged(faint ? log(total) - logAdd(logBelow, log1p(-u) + z[y] - first) : -log(remaining));
    if (faint) logBelow = logAdd(logBelow, z[y] - first);
    below += mass;
    main[y] = name === "aps" ? tail : fround(fround(max(rank - k_reg, 0) * step) + fround(1 - exp(-tail)));
    if (name === "raps") tiebreak[y] = tail;
  }
  return room;
}

/** The decimal or fraction that was typed, exactly. @param {string} what @param {unknown} value */
function shareOf(what, value, most = 1) {
  const parts = /^(?=\.?\d)(\d*)\.?(\d*)(?:e-(\d{1,3})|\/(\d+))?$/.exec(String(value));
  const [, whole = "", places = "", power = "0", divisor = "1"] = parts ?? [];
  const [top, bottom] = [
    BigInt(whole + places),
    BigInt(divisor) * 10n ** BigInt(places.length + Number(power)),
  ];
  const number = Number(`${top}e-${places.length + Number(power)}`) / Number(divisor);
  check(parts && number <= most, `${what} must be a number from 0 to ${most}, not ${value}.`);
  return { top, bottom, number };
}

/** The largest c with BinomCDF(c − 1; n, ε) ≤ δ. @param {number} n @param {number} epsilon @param {number} delta */
function confidentCutoff(n, epsilon, delta) {
  if (epsilon === 0 || epsilon === 1) return epsilon * n;
  let [logMass, total] = [0, 0];
  const logBelow = Array.from({ length: n + 1 }, (_, errors) => {
    if (errors) logMass += log((((n - errors + 1) / errors) * epsilon) / (1 - epsilon));
    total = errors && logAdd(total, logMass);
    return total;
  });
  return logBelow.findIndex((sum) => sum > total + log(delta) + 1e-9);
}

/**
 * How many keys are left once their weights, 1 / (K·nᵧ), reach 1 − ε plus the largest. In integers.
 * @param {number[]} labels @param {number} classes @param {{ top: bigint, bottom: bigint }} epsilon
 */
function macroCutoff(labels, classes, { top, bottom }) {
  const counts = Array(classes).fill(0n);
  for (const label of labels) counts[label]++;
  const whole = [...new Set(counts)].reduce((product, count) => product * (count || 1n), 1n);
  const weights = counts.map((count) => count && (whole * bottom) / count);
  const [heaviest] = [...weights].sort((a, b) => Number(b - a));
  let left = (bottom - top) * BigInt(classes) * whole + heaviest;
  for (const [at, label] of labels.entries()) {
    left -= weights[label];
    if (left <= 0n) return labels.length - at;
  }
  return 0;
}

/** @param {string} what @param {Row | undefined} given @param {number} rows */
function uniforms(what, given, rows) {
  if (given == null)
    return Array.from({ length: rows }, () => (Math.floor(Math.random() * 2 ** 23) + 0.5) / 2 ** 23);
  const fit =
    given.length === rows && [...given].every((one) => typeof one === "number" && one >= 0 && one <= 1);
  check(fit, `${what} must hold one number from 0 to 1 for each row.`);
  return Array.from(given, fround);
}

class Rule {
  #rule;
  #keys;
  #tiebreaks;
  /** By group: where each label's run of keys starts, and its size. @type {{ start: Int32Array, size: Int32Array }[]} */
  #runs;
  /** @type {{ asked: string, cutoffsOf(sizes: Int32Array, start: Int32Array): number[] } | undefined} */
  #last;

  /** @param {any} rule */
  constructor(rule) {
    this.#rule = rule;
    /** @type {string[]} */
    this.classes = rule.classes;
    /** @type {string[] | null} */
    this.groups = rule.groups;
    this.model = rule.model;
    /** The ε that `accepts` goes with, or null for a rule without automation. */
    this.automatedAt = rule.automation ? shareOf("epsilon", rule.target.epsilon).number : null;
    /** @param {(number | null)[]} values */
    const numbers = (values) => Float32Array.from(values, (value) => value ?? Infinity);
    const keys = numbers(rule.keys);
    this.#keys = keys;
    this.#tiebreaks = ["raps", "saps", "pas"].includes(rule.score.name)
      ? numbers(rule.tiebreaks)
      : keys.map(() => 0);
    let fallen = 0;
    const falls = Array.from(keys, (key, at) => (key < keys[at - 1] ? ++fallen : fallen));
    this.#runs = (this.groups ?? [""]).map((_, group) => {
      const [start, size] = [Int32Array.from(rule.start[group]), Int32Array.from(rule.size[group])];
      check(
        this.classes.every((_, y) => size[y] === 0 || falls[start[y] + size[y] - 1] - falls[start[y]] === 0),
      );
      return { start, size };
    });
    check(
      SCORES.includes(rule.score.name) &&
        this.#tiebreaks.length === keys.length &&
        (rule.score.name !== "pas" || rule.score.log_prior.length === this.classes.length) &&
        (rule.predictor !== "macro" || rule.key_labels.length === keys.length) &&
        rule.target &&
        rule.tolerance,
    );
  }

  /** (#{αᵢ ≥ α} + 1) / (n + 1) for every label, or its smoothed form. @param {Row[]} logits @param {Given} given */
  pValues(logits, given = {}) {
    return this.#map(logits, given, (example) => this.#counts(example).p);
  }

  /** For each row, all that its p-values are made of. @param {Row[]} logits @param {Given} given */
  explain(logits, given = {}) {
    return this.#map(logits, given, (example) => ({
      ...this.#counts(example),
      keys: [...example.keys(0).main],
    }));
  }

  /**
   * Which labels are in each row's set.
   * @param {Row[]} logits @param {number | string} [epsilon] @param {Given & Target} options
   */
  sets(logits, epsilon = undefined, { classEpsilon, delta, neverEmpty, ...given } = {}) {
    const asked = `${epsilon} ${delta} ${JSON.stringify(classEpsilon)}`;
    if (this.#last?.asked !== asked)
      this.#last = { asked, cutoffsOf: this.#cutoffs(epsilon, classEpsilon, delta) };
    const { cutoffsOf } = this.#last;
    const { smoothed, tolerance, target } = this.#rule;
    const keepBest = neverEmpty ?? target.never_empty;
    return this.#map(logits, given, (example) => {
      const { keys, row, start, size } = example;
      const cutoffs = cutoffsOf(size, start);
      if (!smoothed && !keepBest) {
        // No search is needed: one calibration score is each label's threshold.
        const [members, lowered] = [Array(size.length), keys(-2 * tolerance)];
        for (let y = 0; y < size.length; y++) {
          const threshold = start[y] + size[y] - cutoffs[y];
          members[y] = !cutoffs[y] || (threshold >= start[y] && !this.#isBelow(threshold, lowered, y, false));
        }
        return members;
      }
      const { numerators, p } = this.#counts(example);
      const best = p.reduce((best, _, y) => ((p[y] - p[best] || row[y] - row[best]) > 0 ? y : best), 0);
      return numerators.map((numerator, y) => fround(numerator) > cutoffs[y] || (keepBest && y === best));
    });
  }

  /**
   * For each row, whether its top label can be taken without review. It goes with the saved ε.
   * @param {Row[]} logits @param {Given} given
   */
  accepts(logits, given = {}) {
    const { automation, score } = this.#rule;
    check(automation, "This rule has no threshold for automation.");
    const work = room(this.classes.length);
    /** @param {Example} example */
    const answer = ({ keys, row, group }) => {
      const { main } = keys(0);
      const top = row.reduce((best, value, y) => (value > row[best] ? y : best), 0);
      /** @param {{ label: number, log_odds: number[] }} guard */
      const passes = ({ label, log_odds }) => top === label || main[label] > log_odds[group];
      const isSure = group >= 0 && -main[top] > automation.log_odds[group];
      if (!isSure || !(automation.guards ?? []).every(passes)) return false;
      work.row.set(row);
      return !automation.set_guards || this.#standsAlone(work, top, group, automation.set_guards);
    };
    return this.#map(logits, given, answer, { ...score, name: "negprob", temperature: 1 });
  }

  /**
   * Whether no draw could put another label than `top` in the set of the row in `work`.
   * @param {Room} work @param {number} top @param {number} group
   * @param {{ score: Score, out_above: number[][], in_below: number[][] | null }} guards
   */
  #standsAlone(work, top, group, { score, out_above, in_below }) {
    const { tolerance } = this.#rule;
    const lowest = writeKeys(work, score.randomized ? 0 : 1, score, -2 * tolerance).main;
    // The thresholds have 1e38 for infinity.
    if (!lowest.every((key, y) => y === top || min(key, 1e38) > out_above[group][y])) return false;
    return !in_below || writeKeys(work, 1, score, tolerance).main[top] < in_below[group][top];
  }

  /** @template T @param {Row[]} logits @param {Given} given @param {(example: Example) => T} answer */
  #map(logits, { u, tau, groups, ...unknown }, answer, score = this.#rule.score) {
    check(!Object.keys(unknown).length, `There is no option ${Object.keys(unknown)}.`);
    check(Array.isArray(logits), "logits must be an array of rows. One example is [row].");
    if (this.groups) check(groups != null, "This rule was calibrated within groups: pass groups.");
    else check(groups == null, "This rule was calibrated without groups: pass no groups.");
    const named = typeof groups === "object" && groups ? groups : logits.map(() => groups);
    check(named.length === logits.length, "groups must hold one value for each row, or one for all.");
    const known = this.groups?.map(spelling);
    const [us, taus] = [uniforms("u", u, logits.length), uniforms("tau", tau, logits.length)];
    const classes = this.classes.length;
    const work = room(classes);
    const unseen = { start: new Int32Array(classes), size: new Int32Array(classes) };
    const answers = logits.map((values, place) => {
      this.#read(values, place, work.row);
      const group = known?.indexOf(spelling(named[place])) ?? 0;
      if (group < 0)
        console.warn(`Calibration saw no group ${named[place]}: it gets every label and no acceptance.`);
      /** @param {number} by */
      const keys = (by) => writeKeys(work, score.randomized ? us[place] : 1, score, by);
      return answer({ keys, row: work.row, tau: taus[place], group, ...(this.#runs[group] ?? unseen) });
    });
    check(
      !lookLikeProbabilities(logits),
      "These logits look like probabilities. Pass their log, or else subtract 1.",
    );
    return answers;
  }

  /** @param {Example} example */
  #counts(example) {
    const { smoothed, tolerance } = this.#rule;
    // Twice the saved predictor's own allowance, so that rounding can only add labels to its sets.
    const atLeast = this.#countBeyond(example, -2 * tolerance);
    const above = smoothed ? this.#countBeyond(example, tolerance / 2) : undefined;
    const numerators = atLeast.map((count, y) =>
      above && example.size[y] ? above[y] + example.tau * (count + 1 - above[y]) : count + 1,
    );
    return { above, numerators, p: numerators.map((numerator, y) => numerator / (example.size[y] + 1)) };
  }

  /** How many of each label's calibration keys are not below its own. @param {Example} example @param {number} by */
  #countBeyond({ keys, start, size }, by) {
    const moved = keys(by);
    return this.classes.map((_, y) => {
      // Most labels are stranger than all of their run.
      if (!size[y] || this.#isBelow(start[y] + size[y] - 1, moved, y, by > 0)) return 0;
      let [low, high] = [0, size[y] - 1];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (this.#isBelow(start[y] + middle, moved, y, by > 0)) low = middle + 1;
        else high = middle;
      }
      return size[y] - low;
    });
  }

  /**
   * Whether a calibration key is below a label's.
   * @param {number} at @param {Room} keys @param {number} y @param {boolean} orEqual
   */
  #isBelow(at, { main, tiebreak }, y, orEqual) {
    if (this.#keys[at] !== main[y]) return this.#keys[at] < main[y];
    return this.#tiebreaks[at] === tiebreak[y] ? orEqual : this.#tiebreaks[at] < tiebreak[y];
  }

  /**
   * What a label's numerator must exceed in a group of n.
   * @param {unknown} epsilon @param {Target["classEpsilon"]} classEpsilon @param {unknown} delta
   */
  #cutoffs(epsilon, classEpsilon, delta = this.#rule.target.delta) {
    const { target, predictor, smoothed } = this.#rule;
    const rates = Array(this.classes.length).fill(shareOf("epsilon", epsilon ?? target.epsilon));
    for (const [label, rate] of classEpsilon ? Object.entries(classEpsilon) : target.class_epsilon) {
      check(
        predictor === "class-conditional",
        "An epsilon for each class needs a class-conditional predictor.",
      );
      const index = this.classes.includes(label)
        ? this.classes.indexOf(label)
        : /^\d+$/.test(label)
          ? +label
          : -1;
      check(index in rates, `classEpsilon: there is no class ${label}.`);
      rates[index] = shareOf("epsilon", rate);
    }
    const doubt = delta === null ? null : shareOf("delta", delta, 0.5).number;
    check(
      doubt === null || (doubt && !smoothed),
      "delta must be above 0, and needs p-values that are not smoothed.",
    );
    check(doubt === null || predictor !== "macro", "The macro predictor has no guarantee with delta.");
    /** @type {Map<string, number>} */
    const confident = new Map();
    /** @param {number} n @param {number} y */
    const cutoff = (n, y) => {
      const { top, bottom, number } = rates[y];
      if (!doubt) return smoothed && n ? fround(number * (n + 1)) : Number((top * BigInt(n + 1)) / bottom);
      return remembered(confident, `${n} ${number}`, () => confidentCutoff(n, number, doubt));
    };
    /** @type {Map<Int32Array, number[]>} */
    const byGroup = new Map();
    /** @param {Int32Array} sizes @param {Int32Array} start */
    return (sizes, [first]) =>
      remembered(byGroup, sizes, () => {
        if (predictor !== "macro") return Array.from(sizes, cutoff);
        const labels = this.#rule.key_labels.slice(first, first + sizes[0]);
        return Array(sizes.length).fill(macroCutoff(labels, sizes.length, rates[0]));
      });
  }

  /** @param {Row} values @param {number} place @param {Float32Array} row Where they go. */
  #read(values, place, row) {
    /** @type {{ columns: number[] | null }} */
    const { columns } = this.#rule;
    check(values?.length, "logits must be an array of rows. One example is [row].");
    const kept =
      columns && values.length > columns[columns.length - 1] ? columns.map((y) => values[y]) : values;
    check(
      kept.length === row.length,
      `logits: row ${place} has ${kept.length} values, but there are ${row.length} classes.`,
    );
    let lowest = Infinity;
    let sound = true;
    for (let y = 0; y < row.length; y++) {
      sound &&= typeof kept[y] === "number" && kept[y] <= MAX_LOGIT;
      if (kept[y] < lowest && kept[y] >= -MAX_LOGIT) lowest = kept[y];
    }
    check(
      sound && lowest < Infinity,
      `logits: row ${place} holds text, NaN or infinity, or no finite value.`,
    );
    // The log of a probability of zero goes far below the rest of its row.
    for (let y = 0; y < row.length; y++) row[y] = kept[y] < lowest ? lowest + ZERO_LOGIT : kept[y];
  }
}

/**
 * The CRC-32 of parsed JSON's values, which does not depend on how the text was laid out.
 * @param {any} rule
 */
function checksum(rule) {
  const number = new DataView(new ArrayBuffer(8));
  let crc = -1;
  /** @param {number} byte */
  const add = (byte) => {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  };
  /** @param {any} value */
  const visit = (value) => {
    if (value === null) add(0);
    else if (Array.isArray(value)) for (const item of [value.length, ...value]) visit(item);
    else if (typeof value === "object") {
      const names = Object.keys(value).filter((name) => name !== "checksum");
      visit(names.sort().map((name) => [name, value[name]]));
    } else if (typeof value === "string") {
      for (let at = 0; at < 2 * value.length; at++) add((value.charCodeAt(at >> 1) >> (8 * (at & 1))) & 255);
      add(0);
    } else {
      number.setFloat64(0, value + 0, true);
      for (let at = 0; at < 8; at++) add(number.getUint8(at));
    }
  };
  visit(rule);
  return ~crc >>> 0;
}

/** @param {string | object} source The text of rule.json, or what it parses to. */
export function load(source) {
  let version;
  try {
    const rule = typeof source === "string" ? JSON.parse(source) : source;
    check(rule.format === FORMAT && rule.version);
    version = rule.version;
    if (version <= VERSION) {
      check(!("checksum" in rule) || rule.checksum === checksum(rule));
      return new Rule(rule);
    }
  } catch (cause) {
    throw new Error("This is not the text of a rule of Conformal Lens, or it is damaged.", { cause });
  }
  throw new Error(`This rule has format version ${version}. Use the reader that came with it.`);
}
