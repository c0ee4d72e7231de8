"""Copy the pinned browser libraries and fonts, with their licences, into templates/vendor. Needs npm."""

import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
VENDOR = HERE.parent / "templates" / "vendor"
FILES = {
    "d3": [],  # bundle.mjs puts the parts in use into lens.js
    "mathjax": ["es5/tex-svg.js"],
    "@fontsource-variable/inter": [f"files/inter-{part}-wght-normal.woff2" for part in ("latin", "greek")],
    "@fontsource-variable/source-serif-4": [
        f"files/source-serif-4-{part}.woff2"
        for part in ("latin-wght-normal", "latin-wght-italic", "greek-wght-normal")
    ],
}

subprocess.run(["npm", "ci"], cwd=HERE, check=True)
shutil.rmtree(VENDOR, ignore_errors=True)
VENDOR.mkdir()
for package, files in FILES.items():
    folder = HERE / "node_modules" / package
    shutil.copyfile(folder / "LICENSE", VENDOR / f"{folder.name}.LICENSE.txt")
    for file in files:
        shutil.copyfile(folder / file, VENDOR / Path(file).name)
