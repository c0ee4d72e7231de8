import assert from "node:assert/strict";
import { test } from "node:test";
import { scoreAxis, scoreText } from "../../templates/scripts/explore/score-axis.js";
import { site } from "../../templates/scripts/site.js";

site.scores = {
  own: { title: "own", scale: "linear" },
  ratio: { title: "Ratio", scale: "log" },
  negprob: { title: "NegProb", scale: "negative-logit" },
};

test("any range of scores is spread over the axis, in order, with distinct labels", () => {
  const ranges = [
    [-5, -4, -3, -2],
    [0.1, 0.5, 2, 3e37],
    [-Infinity, -3e37, -1, 0, 1e-3, 2, 3e37, Infinity],
    [1e6, 1e6 + 0.25, 1e6 + 1],
    [1e-30, 2e-30, 5e-30],
    [7],
    [3e37],
    [Infinity],
    [-Infinity, Infinity],
  ];
  for (const keys of ranges) {
    const { axis, place } = scoreAxis("own", keys);
    const shares = keys.map((key) => axis.scale(place(key)));
    assert.ok(
      shares.every((share, at) => share > (shares[at - 1] ?? 0) && share < 1),
      `${keys}: ${shares}`,
    );
    const labels = axis.ticks.map(([, text]) => text);
    assert.ok(labels.length && new Set(labels).size === labels.length, `${keys}: ${labels}`);
    assert.doesNotMatch(labels.join(), /NaN|Infinity/);
  }
});

test("a probability of 0 gives a score of 0 or ∞, and leaves room for the others", () => {
  assert.deepEqual([scoreText("negprob", 1000), scoreText("ratio", 999.3)], ["0", "∞"]);
  assert.deepEqual([scoreText("own", 1000), scoreText("own", -Infinity)], ["1,000", "−∞"]);
  const { axis, place } = scoreAxis("ratio", [-999, -2, 2, 999]);
  assert.ok(axis.scale(place(2)) - axis.scale(place(-2)) > 0.6);
});
