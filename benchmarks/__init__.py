"""Each kind of work beside its peer, in the same run. See docs/performance.md."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
