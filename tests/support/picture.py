"""A picture made of integers, so the same everywhere, and where PyTorch's logits for it are kept."""

from pathlib import Path

import numpy as np

REFERENCE = Path(__file__).with_name("picture-logits.npy")


def picture():
    y, x = np.mgrid[:260, :347]
    rings = ((x - 150) ** 2 + (y - 110) ** 2) // 40 % 256
    checks = (x // 23 + y // 17) % 2 * 200
    return np.dstack([rings, np.where(x > y, checks, rings), (x + 2 * y) // 4]).astype(np.uint8)
