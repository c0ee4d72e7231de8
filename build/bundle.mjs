// Bundle templates/scripts into templates/lens.js, since a page opened from disk cannot load modules.
// With --check, fail if that file is out of date.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const place = (path) => fileURLToPath(new URL(path, import.meta.url));
const [scripts, bundle] = [place("../templates/scripts/"), place("../templates/lens.js")];
const pages = readdirSync(scripts)
  .filter((folder) => existsSync(`${scripts}${folder}/page.js`))
  .sort();
const entry = [
  'import { start } from "./start.js";',
  ...pages.map((page, place) => `import * as page${place} from "./${page}/page.js";`),
  `start({ ${pages.map((page, place) => `"${page}": page${place}`)} });`,
];
const { outputFiles, metafile } = buildSync({
  stdin: { contents: entry.join("\n"), resolveDir: scripts },
  absWorkingDir: place("."),
  nodePaths: [place("node_modules")],
  banner: {
    js: "// Made from templates/scripts by `npm run bundle`. Holds parts of D3: see d3.LICENSE.txt.",
  },
  bundle: true,
  minify: true,
  lineLimit: 200,
  format: "iife",
  target: "es2022",
  write: false,
  metafile: true,
});
const [{ text }] = outputFiles;

/** The project's own scripts must not import each other in a circle. */
function refuseCircles(file, through = []) {
  if (through.includes(file)) throw new Error(`Scripts import each other: ${[...through, file].join(" → ")}`);
  for (const { path } of metafile.inputs[file].imports) {
    if (!path.includes("node_modules")) refuseCircles(path, [...through, file]);
  }
}
refuseCircles("<stdin>");

if (!process.argv.includes("--check")) writeFileSync(bundle, text);
else if (readFileSync(bundle, "utf8") !== text) {
  console.error("templates/lens.js is out of date: run `npm run bundle` in build/.");
  process.exit(1);
}
