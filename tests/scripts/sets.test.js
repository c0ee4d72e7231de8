import assert from "node:assert/strict";
import { test } from "node:test";
import { outline } from "../../templates/scripts/explore/sets.js";

test("a folded list accounts for every member, and puts each row on its side of the cut", () => {
  const total = 16;
  for (let size = 0; size <= total; size++) {
    for (let truth = 0; truth < total; truth++) {
      for (let chosen = 0; chosen < total; chosen++) {
        const rows = outline(total, size, 6, [truth, chosen]);
        assert.ok(rows.includes(truth) && rows.includes(chosen));
        let [next, outside] = [0, false];
        for (const row of rows) {
          if (row === "cut") outside = true;
          else {
            assert.ok(row === next || row.skipped > 1);
            assert.equal(next >= size, outside);
            next += row.skipped ?? 1;
            assert.equal(next > size, outside);
          }
        }
        assert.ok(next >= size);
      }
    }
  }
});
