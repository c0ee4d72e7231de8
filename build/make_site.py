"""Regenerate site/.

python build/make_site.py                                   the Fashion-MNIST demo
python build/make_site.py IMAGENET_VAL [--labels FILE ...]  ImageNet; any flag of `conformal-lens build`
"""

import sys
from pathlib import Path

from jaxcore.cli import main
from jaxcore.files import cache_dir

site = ["--out", str(Path(__file__).resolve().parents[1] / "site")]
# Defaults that the user's flags override. Each is a list, as a flag may be repeated.
imagenet = {"title": ["ImageNet"], "store": [cache_dir() / "imagenet.store"]}
main(["build" if sys.argv[1:] else "demo", *site, *sys.argv[1:]], default_map={"build": imagenet})
