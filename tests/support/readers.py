"""The two exported readers behind one interface, so that each test of a rule runs on both."""

import json
import shutil
import subprocess
import warnings

import numpy as np
import pytest

from jaxcore.export import conformal_rule
from jaxcore.export.page import TEMPLATES

# Answers one call a line. JSON has no NaN or infinity, so the request is read as a JavaScript expression.
SERVER = """
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { load } from "./reader.mjs";
for await (const line of createInterface({ input: process.stdin })) {
  const [path, method, ...given] = new Function(`return ${line}`)();
  const answer = { warnings: [] };
  console.warn = (text) => answer.warnings.push(text);
  try {
    const rule = load(readFileSync(path, "utf8"));
    answer.result = method && rule[method](...given);
  } catch (error) {
    answer.error = error.message;
  }
  console.log(JSON.stringify(answer));
}
"""
CAMEL_CASE = {"class_epsilon": "classEpsilon", "never_empty": "neverEmpty"}


class InNode:
    def __init__(self, node, path):
        self.node, self.path = node, str(path)
        self.ask(None)

    def ask(self, *call):
        print(
            json.dumps([self.path, *call], default=lambda array: array.tolist()),
            file=self.node.stdin,
            flush=True,
        )
        answer = json.loads(self.node.stdout.readline())
        if "error" in answer:
            raise ValueError(answer["error"])
        for text in answer["warnings"]:
            warnings.warn(text, stacklevel=3)
        return np.array(answer["result"])

    def p_values(self, logits, **given):
        return self.ask("pValues", logits, given)

    def accepts(self, logits, **given):
        return self.ask("accepts", logits, given)

    def sets(self, logits, epsilon=None, **options):
        return self.ask(
            "sets", logits, epsilon, {CAMEL_CASE.get(name, name): one for name, one in options.items()}
        )


@pytest.fixture(scope="module", params=["python", "javascript"])
def load(request, tmp_path_factory):
    if request.param == "python":
        yield conformal_rule.load
        return
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    folder = tmp_path_factory.mktemp("node")
    shutil.copyfile(TEMPLATES / "scripts" / "conformal-rule.js", folder / "reader.mjs")
    (folder / "server.mjs").write_text(SERVER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", folder / "server.mjs"], **pipes) as node:
        yield lambda path: InNode(node, path)
