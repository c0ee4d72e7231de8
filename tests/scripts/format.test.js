import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, fromLog } from "../../templates/scripts/format.js";

test("a count takes its noun's number", () => {
  assert.deepEqual([counted(1, "class"), counted(1200, "class")], ["1 class", "1,200 classes"]);
});

test("a logarithm is written out, even beyond a float's range", () => {
  assert.equal(fromLog(Math.log(0.1234)), "0.123");
  assert.equal(fromLog(-400 * Math.LN10), "10⁻⁴⁰⁰");
  assert.equal(fromLog(-Infinity), "0");
});
