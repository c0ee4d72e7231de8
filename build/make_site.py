"""Regenerate site/.

python build/make_site.py                                   the Fashion-MNIST demo
python build/make_site.py IMAGENET_VAL [--labels FILE ...]  ImageNet; any flag of `conformal-lens build`
"""

import sys
from pathlib import Path

from jaxcore.cli import main
from jaxcore.files import cache_dir

site = ["--out", str(Path(__file__).resolve().parents[1] / "site")]
imagenet = ["build", *site, "--title", "ImageNet", "--store", str(cache_dir() / "imagenet.store")]
main([*imagenet, *sys.argv[1:]] if sys.argv[1:] else ["demo", *site])
