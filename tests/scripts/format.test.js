import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, fixed, fromLog, percent, pText } from "../../templates/scripts/format.js";
import { site } from "../../templates/scripts/site.js";

test("a count takes its noun's number", () => {
  assert.deepEqual([counted(1, "class"), counted(1200, "class")], ["1 class", "1,200 classes"]);
});

test("a logarithm is written out, even beyond a float's range", () => {
  assert.equal(fromLog(Math.log(0.1234)), "0.123");
  assert.equal(fromLog(-400 * Math.LN10), "10⁻⁴⁰⁰");
  assert.equal(fromLog(-Infinity), "0");
});

test("an exact tie rounds to the even digit, as in Python", () => {
  assert.deepEqual(
    [0.9725, 0.9775, 0.00125].map((share) => percent(share)),
    ["97.2%", "97.8%", "0.1%"],
  );
  assert.deepEqual(
    [fixed(0.125, 2), fixed(0.375, 2), fixed(2.5, 0), fixed(1.005, 2)],
    ["0.12", "0.38", "2", "1.00"],
  );
});

test("a p-value never reads as an ε that it is not", () => {
  site.steps = 100;
  assert.deepEqual([5 / 50, 0.090023, 0.0899996, 1 - 0.9, 0, 1].map(pText), [
    "0.1000",
    "0.09002",
    "0.0899996",
    "0.1000",
    "0.0000",
    "1.0000",
  ]);
});
