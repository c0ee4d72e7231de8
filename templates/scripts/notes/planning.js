// How many labels a calibration needs, as `jaxcore.calibration_size` finds it.

export const MOST_EXAMPLES = 2_000_000;
const WHOLE = 1e12;

/**
 * Follows P(Binomial(n, x) < c) as n grows from 0. That is the chance that Beta(c, n + 1 − c) is above x.
 * @param {number} x
 */
function chanceAbove(x) {
  let [below, exactly] = [0, 1];
  /** From n to n + 1. @param {number} n @param {number} c @param {boolean} rises Whether c grows too. */
  return (n, c, rises) => {
    below += exactly * (1 - x) * (rises ? 1 : -c / (n + 1 - c));
    exactly *= (n + 1) * (rises ? x / (c + 1) : (1 - x) / (n + 1 - c));
    return below;
  };
}

/**
 * The size from which on a group's true coverage is within `tolerance` of 1 − ε, with chance 1 − δ.
 * @param {number} epsilon @param {number} delta @param {number} tolerance
 * @returns {number} Infinity past `MOST_EXAMPLES`.
 */
export function calibrationSize(epsilon, delta, tolerance) {
  const [low, high] = [Math.max(epsilon - tolerance, 0), Math.min(epsilon + tolerance, 1)];
  const [aboveLow, aboveHigh] = [chanceAbove(low), chanceAbove(high)];
  // A Gaussian tail bound, with ample room for skew and for the floor.
  const surety = -2 * Math.log(delta);
  const enough = (1.2 * surety * epsilon * (1 - epsilon)) / tolerance ** 2 + (4 + surety) / tolerance;
  // In whole numbers, so that ⌊ε(n + 1)⌋ is exact.
  const step = Math.round(epsilon * WHOLE);
  let [size, c, rest] = [low ? 1 : 0, 0, step];
  for (let n = 0; n < Math.min(enough, 1.2 * MOST_EXAMPLES); n++) {
    rest += step;
    const rises = rest >= WHOLE;
    const within = aboveLow(n, c, rises) - aboveHigh(n, c, rises);
    if (rises) [c, rest] = [c + 1, rest - WHOLE];
    // With a cutoff of 0 nothing is ever missed.
    if (c ? within < 1 - delta : low > 0) size = n + 2;
  }
  return size > MOST_EXAMPLES ? Infinity : size;
}
