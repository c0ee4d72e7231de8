"""The exported rule's two readers, at 1,000 classes."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import jaxcore
from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, interleaved, not_measured
from jaxcore.conformal import SCORES
from jaxcore.export import conformal_rule
from jaxcore.export.handover import write_rule
from jaxcore.export.rule import rule_of

CALIBRATION = 48_000
NEW = 500
TARGET_MS = 0.1
IN_NODE = """
import { readFileSync } from "node:fs";
import { load } from "./conformal-rule.js";
const [rule, logits] = [load(readFileSync("rule.json", "utf8")), JSON.parse(readFileSync("logits.json"))];
const median = (work) => Array.from({ length: 5 }, () => {
  const start = process.cpuUsage();
  work();
  return Object.values(process.cpuUsage(start)).reduce((a, b) => a + b) / 1e6;
}).sort((a, b) => a - b)[2];
console.log(JSON.stringify({
  "JavaScript, sets": median(() => rule.sets(logits, 0.1)),
  "JavaScript, p-values": median(() => rule.pValues(logits)),
}));
"""


def _seconds(fitted: jaxcore.Predictor, new, folder: Path) -> dict[str, float]:
    write_rule(rule_of(fitted), folder, None)
    rule = conformal_rule.load(folder / "rule.json")
    contenders = {
        "product": lambda: fitted.sets(new, 0.1).block_until_ready(),
        "NumPy, sets": partial(rule.sets, new, 0.1),
        "NumPy, p-values": partial(rule.p_values, new),
        "NumPy, sets, one row a call": lambda: [rule.sets(row[None], 0.1) for row in new],
    }
    seconds = {name: times.seconds for name, times in interleaved(contenders, 5).items()}
    if shutil.which("node"):
        command = ["node", "--input-type=module", "--eval", IN_NODE]
        seconds |= json.loads(subprocess.check_output(command, cwd=folder))
    return seconds


def rows() -> Iterator[Row]:
    logits, labels = logits_and_labels(CALIBRATION + NEW, 1000)
    calibration = (logits[:CALIBRATION], labels[:CALIBRATION])
    new = logits[CALIBRATION:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "logits.json").write_text(json.dumps(new.tolist()))
        (folder / "package.json").write_text('{"type": "module"}')
        methods = (
            jaxcore.conformalize(*calibration, *one)
            for one in product(SCORES, ["class-conditional", "marginal"])
        )
        found = {fitted.method.title: _seconds(fitted, new, folder) for fitted in methods}
    for work in list(next(iter(found.values())))[1:]:
        times = {title: 1000 * seconds[work] / NEW for title, seconds in found.items()}
        ratios = [seconds["product"] / seconds[work] for seconds in found.values()]
        low = min(times.values())
        high = max(times.values())
        spread = f"{min(ratios):.1f}× to {max(ratios):.1f}×"
        measured = f"{low:.3f} to {high:.3f} ms a row over {len(found)} methods; {spread}"
        note = f"The slowest is {max(times, key=times.get)}."
        yield Row(
            f"An exported rule: {work}",
            "`Predictor.sets`",
            measured,
            f"{TARGET_MS} ms",
            high <= TARGET_MS,
            note,
        )
    if not shutil.which("node"):
        yield not_measured("An exported rule: JavaScript", "It needs node, which is not on PATH.")
