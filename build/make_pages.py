"""Put together what the Pages workflow deploys: site/, with the ImageNetV2 demo in imagenet/.

Further flags go to `conformal-lens`.
"""

import argparse
import shutil
import sys
from pathlib import Path

from jaxcore.cli import main
from jaxcore.files import cache_dir

SITE = Path(__file__).resolve().parents[1] / "site"
# GitHub's limits, for one file and for a whole Pages site.
MOST_FILE_BYTES = 100_000_000
MOST_SITE_BYTES = 1_000_000_000
TO_IMAGENET = (
    'This is the small demo. <a href="imagenet/index.html">See 1,000 classes, and try your own photo</a>.'
)
TO_SMALL = 'This is the 1,000-class demo. <a href="../index.html">See the small one</a>.'


def add_link(folder: Path, sentence: str) -> None:
    for page in folder.glob("*.html"):
        head, footer = page.read_text("utf-8").split("</header>", 1)
        page.write_text(f'{head}</header>\n<aside class="elsewhere">{sentence}</aside>{footer}', "utf-8")


parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("pictures", choices=["with-pictures", "without-pictures"])
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--archive", help="your own copy of ImageNetV2, in place of the download")
given, flags = parser.parse_known_args()
if given.out.exists():
    parser.error(f"{given.out} exists already.")

command = ["build", given.archive] if given.archive else ["demo", "imagenet-v2"]
# For `build`, unless the further flags say otherwise. Each is a list, as a flag may be repeated.
store = cache_dir() / "demo" / "imagenet-v2.store"
defaults = {"classes": ["imagenet"], "title": ["ImageNetV2"], "store": [store]}
if given.pictures == "without-pictures":
    command.append("--no-images")
try:
    main(
        [*command, "--out", str(given.out / "imagenet"), "--try-it", *flags], default_map={"build": defaults}
    )
except SystemExit as end:
    if end.code:
        raise

shutil.copytree(SITE, given.out, dirs_exist_ok=True)
add_link(given.out, TO_IMAGENET)
add_link(given.out / "imagenet", TO_SMALL)
sizes = [path.stat().st_size for path in given.out.rglob("*")]
report = f"{given.out} holds {sum(sizes) / 1e6:.0f} MB, and its largest file {max(sizes) / 1e6:.1f} MB."
if max(sizes) > MOST_FILE_BYTES or sum(sizes) > MOST_SITE_BYTES:
    sys.exit(f"{report} That is more than GitHub Pages takes: lower --max-images.")
print(report)
